"""What is kept of a fit: enough to predict and to start again, and no row that is not needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices, Matrix, is_chunked
from erm_dual.estimators.proof import Proof
from erm_dual.kernels import Kernel, Linear, Precomputed
from erm_dual.losses import Loss
from erm_dual.solution import Solution
from erm_dual.sources.design import Design
from erm_dual.sources.expansion import Expansion


class Piece(NamedTuple):
    """The solution of one part."""

    w: Floats | None  #: None with a kernel
    intercept: float
    support: Indices | None  #: among all of the sample's rows; None for Dask input
    #: C s_i alpha_i or, with a kernel, coef: on the support, or lazily on all rows. It is None,
    #: as the support then is, if a pickle left it out.
    dual: Any
    proof: Proof

    @classmethod
    def of(cls, solution: Solution, rows: Indices | None) -> Piece:
        problem, dual = solution.problem, solution.coef
        if problem.is_chunked:
            dual = problem.C * problem.sample_weight * solution.alpha
            return cls(solution.w, solution.intercept, None, dual, Proof.of(solution))
        # coef is the point that was proved, so none of it may be dropped.
        support = solution.support if dual is None else np.flatnonzero(dual)
        kept = slice(None) if len(support) == problem.design.n else support
        if dual is None:
            dual = problem.C * problem.sample_weight[kept]
            dual *= solution.alpha[kept]
        else:
            dual = dual[kept]
        support = support if rows is None else rows[support]
        return cls(solution.w, solution.intercept, support, dual, Proof.of(solution))

    def gathered(self) -> Piece:
        """With lazy multipliers computed, since their graph holds the training rows."""
        if not is_chunked(self.dual):
            return self
        dual = self.dual.compute()
        return self._replace(support=np.flatnonzero(dual), dual=dual[dual != 0])


@dataclass(frozen=True, eq=False)
class Fitted:
    """The solutions of all the parts at one C.

    Prediction reads `coef` and `intercept`, which the user may change. The pieces stay as proved.
    """

    loss: Loss
    C: float
    pieces: dict[str, Piece]
    rows: int  #: how many the sample had
    classes: NDArray[Any] | None = None
    in_pairs: bool = False  #: the parts are pairs among more than two classes
    kernel: Kernel | None = None
    support_vectors: Matrix = None  #: those rows of X, if a kernel needs them

    def with_kernel(self, kernel: Kernel | None, X: Matrix) -> Fitted:
        needs_rows = kernel is not None and not isinstance(kernel, Linear | Precomputed)
        return replace(self, kernel=kernel, support_vectors=X[self.support] if needs_rows else None)

    @cached_property
    def coef(self) -> Floats:
        if any(piece.w is None for piece in self.pieces.values()):
            raise AttributeError("coef_ exists only with no kernel, or the linear one")
        return np.array([piece.w for piece in self.pieces.values()])

    @cached_property
    def intercept(self) -> Floats:
        return np.array([piece.intercept for piece in self.pieces.values()])

    def current_pieces(self) -> dict[str, Piece]:
        """With the w and b that prediction uses, and with no proof where those were changed."""
        pieces = dict(self.pieces)
        for k, (name, piece) in enumerate(self.pieces.items()):
            w, b = None if piece.w is None else self.coef[k], float(self.intercept[k])
            if b != piece.intercept or np.any(w != piece.w):
                pieces[name] = piece._replace(w=w, intercept=b, proof=piece.proof.withdrawn())
        return pieces

    @property
    def proof(self) -> Proof:
        return Proof.of_all({name: piece.proof for name, piece in self.current_pieces().items()})

    @property
    def _lazy_dual(self) -> Any:
        """For Dask input, a row for each part and a column for each row; otherwise None."""
        first, *_ = pieces = self.pieces.values()
        if first.dual is None:
            raise AttributeError(
                "dual_coef_ and support_ were left out when this estimator was pickled, since they"
                " reveal its training data. To keep them, set pickle_multipliers=True beforehand"
            )
        return np.stack([piece.dual for piece in pieces]) if first.support is None else None

    @property
    def support(self) -> Indices:
        if (lazy := self._lazy_dual) is not None:
            return np.flatnonzero((lazy != 0).any(axis=0))
        used = np.zeros(self.rows, dtype=bool)
        for piece in self.pieces.values():
            used[piece.support] = True
        return np.flatnonzero(used)

    @property
    def dual_coef(self) -> Matrix:
        """A sparse row for each part, with a column for each row of the support."""
        if (lazy := self._lazy_dual) is not None:
            return lazy[:, (lazy != 0).any(axis=0)]
        pieces, support = self.pieces.values(), self.support
        columns = support.searchsorted(np.concatenate([piece.support for piece in pieces]))
        starts = np.cumsum([0, *(len(piece.dual) for piece in pieces)])
        values = np.concatenate([piece.dual for piece in pieces])
        return sp.csr_array((values, columns, starts), (len(pieces), len(support)))

    def scores(self, design: Design) -> Floats:
        """A column for each part."""
        X, first = design.matrix, next(iter(self.pieces.values()))
        if first.w is not None:
            if len(self.pieces) == 1:
                return design.scores(self.coef[0], float(self.intercept[0]))[:, None]
            return np.asarray(X @ self.coef.T + self.intercept)
        if isinstance(self.kernel, Precomputed):
            products = X[:, self.support] @ self.dual_coef.T
            return np.asarray(
                (products.toarray() if design.is_sparse else products) + self.intercept
            )
        return self._expansion.values(X).T + self.intercept

    @cached_property
    def _expansion(self) -> Expansion:
        assert self.kernel is not None
        return Expansion(self.kernel, self.support_vectors, self.dual_coef)

"""What is kept of a fit: enough to predict and to start again, and no row that is not needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.compiled.threads import using_threads
from erm_dual.estimators.proof import Proof
from erm_dual.losses import Loss
from erm_dual.problem.design import as_design
from erm_dual.solution import Solution


class Piece(NamedTuple):
    """The solution of one part."""

    w: Floats
    intercept: float
    support: Indices  #: among all of the sample's rows
    dual: Floats  #: C s_i alpha_i, on the support
    proof: Proof

    @classmethod
    def of(cls, solution: Solution, rows: Indices | None) -> "Piece":
        problem, support = solution.problem, solution.support
        dual = problem.sample_weight * solution.alpha
        dual = dual if len(support) == len(dual) else dual.take(support)
        dual *= problem.C
        support = support if rows is None else rows[support]
        return cls(solution.w, solution.intercept, support, dual, Proof.of(solution))


@dataclass(frozen=True, eq=False)
class Fitted:
    """The solutions of all the parts at one C."""

    loss: Loss
    C: float
    pieces: dict[str, Piece]
    rows: int  #: how many the sample had
    classes: NDArray[Any] | None = None

    @property
    def coef(self) -> Floats:
        return np.array([piece.w for piece in self.pieces.values()])

    @property
    def intercept(self) -> Floats:
        return np.array([piece.intercept for piece in self.pieces.values()])

    @cached_property
    def support(self) -> Indices:
        used = np.zeros(self.rows, dtype=bool)
        for piece in self.pieces.values():
            used[piece.support] = True
        return np.flatnonzero(used)

    @property
    def proof(self) -> Proof:
        return Proof.of_all({name: piece.proof for name, piece in self.pieces.items()})

    def scores(self, X: Matrix, threads: int) -> Floats:
        """A column for each part."""
        if len(self.pieces) > 1:
            return np.asarray(as_design(X).matrix @ self.coef.T + self.intercept)
        (piece,) = self.pieces.values()
        with using_threads(threads):
            return as_design(X).scores(piece.w, piece.intercept)[:, None]

    def dual_coef(self) -> Floats:
        """A row for each part, and a column for each row of the support."""
        dual = np.zeros((len(self.pieces), len(self.support)))
        for row, piece in zip(dual, self.pieces.values(), strict=True):
            row[np.searchsorted(self.support, piece.support)] = piece.dual
        return dual

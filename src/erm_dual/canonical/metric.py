"""The matrix H of the penalty (lam/2) w'Hw, factored once."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.arrays import EPS, Floats, Indices, Matrix
from erm_dual.sources.compensated import exact_combination, exact_dot
from erm_dual.sources.design import Design
from erm_dual.sources.gram import Gram

#: A free direction counts as 0 on some entries if they make up less than this share of it.
_UNSEEN = 1e-9


class Norm(ABC):
    """The quadratic form w'Hw."""

    diagonal: Floats
    #: As the columns of a sparse matrix, a basis of the w that H does not penalize, if any.
    null: Matrix = None

    @abstractmethod
    def apply(self, w: Floats) -> Floats:
        """H w."""

    @abstractmethod
    def square_norm(self, w: Floats) -> float:
        """w'Hw."""

    @abstractmethod
    def square_norm_error(self, w: Floats, value: float) -> float:
        """About how far `square_norm`, which gave this value, is off beyond its last digits."""


class KernelNorm(Norm):
    """|f|^2 = coef' K coef. K may be singular, and nothing ever needs its inverse."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.diagonal = gram, gram.diagonal

    def apply(self, w: Floats) -> Floats:
        return self.gram.scores(w)

    def square_norm(self, w: Floats) -> float:
        return max(self.gram.square_norm(w), 0.0)

    def square_norm_error(self, w: Floats, value: float) -> float:
        return 0.0  # `Gram.product` gives the error of K's own values


class Metric(Norm):
    """An H that has been factored."""

    matrix: Matrix
    #: The smallest pivot of H's factorization, which estimates its smallest eigenvalue.
    smallest_pivot: float
    is_diagonal = False

    @abstractmethod
    def solve(self, v: Floats) -> Floats:
        """H^-1 v, for a vector or for each row of a matrix."""

    @abstractmethod
    def root(self) -> Matrix:
        """R such that H = R'R."""

    @abstractmethod
    def toarray(self) -> Floats:
        """H as a dense matrix."""

    def precisely(self, w: Floats) -> Floats:
        """H w, with compensated sums: under a difference penalty nearly all of it cancels."""
        return self.apply(w) if self.is_diagonal else exact_combination(self._rows, w).value

    def square_norm(self, w: Floats) -> float:
        value = float(w.dot(self.apply(w)))
        if self.is_diagonal or w.dot(self.diagonal * w) < 100 * value:
            return value
        product = exact_combination(self._rows, w)
        return max(exact_dot(w, product.high, float(w.dot(product.low))), 0.0)

    def square_norm_error(self, w: Floats, value: float) -> float:
        if self.is_diagonal:
            return 0.0
        terms = float(np.sqrt(self.diagonal).dot(np.abs(w)) ** 2)
        return EPS * min(terms, 100 * value + 8 * EPS * terms)

    @cached_property
    def _rows(self) -> Design:
        return Design(self.matrix)


class Diagonal(Metric):
    is_diagonal = True

    def __init__(self, diagonal: Floats) -> None:
        self.matrix = self.diagonal = diagonal
        self.smallest_pivot = float(diagonal.min()) if len(diagonal) else 1.0

    def apply(self, w: Floats) -> Floats:
        return self.diagonal * w

    def solve(self, v: Floats) -> Floats:
        return v / self.diagonal

    def root(self) -> Matrix:
        return sp.diags_array(np.sqrt(self.diagonal), format="csr")

    def toarray(self) -> Floats:
        return np.diag(self.diagonal)


class Identity(Diagonal):
    def __init__(self, d: int) -> None:
        self.diagonal = np.ones(d)
        self.smallest_pivot = 1.0

    def apply(self, w: Floats) -> Floats:
        return w

    def solve(self, v: Floats) -> Floats:
        return v


class Dense(Metric):
    """Held with its upper triangular root."""

    def __init__(self, H: Floats, root: Floats) -> None:
        self.matrix, self._root, self.diagonal = np.ascontiguousarray(H), root, H.diagonal().copy()
        self.smallest_pivot = float((root.diagonal() ** 2).min())

    @classmethod
    def factored(cls, H: Floats) -> Dense:
        return cls(H, scipy.linalg.cholesky(H, check_finite=False))

    def apply(self, w: Floats) -> Floats:
        return np.asarray(self.matrix @ w)

    def solve(self, v: Floats) -> Floats:
        solved: Floats = scipy.linalg.cho_solve((self._root, False), v.T, check_finite=False).T
        return solved

    def root(self) -> Matrix:
        return self._root

    def toarray(self) -> Floats:
        return np.asarray(self.matrix)


class Sparse(Metric):
    """Factored by SuperLU in a fill-reducing symmetric order and without pivoting: L D L'."""

    def __init__(self, H: Matrix) -> None:
        from scipy.sparse.linalg import splu

        self.matrix, self.diagonal = H, H.diagonal()
        try:
            self._lu = splu(
                H.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
            )
        except RuntimeError as error:  # SuperLU's "exactly singular"
            raise np.linalg.LinAlgError from error
        self.smallest_pivot = float(self._lu.U.diagonal().min())
        if (self._lu.perm_r != self._lu.perm_c).any() or not self.smallest_pivot > 0:
            raise np.linalg.LinAlgError  # it pivots only on a zero

    def __reduce__(self) -> tuple[Any, ...]:
        return Sparse, (self.matrix,)

    def apply(self, w: Floats) -> Floats:
        return np.asarray(self.matrix @ w)

    def solve(self, v: Floats) -> Floats:
        return np.asarray(self._lu.solve(v.T).T)

    def root(self) -> Matrix:
        upper = self._lu.U
        return (sp.diags_array(upper.diagonal() ** -0.5) @ upper)[:, self._lu.perm_c]

    def toarray(self) -> Floats:
        return np.asarray(self.matrix.toarray())


class Semidefinite(Metric):
    """A singular H. Without the rows and columns of its `pins`, what is left is definite.

    The basis `null` is the identity on the pins, so every w is null @ w[pins] plus a vector that
    is 0 there. `solve` gives the solution that is 0 on the pins, for a v orthogonal to `null`.
    """

    def __init__(self, H: Matrix, pins: Indices, rest: Metric, null: Matrix) -> None:
        self.matrix, self.pins, self.rest, self.null = H, pins, rest, null
        self.is_diagonal = H.ndim == 1
        self.diagonal = H if self.is_diagonal else H.diagonal().copy()
        self.smallest_pivot = rest.smallest_pivot
        self._others = np.delete(np.arange(len(self.diagonal)), pins)

    def apply(self, w: Floats) -> Floats:
        return np.asarray(self.matrix * w if self.is_diagonal else self.matrix @ w)

    def solve(self, v: Floats) -> Floats:
        solved = np.zeros(v.shape)
        solved[..., self._others] = self.rest.solve(v[..., self._others])
        return solved

    def null_part(self, w: Floats) -> Floats:
        if self.is_diagonal:
            return np.where(self.diagonal == 0, w, 0.0)
        return np.asarray(self.null @ w[self.pins])

    def null_products(self, v: Floats) -> Floats:
        """null' v."""
        return np.asarray(self._transposed[0] @ v)

    def null_sizes(self, sizes: Floats) -> Floats:
        """The size of the terms of null' v, given that of each entry of v."""
        return np.asarray(self._transposed[1] @ sizes)

    @cached_property
    def _transposed(self) -> tuple[Matrix, Matrix]:
        return self.null.T, abs(self.null.T)

    def null_without(self, entries: NDArray[np.bool_]) -> Matrix:
        """A sparse C such that `null` @ C spans the free directions that are 0 on these entries."""
        (coupled, scaled), k = self._coupled, len(self.pins)
        single = np.flatnonzero(~entries[self.pins] & (self.diagonal[self.pins] == 0))
        _, values, directions = np.linalg.svd(np.linalg.qr(scaled[entries], mode="r"))
        mixes = directions[np.count_nonzero(values > _UNSEEN) :]
        mixes = mixes / np.sqrt(self.diagonal[self.pins[coupled]])
        data = np.append(np.ones(len(single)), mixes)
        rows = np.append(single, np.tile(coupled, len(mixes)))
        starts = np.cumsum([0] + [1] * len(single) + [len(coupled)] * len(mixes))
        return sp.csc_array((data, rows, starts), (k, len(starts) - 1))

    def null_share(self, v: Floats, entries: NDArray[np.bool_]) -> Floats:
        """The least vector on these entries that has as much of null' v as such a vector can."""
        unit, scaled, share = np.sqrt(self.diagonal), self._coupled[1], np.zeros(len(v))
        left, values, directions = np.linalg.svd(scaled[entries], full_matrices=False)
        products = np.divide(v, unit, out=np.zeros(len(v)), where=unit > 0) @ scaled
        weights = np.divide(directions @ products, values, 0 * values, where=values > _UNSEEN)
        share[entries] = unit[entries] * (left @ weights)
        return share

    @cached_property
    def _coupled(self) -> tuple[Indices, Floats]:
        """The free directions that are not just one entry of w: their numbers, and themselves.

        They are given as they would be if H were scaled to a unit diagonal.
        """
        unit = np.sqrt(self.diagonal)
        coupled = np.flatnonzero(unit[self.pins])
        return coupled, self.null[:, coupled].toarray() * unit[:, None] / unit[self.pins[coupled]]

    def root(self) -> Matrix:
        d = len(self.diagonal)
        if len(self._others) == 0:
            return sp.csr_array((1, d))
        identity = sp.eye_array(d, format="csr")
        return self.rest.root() @ (identity - self.null @ identity[self.pins])[self._others]

    def toarray(self) -> Floats:
        H = np.diag(self.matrix) if self.is_diagonal else self.matrix
        return H if isinstance(H, np.ndarray) else np.asarray(H.toarray())


def diagonal_metric(diagonal: Floats) -> Metric:
    """For entries that are at least 0."""
    if len(zeros := np.flatnonzero(diagonal == 0)) == 0:
        return Diagonal(diagonal)
    entries = np.ones(len(zeros)), zeros, np.arange(len(zeros) + 1)
    null = sp.csc_array(entries, (len(diagonal), len(zeros)))
    return Semidefinite(diagonal, zeros, Diagonal(diagonal[diagonal > 0]), null)


class Damped(Metric):
    """A singular H made definite, by adding `damping` to the diagonal entries of its pins."""

    def __init__(self, singular: Semidefinite, damping: Floats) -> None:
        self.singular, self._damping = singular, damping
        self._added = np.zeros(len(singular.diagonal))
        self._added[singular.pins] = damping
        self.diagonal = singular.diagonal + self._added
        self.smallest_pivot = singular.smallest_pivot

    @classmethod
    def of(cls, singular: Semidefinite, damping: Floats) -> Metric:
        damped = cls(singular, damping)
        return Diagonal(damped.diagonal) if singular.is_diagonal else damped

    def apply(self, w: Floats) -> Floats:
        return self.singular.apply(w) + self._added * w

    def solve(self, v: Floats) -> Floats:
        null = self.singular.null
        return np.asarray(self.singular.solve(v) + ((v @ null) / self._damping) @ null.T)

    def root(self) -> Matrix:
        return scipy.linalg.cholesky(self.toarray())

    def toarray(self) -> Floats:
        return self.singular.toarray() + np.diag(self._added)

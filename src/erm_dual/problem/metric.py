"""The positive definite matrix H of the penalty (lam/2) w'Hw, factored once."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from erm_dual.arrays import EPS, Floats, Matrix
from erm_dual.errors import InputError
from erm_dual.problem import checks
from erm_dual.problem.design import as_design


class Metric(ABC):
    """H, with the few operations that solvers and certificates need."""

    diagonal: Floats
    matrix: Matrix
    #: The smallest pivot of H's factorization, which estimates its smallest eigenvalue.
    smallest_pivot: float

    @abstractmethod
    def apply(self, w: Floats) -> Floats:
        """H w."""

    @abstractmethod
    def solve(self, v: Floats) -> Floats:
        """H^-1 v, for a vector or for each row of a matrix."""

    @abstractmethod
    def root(self) -> Matrix:
        """R such that H = R'R."""

    @abstractmethod
    def toarray(self) -> Floats:
        """H as a dense matrix."""

    def square_norm(self, w: Floats) -> float:
        """w'Hw."""
        return float(w.dot(self.apply(w)))

    def rounding(self, w: Floats) -> float:
        """About the error of w'Hw, which cancellation can make large beside its value."""
        return 4 * EPS * float(w.dot(self.diagonal * w))


class Diagonal(Metric):
    def __init__(self, diagonal: Floats) -> None:
        self.matrix = self.diagonal = diagonal
        self.smallest_pivot = float(diagonal.min())

    def apply(self, w: Floats) -> Floats:
        return self.diagonal * w

    def solve(self, v: Floats) -> Floats:
        return v / self.diagonal

    def root(self) -> Matrix:
        return sp.diags_array(np.sqrt(self.diagonal), format="csr")

    def toarray(self) -> Floats:
        return np.diag(self.diagonal)

    def rounding(self, w: Floats) -> float:
        return 0.0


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
        self.matrix, self._root, self.diagonal = H, root, H.diagonal().copy()
        self.smallest_pivot = float((root.diagonal() ** 2).min())

    @classmethod
    def factored(cls, H: Floats) -> "Dense":
        root, failed_at = scipy.linalg.lapack.dpotrf(H)
        if failed_at:
            raise _not_definite(failed_at - 1)
        _check_pivots(root.diagonal() ** 2, H.diagonal())
        return cls(H, root)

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
            raise InputError("H is not positive definite: it is singular") from error
        order = self._lu.perm_c
        if (self._lu.perm_r != order).any():  # it pivots only on a zero
            raise _not_definite(int(np.argmax(self._lu.perm_r != order)))
        self.smallest_pivot = _check_pivots(self._lu.U.diagonal()[order], self.diagonal)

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


def _not_definite(column: int) -> InputError:
    return InputError(
        f"H is not positive definite: it is singular or indefinite, as column {column} shows"
    )


def _check_pivots(pivots: Floats, diagonal: Floats) -> float:
    """A singular H leaves a pivot that is only the rounding error of its diagonal entry."""
    lost = pivots <= 8 * len(pivots) * EPS * diagonal
    if lost.any():
        raise _not_definite(int(lost.argmax()))
    return float(pivots.min())


def as_metric(H: Any, d: int) -> Metric:
    """Check H, given as None, its diagonal, or a dense or sparse matrix, and factor it."""
    if H is None:
        return Identity(d)
    sparse = sp.issparse(H)
    H = H if sparse else checks.real_array("H", H)
    if H.shape not in ((d,), (d, d)):
        raise InputError(f"H must have shape ({d},) or ({d}, {d}) to match X, not {H.shape}")
    if H.ndim == 1:
        H = sp.diags_array(checks.vector("H", H.toarray() if sparse else H, d, "columns"))
    precision = float(np.finfo(np.float32 if H.dtype == np.float32 else np.float64).eps)
    design = as_design(H, "H")
    H, sparse = design.take(slice(None)), design.is_sparse
    diagonal = H.diagonal().copy()
    if diagonal.min() <= 0:
        j = int(diagonal.argmin())
        raise InputError(f"H is not positive definite: its diagonal entry {j} is {diagonal[j]:g}")
    nonzeros = H.count_nonzero() if sparse else np.count_nonzero(H)
    if nonzeros == d:
        return Diagonal(diagonal)
    _check_symmetry(H, diagonal, precision)
    H = (H + H.T) / 2
    if nonzeros < 0.05 * d * d:
        return Sparse(sp.csr_array(H))
    return Dense.factored(H.toarray() if sparse else H)


def _check_symmetry(H: Matrix, diagonal: Floats, precision: float) -> None:
    """Mirror entries may differ by rounding, as those of a computed inverse do."""
    unit = diagonal**-0.5
    asymmetry = abs(H - H.T) * unit * unit[:, None]
    if asymmetry.max() > precision**0.5:
        i, j = divmod(int(asymmetry.argmax()), len(diagonal))
        raise InputError(
            f"H is not symmetric: H[{i}, {j}] is {H[i, j]:g} but H[{j}, {i}] is {H[j, i]:g}"
        )

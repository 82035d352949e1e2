"""The kernels that have a formula."""

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Self

import numpy as np

from erm_dual.arrays import EPS, Floats, Matrix
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.rows import Rows
from erm_dual.errors import InputError
from erm_dual.kernels.base import Kernel
from erm_dual.kernels.decay import exponentiate, flushed
from erm_dual.kernels.lanes import LANES
from erm_dual.kernels.points import Points, distance

#: |a|^2 + |b|^2 - 2 a'b loses too many digits once gamma times its first two terms exceeds this.
_FAR = 200.0
_LOG2_E = math.log2(math.e)


@dataclass(frozen=True)
class Linear(Kernel):
    """x'y."""

    name = "linear"
    formula = r"x_i^\top x_j"
    is_definite = True

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        A.inner_products(B, out)

    def diagonal(self, A: Points) -> Floats:
        return A.square_norms


@dataclass(frozen=True)
class _Scaled(Kernel):
    #: A number; "scale" for 1 / (d * the variance of all of X's entries); "auto" for 1 / d.
    gamma: float | str = "scale"

    is_definite = True

    def __post_init__(self) -> None:
        gamma = self.gamma
        is_number = isinstance(gamma, Real) and not isinstance(gamma, bool)
        if not (0 < float(gamma) < math.inf if is_number else str(gamma) in ("scale", "auto")):
            raise InputError(f"gamma must be a positive number, 'scale' or 'auto', not {gamma!r}")

    def fitted(self, X: Matrix, weights: Floats | None = None) -> Self:
        if not isinstance(self.gamma, str):
            return replace(self, gamma=float(self.gamma))
        spread = X.shape[1] * (_variance(X, weights) if self.gamma == "scale" else 1.0)
        is_constant = self.gamma == "scale" and X[:1].max() == X[:1].min() and X.max() == X.min()
        return replace(self, gamma=1.0 if is_constant or spread < 1e-300 else 1 / spread)


def _variance(X: Matrix, weights: Floats | None) -> float:
    """Of all of X's entries, with each row counted `weights` times."""
    n, d = X.shape
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    if not isinstance(X, np.ndarray):
        values, each = X.data[: X.nnz], np.repeat(shares / d, np.diff(X.indptr))
        mean = each @ values
        return float(each @ (values - mean) ** 2 + max(1 - each.sum(), 0.0) * mean**2)
    mean, step = shares @ X.mean(axis=1, dtype=np.float64), 1 + 2**15 // d
    blocks = (X[i : i + step] - mean for i in range(0, n, step))  # they stay in the cache
    return float(shares @ np.concatenate([np.vecdot(block, block) for block in blocks]) / d)


@dataclass(frozen=True)
class Polynomial(_Scaled):
    """(gamma x'y + coef0)^degree."""

    degree: int = 3
    coef0: float = 0.0

    name = "polynomial"
    formula = r"(\text{gamma} \, x_i^\top x_j + \text{coef0})^\text{degree}"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.degree, Real) and self.degree in range(1, 101)):
            raise InputError(f"degree must be a whole number from 1 to 100, not {self.degree!r}")
        if not (isinstance(self.coef0, Real) and math.isfinite(self.coef0)):
            raise InputError(f"coef0 must be a finite number, not {self.coef0!r}")

    @property
    def is_definite(self) -> bool:  # type: ignore[override]
        return self.coef0 >= 0

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        A.inner_products(B, out)
        _power(out.reshape(-1), float(self.gamma), float(self.coef0), int(self.degree))

    def diagonal(self, A: Points) -> Floats:
        values = A.square_norms.copy()
        _power(values, float(self.gamma), float(self.coef0), int(self.degree))
        return values

    def precision(self, A: Points) -> float:
        return float(self.degree)


@dataclass(frozen=True)
class Laplacian(_Scaled):
    """exp(-gamma |x - y|_1)."""

    name = "laplacian"
    decays = True
    formula = r"\exp(-\text{gamma} \, \lVert x_i - x_j \rVert_1)"

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        _laplacian(A.rows, B.rows, float(self.gamma), out)

    def diagonal(self, A: Points) -> Floats:
        return np.ones(len(A))


@dataclass(frozen=True)
class RBF(_Scaled):
    """exp(-gamma |x - y|^2)."""

    name = "rbf"
    decays = True
    formula = r"\exp(-\text{gamma} \, \lVert x_i - x_j \rVert^2)"

    def points(self, X: Matrix, like: Points | None = None) -> Points:
        return Points.of(X, like, centre=True)

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        A.inner_products(B, out)
        _gaussian(A.rows, A.square_norms, B.rows, B.square_norms, float(self.gamma), out)

    def diagonal(self, A: Points) -> Floats:
        return np.ones(len(A))

    def precision(self, A: Points) -> float:
        reach = float(self.gamma) * float(A.square_norms.mean())
        return 1 + min(reach, _FAR) + math.sqrt(reach)  # the last is from centring


@kernel
def _power(values: Floats, gamma: float, coef0: float, degree: int) -> None:
    base = np.empty(512)
    for first in range(0, len(values), len(base)):
        part = values[first : first + len(base)]
        for k in range(len(part)):
            part[k] = base[k] = gamma * part[k] + coef0
        for _ in range(degree - 1):
            for k in range(len(part)):
                part[k] *= base[k]


@kernel
def _laplacian(A: Rows, B: Rows, gamma: float, out: Floats) -> None:
    zeros, spare = np.zeros(out.shape[1] + LANES), np.zeros(LANES)
    for i in range(len(out)):
        row = out[i]
        for j in range(len(row)):
            row[j] = flushed(-_LOG2_E * gamma * distance(A, i, B, j, False))
        exponentiate(row, 1.0, 0.0, zeros, spare)


@partial(kernel, fastmath={"contract"})
def _gaussian(
    A: Rows, a_norms: Floats, B: Rows, b_norms: Floats, gamma: float, out: Floats
) -> None:
    """Turns inner products into values. Close pairs far from the origin are measured directly."""
    rate, longest, spare = _LOG2_E * gamma, 0.0, np.zeros(LANES)
    shifts, zeros = np.zeros(len(b_norms) + LANES), np.zeros(len(b_norms) + LANES)
    for j in range(len(b_norms)):
        longest, shifts[j] = max(longest, b_norms[j]), -rate * b_norms[j]
    for i in range(len(out)):
        row, norm = out[i], a_norms[i]
        if gamma * (norm + longest) <= _FAR:
            exponentiate(row, 2.0 * rate, -rate * norm, shifts, spare)
            continue
        for j in range(len(row)):
            size = gamma * (norm + b_norms[j])
            row[j] = size - 2.0 * gamma * row[j]
            if size > _FAR and not row[j] > 60.0 + 1000 * EPS * size:
                row[j] = gamma * distance(A, i, B, j, True)
            row[j] = flushed(-_LOG2_E * row[j])
        exponentiate(row, 1.0, 0.0, zeros, spare)

"""Kernels whose values the caller supplies: by a function, or as the Gram matrix itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.rows import Rows
from erm_dual.errors import InputError
from erm_dual.kernels.base import Kernel
from erm_dual.kernels.points import Points, Texts


@dataclass(frozen=True, repr=False)
class Function(Kernel):
    """`function(A, B)` returns the matrix of k(a, b), for blocks of rows that are dense or CSR.

    If X is a list of texts, then A and B are lists of texts too.
    """

    function: Callable[[Matrix, Matrix], Any]
    #: Whether to take the mean of k(a, b) and k(b, a), since they differ by rounding.
    both_ways: bool = False

    name = "function"
    thread_safe = False

    def __repr__(self) -> str:
        return f"Function({getattr(self.function, '__name__', type(self.function).__name__)})"

    @property
    def parameters(self) -> dict[str, Any]:
        return {}

    def texts(self, X: Any) -> Matrix | None:
        if getattr(X, "shape", ())[1:] not in ((), (1,)) or sp.issparse(X):
            return None
        if not isinstance(X, list | tuple):
            X = np.asarray(X).ravel()
        if len(X) == 0 or not isinstance(X[0], str | bytes):
            return None
        for i, item in enumerate(X):
            if not isinstance(item, str | bytes):
                raise InputError(f"X holds texts, but X[{i}] is {item!r}")
        return np.array(X, dtype=object)[:, None]

    def points(self, X: Matrix, like: Points | None = None) -> Points:
        points = Texts(X[:, 0]) if X.dtype == object else Points.exactly(X)
        if like is not None and type(like) is not type(points):
            raise InputError("kernel: the rows must be all texts or all numbers, in every call")
        return points

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        out[:] = self._values(A, B)
        if self.both_ways:
            out[:] = 0.5 * (out + self._values(B, A).T)

    def _values(self, A: Points, B: Points) -> Matrix:
        values, shape = self.function(A.matrix, B.matrix), (len(A), len(B))
        values = values.toarray() if sp.issparse(values) else np.asarray(values)
        if values.shape != shape or values.dtype.kind not in "fiub":
            raise InputError(
                f"kernel: for blocks of {len(A)} and {len(B)} rows the function must return real"
                f" numbers of shape {shape}, not {values.dtype} of shape {values.shape}"
            )
        if not np.isfinite(values).all():
            raise InputError("kernel: the function returned NaN or an infinite value")
        return values


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the Gram matrix. A new row holds its k with each of the training rows."""

    name = "precomputed"

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        raise InputError("the precomputed kernel has no formula to evaluate")


class Lookup(Kernel):
    """Reads a dense Gram matrix. Its points are row numbers."""

    name = "precomputed"

    def __init__(self, K: Matrix) -> None:
        self.K = K

    def points(self, X: Matrix, like: Points | None = None) -> Points:
        return Points(Rows(np.arange(X.shape[0]), None, None, 1))

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        _gather(self.K, A.rows.values, B.rows.values, out)

    def diagonal(self, A: Points) -> Floats:
        return np.asarray(self.K.diagonal()[A.rows.values], np.float64)


@kernel
def _gather(K: Matrix, rows: Indices, columns: Indices, out: Floats) -> None:
    """out = K[rows][:, columns]."""
    for i in range(len(rows)):
        source, target = K[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]

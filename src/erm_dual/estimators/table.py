"""A Gram matrix that is held whole, so that classes and folds can pick their rows from it."""

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.kernels import Kernel
from erm_dual.kernels.given import Lookup
from erm_dual.kernels.points import Points


class Table(Kernel):
    """A kernel whose X is a column of row numbers, in a Gram matrix that has been checked."""

    name = "table"
    is_definite = True

    def __init__(self, K: Matrix, deficit: float, precision: float = 1.0) -> None:
        self.deficit = deficit
        K = K if isinstance(K, np.ndarray) else K.toarray()
        self._lookup, self._precision = Lookup(K), precision
        self._points = self._lookup.points(K)
        self.row_numbers = np.arange(len(K), dtype=np.float64)[:, None]

    def points(self, X: Matrix, like: Points | None = None) -> Points:
        return self._points.take(X[:, 0].astype(np.intp))

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        self._lookup.fill(A, B, out)

    def diagonal(self, A: Points) -> Floats:
        return self._lookup.diagonal(A)

    def precision(self, A: Points) -> float:
        return self._precision

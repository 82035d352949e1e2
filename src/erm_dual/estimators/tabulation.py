"""One Gram matrix for all the pairs of classes and all the folds, which then hold row numbers."""

from functools import partial

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.compiled.jit import kernel
from erm_dual.kernels import Kernel, Linear, Precomputed
from erm_dual.kernels.given import Lookup
from erm_dual.kernels.matrix import KernelMatrix
from erm_dual.kernels.points import Points
from erm_dual.problem.design import Design
from erm_dual.problem.gram import Gram

#: A value that costs less than this, in entries read, is as quick to compute as to look up.
_DEAR = 10
#: The matrix is computed in bands of this many columns, from the diagonal down.
_BAND = 512


class Table(Kernel):
    """A kernel whose X is a column of row numbers, in a Gram matrix that has been checked."""

    name = "table"
    is_definite = True

    def __init__(self, K: Matrix, precision: float = 1.0) -> None:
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


def shared_table(data: Design, kernel: Kernel | None, budget: float) -> Table | None:
    """A precomputed kernel's, or one that pays and fits in `budget` bytes; otherwise None."""
    if isinstance(kernel, Precomputed):
        data = Design(data.matrix.toarray()) if data.is_sparse else data
        return Table(Gram.checked(data, kernel).matrix)
    if kernel is None or isinstance(kernel, Linear) or 8 * data.n**2 > budget:
        return None
    values = Gram.checked(data, kernel).values
    if values.entry_cost < _DEAR and kernel.thread_safe:  # a function's calls are dear too
        return None
    K, points = np.empty((data.n, data.n)), values.A
    for first in range(0, data.n, _BAND):
        band, rest = points.take(slice(first, first + _BAND)), points.take(slice(first, None))
        KernelMatrix(kernel, rest, band).compute(np.arange(len(rest)), partial(_paste, K, first))
    return Table(K, kernel.precision(points))


@kernel
def _paste(K: Floats, corner: int, tile: Floats, top: int, left: int) -> None:
    """Copies a tile of the band that starts at K[corner, corner], and mirrors it."""
    height, width = tile.shape
    for i in range(height):
        row = K[corner + top + i, corner + left :]
        for j in range(width):
            row[j] = tile[i, j]
    for j in range(width):
        row = K[corner + left + j, corner + top :]
        for i in range(max(_BAND - top, 0), height):
            row[i] = tile[i, j]

"""One Gram matrix for all the pairs of classes and all the folds, which then hold row numbers."""

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.compiled.threads import using_threads
from erm_dual.estimators.cores import Cores
from erm_dual.kernels import Kernel, Linear, Precomputed
from erm_dual.kernels.given import Lookup
from erm_dual.kernels.matrix import KernelMatrix
from erm_dual.kernels.points import Points
from erm_dual.problem.design import Design
from erm_dual.problem.gram import Gram

#: A value that costs less than this, in entries read, is as quick to compute as to look up.
_DEAR = 10
#: The matrix is computed in bands of this many rows, from the diagonal on.
_BAND = 512


class Table(Kernel):
    """A kernel whose X is a column of row numbers, in a Gram matrix that has been checked."""

    name = "table"
    is_definite = True

    def __init__(self, K: Matrix, precision: float = 1.0) -> None:
        self._lookup, self._precision = Lookup(K), precision

    def points(self, X: Matrix, like: Points | None = None) -> Points:
        return Points(X[:, 0].astype(np.intp))

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        self._lookup.fill(A, B, out)

    def diagonal(self, A: Points) -> Floats:
        return self._lookup.diagonal(A)

    def precision(self, A: Points) -> float:
        return self._precision

    @property
    def row_numbers(self) -> Floats:
        return np.arange(len(self._lookup.K), dtype=np.float64)[:, None]


def shared_table(
    data: Design, kernel: Kernel | None, cores: Cores, is_reused: bool
) -> Table | None:
    """A precomputed kernel's, or one that pays and fits the cache; otherwise None."""
    with using_threads(cores.threads):
        return None if kernel is None else _table(data, kernel, 1e6 * cores.cache_size * is_reused)


def _table(data: Design, kernel: Kernel, budget: float) -> Table | None:
    if isinstance(kernel, Precomputed):
        data = Design(data.matrix.toarray()) if data.is_sparse else data
        return Table(Gram.checked(data, kernel).matrix)
    if 8 * data.n**2 > budget or isinstance(kernel, Linear):
        return None
    values = Gram.checked(data, kernel).values
    if values.entry_cost < _DEAR:
        return None
    K, points = np.empty((data.n, data.n)), values.A
    for first in range(0, data.n, _BAND):
        _fill_band(K, first, kernel, points)
    return Table(K, kernel.precision(points))


def _fill_band(K: Floats, first: int, kernel: Kernel, points: Points) -> None:
    band, rest = points.take(slice(first, first + _BAND)), points.take(slice(first, None))

    def paste(tile: Floats, i: int, j: int) -> None:
        rows = slice(first + i, first + i + tile.shape[0])
        columns = slice(first + j, first + j + tile.shape[1])
        K[rows, columns] = tile
        if i + len(tile) > len(band):  # some of it is below the diagonal block
            K[columns, rows] = tile.T

    KernelMatrix(kernel, rest, band).compute(np.arange(len(rest)), paste)

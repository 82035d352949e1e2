"""A Gram matrix that is held whole, so that classes and folds can pick their rows from it."""

from collections.abc import Iterator

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.threads import share_out
from erm_dual.kernels import Kernel
from erm_dual.kernels.given import Lookup
from erm_dual.kernels.matrix import KernelMatrix
from erm_dual.kernels.points import Points

#: A tile's side. It is no power of two, so that its columns too stay in a core's own cache.
_TILE = 248


class Table(Kernel):
    """A kernel whose X is a column of row numbers, in a Gram matrix that has been checked."""

    name = "table"
    is_definite = True

    def __init__(self, K: Matrix, precision: float = 1.0) -> None:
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


def whole(values: KernelMatrix) -> Floats:
    """The tiles from the diagonal down, and their mirror images."""
    n, fill = len(values.A), values.kernel.fill
    K, starts = np.empty((n, n)), range(0, n, _TILE)
    blocks = {start: values.A.take(slice(start, start + _TILE)) for start in starts}

    def work(columns: Iterator[int]) -> None:
        scratch = np.empty(_TILE**2)
        for left in columns:
            B = values.A.take(slice(left, left + _TILE))  # its index by columns dies with it
            for top in range(left, n, _TILE):
                tile = scratch[: len(blocks[top]) * len(B)].reshape(-1, len(B))
                fill(blocks[top], B, tile)
                _paste(tile, top, left, K)

    share_out(work, starts, n * n * values.entry_cost * values.kernel.thread_safe)
    return K


@kernel
def _paste(tile: Floats, top: int, left: int, K: Floats) -> None:
    height, width = tile.shape
    for i in range(height):
        row = K[top + i, left:]
        for j in range(width):
            row[j] = tile[i, j]
    for j in range(width if top > left else 0):
        row = K[left + j, top:]
        for i in range(height):
            row[i] = tile[i, j]

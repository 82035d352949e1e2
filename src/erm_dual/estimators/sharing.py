"""Work on X that pays when many classes or folds share it: a sparse copy, or the Gram matrix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Floats, Matrix
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.threads import share_out
from erm_dual.estimators.parts import Sample
from erm_dual.kernels import Kernel, Linear, Precomputed
from erm_dual.kernels.given import Lookup
from erm_dual.kernels.matrix import KernelMatrix
from erm_dual.kernels.points import Points
from erm_dual.problem.design import Design
from erm_dual.problem.gram import Gram

#: Rows are quicker to read as CSR if they are this long, and less than this share is nonzero.
_LONG, _SPARSE = 100, 0.25
#: A value that costs less than this, in entries read, is as quick to compute as to look up.
_DEAR = 6
#: The solve of a larger pair of classes computes little more than the rows of its support.
_SMALL_PAIR = 1600
#: A tile's side. It is no power of two, so that its columns too stay in a core's own cache.
_TILE = 248


class Shared(NamedTuple):
    """The X and kernel to train with, and the megabytes of cache that are left for the solves."""

    X: Matrix
    kernel: Kernel | None
    cache_size: float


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


def classes_share(sample: Sample, kernel: Kernel | None) -> bool:
    """Whether several problems read all of X or, being small, nearly all of their Gram matrices."""
    if sample.labels is None or not sample.is_multiclass:
        return False
    is_linear = kernel is None or isinstance(kernel, Linear)
    return is_linear or 2 * len(sample.y) / len(sample.labels) <= _SMALL_PAIR


def share(data: Design, kernel: Kernel | None, is_reused: bool, cache_size: float) -> Shared:
    """A precomputed kernel always becomes a `Table`, and any other if that pays and fits."""
    if kernel is None or isinstance(kernel, Linear):
        return Shared(_compressed(data.matrix) if is_reused else data.matrix, kernel, cache_size)
    if isinstance(kernel, Precomputed):
        table = Table(Gram.checked(data, kernel).matrix)
        return Shared(table.row_numbers, table, cache_size)
    megabytes = 8e-6 * data.n**2
    if is_reused and megabytes <= 0.75 * cache_size:
        values = Gram.checked(data, kernel).values
        if values.entry_cost >= _DEAR or not kernel.thread_safe:  # a function's calls are dear too
            table = Table(_whole(values), kernel.precision(values.A))
            return Shared(table.row_numbers, table, cache_size - megabytes)
    return Shared(data.matrix, kernel, cache_size)


def _compressed(X: Matrix) -> Matrix:
    """X, as CSR if it is mostly zeros. SciPy's own conversion takes three times as long."""
    n, d = X.shape
    if sp.issparse(X) or d < _LONG or (X[:: 1 + n // 200] != 0).mean() > _SPARSE:
        return X
    places = np.flatnonzero(X != 0)
    starts = places.searchsorted(d * np.arange(n + 1))
    index = np.int32 if max(len(places), d) < 2**31 else np.int64
    return sp.csr_array((X.take(places), (places % d).astype(index), starts.astype(index)), (n, d))


def _whole(values: KernelMatrix) -> Floats:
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

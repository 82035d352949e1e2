"""Rows prepared for kernels, and their inner products and distances, pair by pair."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numba import uint64

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.rows import Rows, entry, span
from erm_dual.kernels import strips
from erm_dual.kernels.lanes import LANES

#: Below this share of nonzeros, skipping the zeros beats a dense matrix product.
_SPARSE = 0.3
#: For rows this short, BLAS spends more on its output than on multiplying.
_SHORT = 24


class Points:
    """The float64 rows x - origin, dense or CSR with sorted columns, whichever is quicker."""

    def __init__(self, rows: Rows, origin: Floats | None = None) -> None:
        self.rows, self.origin = rows, origin
        self.is_sparse = rows.indices is not None

    @classmethod
    def exactly(cls, X: Matrix) -> Points:
        """A copy of X, in the storage that it has."""
        if isinstance(X, np.ndarray):
            return cls(Rows(np.array(X, np.float64, order="C").reshape(-1), None, None, X.shape[1]))
        X = sp.csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        return cls(Rows(X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64), X.shape[1]))

    @classmethod
    def of(cls, X: Matrix, like: Points | None = None, centre: bool = False) -> Points:
        """`centre` moves the origin to the median, which also makes scaled indicators sparse."""
        (n, d), origin = X.shape, None if like is None else like.origin
        if not isinstance(X, np.ndarray):
            stays = X.nnz < _SPARSE * n * d if like is None else like.is_sparse and origin is None
            if stays:
                return cls.exactly(X)
            X = X.toarray()
        sample = X[:: 1 + n // 100]
        if centre and like is None:
            median = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
            origin = median if median.any() else None
        shift = np.zeros(d) if origin is None else origin
        if (d > 16 and (sample != shift).mean() < _SPARSE) if like is None else like.is_sparse:
            view = np.ascontiguousarray(X).view()
            view.setflags(write=False)
            return cls(Rows(*_compressed(view, shift), d), origin)
        values = np.subtract(X, shift, dtype=np.float64, order="C")
        return cls(Rows(values.reshape(-1), None, None, d), origin)

    def __len__(self) -> int:
        X = self.rows
        return len(X.indptr) - 1 if self.is_sparse else len(X.values) // X.width

    @property
    def fewest_per_tile(self) -> int:
        """A tile's sparse rows are indexed by all d columns, which pays only for so many rows."""
        return self.rows.width // 32 * self.is_sparse

    @cached_property
    def matrix(self) -> Matrix:
        X = self.rows
        if self.is_sparse:
            return sp.csr_array((X.values, X.indices, X.indptr), (len(self), X.width))
        return X.values.reshape(-1, X.width)

    def take(self, index: Indices | slice) -> Points:
        if not self.is_sparse:
            return Points(self.rows._replace(values=self.matrix[index].reshape(-1)), self.origin)
        index = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        return Points(Rows(*_taken(self.rows, index), self.rows.width), self.origin)

    @cached_property
    def square_norms(self) -> Floats:
        return _square_norms(self.rows, len(self))

    @cached_property
    def _columns(self) -> strips.Columns:
        return strips.Columns(*strips.transposed(self.rows, len(self)))

    def inner_products(self, other: Points, out: Floats) -> None:
        """out_ij = a_i' b_j."""
        if self.is_sparse or (self.rows.width <= _SHORT and min(out.shape) >= LANES):
            strips.products(self.rows, other._columns, out)
        else:
            np.matmul(self.matrix, other.matrix.T, out=out)


class Texts(Points):
    """Points that only a kernel function can read. Their `rows` merely count them."""

    def __init__(self, texts: Matrix) -> None:
        super().__init__(Rows(np.zeros(len(texts)), None, None, 1))
        self._texts = texts

    @cached_property
    def matrix(self) -> Matrix:
        return self._texts.tolist()

    def take(self, index: Indices | slice) -> Texts:
        return Texts(self._texts[index])


@helper
def distance(A: Rows, i: int, B: Rows, j: int, squared: bool) -> float:
    """The sum of |a_ik - b_jk|, or of its squares, with no cancellation."""
    (a_start, a_length), (b_start, b_length) = span(A, i), span(B, j)
    total = 0.0
    if A.indices is None:
        for k in range(a_length):
            gap = abs(entry(A, a_start, k)[1] - entry(B, b_start, k)[1])
            total += gap * gap if squared else gap
        return total
    p, r, end = uint64(0), uint64(0), (uint64(A.width), 0.0)
    while p < a_length or r < b_length:
        a_column, a = entry(A, a_start, p) if p < a_length else end
        b_column, b = entry(B, b_start, r) if r < b_length else end
        gap = abs(a * (a_column <= b_column) - b * (b_column <= a_column))
        total += gap * gap if squared else gap
        p, r = p + uint64(a_column <= b_column), r + uint64(b_column <= a_column)
    return total


@kernel
def _compressed(X: Matrix, origin: Floats) -> tuple[Floats, Indices, Indices]:
    """The CSR arrays of X - origin."""
    ends = np.zeros(len(X) + 1, dtype=np.int64)
    for i in range(len(X)):
        count = 0
        for j in range(len(origin)):
            count += X[i, j] != origin[j]
        ends[i + 1] = ends[i] + count
    values, columns, k = np.empty(ends[-1] + 1), np.empty(ends[-1] + 1, dtype=np.int64), uint64(0)
    for i in range(len(X)):
        for j in range(len(origin)):
            values[k], columns[k] = X[i, j] - origin[j], j
            k += uint64(X[i, j] != origin[j])
    return values[:-1], columns[:-1], ends


@kernel
def _taken(X: Rows, index: Indices) -> tuple[Floats, Indices, Indices]:
    """The CSR arrays of some rows. SciPy's indexing costs ten times as much for a few."""
    ends = np.zeros(len(index) + 1, dtype=np.int64)
    for r, i in enumerate(index):
        ends[r + 1] = ends[r] + X.indptr[i + 1] - X.indptr[i]
    values, columns = np.empty(ends[-1]), np.empty(ends[-1], dtype=np.int64)
    for r, i in enumerate(index):
        start, length = span(X, i)
        for k in range(length):
            columns[uint64(ends[r]) + k], values[uint64(ends[r]) + k] = entry(X, start, k)
    return values, columns, ends


@kernel
def _square_norms(X: Rows, n: int) -> Floats:
    norms = np.zeros(n)
    for i in range(n):
        start, length = span(X, i)
        for k in range(length):
            norms[i] += entry(X, start, k)[1] ** 2
    return norms

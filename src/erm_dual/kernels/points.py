"""Rows prepared for kernels, and their inner products and distances, pair by pair."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numba import uint64

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.rows import Rows, entry, span

#: Below this share of nonzeros, skipping the zeros beats a dense matrix product.
_SPARSE = 0.3
#: A column with more than this share of nonzeros is quicker to add whole than entry by entry.
_FULL_COLUMN = 0.08
#: Full columns are cut into strips of this many entries, so that they all fit the cache.
_STRIP = 128


class Points:
    """The float64 rows x - origin, dense or CSR with sorted columns, whichever is quicker."""

    def __init__(self, matrix: Matrix, origin: Floats | None = None) -> None:
        self.matrix, self.origin = matrix, origin
        self.is_sparse = sp.issparse(matrix)

    @classmethod
    def of(cls, X: Matrix, like: "Points | None" = None, centre: bool = False) -> "Points":
        """`centre` moves the origin to the median, which also makes scaled indicators sparse."""
        n, d = X.shape
        if sp.issparse(X) and (X.nnz > _SPARSE * n * d if like is None else not like.is_sparse):
            X = X.toarray()
        origin = None if like is None else like.origin
        if centre and like is None and not sp.issparse(X):
            sample = np.sort(X[:: 1 + n // 100], axis=0)
            origin = sample[len(sample) // 2].astype(np.float64)
        if sp.issparse(X):
            if origin is not None and origin.any():  # the rows that they are to meet were dense
                X = X.toarray()
            else:
                X = sp.csr_array(X, dtype=np.float64, copy=True)
                X.sum_duplicates()
                return cls(X, origin)
        X, shift = np.ascontiguousarray(X), np.zeros(d) if origin is None else origin
        is_sparse = d > 16 and (X[:: 1 + n // 100] != shift).mean() < _SPARSE
        if is_sparse if like is None else like.is_sparse:
            view = X.view()
            view.setflags(write=False)
            return cls(sp.csr_array(_compressed(view, shift), (n, d)), origin)
        return cls(np.subtract(X, shift, dtype=np.float64), origin)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def take(self, index: Indices | slice) -> "Points":
        return Points(self.matrix[index], self.origin)

    @cached_property
    def rows(self) -> Rows:
        X = self.matrix
        if not self.is_sparse:
            return Rows(X.reshape(-1), None, None, X.shape[1])
        indices, indptr = (np.asarray(x, np.int64) for x in (X.indices, X.indptr))  # one signature
        return Rows(X.data, indices, indptr, X.shape[1])

    @cached_property
    def square_norms(self) -> Floats:
        return _square_norms(self.rows, len(self))

    @cached_property
    def _columns(self) -> "_Columns":
        return _Columns(*_transposed(self.rows, len(self)))

    def inner_products(self, other: "Points", out: Floats) -> None:
        """out_ij = a_i' b_j."""
        if self.is_sparse:
            _sparse_products(self.rows, other._columns, out)
        else:
            np.matmul(self.matrix, other.matrix.T, out=out)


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
def _square_norms(X: Rows, n: int) -> Floats:
    norms = np.zeros(n)
    for i in range(n):
        start, length = span(X, i)
        for k in range(length):
            norms[i] += entry(X, start, k)[1] ** 2
    return norms


class _Columns(NamedTuple):
    """A sparse matrix by columns: the full ones as dense strips, and the others as in CSC."""

    place: Indices  # each full column's place among the strips, or 0, where a strip of zeros is
    strips: Floats  # by strip, place and row
    starts: Indices
    rows: Indices
    values: Floats


@kernel
def _transposed(X: Rows, n: int) -> tuple[Indices, Floats, Indices, Indices, Floats]:
    place, starts = np.zeros(X.width, dtype=np.int64), np.zeros(X.width + 2, dtype=np.int64)
    for j in X.indices:
        starts[j + 2] += 1
    places = 1
    for j in range(X.width):
        if starts[j + 2] > max(_FULL_COLUMN * n, 8):
            place[j], places, starts[j + 2] = places, places + 1, 0
        starts[j + 2] += starts[j + 1]
    strips = np.zeros((-(-n // _STRIP), places, _STRIP))
    rows, values = np.empty(starts[-1], dtype=np.int64), np.empty(starts[-1])
    for i in range(n):
        start, length = span(X, i)
        for k in range(length):
            j, x = entry(X, start, k)
            if place[j]:
                strips[i // _STRIP, place[j], i % _STRIP] = x
            else:
                position = starts[j + uint64(1)]
                rows[position], values[position] = i, x
                starts[j + uint64(1)] += 1
    return place, strips, starts, rows, values


@kernel
def _sparse_products(A: Rows, B: _Columns, out: Floats) -> None:
    # First the scattered columns. Each row's full ones are listed, and padded to fours.
    room = len(A.values) + 3 * len(out)
    places, factors = np.zeros(room, dtype=np.uint64), np.zeros(room)
    ends, count = np.zeros(len(out) + 1, dtype=np.int64), 0
    for i in range(len(out)):
        row, (start, length) = out[i], span(A, i)
        row[:] = 0.0
        for k in range(length):
            j, x = entry(A, start, k)
            if B.place[j]:
                places[count], factors[count], count = B.place[j], x, count + 1
            for position in range(uint64(B.starts[j]), uint64(B.starts[j + uint64(1)])):
                row[uint64(B.rows[position])] += x * B.values[position]
        ends[i + 1] = count = count + -count % 4
    for number in range(len(B.strips)):
        _add_strips(B.strips[number], places, factors, ends, out, number * _STRIP)


@helper
def _add_strips(
    strips: Floats, places: Matrix, factors: Floats, ends: Indices, out: Floats, first: int
) -> None:
    for i in range(len(out)):
        row = out[i, first : first + _STRIP]
        for k in range(ends[i], ends[i + 1], 4):
            at, by = places[k:], factors[k:]
            p, q, r, s = strips[at[0]], strips[at[1]], strips[at[2]], strips[at[3]]
            a, b, c, d = by[0], by[1], by[2], by[3]
            for t in range(len(row)):
                row[t] += a * p[t] + b * q[t] + c * r[t] + d * s[t]

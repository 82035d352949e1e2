"""All inner products between two blocks of rows that are sparse, or too short to suit BLAS."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.rows import Rows, entry, span
from erm_dual.kernels.lanes import LANES, load, multiply_add, store

#: A column with more than this share of nonzeros is quicker to add whole than entry by entry.
_FULL_COLUMN = 0.05
#: A strip is read in pieces of this many values, which stay in the first-level cache.
_PIECE = 80 * LANES


class Columns(NamedTuple):
    """A matrix by columns: the full ones in dense strips of LANES rows, the others as in CSC."""

    place: Indices  # where each full column starts within a strip, or -1
    strips: Floats  # by strip, full column and row
    starts: Indices
    rows: Indices
    values: Floats


@kernel
def transposed(X: Rows, n: int) -> tuple[Indices, Floats, Indices, Indices, Floats]:
    place, starts, size = np.full(X.width, -1), np.zeros(X.width + 2, dtype=np.int64), 0
    for i in range(n):
        start, length = span(X, i)
        for k in range(length):
            starts[entry(X, start, k)[0] + uint64(2)] += 1
    for j in range(X.width):
        if starts[j + 2] > max(_FULL_COLUMN * n, 8):
            place[j], size, starts[j + 2] = size, size + LANES, 0
        starts[j + 2] += starts[j + 1]
    strips = np.zeros((-(-n // LANES), size))
    rows, values = np.empty(starts[-1], dtype=np.int64), np.empty(starts[-1])
    for i in range(n):
        start, length = span(X, i)
        for k in range(length):
            j, x = entry(X, start, k)
            if place[j] >= 0:
                strips[i // LANES, place[j] + i % LANES] = x
            else:
                position = starts[j + uint64(1)]
                rows[position], values[position] = i, x
                starts[j + uint64(1)] += 1
    return place, strips, starts, rows, values


@kernel
def products(A: Rows, B: Columns, out: Floats) -> None:
    """out_ij = a_i' b_j."""
    places, factors = np.empty(len(A.values), dtype=np.int64), np.empty(len(A.values))
    ends, count = np.zeros(len(out) + 1, dtype=np.uint64), 0
    for i in range(len(out)):  # list the entries that meet a full column
        start, length = span(A, i)
        for k in range(length):
            j, factors[uint64(count)] = entry(A, start, k)
            places[uint64(count)] = B.place[j]
            count += B.place[j] >= 0
        ends[i + 1] = count
    sums, cursors = np.empty((len(out), LANES)), np.empty(len(out), dtype=np.uint64)
    for left in range(0, out.shape[1], LANES):
        _fill_strip(B.strips[left // LANES], places, factors, ends, cursors, sums, out, left)
    for i in range(len(out) if count < len(A.values) else 0):  # add the other columns
        row, (start, length) = out[i], span(A, i)
        for k in range(length):
            j, x = entry(A, start, k)
            for position in range(uint64(B.starts[j]), uint64(B.starts[j + uint64(1)])):
                row[uint64(B.rows[position])] += x * B.values[position]


@helper
def _fill_strip(
    strip: Floats,
    places: Indices,
    factors: Floats,
    ends: Matrix,
    cursors: Matrix,
    sums: Floats,
    out: Floats,
    left: int,
) -> None:
    """LANES columns of `out`. Between pieces, each row's state rests in `cursors` and `sums`."""
    width = out.shape[1]
    for done in range(0, max(len(strip), 1), _PIECE):
        is_final = done + _PIECE >= len(strip) and left + LANES <= width
        for i in range(len(out)):
            k, end, total = ends[i], ends[i + 1], multiply_add(0.0, 0.0, 0.0)
            if done:
                k, total = cursors[i], load(sums, i * LANES)
            while k < end and places[k] < done + _PIECE:
                total = multiply_add(factors[k], load(strip, places[k]), total)
                k += uint64(1)
            if is_final:
                store(total, out, i * width + left)
            else:
                cursors[i] = k
                store(total, sums, i * LANES)
    for i in range(len(out) if left + LANES > width else 0):
        for j in range(left, width):
            out[i, j] = sums[i, j - left]

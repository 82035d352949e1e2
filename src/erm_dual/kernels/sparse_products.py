"""The dense matrix of inner products between two blocks of sparse rows."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.rows import Rows, entry, span

#: A column with more than this share of nonzeros is quicker to add whole than entry by entry.
_FULL_COLUMN = 0.08
#: Full columns are cut into strips of this many entries, so that they all fit the cache.
_STRIP = 128


class Columns(NamedTuple):
    """A sparse matrix by columns: the full ones as dense strips, and the others as in CSC."""

    place: Indices  # each full column's place among the strips, or 0, where a strip of zeros is
    strips: Floats  # by strip, place and row
    starts: Indices
    rows: Indices
    values: Floats


@kernel
def transposed(X: Rows, n: int) -> tuple[Indices, Floats, Indices, Indices, Floats]:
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
def sparse_products(A: Rows, B: Columns, out: Floats) -> None:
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

"""The kernels that pass over X. Each covers the rows from `first` up to `last`."""

import numpy as np
from numba import uint64

from erm_dual.arrays import Floats
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.rows import Rows, column, entry, row_add, row_dot, span


@kernel
def fill_square_norms(X: Rows, first: int, last: int, out: Floats) -> None:
    """out_i = |x_i|^2."""
    for i in range(first, last):
        start, length = span(X, i)
        total = 0.0
        for k in range(length):
            total += entry(X, start, k)[1] ** 2
        out[uint64(i)] = total


@kernel
def magnitudes(X: Rows) -> tuple[float, float]:
    """The sum of the squares of all stored values, and a bound on any one row's share of it."""
    total = largest = 0.0
    for start in range(0, len(X.values), 512):
        chunk, squares = X.values[start : start + 512], 0.0
        for k in range(len(chunk)):
            squares += np.float64(chunk[k]) ** 2
        total, largest = total + squares, max(largest, squares)
    return total, min(total, largest * (2 + X.width // 512))


@kernel
def fill_scores(X: Rows, first: int, last: int, w: Floats, b: float, out: Floats) -> None:
    """out_i = x_i' w + b."""
    for i in range(first, last):
        out[uint64(i)] = row_dot(X, i, w) + b


@kernel
def combination(X: Rows, first: int, last: int, c: Floats) -> Floats:
    """sum c_i x_i. Rows with c_i = 0 are not read."""
    total = np.zeros(X.width)
    for i in range(first, last):
        if c[uint64(i)] != 0.0:
            row_add(X, i, c[uint64(i)], total)
    return total


@kernel
def scores_and_combination(
    X: Rows, first: int, last: int, w: Floats, b: float, s: Floats, alpha: Floats, out: Floats
) -> Floats:
    """Fills out_i = x_i' w + b and returns sum s_i alpha_i x_i, reading X once."""
    total = np.zeros(X.width)
    for i in range(uint64(first), uint64(last)):
        out[i] = row_dot(X, i, w) + b
        if alpha[i] != 0.0:
            row_add(X, i, s[i] * alpha[i], total)
    return total


@kernel
def absolute_combination(X: Rows, first: int, last: int, c: Floats) -> Floats:
    """sum |c_i x_i|, entry by entry."""
    total = np.zeros(X.width)
    for i in range(first, last):
        start, length = span(X, i)
        for k in range(length):
            j, x = entry(X, start, k)
            total[j] += abs(c[i] * x)
    return total


@kernel
def column_squares(X: Rows, first: int, last: int, weights: Floats) -> Floats:
    """sum weight_i x_ij^2, for each column."""
    total = np.zeros(X.width)
    for i in range(first, last):
        start, length = span(X, i)
        for k in range(length):
            j, x = entry(X, start, k)
            total[j] += weights[i] * x * x
    return total


VALID, DUPLICATES, MALFORMED = 0, 1, 2


@kernel
def csr_structure(X: Rows, n: int) -> int:
    """Whether CSR indices are valid. Columns may come in any order, but only once in a row."""
    indptr, backwards = X.indptr, 0
    for i in range(n):
        backwards += indptr[i + 1] < indptr[i]
    if backwards or indptr[0] != 0 or indptr[n] > min(len(X.indices), len(X.values)):
        return MALFORMED
    columns, following = X.indices[: indptr[n]], X.indices[1 : indptr[n]]
    if len(columns) == 0:
        return VALID
    lowest, highest, descents = columns[0], columns[0], 0
    for k in range(len(following)):
        lowest, highest = min(lowest, following[k]), max(highest, following[k])
        descents += following[k] <= columns[k]
    if lowest < 0 or highest >= X.width:
        return MALFORMED
    for i in range(n):  # sorted rows descend only from one to the next
        end = indptr[i + 1]
        if indptr[i] < end < indptr[n]:
            descents -= columns[uint64(end)] <= columns[uint64(end - 1)]
    return VALID if descents == 0 else _find_duplicates(X, n)


@kernel
def _find_duplicates(X: Rows, n: int) -> int:
    last_row = np.zeros(X.width, dtype=np.int64)  # in which each column was seen, from 1
    for i in range(n):
        start, length = span(X, i)
        for k in range(length):
            j = column(X, start, k)
            if last_row[j] == i + 1:
                return DUPLICATES
            last_row[j] = i + 1
    return VALID

"""The Newton system in (w, b), formed and factored: ridge * H + sum s_i h_i (x_i, 1) (x_i, 1)'.

The sum is kept from step to step, and only the rows whose h_i has moved far are updated. For a
piecewise quadratic loss that is exact. For any other it stays within a known factor of the truth.
"""

import math

import numpy as np
from numba import int64, uint64

from erm_dual.arrays import EPS, Floats, Indices
from erm_dual.canonical.metric import Diagonal, Metric
from erm_dual.compiled import lapack
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.lapack import LAPACK, Lapack
from erm_dual.compiled.rows import Rows, entry, span
from erm_dual.runtime.threads import run_all
from erm_dual.sources.design import Design

#: A row's weight in the sum stays within a factor 1 + SLACK of its h.
SLACK = 0.4
_CHUNK, _PACKED = 8192, 128


def row_cost(design: Design) -> float:
    """Of adding one row to the sum."""
    if design.is_sparse:
        return 1.3 * (design.entries / design.n + 1) ** 2 + 10
    return design.d**2 / 18 + design.d + 4


class Hessian:
    def __init__(self, design: Design, metric: Metric, s: Floats, size: int) -> None:
        self.design, self.s = design, s
        #: The h_i that the sum holds.
        self.weights = np.zeros(design.n)
        ranges = design.split(min(design.n * row_cost(design), design.n * 1e7 / size))
        self._sums = np.zeros((len(ranges), size, size))  # one for each thread
        self._parts = [(*rows, self._sums[k]) for k, rows in enumerate(ranges)]
        self._metric = (
            metric.diagonal[None, :] if isinstance(metric, Diagonal) else metric.toarray()
        )

    def solve(self, h: Floats, ridge: float, gradient: Floats, idle: float) -> Floats:
        """The Newton direction. b gets the curvature `idle` if no row gives it any."""
        self._refresh(h)
        return _solve(LAPACK, self._sums, self._metric, ridge, idle, gradient)

    def total(self, h: Floats) -> Floats:
        """The upper triangle of the sum."""
        self._refresh(h)
        return np.asarray(self._sums.sum(axis=0))

    def _refresh(self, h: Floats) -> None:
        X, s, held = self.design.rows, self.s, self.weights
        run_all(lambda part: _update(LAPACK, X, part[0], part[1], s, h, held, part[2]), self._parts)


def symmetric(upper: Floats, metric: Metric, ridge: float, idle: float) -> Floats:
    """The whole system, from the upper triangle of the sum."""
    G: Floats = upper + upper.T
    diagonal, d = np.maximum(upper.diagonal(), 0.0), len(metric.diagonal)
    diagonal[:d] += ridge * metric.diagonal
    if not metric.is_diagonal:
        G[:d, :d] += ridge * metric.toarray()
    np.fill_diagonal(G, np.where(diagonal > 0, diagonal, idle))
    return G


@helper
def _is_stale(h: float, held: float) -> bool:
    return abs(h - held) > SLACK * min(h, held)


@kernel
def _clear_if_better(first: int, last: int, s: Floats, h: Floats, held: Floats, G: Floats) -> None:
    """Start the sum afresh if that is as cheap, or if subtracting would lose digits."""
    stale = active = 0
    before = after = 0.0
    for i in range(uint64(first), uint64(last)):
        stale += _is_stale(h[i], held[i])
        active += h[i] != 0.0
        before += s[i] * held[i]
        after += s[i] * h[i]
    if before > 0.0 and (stale >= 0.8 * active or before > 100.0 * after):
        G[:] = 0.0
        held[first:last] = 0.0


@kernel
def _stale_rows(
    first: int, last: int, s: Floats, h: Floats, held: Floats
) -> tuple[Indices, Floats]:
    """The rows to update, and s times the change of their weights, which it makes in `held`."""
    rows, changes = np.empty(last - first + 1, dtype=np.int64), np.empty(last - first + 1)
    count = uint64(0)
    for i in range(uint64(first), uint64(last)):
        stale = _is_stale(h[i], held[i])
        rows[count], changes[count] = i, s[i] * (h[i] - held[i])
        held[i] = h[i] if stale else held[i]
        count += uint64(stale)
    return rows[:count], changes[:count]


@kernel
def _update(
    routines: Lapack, X: Rows, first: int, last: int, s: Floats, h: Floats, held: Floats, G: Floats
) -> None:
    _clear_if_better(first, last, s, h, held, G)
    for start in range(first, last, _CHUNK):
        rows, changes = _stale_rows(start, min(start + _CHUNK, last), s, h, held)
        if X.indices is None:
            _add_dense(routines, X, rows, changes, G)
        else:
            _add_sparse(X, rows, changes, G)


@helper
def _add_sparse(X: Rows, rows: Indices, changes: Floats, G: Floats) -> None:
    unsorted = False
    for r in range(len(rows)):
        start, length = span(X, rows[r])
        previous = uint64(0)
        for k in range(length):
            j, x = entry(X, start, k)
            unsorted, previous = unsorted | (j < previous), j
            factor = changes[r] * x
            for other in range(k, length):
                column, value = entry(X, start, other)
                G[j, column] += factor * value
            if len(G) > X.width:
                G[j, uint64(X.width)] += factor
        if len(G) > X.width:
            G[X.width, X.width] += changes[r]
    for i in range(len(G) if unsorted else 0):  # some products landed in the lower triangle
        for below in range(i):
            G[below, i], G[i, below] = G[below, i] + G[i, below], 0.0


@kernel
def _add_dense(routines: Lapack, X: Rows, rows: Indices, changes: Floats, G: Floats) -> None:
    """Packs rows, times the root of their weight, as the columns of a block: each sign in turn."""
    block = np.empty((len(G) + 2, _PACKED + 8))  # padded against cache conflicts
    block[len(G) :] = 0.0
    for sign in (1.0, -1.0):
        count = uint64(0)
        for r in range(len(rows)):
            if sign * changes[r] > 0.0:
                root = math.sqrt(sign * changes[r])
                block[uint64(len(G) - 1), count] = root  # the intercept's 1, if x leaves room
                start, length = span(X, rows[r])
                for k in range(length):
                    block[k, count] = root * entry(X, start, k)[1]
                count += uint64(1)
            if count == _PACKED or (r == len(rows) - 1 and count > 0):
                lapack.add_gram(routines, block, int64(count), sign, G)
                count = uint64(0)


@kernel
def _solve(
    routines: Lapack, sums: Floats, H: Floats, ridge: float, idle: float, gradient: Floats
) -> Floats:
    """-(ridge H + the sums)^-1 gradient. H is a matrix, or one row that holds its diagonal."""
    size, d = len(gradient), H.shape[1]
    G, direction = np.empty((size, size)), np.zeros(size)
    jitter = 0.0
    while jitter < 10.0:  # rounding can leave the matrix indefinite: add the least that cures it
        for j in range(size):
            row = G[j, j:]
            row[:] = 0.0
            for total in sums:
                upper = total[j, j:]
                for k in range(len(row)):
                    row[k] += upper[k]
            row[0] = max(row[0], 0.0)
            if j == d:
                row[0] = row[0] if row[0] > 0.0 else idle
            elif len(H) < d:
                row[0] += ridge * H[0, j]
            else:
                for k in range(d - j):
                    row[k] += ridge * H[j, j + k]
            row[0] *= 1.0 + jitter
        if lapack.factor(routines, G):
            for j in range(size):
                direction[j] = -gradient[j]
            lapack.solve_factored(routines, G, direction)
            break
        jitter = max(10.0 * jitter, 4.0 * EPS)
    return direction

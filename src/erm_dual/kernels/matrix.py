"""A matrix of kernel values, computed in tiles on all threads as its rows are needed."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.compiled.intrinsics import prefetch
from erm_dual.compiled.jit import kernel
from erm_dual.kernels.base import Kernel
from erm_dual.kernels.lanes import LANES, aligned
from erm_dual.kernels.points import Points
from erm_dual.kernels.triangle import Triangle, symmetric_matrix
from erm_dual.runtime.threads import run_all, share_out, shares

#: A tile has about this many columns and entries, so that it stays in a core's own cache.
_TILE_WIDTH, _TILE_ENTRIES = 480, 2**16
#: Threads take the tiles of this many rows at a time, which bounds the wait after Ctrl-C.
_ROWS_AT_ONCE = 2048
#: A row that is no longer wanted keeps its place in the cache for this many products.
_GRACE = 5

#: Receives a tile, the position of its first row among those asked for, and its first column.
Consumer = Callable[[Floats, int, int], None]


class KernelMatrix:
    """K_ij = k(a_i, b_j), with room for the rows that were used last in `budget` bytes."""

    def __init__(self, kernel: Kernel, A: Points, B: Points, budget: float = 0.0) -> None:
        self.kernel, self.A, self.B = kernel, A, B
        capacity = int(min(budget // (8 * len(B)), len(A)))
        self.cache = np.empty((capacity, len(B)))  # untouched pages take no memory
        self.slots = np.full(len(A), -1)  #: each row's place in the cache, or -1
        self._owners, self._last_used = np.full(capacity, -1), np.zeros(capacity, np.int64)
        self._clock = 0
        #: The rows worth keeping. A solver may clear those that it expects to need only once.
        self.wanted = np.ones(len(A), bool)

    @cached_property
    def entry_cost(self) -> float:
        """Of computing one value, in entries read. One from the cache costs about 0.6."""
        return 3 + len(self.B.rows.values) / len(self.B) / (5 if self.B.is_sparse else 11)

    def combine(self, c: Floats) -> Floats:
        """sum c_i K_i, over the rows with c_i != 0."""
        rows, total = np.flatnonzero(c != 0), np.zeros(len(self.B))
        is_cached = self.slots[rows] >= 0
        hits, misses = rows[is_cached], rows[~is_cached]
        is_large = self.A is self.B and len(c) > 2 * _TILE_WIDTH and not len(self._last_used)
        if is_large and len(misses) * len(c) > self._triangle.cost(self.entry_cost):
            return self._triangle.combine(c)
        self._clock += 1
        if len(hits):
            held, count = self.slots[hits], shares(0.6 * len(hits) * len(total))
            self._last_used[held] = self._clock
            cuts = np.linspace(0, len(total), count + 1).astype(int).tolist()
            run_all(
                lambda k: _add_cached(self.cache, held, c[hits], cuts[k], cuts[k + 1], total),
                range(count),
            )
        if len(misses):
            factors, slots = c[misses], self._allot(misses)
            self.compute(
                misses,
                lambda tile, i, j: _add_new(tile, factors[i:], slots[i:], j, self.cache, total),
            )
        return total

    def compute(self, rows: Indices, consume: Consumer) -> None:
        """Pass every tile of these rows to `consume`. No two threads get the same columns."""
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            self._compute(rows[first : first + _ROWS_AT_ONCE], first, consume)

    def square(self, rows: Indices, dtype: type = np.float64) -> Matrix:
        """K[rows][:, rows] of a symmetric K, from the cache as far as that holds them."""
        held = self.slots[rows]
        if self.entry_cost < 0.6 * len(self.B) / max(len(rows), 1) and self.entry_cost < 9:
            held[:] = -1  # picking so few entries from each row is slower than computing them
        new = np.flatnonzero(held < 0)
        if len(new):
            fresh = symmetric_matrix(self.kernel, self.A.take(rows[new]), dtype, self.entry_cost)
            if len(new) == len(rows):
                return fresh
        out: Matrix = np.empty((len(rows), len(rows)), dtype)
        parts = np.array_split(np.flatnonzero(held >= 0), shares(3 * len(rows) ** 2))
        run_all(lambda part: _gather(self.cache, held, rows, part, out), parts)
        if len(new):
            _complete(out, held, new, fresh)
        return out

    def subset(self, rows: Indices, budget: float) -> KernelMatrix:
        """K[rows][:, rows] of a symmetric K, with a cache of its own."""
        points = self.A.take(rows)
        return KernelMatrix(self.kernel, points, points, budget)

    def fold(self) -> None:
        """Prepare a symmetric K for dense vectors: its cache gives up rows, to hold a triangle."""
        if len(self._last_used) and len(self.A) > 2 * _TILE_WIDTH and self.slots.min() < 0:
            self._triangle.room = self.cache.reshape(-1)
            self.slots[:], self._last_used = -1, self._last_used[:0]

    def hold(self, whole: Floats) -> None:
        """Take all the values at once, as the cache."""
        self.cache, self._last_used = whole, np.zeros(len(whole), np.int64)
        self.slots, self._owners = np.arange(len(whole)), np.arange(len(whole))

    def toarray(self) -> Floats:
        out = np.empty((len(self.A), len(self.B)))

        def paste(tile: Floats, i: int, j: int) -> None:
            out[i : i + tile.shape[0], j : j + tile.shape[1]] = tile

        self.compute(np.arange(len(out)), paste)
        return out

    @cached_property
    def _triangle(self) -> Triangle:
        return Triangle(self.kernel, self._columns)

    @cached_property
    def _columns(self) -> list[tuple[int, Points]]:
        n = len(self.B)
        most = max(_TILE_WIDTH, self.B.fewest_per_tile)
        if n <= most // 2:
            return [(0, self.B)]
        count = 2 * -(-n // (2 * most))  # an even number of equal tiles, in whole lanes
        width = LANES * -(-n // (count * LANES))
        return [(j, self.B.take(slice(j, j + width))) for j in range(0, n, width)]

    def _compute(self, rows: Indices, offset: int, consume: Consumer) -> None:
        width = len(self._columns[0][1])
        height = min(max(_TILE_ENTRIES // width, 16), len(rows))
        parts = [(i, self.A.take(rows[i : i + height])) for i in range(0, len(rows), height)]

        def work(columns: Iterator[tuple[int, Points]]) -> None:
            scratch = aligned(height * width)
            for j, B in columns:
                for i, A in parts:
                    tile = scratch[: len(A) * len(B)].reshape(len(A), len(B))
                    self.kernel.fill(A, B, tile)
                    consume(tile, offset + i, j)

        cost = len(rows) * len(self.B) * self.entry_cost if self.kernel.thread_safe else 0
        share_out(work, self._columns, cost)

    def _allot(self, rows: Indices) -> Indices:
        """A slot for each new row, or -1. Those that rested longest give way, but none in use.

        Stale rows give way even before empty slots, for fresh memory is slow to touch.
        """
        kept, spare = rows[self.wanted[rows]], np.flatnonzero(self._last_used < self._clock)
        owners, used = self._owners[spare], self._last_used[spare]
        is_stale = (owners >= 0) & ~self.wanted[owners] & (used < self._clock - _GRACE)
        spare = spare[np.argsort(used - self._clock * is_stale, kind="stable")[: len(kept)]]
        evicted = self._owners[spare]
        self.slots[evicted[evicted >= 0]] = -1
        self._owners[spare], self._last_used[spare] = kept[: len(spare)], self._clock
        self.slots[kept[: len(spare)]] = spare
        return self.slots[rows]


@kernel
def _gather(cache: Floats, held: Indices, columns: Indices, rows: Indices, out: Floats) -> None:
    for i in rows:
        source, target = cache[held[i]], out[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]


@kernel
def _complete(out: Floats, held: Indices, new: Indices, fresh: Floats) -> None:
    """Fills the new rows: from `fresh` among themselves, and elsewhere by symmetry."""
    for left in range(0, len(out), 16):
        for i in new:
            for j in range(left, min(left + 16, len(out))):
                if held[j] >= 0:
                    out[i, j] = out[j, i]
    for k in range(len(new)):
        source, target = fresh[k], out[new[k]]
        for j in range(len(new)):
            target[np.uint64(new[j])] = source[j]


@kernel
def _add_cached(
    cache: Floats, slots: Indices, factors: Floats, first: int, last: int, total: Floats
) -> None:
    """Four rows at a time, which keeps more of the memory's bandwidth busy."""
    part, whole = total[first:last], len(slots) - len(slots) % 4
    for k in range(0, whole, 4):
        at, by = slots[k:], factors[k:]
        p, q = cache[at[0], first:last], cache[at[1], first:last]
        r, s = cache[at[2], first:last], cache[at[3], first:last]
        a, b, c, d = by[0], by[1], by[2], by[3]
        for j in range(len(part)):
            part[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]
    for k in range(whole, len(slots)):
        p, a = cache[slots[k], first:last], factors[k]
        for j in range(len(part)):
            part[j] += a * p[j]


@kernel
def _add_new(
    tile: Floats, factors: Floats, slots: Indices, first: int, cache: Floats, total: Floats
) -> None:
    """Adds a tile's rows to their part of the total, and keeps those that have a slot."""
    part = total[first : first + tile.shape[1]]
    for i in range(len(tile)):
        row, factor = tile[i], factors[i]
        if i + 1 < len(tile) and slots[i + 1] >= 0:
            ahead = cache[slots[i + 1], first:]
            for j in range(0, len(part), 8):
                prefetch(ahead, j)
        for j in range(len(part)):
            part[j] += factor * row[j]
        if slots[i] >= 0:
            kept = cache[slots[i], first:]
            for j in range(len(part)):
                kept[j] = row[j]

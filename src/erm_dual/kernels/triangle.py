"""A symmetric K, and its products with dense vectors, from one triangle of tiles.

Each value is used twice, so half as many are computed, and a budget holds twice as much of K.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.compiled.jit import kernel
from erm_dual.kernels.base import Kernel
from erm_dual.kernels.lanes import LANES, aligned
from erm_dual.kernels.points import Points
from erm_dual.runtime.threads import run_all, share_out, shares

#: A tile's side. It is no power of two, so that its columns too stay in a core's own cache.
_SIDE = 7 * LANES


class Triangle:
    def __init__(self, kernel: Kernel, groups: list[tuple[int, Points]]) -> None:
        """`groups` are the rows, each with its first row's number."""
        self.kernel, self.groups = kernel, groups
        self.room = np.empty(0)  #: where it keeps as many tiles as fit
        self._kept: dict[tuple[int, int], Floats] = {}
        self._tile_size = len(groups[0][1]) ** 2

    def cost(self, entry_cost: float) -> float:
        """Of a product once the room is filled, in values computed."""
        entries = len(self.groups) * (len(self.groups) + 1) // 2 * self._tile_size
        return entries - min(entries, len(self.room)) * (1 - 0.8 / entry_cost)

    def combine(self, c: Floats) -> Floats:
        count = shares(len(c) ** 2 / 4) if self.kernel.thread_safe else 1
        totals = np.zeros((count, len(c)))
        scratch = [aligned(self._tile_size) for _ in range(count)]

        def work(p: int, thread: int) -> None:
            for q in range(p + (thread + p) % count, len(self.groups), count):
                (i, _), (j, _) = self.groups[p], self.groups[q]
                _add_both_ways(self._tile(p, q, scratch[thread]), c, i, j, totals[thread])

        for p in range(len(self.groups)):  # a strip at a time, so that Ctrl-C is noticed
            run_all(partial(work, p), range(count))
        return np.asarray(totals.sum(axis=0))

    def _tile(self, p: int, q: int, scratch: Floats) -> Floats:
        if (p, q) in self._kept:
            return self._kept[p, q]
        A, B = self.groups[p][1], self.groups[q][1]
        start = (q * (q + 1) // 2 + p) * self._tile_size
        fits = start + self._tile_size <= len(self.room)
        tile = (self.room[start:] if fits else scratch)[: len(A) * len(B)].reshape(len(A), -1)
        self.kernel.fill(A, B, tile)
        if fits:
            self._kept[p, q] = tile
        return tile


@kernel
def _add_both_ways(tile: Floats, c: Floats, top: int, left: int, total: Floats) -> None:
    """Adds the share of K c that comes from a tile and, off the diagonal, from its mirror image."""
    across, mirrored = c[left:], total[left : left + tile.shape[1]]
    for i in range(len(tile)):
        row, factor, product = tile[i], c[top + i] * (top != left), 0.0
        for j in range(len(row)):
            product += row[j] * across[j]
        for j in range(len(row)):
            mirrored[j] += factor * row[j]
        total[top + i] += product


def symmetric_matrix(kernel: Kernel, points: Points, dtype: type, cost: float) -> Matrix:
    """All of K, from the tiles on and below its diagonal. A value costs `cost` entries read."""
    n, width = len(points), _SIDE * max(min(points.fewest_per_tile, len(points) // 2) // _SIDE, 1)
    K: Matrix = np.empty((n, n), dtype)
    groups = [points.take(slice(top, top + _SIDE)) for top in range(0, n, _SIDE)]

    def work(columns: Iterator[int]) -> None:
        scratch = aligned(min(_SIDE, n) * min(width, n))
        for left in columns:
            B = points.take(slice(left, left + width))  # its index by columns dies with it
            for top in range(left, n, _SIDE):
                A = groups[top // _SIDE]
                tile = scratch[: len(A) * len(B)].reshape(len(A), len(B))
                kernel.fill(A, B, tile)
                _paste_both_ways(tile, top, left, K)

    share_out(work, range(0, n, width), n * n * cost * kernel.thread_safe)
    return K


@kernel
def _paste_both_ways(tile: Floats, top: int, left: int, K: Matrix) -> None:
    height, width = tile.shape
    for i in range(height):
        row = K[top + i, left:]
        for j in range(width):
            row[j] = tile[i, j]
    for j in range(width if top >= left + width else 0):
        row = K[left + j, top:]
        for i in range(height):
            row[i] = tile[i, j]

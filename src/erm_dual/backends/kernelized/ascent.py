"""Block coordinate ascent: each round solves the dual over a working set, and updates all scores.

Where most rows have settled on a bound, it goes on with the others alone for a while (shrinking).
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from erm_dual.arrays import Indices
from erm_dual.backends.kernelized.block import solved_block
from erm_dual.backends.kernelized.part import SHRUNK_SHARE, Part, largest_dense
from erm_dual.backends.kernelized.selection import centre_intercept, rows_in_play, working_set
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca import SDCA

#: Working sets double from the first size to the usual one. Near the optimum they grow to hold
#: all the free rows, for then few rounds are needed.
_FIRST_SIZE, _USUAL_SIZE, _MOST_FREE, _NEAR, _ROOM = 256, 1024, 3900, 1e-2, 1.2
#: With a smooth loss and more free rows than this, Newton's method on all rows is sooner.
_DENSE = 4800
#: Up to this many rows are one block, if their values are cheap.
_WHOLE_SIZE = 1200
#: Below this many rows, updating all scores from the cache costs less than a block.
_SHRINK_FROM = 32_000
#: Rows return once the gap of the others has fallen by this factor.
_RECHECK = 0.01
#: Rows that are cheaper to compute than this are cached only if they are likely to move again.
_COSTLY_VALUE = 12


class Ascent:
    def __init__(self, part: Part, run: Run, newton: bool, budget: float | None = None) -> None:
        """`newton` lets blocks use that method, and has the rounds end where it would be sooner."""
        self.part, self.run, self.newton = part, run, newton
        self._budget = SHRUNK_SHARE * run.budget if budget is None else budget
        self._recency = np.zeros(len(part), np.int64)
        self._lots = np.random.default_rng(run.seed).random(len(part))
        self._largest = largest_dense(run.budget)
        self._size = _USUAL_SIZE if part.alpha.any() else _FIRST_SIZE
        if len(part) <= (3 * _FIRST_SIZE if part.K.entry_cost > _COSTLY_VALUE else _WHOLE_SIZE):
            self._size = len(part)

    def rounds(self, goal: Callable[[float], float]) -> Iterator[tuple[float, float, bool]]:
        """The value and the gap before each round, and whether that is below goal(value).

        It ends when progress does, or the run is over.
        """
        part, before = self.part, None
        patience, mark, best, count = 20 + 2 * len(part) // _USUAL_SIZE, math.inf, math.inf, 0
        most_free = _MOST_FREE
        while True:
            value, gap = part.values()
            yield value, gap, not gap > goal(value)
            if self.run.is_over(SDCA.name):
                return
            best, count = min(best, gap), count + 1
            if count % (patience if len(part) > self._size else 3) == 0:
                if not best < mark * (0.5 if self.newton else 0.95):
                    return
                mark, most_free = best, most_free * (1 if best < 0.1 * mark else 2)
            centre_intercept(part)
            free, z = np.flatnonzero(part.is_free), part.f + part.b
            if self.newton and part.problem.loss.smooth and len(free) > _DENSE:
                return
            moved, before = 0.0 if before is None else float(np.std(z - before)), z
            is_large = len(part) > _SHRINK_FROM or len(part.K.cache) < min(2 * len(free), len(part))
            if is_large and count > 3:
                rows = rows_in_play(part, 2 * moved)
                if self._size < len(rows) < len(part) / 3:
                    target = max(0.5 * goal(value), _RECHECK * gap)
                    yield from self._shrunk(rows, value, target)
                    continue
            self._round(free, 2 * moved, 0.3 * min(goal(value), gap))
            if self._size == len(part):
                continue
            wanted = _ROOM * len(free) * (gap < _NEAR * value and len(free) < most_free)
            self._size = int(min(max(min(2 * self._size, _USUAL_SIZE), wanted), self._largest))

    def _round(self, free: Indices, guard: float, goal: float) -> None:
        part = self.part
        rows = working_set(part, self._size, free, self._recency, self._lots, guard)
        if len(rows):
            self._recency[rows] = self._recency.max() + 1
            block = solved_block(part, rows, goal, self.run, self.newton)
            part.K.wanted[rows] = block.is_free | (part.K.entry_cost > _COSTLY_VALUE)
            part.absorb(rows, block)

    def _shrunk(
        self, rows: Indices, value: float, target: float
    ) -> Iterator[tuple[float, float, bool]]:
        shrunk = self.part.restricted(rows, 0.75 * self._budget)
        ascent = Ascent(shrunk, self.run, self.newton, 0.25 * self._budget)
        for _, gap, closed in ascent.rounds(lambda _: target):
            if closed:
                break
            yield value, gap, False
        self.part.absorb(rows, shrunk)

"""Which rows a pass visits, and in which order."""

from typing import Any

import numpy as np
from numba import uint64

from erm_dual.arrays import Indices
from erm_dual.backends.sdca.state import BUSY, CYCLIC, IDLE, IMPORTANCE, PERMUTATION, PLAIN, Sweep
from erm_dual.compiled.jit import helper, kernel

_REPEATS = 3


@helper
def _uniform(state: Any) -> float:
    """The next number in [0, 1) of a SplitMix64 sequence."""
    state.random += uint64(0x9E3779B97F4A7C15)
    x = state.random
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return float(np.int64((x ^ (x >> uint64(31))) >> uint64(11)) * 2.0**-53)


@helper
def _shuffle_into(source: Indices, target: Indices, state: Any) -> None:
    for k in range(len(source)):
        other, row = uint64(int(_uniform(state) * (k + 1))), source[k]
        target[k] = target[other]
        target[other] = row


@kernel
def plan_pass(sweep: Sweep, state: Any, repeat_busy: bool, recheck: bool) -> None:
    """Set aside the rows marked idle, or bring all back, and fill `visits` for the next pass.

    Slow convergence is mostly the fault of a few nearly dependent rows, so the busy ones may
    first be visited a few more times.
    """
    order, visits, marks = sweep.order, sweep.visits, sweep.marks
    kept = busy = 0
    for k in range(state.active):
        i = order[k]
        mark, marks[uint64(i)] = marks[uint64(i)], PLAIN
        visits[uint64(busy)] = i
        busy += mark == BUSY
        order[k], order[uint64(kept)] = order[uint64(kept)], i
        kept += mark != IDLE
    state.active = count = len(order) if recheck or kept == 0 else kept
    busy = min(busy, len(order) // _REPEATS) if repeat_busy else 0
    for repeat in range(_REPEATS - 1, -1, -1):
        _shuffle_into(visits[:busy], visits[repeat * busy :], state)
    state.lead = _REPEATS * busy
    if sweep.sampling == PERMUTATION:
        _shuffle_into(order[:count], visits[state.lead :], state)
        return
    if sweep.sampling == CYCLIC:
        for k in range(count):
            visits[state.lead + k] = order[k]
        return
    # Importance sampling draws half of the rows uniformly and half in proportion to q_i.
    cumulative = np.zeros(count + 1)
    for k in range(count):
        cumulative[k + 1] = cumulative[k] + sweep.q[order[k]]
    for k in range(count):
        low, high = 0, count
        if sweep.sampling == IMPORTANCE and _uniform(state) < 0.5:
            target = _uniform(state) * cumulative[count]
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if cumulative[middle] <= target else (low, middle)
        else:
            low = int(_uniform(state) * count)
        visits[state.lead + k] = order[low]

"""The compiled passes of SDCA: one loop for every loss, and for dense and CSR rows.

A visit to row i maximizes D over alpha_i, and keeps w = w(alpha):

    a = step(alpha_i, x_i'w + b, q_i),   q_i = C s_i (x_i'u_i + column),   u_i = H^-1 x_i
    w += C s_i (a - alpha_i) u_i,        b += C s_i (a - alpha_i) column

b is the weight of a virtual constant feature whose square is `column`. The centre of its penalty
moves to b after each pass, as in the method of multipliers, so the limit is the free intercept.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices
from erm_dual.compiled.intrinsics import prefetch
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, block_gap, step
from erm_dual.compiled.rows import Rows, prefetch_row, row_add, row_dot, span
from erm_dual.problem.design import ROW_COST

PERMUTATION, UNIFORM, IMPORTANCE = range(3)

#: The scalars that carry over from one call to the next, so that a pass can be cut anywhere.
PROGRESS = np.dtype(
    [
        ("b", np.float64),
        ("balance", np.float64),  # sum C s_i alpha_i
        ("gap", np.float64),  # sum s_i * (Fenchel-Young gap at its visit), over this pass
        ("drift", np.float64),  # sum of the squared changes of scores, over this pass
        ("moved", np.float64),  # how many rows changed in this pass
        ("guard", np.float64),  # a row is dropped if its score could move this far unnoticed
        ("first_gap", np.float64),  # that of the last pass over all rows
        ("work", np.float64),
        ("passes", np.int64),
        ("active", np.int64),  # the first so many of `order` are still in play
        ("cursor", np.int64),  # in `visits`
        ("random", np.uint64),
    ]
)


class Sweep(NamedTuple):
    """What stays the same through a solve."""

    y: Floats
    s: Floats
    q: Floats
    C: float
    column: float
    sampling: int
    shrinking: bool
    order: Indices  # the rows of positive weight, active ones first
    visits: Indices  # the rows of this pass, in sequence
    idle: NDArray[np.bool_]  # the rows to drop after this pass


@helper
def _uniform(state: Any) -> float:
    """The next number in [0, 1) of a SplitMix64 sequence."""
    state.random += uint64(0x9E3779B97F4A7C15)
    x = state.random
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return float(np.int64((x ^ (x >> uint64(31))) >> uint64(11)) * 2.0**-53)


@kernel
def _draw_visits(sweep: Sweep, state: Any) -> None:
    order, visits, count = sweep.order, sweep.visits, state.active
    if sweep.sampling == PERMUTATION:
        for k in range(count):
            other = int(_uniform(state) * (k + 1))
            visits[k] = visits[other]
            visits[other] = order[k]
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
        visits[k] = order[low]


@helper
def _visit_block(
    X: Rows,
    U: Rows,
    loss: LossCode,
    sweep: Sweep,
    state: Any,
    w: Floats,
    alpha: Floats,
    seen: Floats,
) -> None:
    """Visit up to BLOCK rows from the cursor on. `seen` keeps what each visit found."""
    y, s, q, visits = sweep.y, sweep.s, sweep.q, sweep.visits[state.cursor : state.active]
    count, last = min(BLOCK, len(visits)), len(visits) - 1
    b, guard = state.b, state.guard
    entries, moved, drift, balance = 0, 0, 0.0, 0.0
    for k in range(count):
        i, ahead = uint64(visits[k]), visits[min(k + 2, last)]
        prefetch_row(X, ahead)
        for vector in (y, s, q, alpha):
            prefetch(vector, ahead)
        old, z = alpha[i], row_dot(X, i, w) + b
        seen[0, k], seen[1, k], seen[2, k], seen[3, k] = z, old, y[i], s[i]
        entries += np.int64(span(X, i)[1])
        new = step(loss, old, z, q[i], y[i])
        if new != old:
            alpha[i] = new
            change = sweep.C * s[i] * (new - old)
            row_add(U, i, change, w)
            b += change * sweep.column
            balance += change
            drift += (q[i] * (new - old)) ** 2
            moved += 1
        elif sweep.shrinking:
            sweep.idle[i] = (
                step(loss, old, z + guard, q[i], y[i]) == old
                and step(loss, old, z - guard, q[i], y[i]) == old
            )
    gap = block_gap(loss, seen[0], seen[1], seen[2], seen[3, :count], seen[4], seen[5])[1]
    state.b = b
    state.balance += balance
    state.gap += gap
    state.drift += drift
    state.moved += moved
    state.work += entries + 3 * ROW_COST * count
    state.cursor += count


@helper
def _drop_idle_rows(sweep: Sweep, state: Any) -> None:
    order, kept = sweep.order, 0
    for k in range(state.active):
        i = order[k]
        if not sweep.idle[i]:
            order[k], order[kept] = order[kept], i
            kept += 1
        sweep.idle[i] = False
    state.active = kept


@kernel
def run_passes(
    X: Rows,
    U: Rows,
    loss: LossCode,
    sweep: Sweep,
    progress: NDArray[Any],
    w: Floats,
    alpha: Floats,
    target: float,
    reduction: float,
    last_pass: int,
    last_work: float,
) -> bool:
    """Pass over the active rows until their gap is below `target`, or `reduction` times that of
    all rows, or until `last_pass`. Returns False if it reached `last_work` within a pass.
    """
    state, seen = progress[0], np.empty((6, BLOCK))
    while True:
        if state.cursor == 0:
            _draw_visits(sweep, state)
            state.b += sweep.column * state.balance
            state.gap = state.drift = state.moved = 0.0
        while state.cursor < state.active:
            _visit_block(X, U, loss, sweep, state, w, alpha, seen)
            if state.work >= last_work and state.cursor < state.active:
                return False
        state.cursor = 0
        state.passes += 1
        if sweep.column > 0.0:  # restoring the balance will cost about this much
            state.gap += sweep.column * state.balance**2 / sweep.C
        if state.active == len(sweep.order):
            state.first_gap = state.gap
        state.guard = math.sqrt(state.drift / max(state.moved, 1.0))
        if sweep.shrinking:
            _drop_idle_rows(sweep, state)
        done = not state.gap > max(target, reduction * state.first_gap)
        if done or state.passes >= last_pass or state.work >= last_work:
            return True

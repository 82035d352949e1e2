"""The compiled passes of SDCA: one loop for every loss, and for dense and CSR rows.

A visit to row i maximizes D over alpha_i, and keeps w = w(alpha):

    a = step(alpha_i, x_i'w + b + o_i, q_i),   q_i = C s_i (x_i'u_i + column),   u_i = H^-1 x_i
    w += C s_i (a - alpha_i) u_i,        b += C s_i (a - alpha_i) column

b is the weight of a virtual constant feature whose square is `column`. After each pass, the centre
of its penalty moves halfway to b, as in a damped method of multipliers (undamped, it can
oscillate). So the limit is the free intercept. With l1 or bounds, see `prox` for what w holds.
"""

import math
from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from erm_dual import costs
from erm_dual.arrays import Floats
from erm_dual.backends.sdca.momentum import extrapolate
from erm_dual.backends.sdca.prox import score
from erm_dual.backends.sdca.schedule import plan_pass
from erm_dual.backends.sdca.state import BUSY, IDLE, PERMUTATION, Sweep
from erm_dual.compiled.intrinsics import prefetch
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, block_gap, step
from erm_dual.compiled.rows import Rows, pick, prefetch_row, row_add, span

#: Steps overshoot by this factor, as in SOR. Any factor below 2 still raises D.
RELAXATION = 1.25
#: A row rests if its step ignores a change of this many times the typical change of a score.
_GUARD = 1.5
#: Resting rows return when the gap has shrunk by this factor, or after the work of so many passes.
_RECHECK_GAP, _RECHECK_PASSES = 0.1, 10
#: Beside the recent mean gain, a busy row gains this much, and a step that is skipped this little.
_BUSY_GAIN, _SMALL_GAIN = 3.5, 0.25
#: Busy rows get extra visits when a pass leaves more than this share of the gap.
_SLOW_RATE = 0.4
#: Momentum starts at this pass. Pushing after every pass is unstable.
_FIRST_PUSH, _PUSH_EVERY = 18, 3
_Z, _ALPHA, _Y, _S = range(4)


@helper
def _is_adaptive(sweep: Sweep) -> bool:
    """The other settings run the textbook method."""
    return sweep.shrinking and sweep.sampling == PERMUTATION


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
    in_pass = state.cursor >= state.lead
    visits = sweep.visits[state.cursor : state.lead + state.active * in_pass]
    y, s, q, count = sweep.y, sweep.s, sweep.q, min(BLOCK, len(visits))
    adaptive = _is_adaptive(sweep) and in_pass
    b, guard, mean_gain, mean_length = state.b, state.guard, state.gain, state.length
    work = moved = drift = balance = 0.0
    for k in range(count):
        i, ahead = uint64(visits[k]), visits[min(k + 3, len(visits) - 1)]
        prefetch_row(X, ahead)
        for vector in (y, s, q, alpha):
            prefetch(vector, ahead)
        old, z = alpha[i], score(X, i, w, sweep.prox) + b + pick(sweep.offset, i, 0.0)
        seen[_Z, k], seen[_ALPHA, k], seen[_Y, k], seen[_S, k] = z, old, y[i], s[i]
        new = step(loss, old, z, q[i], y[i])
        length, gain = float(span(U, i)[1]) + costs.VISIT, s[i] * q[i] * (new - old) ** 2
        work += length
        if new == old:
            if sweep.shrinking and in_pass and guard < math.inf:
                below = step(loss, old, z - guard, q[i], y[i])
                if below == old and step(loss, old, z + guard, q[i], y[i]) == old:
                    sweep.marks[i] = IDLE
            continue
        drift += (q[i] * (new - old)) ** 2
        moved += 1.0
        if adaptive:
            mean_gain += (gain - mean_gain) * (1 / 128)
            mean_length += (length - mean_length) * (1 / 128)
            if gain * mean_length > _BUSY_GAIN * mean_gain * length:
                sweep.marks[i] = BUSY
            elif (
                gain < _SMALL_GAIN * mean_gain
                and length > 2 * costs.VISIT
                and abs(new - old) < 0.5 * abs(old)
            ):
                continue  # not worth the update of w
        alpha[i], change = new, sweep.C * s[i] * (new - old)
        row_add(U, i, change, w)
        b += change * sweep.column
        balance += change
    state.b, state.gain, state.length = b, mean_gain, mean_length
    state.balance += balance
    state.work += work
    state.cursor += count
    state.visits += count
    if in_pass:
        value, gap = block_gap(
            loss, seen[_Z], seen[_ALPHA], seen[_Y], seen[_S, :count], seen[4], seen[5]
        )
        value = value if value < math.inf else 0.0
        for k in range(count):
            product = seen[_Z, k] - pick(sweep.offset, visits[k], 0.0)
            state.pairing += 0.5 * seen[_S, k] * seen[_ALPHA, k] * product
        state.gap_sum += gap
        state.value_sum += value
        state.drift += drift
        state.moved += moved


@kernel
def run_passes(
    X: Rows,
    U: Rows,
    loss: LossCode,
    sweep: Sweep,
    progress: NDArray[Any],
    w: Floats,
    alpha: Floats,
    tol: float,
    last_pass: int,
    last_work: float,
) -> bool:
    """Run until the relative gap seems below `tol`, which it returns, or until either limit."""
    state, seen, rows = progress[0], np.empty((6, BLOCK)), len(sweep.order)
    while state.passes < last_pass:
        if state.cursor == 0:
            slow = state.passes > 2 and state.rate > _SLOW_RATE
            recheck = state.gap < _RECHECK_GAP * state.full_gap or state.work >= state.recheck_at
            if sweep.momentum and state.passes >= _FIRST_PUSH and state.passes % _PUSH_EVERY == 0:
                extrapolate(U, loss, sweep, state, w, alpha)
            plan_pass(sweep, state, slow, recheck)
            state.b += 0.5 * sweep.column * state.balance
            state.gap_sum = state.value_sum = state.pairing = state.drift = state.moved = 0.0
        while state.cursor < state.lead + state.active:
            if state.work >= last_work and state.cursor > 0:
                return False
            _visit_block(X, U, loss, sweep, state, w, alpha, seen)
        state.cursor = 0
        state.passes += 1
        state.work += 10 * costs.VISIT

        # Restoring the balance will cost about the second term.
        gap = state.gap_sum + sweep.column * state.balance**2 / sweep.C
        earlier_rate = state.rate
        state.gap, state.rate = gap, gap / state.gap if gap < state.gap else 1.0
        state.guard = _GUARD * math.sqrt(state.drift / max(state.moved, 1.0))
        if state.active == rows:
            state.full_gap, state.value = gap, state.value_sum + abs(state.pairing)
            state.recheck_at = state.work + _RECHECK_PASSES * (len(X.values) + costs.VISIT * rows)
        # Each row was seen before its step. If phi is smooth, the gap has shrunk once more since.
        expected = gap * max(state.rate, min(earlier_rate, 0.25)) if loss.smallest_q == 0.0 else gap
        if not expected > tol * state.value and not state.full_gap > 0.5 * state.value:
            state.recheck_at = 0.0
            return True
        if state.work >= last_work:
            break
    return False

"""Nesterov's momentum between passes, which takes the square root of a slow solve's pass count."""

from typing import Any

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.backends.sdca.state import Sweep
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.loss_calls import LossCode, fill_bounds
from erm_dual.compiled.rows import Rows, prefetch_row, row_add


@kernel
def extrapolate(
    U: Rows, loss: LossCode, sweep: Sweep, state: Any, w: Floats, alpha: Floats
) -> None:
    """Move the active multipliers on along their trend since the last call.

    The momentum builds up until the passes turn against it, and then starts afresh (O'Donoghue
    and Candes, 2015).
    """
    rows, previous, pushed = sweep.order[: state.active], sweep.trail[0], sweep.trail[1]
    if state.streak < 0:  # the first call
        for i in sweep.order:
            previous[i] = pushed[i] = alpha[i]
    agreement = 0.0
    for i in rows:
        agreement += sweep.s[i] * sweep.q[i] * (alpha[i] - previous[i]) * (alpha[i] - pushed[i])
    state.streak = 1 if agreement < 0.0 else state.streak + 1
    momentum, low, high = state.streak / (state.streak + 3), np.empty(1), np.empty(1)
    for k, i in enumerate(rows):
        old = alpha[i]
        if old != previous[i]:
            prefetch_row(U, rows[min(k + 2, len(rows) - 1)])
            fill_bounds(loss, sweep.y[i : i + 1], low, high)
            alpha[i] = min(max(old + momentum * (old - previous[i]), low[0]), high[0])
            change = sweep.C * sweep.s[i] * (alpha[i] - old)
            if change != 0.0:
                row_add(U, i, change, w)
                state.b += change * sweep.column
                state.balance += change
        previous[i], pushed[i] = old, alpha[i]

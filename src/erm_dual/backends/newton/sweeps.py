"""The compiled passes of a Newton step. Each covers the rows from `first` up to `last`.

A point is (w, b) in one vector, whose last entry is b if the problem has an intercept. `state` is
a line (see `compiled.line`) along the Newton direction, with two more rows: the multipliers
a = step(anchor, z, q), and their weights in the Hessian, h = -da/dz.
"""

import numpy as np
from numba import int64, uint64

from erm_dual.arrays import Floats
from erm_dual.compiled import line
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.line import ANCHOR, DZ, S, Y, Z
from erm_dual.compiled.loss_calls import (
    BLOCK,
    LossCode,
    block_gap,
    block_risk,
    fill_bounds,
    fill_steps,
)
from erm_dual.compiled.rows import Rows, row_add, row_dot

A, H = line.FIELDS, line.FIELDS + 1
FIELDS = line.FIELDS + 2


@helper
def _add_rows(X: Rows, start: int, count: int, factors: Floats, total: Floats) -> None:
    """total += sum factors_k (x_{start + k}, 1)."""
    nonzero, mass = 0, 0.0
    for k in range(count):
        nonzero += factors[k] != 0.0
        mass += factors[k]
    for k in range(count if nonzero else 0):
        if factors[k] != 0.0:
            row_add(X, start + k, factors[k], total)
    if len(total) > X.width:
        total[X.width] += mass


@kernel
def advance(
    X: Rows,
    first: int,
    last: int,
    loss: LossCode,
    state: Floats,
    size: int,
    t: float,
    q: float,
    next_q: float,
) -> tuple[Floats, float, float, float]:
    """Move the scores by t dz and update a and h. If next_q >= 0, first re-anchor there under q.

    Returns the change of sum s a (x, 1), sum s phi(z), the Fenchel-Young gap of (z, a), and
    sum s (a - anchor)^2.
    """
    change, new, spare = np.zeros(size), np.empty(BLOCK), np.empty(BLOCK)
    risk = gap = distance = 0.0
    for start in range(first, last, BLOCK):
        rows = slice(start, min(start + BLOCK, last))
        y, s, anchor, z = state[Y, rows], state[S, rows], state[ANCHOR, rows], state[Z, rows]
        dz, a, h = state[DZ, rows], state[A, rows], state[H, rows]
        for k in range(len(y) if t != 0.0 else 0):
            z[k] += t * dz[k]
        fill_steps(loss, anchor, z, q, y, new, h)
        if next_q >= 0.0:
            for k in range(len(y)):
                anchor[k] = new[k] if s[k] != 0.0 else 0.0
            fill_steps(loss, anchor, z, next_q, y, new, h)
        for k in range(len(y)):
            value = new[k] if s[k] != 0.0 else 0.0
            h[k] = h[k] if s[k] != 0.0 else 0.0
            new[k], a[k] = s[k] * (value - a[k]), value
        _add_rows(X, start, len(y), new, change)
        if max(q, next_q) > 0.0:
            for k in range(len(y)):
                distance += s[k] * (a[k] - anchor[k]) ** 2
            block = block_gap(loss, z, a, y, s, new, spare)
            risk, gap = risk + block[0], gap + block[1]
        else:
            risk += block_risk(loss, z, y, s, spare)
    return change, risk, gap, distance


@kernel
def project(X: Rows, first: int, last: int, point: Floats, out: Floats) -> None:
    """out = X w + b."""
    b = point[X.width] if len(point) > X.width else 0.0
    for i in range(uint64(first), uint64(last)):
        out[i] = row_dot(X, i, point) + b


@kernel
def probe_smooth(
    X: Rows, first: int, last: int, loss: LossCode, state: Floats, direction: Floats
) -> tuple[float, float]:
    """Fills dz. Returns the risk's slope and curvature after a full step, for q = 0."""
    project(X, first, last, direction, state[DZ])
    return line.slope_at(loss, state, first, last, 0.0, 1.0)


@kernel
def probe_kinked(
    X: Rows, first: int, last: int, loss: LossCode, state: Floats, direction: Floats, q: float
) -> tuple[Floats, float]:
    """Fills dz. Returns the line of the rows that a full step changes, and the others' slope."""
    project(X, first, last, direction, state[DZ])
    rows, offset, _ = line.changing_rows(loss, state, first, last, q, 0.0, 1.0)
    return line.gather(state, int64(line.FIELDS), rows), offset


@kernel
def linearize(
    X: Rows,
    first: int,
    last: int,
    loss: LossCode,
    state: Floats,
    size: int,
    weights: Floats,
    alpha: Floats,
) -> tuple[Floats, float, float]:
    """Fills alpha = a - weights * dz, the multipliers that the model predicts after a full step.

    They recover the new w exactly, but for their clipping to the domain. Returns what that adds
    to sum s alpha (x, 1), then sum s phi(z + dz) and the Fenchel-Young gap of (z + dz, alpha).
    """
    clipped, z, low, high = np.zeros(size), np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    risk = gap = 0.0
    for start in range(first, last, BLOCK):
        rows = slice(start, min(start + BLOCK, last))
        y, s, old_z, dz = state[Y, rows], state[S, rows], state[Z, rows], state[DZ, rows]
        a, h, out = state[A, rows], weights[rows], alpha[rows]
        fill_bounds(loss, y, low, high)
        for k in range(len(y)):
            free = a[k] - h[k] * dz[k]
            out[k] = min(max(free, low[k]), high[k])
            z[k] = s[k] * (out[k] - free) if (free < low[k]) | (free > high[k]) else 0.0
        _add_rows(X, start, len(y), z, clipped)
        for k in range(len(y)):
            z[k] = old_z[k] + dz[k]
        block = block_gap(loss, z, out, y, s, low, high)
        risk, gap = risk + block[0], gap + block[1]
    return clipped, risk, gap


@kernel
def curved_rows(state: Floats) -> tuple[int, float]:
    """How many have h > 0, and sum s a^2."""
    count, squares = 0, 0.0
    for i in range(state.shape[1]):
        count, squares = count + (state[H, i] != 0.0), squares + state[S, i] * state[A, i] ** 2
    return count, squares

"""Minimizes along a line, through the loss's step alone.

Along scores z + t dz, the slope of the risk (of its Moreau envelope, if q > 0) plus a quadratic is

    slope(t) = offset + rate * t - sum s_i dz_i step(anchor_i, z_i + t dz_i, q),

which never decreases. Rows whose step is the same at both ends of an interval only add a constant
there, so the search needs just the others: for a piecewise linear loss, very few.

A `line` is a matrix with a column for each row of the data. Its first rows are named below.
"""

import math

import numpy as np

from erm_dual.arrays import EPS, Floats, Indices
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, fill_steps

Y, S, ANCHOR, Z, DZ = range(5)
FIELDS = 5


@helper
def _block_steps(
    loss: LossCode, line: Floats, start: int, stop: int, q: float, t: float, a: Floats, h: Floats
) -> None:
    z, dz = line[Z, start:stop], line[DZ, start:stop]
    moved = a[BLOCK:]  # the second half of a is scratch space
    for i in range(len(z)):
        moved[i] = z[i] + t * dz[i]
    fill_steps(loss, line[ANCHOR, start:stop], moved, q, line[Y, start:stop], a, h)


@kernel
def changing_rows(
    loss: LossCode, line: Floats, first: int, last: int, q: float, low: float, high: float
) -> tuple[Indices, float, float]:
    """The rows whose step changes between t = low and high; the others' slope, and its size."""
    at_low, at_high, h = np.empty(2 * BLOCK), np.empty(2 * BLOCK), np.empty(BLOCK)
    found = np.empty(last - first + 1, dtype=np.int64)
    count, offset, size = 0, 0.0, 0.0
    for start in range(first, last, BLOCK):
        stop = min(start + BLOCK, last)
        _block_steps(loss, line, start, stop, q, low, at_low, h)
        _block_steps(loss, line, start, stop, q, high, at_high, h)
        s, dz = line[S, start:stop], line[DZ, start:stop]
        changed = 0
        for i in range(len(s)):
            same = (at_low[i] == at_high[i]) | (s[i] == 0.0)
            term = s[i] * dz[i] * at_low[i] if same & (s[i] != 0.0) else 0.0
            offset -= term
            size += abs(term)
            changed += not same
        for i in range(len(s) if changed else 0):
            found[np.uint64(count)] = start + i
            count += (at_low[i] != at_high[i]) & (s[i] != 0.0)
    return found[:count], offset, size


@kernel
def gather(line: Floats, fields: int, rows: Indices) -> Floats:
    """line[:fields, rows], in C order."""
    out = np.empty((fields, len(rows)))
    for field in range(fields):
        for k in range(len(rows)):
            out[field, k] = line[field, np.uint64(rows[k])]
    return out


@helper
def _slope(
    loss: LossCode, line: Floats, first: int, last: int, q: float, t: float, a: Floats, h: Floats
) -> tuple[float, float]:
    slope = curvature = 0.0
    for start in range(first, last, BLOCK):
        stop = min(start + BLOCK, last)
        _block_steps(loss, line, start, stop, q, t, a, h)
        s, dz = line[S, start:stop], line[DZ, start:stop]
        for i in range(len(s)):
            slope -= s[i] * dz[i] * a[i] if s[i] != 0.0 else 0.0
            curvature += s[i] * dz[i] * dz[i] * h[i] if s[i] != 0.0 else 0.0
    return slope, curvature


@kernel
def slope_at(
    loss: LossCode, line: Floats, first: int, last: int, q: float, t: float
) -> tuple[float, float]:
    """These rows' share of slope(t), and of its derivative."""
    return _slope(loss, line, first, last, q, t, np.empty(2 * BLOCK), np.empty(BLOCK))


@kernel
def root(
    loss: LossCode,
    line: Floats,
    q: float,
    offset: float,
    rate: float,
    low: float,
    high: float,
    t: float,
    slope_tolerance: float,
    width_tolerance: float,
) -> float:
    """Where slope(t) crosses 0 in [low, high], searching from t; an end, if it does not.

    Newton's method, with bisection (or growth, if high is infinite) whenever that strays.
    """
    a, h = np.empty(2 * BLOCK), np.empty(BLOCK)
    last_move = math.inf
    for _ in range(200):
        slope, curvature = _slope(loss, line, 0, line.shape[1], q, t, a, h)
        slope += offset + rate * t
        if abs(slope) < slope_tolerance:
            return t
        if slope < 0.0:
            low = t
        else:  # also where the loss overflowed
            high = t
        if high - low <= width_tolerance + EPS * abs(t):
            break
        target = t - slope / (curvature + rate)
        if math.isinf(high):
            target = min(target, 4.0 * t) if target > t else 4.0 * t
        elif not (low < target < high and abs(target - t) < 0.7 * last_move):
            target = 0.5 * (low + high)
        last_move, t = abs(target - t), target
    return high if high < math.inf else low


def balancing_shift(
    loss: LossCode, line: Floats, q: float, others: float, precision: float
) -> float:
    """The t at which `others` + sum s step(anchor, z + t, q) is 0, for a line whose dz is 1."""
    slope, curvature = slope_at(loss, line, 0, line.shape[1], q, 0.0)
    excess = slope - others
    if not abs(excess) > 0:
        return 0.0
    sign = line[DZ] = -math.copysign(1.0, excess)
    first = abs(excess) / (curvature or line[S].mean() / q)
    tolerance = precision * abs(excess)
    return sign * root(loss, line, q, -sign * others, 0.0, 0.0, math.inf, first, tolerance, 0.0)

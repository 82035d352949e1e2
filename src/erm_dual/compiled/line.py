"""Minimizes along a line, through the loss's step alone.

Along scores z + t dz, the slope of the risk (of its Moreau envelope, if q > 0) plus a quadratic is

    slope(t) = offset + rate * t - sum s_i dz_i step(alpha_i, z_i + t dz_i, q),

which never decreases. Rows whose step is the same at both ends of an interval only add a constant
there, so the search needs just the others: for a piecewise linear loss, very few.
"""

import math
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, fill_steps


class Line(NamedTuple):
    alpha: Floats
    z: Floats
    dz: Floats
    y: Floats
    s: Floats


@helper
def _block_steps(
    loss: LossCode, line: Line, q: float, t: float, start: int, scratch: Floats, a: Floats
) -> int:
    """Steps at t for the block of rows at `start`: fills a, and scratch[1] with h."""
    y, z, dz = line.y[start : start + BLOCK], line.z[start:], line.dz[start:]
    for i in range(len(y)):
        scratch[0, i] = z[i] + t * dz[i]
    fill_steps(loss, line.alpha[start:], scratch[0], q, y, a, scratch[1])
    return len(y)


@kernel
def changing_rows(
    loss: LossCode, line: Line, q: float, low: float, high: float
) -> tuple[Line, float, float]:
    """The rows whose step changes between t = low and high; the others' slope, and its size."""
    scratch, at_low, at_high = np.empty((2, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    found = np.empty(len(line.y) + 1, dtype=np.int64)
    count, offset, size = 0, 0.0, 0.0
    for start in range(0, len(line.y), BLOCK):
        _block_steps(loss, line, q, low, start, scratch, at_low)
        length = _block_steps(loss, line, q, high, start, scratch, at_high)
        s, dz = line.s[start:], line.dz[start:]
        for i in range(length):
            term = s[i] * dz[i] * at_low[i] if (at_low[i] == at_high[i]) & (s[i] != 0.0) else 0.0
            offset -= term
            size += abs(term)
        for i in range(length):
            if at_low[i] != at_high[i] and s[i] != 0.0:
                found[count] = start + i
                count += 1
    out = np.empty((5, count))
    for field, source in enumerate(line):
        for k in range(count):
            out[field, k] = source[found[k]]
    return Line(out[0], out[1], out[2], out[3], out[4]), offset, size


@kernel
def slope_at(loss: LossCode, line: Line, q: float, t: float) -> tuple[float, float]:
    """The rows' share of slope(t), and of its derivative."""
    scratch, a = np.empty((2, BLOCK)), np.empty(BLOCK)
    slope = curvature = 0.0
    for start in range(0, len(line.y), BLOCK):
        s, dz = line.s[start:], line.dz[start:]
        for i in range(_block_steps(loss, line, q, t, start, scratch, a)):
            slope -= s[i] * dz[i] * a[i] if s[i] != 0.0 else 0.0
            curvature += s[i] * dz[i] * dz[i] * scratch[1, i] if s[i] != 0.0 else 0.0
    return slope, curvature


@kernel
def root(
    loss: LossCode,
    line: Line,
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

    Newton's method, with bisection (or doubling, if high is infinite) whenever that strays.
    """
    last_move = math.inf
    for _ in range(200):
        slope, curvature = slope_at(loss, line, q, t)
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

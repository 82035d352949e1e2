"""Makes multipliers feasible for the dual, at a cost to D of second order where possible."""

import math

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.compiled.jit import helper, kernel
from erm_dual.problem import Problem
from erm_dual.problem.products import exact_dot


def feasible_multipliers(problem: Problem, alpha: Floats) -> Floats:
    """A copy of alpha inside the conjugate's domain, with sum s alpha = 0 if b is free."""
    return _repair(alpha, problem.sample_weight, *problem.domain, problem.intercept)


def balance_last_digits(problem: Problem, alpha: Floats) -> None:
    """Cancel what rounding left of sum s alpha, which an intercept far from 0 magnifies.

    Each round moves the smallest multiplier that has room, since its last digit is the finest.
    """
    s, (low, high) = problem.sample_weight, problem.domain
    room = s * np.minimum(np.minimum(alpha - low, high - alpha), np.abs(alpha))
    for _ in range(2):
        excess = exact_dot(s, alpha, 0.0)
        able = np.flatnonzero(room > 4 * abs(excess))
        if len(able):
            row = able[np.abs(s[able] * alpha[able]).argmin()]
            alpha[row] -= excess / s[row]


@helper
def _room(alpha: float, low: float, high: float) -> float:
    return min(alpha - low, high - alpha, abs(alpha))


@kernel
def _repair(alpha: Floats, s: Floats, low: Floats, high: Floats, balance: bool) -> Floats:
    out = np.empty(len(s))
    for i in range(len(s)):
        usable = (s[i] != 0.0) & (abs(alpha[i]) < math.inf)
        out[i] = min(max(alpha[i], low[i]), high[i]) if usable else 0.0
    if not balance:
        return out
    positive = negative = room = 0.0
    for i in range(len(s)):
        positive += s[i] * max(out[i], 0.0)
        negative += s[i] * max(-out[i], 0.0)
        room += s[i] * _room(out[i], low[i], high[i])
    excess = positive - negative
    if abs(excess) < 0.5 * room:
        # D is flat, to first order, in the multipliers that are off their bounds: move those.
        for i in range(len(s)):
            out[i] -= excess / room * _room(out[i], low[i], high[i])
    elif excess != 0.0:
        # Shrink the heavier side. That stays in the domain, which holds 0 because inf phi = 0.
        factor = min(positive, negative) / max(positive, negative)
        for i in range(len(s)):
            out[i] *= factor if (out[i] > 0.0) == (excess > 0.0) else 1.0
    return out

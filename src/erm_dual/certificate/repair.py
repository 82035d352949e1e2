"""Makes multipliers feasible for the dual, at a cost to D of second order where possible."""

import math
from collections.abc import Callable

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.compiled import line
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, fill_bounds, steps
from erm_dual.problem import Problem
from erm_dual.problem.compensated import exact_dot


def feasible_multipliers(
    problem: Problem, alpha: Floats, scores: Callable[[], Floats] | None = None
) -> Floats:
    """A copy of alpha inside the conjugate's domain, with sum s alpha = 0 if b is free.

    `scores` is called only if too few multipliers are off their bounds to restore that balance.
    """
    code, y, s = problem.code, problem.y, problem.sample_weight
    repaired, shrinkage = _repair(code, alpha, y, s, problem.intercept)
    if shrinkage > 1e-9 and scores is not None:
        clipped = _repair(code, alpha, y, s, False)[0]
        repaired = _repair(code, _balanced_by_a_step(problem, clipped, scores()), y, s, True)[0]
    return repaired


def _balanced_by_a_step(problem: Problem, alpha: Floats, z: Floats) -> Floats:
    """step(alpha, z + t, q), at the t where it sums to 0. A small q moves the cheapest rows."""
    y, s = problem.y, problem.sample_weight
    q = 1e-6 * float(s.dot(np.abs(z - y)) / s.dot(np.abs(alpha))) or 1.0
    along = np.array([y, s, alpha, z, np.ones(len(y))])
    t = balancing_shift(problem.code, along, q, 0.0, 1e-12)
    return steps(problem.code, alpha, z + t, q, y)[0]


def balancing_shift(
    loss: LossCode, along: Floats, q: float, others: float, precision: float
) -> float:
    """The t at which `others` + sum s step(anchor, z + t, q) is 0, for a line whose dz is 1."""
    slope, curvature = line.slope_at(loss, along, 0, along.shape[1], q, 0.0)
    excess = slope - others
    if not abs(excess) > 0:
        return 0.0
    sign = along[line.DZ] = -math.copysign(1.0, excess)
    first = abs(excess) / (curvature or along[line.S].mean() / q)
    tolerance = precision * abs(excess)
    return sign * line.root(
        loss, along, q, -sign * others, 0.0, 0.0, math.inf, first, tolerance, 0.0
    )


def room_of(problem: Problem, alpha: Floats) -> Floats:
    """How far each multiplier can move before it meets a bound, or 0."""
    low, high = problem.domain
    return np.asarray(np.minimum(np.minimum(alpha - low, high - alpha), np.abs(alpha)))


def balance_last_digits(problem: Problem, alpha: Floats) -> None:
    """Cancel what rounding left of sum s alpha, which an intercept far from 0 magnifies.

    Each round moves the smallest multiplier that has room, since its last digit is the finest.
    """
    s = problem.sample_weight
    room = s * room_of(problem, alpha)
    for _ in range(2):
        excess = exact_dot(s, alpha)
        able = np.flatnonzero(room > 4 * abs(excess))
        if len(able):
            row = able[np.abs(s[able] * alpha[able]).argmin()]
            alpha[row] -= excess / s[row]


@helper
def _room(alpha: float, low: float, high: float) -> float:
    return min(alpha - low, high - alpha, abs(alpha))


@kernel
def _repair(
    loss: LossCode, alpha: Floats, y: Floats, s: Floats, balance: bool
) -> tuple[Floats, float]:
    """The repaired alpha, and the share by which one of its sides had to shrink."""
    out, low, high = np.empty(len(s)), np.empty(BLOCK), np.empty(BLOCK)
    positive = negative = room = 0.0
    for start in range(0, len(s), BLOCK):
        given, weights, a = alpha[start:], s[start:], out[start : start + BLOCK]
        fill_bounds(loss, y[start : start + BLOCK], low, high)
        for k in range(len(a)):
            usable = (weights[k] != 0.0) & (abs(given[k]) < math.inf)
            a[k] = min(max(given[k], low[k]), high[k]) if usable else 0.0
            positive += weights[k] * max(a[k], 0.0)
            negative += weights[k] * max(-a[k], 0.0)
            room += weights[k] * _room(a[k], low[k], high[k])
    excess = positive - negative
    if not balance or excess == 0.0:
        return out, 0.0
    # D is flat, to first order, in the multipliers that are off their bounds: move those. Failing
    # that, shrink the heavier side. That stays in the domain, which holds 0 because inf phi = 0.
    share = excess / room if abs(excess) < 0.5 * room else 0.0
    factor = 1.0 if share else min(positive, negative) / max(positive, negative)
    for start in range(0, len(s), BLOCK):
        a = out[start : start + BLOCK]
        fill_bounds(loss, y[start : start + BLOCK], low, high)
        for k in range(len(a)):
            a[k] -= share * _room(a[k], low[k], high[k])
            a[k] *= factor if (a[k] > 0.0) == (excess > 0.0) else 1.0
    return out, 1.0 - factor

"""Makes multipliers feasible for the dual, at a cost to D of second order where possible.

Each multiplier moves in proportion to its room, so those on a bound stay where they are.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import AnyForm, CanonicalForm
from erm_dual.certificate.certificate import BALANCE_TOLERANCE
from erm_dual.certificate.equalities import Equalities
from erm_dual.compiled import line
from erm_dual.compiled.jit import helper, kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, fill_bounds, steps
from erm_dual.sources.compensated import exact_dot, exact_scores

_MOST_ROUNDS = 30
#: Restoring the equalities sets a multiplier to 0 if it is below this share of the mean one.
_NEGLIGIBLE = 1e-15
#: If the equalities then still fail, a second try uses this larger share.
_TINY = 1e-8


def feasible_multipliers(
    problem: AnyForm, alpha: Floats, scores: Callable[[], Floats] | None = None
) -> Floats:
    """A copy of alpha inside the conjugate's domain, with sum s alpha = 0 if b is free.

    `scores` is called only if too few multipliers are off their bounds to restore that balance. It
    needs the rows in memory.
    """
    if not problem.intercept:
        return clipped(problem, alpha)
    alpha, (positive, negative, room) = problem.by_rows_with_sums(_clipped, alpha)
    if abs(excess := positive - negative) <= 4 * EPS * positive:  # as near to 0 as it can get
        return alpha
    # D is flat, to first order, in the multipliers that are off their bounds: move those. Failing
    # that, shrink the heavier side. That stays in the domain, which holds 0 because inf phi = 0.
    share = excess / room if abs(excess) < 0.5 * room else 0.0
    factor = 1.0 if share else min(positive, negative) / max(positive, negative)
    if factor < 1 - 1e-9 and scores is not None:
        return feasible_multipliers(problem, _balanced_by_a_step(problem, alpha, scores()))
    return problem.by_rows(
        lambda block, _, alpha: _rebalance(block.code, alpha, block.y, share, factor, excess > 0),
        alpha,
    )


def clipped(problem: AnyForm, alpha: Floats) -> Floats:
    """A copy of alpha inside the conjugate's domain."""
    return problem.by_rows(lambda *arguments: _clipped(*arguments)[0], alpha)


def _clipped(block: AnyForm, first: int, alpha: Floats) -> tuple[Floats, tuple[float, ...]]:
    inside, *sums = _clip(block.code, alpha, block.y, block.sample_weight)
    return inside, tuple(sums)


def _balanced_by_a_step(problem: AnyForm, alpha: Floats, z: Floats) -> Floats:
    """step(alpha, z + t, q), at the t where it sums to 0. A small q moves the cheapest rows."""
    y, s = problem.y, problem.sample_weight
    q = 1e-6 * float(s.dot(np.abs(z - y)) / s.dot(np.abs(alpha))) or 1.0
    along = np.array([y, s, alpha, z, np.ones(len(y))])
    t = line.balancing_shift(problem.code, along, q, 0.0, 1e-12)
    return steps(problem.code, alpha, z + t, q, y)[0]


def room_of(problem: AnyForm, alpha: Floats) -> Floats:
    """How far each multiplier can move before it meets a bound, or 0."""
    low, high = problem.domain
    return np.asarray(np.minimum(np.minimum(alpha - low, high - alpha), np.abs(alpha)))


def balance_last_digits(problem: AnyForm, alpha: Floats) -> None:
    """Cancel what rounding left of sum s alpha, which an intercept far from 0 magnifies.

    Each round moves the smallest multiplier that has room, since its last digit is the finest.
    """
    if not (problem.intercept and problem.design.in_memory):
        return
    s = problem.sample_weight
    room = s * room_of(problem, alpha)
    for _ in range(2):
        excess = exact_dot(s, alpha)
        able = np.flatnonzero(room > 4 * abs(excess))
        if len(able):
            row = able[np.abs(s[able] * alpha[able]).argmin()]
            alpha[row] -= excess / s[row]


def balanced(problem: CanonicalForm[Any], alpha: Floats, w: Floats) -> Floats:
    """Multipliers near alpha that meet the equalities of the free directions, as far as a few
    rounds can make them.
    """
    if problem.free.directions is None:
        return alpha
    moved, now = _balanced(problem, alpha, w)
    if now.worst > BALANCE_TOLERANCE:  # an interior-point method leaves tiny values in place of 0
        moved = problem.by_rows(partial(_without_tiny, _TINY * now.size), moved)
        moved = _balanced(problem, moved, w)[0]
    return moved


def _balanced(problem: CanonicalForm[Any], alpha: Floats, w: Floats) -> tuple[Floats, Equalities]:
    tight, basis, worst = np.full(len(w), False), None, math.inf
    for _ in range(_MOST_ROUNDS):
        now = Equalities.at(problem, alpha, w)
        if basis is None or (now.tight & ~tight).any():
            tight, worst = tight | now.tight, math.inf
            basis = problem.free.basis(problem, ~tight)
        residuals = basis.coordinates(now.residuals)
        before, worst = worst, max(now.worst, np.linalg.norm(residuals) / (now.size or 1.0))
        if not 1e-15 < worst < 0.9 * before:
            break
        U = basis.whitening(problem, room_of, alpha)
        shift = basis.Q.point(U @ (residuals @ U), len(w))
        alpha = problem.by_rows(partial(_shifted, shift, _NEGLIGIBLE * now.size), alpha)
    return alpha, now


def _shifted(
    shift: tuple[Floats, float], negligible: float, block: CanonicalForm, first: int, alpha: Floats
) -> Floats:
    change = room_of(block, alpha) * np.clip(exact_scores(block.design, *shift)[0], -1, 1)
    return _without_tiny(negligible, block, first, np.clip(alpha - change, *block.domain))


def _without_tiny(negligible: float, block: CanonicalForm, first: int, alpha: Floats) -> Floats:
    return np.where(np.abs(alpha) < negligible, 0.0, alpha)


@helper
def _room(alpha: float, low: float, high: float) -> float:
    return min(alpha - low, high - alpha, abs(alpha))


@kernel
def _clip(
    loss: LossCode, alpha: Floats, y: Floats, s: Floats
) -> tuple[Floats, float, float, float]:
    """alpha within its domain, and the weighted sums of its positive part, its negative part and
    its room.
    """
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
    return out, positive, negative, room


@kernel
def _rebalance(
    loss: LossCode, alpha: Floats, y: Floats, share: float, factor: float, positive: bool
) -> Floats:
    """alpha less a share of its room, and with its positive or its negative part scaled."""
    out, low, high = np.empty(len(y)), np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, len(y), BLOCK):
        given, a = alpha[start:], out[start : start + BLOCK]
        fill_bounds(loss, y[start : start + BLOCK], low, high)
        for k in range(len(a)):
            a[k] = given[k] - share * _room(given[k], low[k], high[k])
            a[k] *= factor if (a[k] > 0.0) == positive else 1.0
    return out

"""Finds the lam at which an answer comes closest to being optimal.

P* is concave in lam, with slope w*'Hw* / 2, so the suboptimality of a fixed w is convex in lam,
and least where the optimum has the norm of w. That norm falls as lam grows: it is a root search.
"""

import math
from functools import cache
from typing import cast

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical import Candidate
from erm_dual.problem import Problem
from erm_dual.validation.bracket import Bracket, bracket_optimum

#: Ratios are sought from 1 / _FURTHEST to _FURTHEST.
_FURTHEST = 1e9


@np.errstate(all="ignore")
def implied_lam(bracket: Bracket, answer: Candidate, give_up_above: float = math.inf) -> float:
    """NaN if there is none, or if the answer proves more than `give_up_above` off at every lam."""
    from scipy.optimize import brentq

    problem, start = bracket.problem, bracket.point
    if problem.has_hard_margin or problem.lam == 0:  # no multiple of lam changes the optimum
        return math.nan
    if answer.w is not None:
        answer = answer._replace(w=problem.penalty.clip(answer.w))
    possible = [problem.lam / _FURTHEST, problem.lam * _FURTHEST]

    @cache
    def mismatch(log_ratio: float) -> float:
        """The log of the optimum's norm over the answer's; 0 once the search is hopeless."""
        nonlocal start
        other = problem.with_lam(problem.lam * math.exp(log_ratio))
        best = bracket_optimum(other, start, bracket.accuracy / 100, bracket.time_limit)
        start, ours = best.point, best.certificate.primal
        possible[:] = _unbeaten(best, answer, give_up_above, *possible)
        w = other.recover(cast(Floats, answer.alpha)) if answer.w is None else answer.w
        ratio = np.divide(other.metric.square_norm(ours.w), other.metric.square_norm(w))
        if not (best.is_reached and ratio < math.inf and possible[0] <= possible[1]):
            possible[:] = math.inf, 0.0
            return 0.0
        # From alpha, w(alpha) shrinks like 1 / lam, and so faster than the optimum does.
        return math.log(max(ratio, 1e-300)) * (1 if answer.w is not None else -1)

    near, far = 0.0, 0.0
    while mismatch(near) * mismatch(far) > 0:
        step = min(max(2 * abs(far), abs(mismatch(0.0)), 0.01), 3.0)
        near, far = far, far + math.copysign(step, mismatch(0.0))
        if abs(far) > math.log(_FURTHEST):
            return math.nan
    root = brentq(mismatch, near, far, xtol=1e-9, maxiter=25, disp=False) if far else 0.0
    return problem.lam * math.exp(root) if possible[0] <= possible[1] else math.nan


def _unbeaten(
    rival: Bracket, answer: Candidate, margin: float, low: float, high: float
) -> tuple[float, float]:
    """The part of an interval of lam in which the rival does not beat the answer by `margin`."""
    problem, theirs, (w, b, _) = rival.problem, rival.certificate.primal, answer
    if w is None or margin == math.inf:
        return low, high
    # At a fixed point, P = rest + lam * slope.
    lead = problem.value(w, b) - (1 + margin) * theirs.value
    slope = (
        problem.metric.square_norm(w) - (1 + margin) * problem.metric.square_norm(theirs.w)
    ) / 2
    if slope == 0:
        return low, high
    tie = problem.lam - lead / slope
    return (low, min(high, tie)) if slope > 0 else (max(low, tie), high)


def ratio_of_box(problem: Problem, alpha: Floats) -> float:
    """The ratio r < 1 that brings r * alpha just within its bounds, or NaN if there is none.

    A solver with the wrong lam, r times the stated one, has the box C s / r. If it divides its
    multipliers by the stated C s, it reports alpha / r.
    """
    ends = np.where(alpha > 0, problem.domain[1], problem.domain[0])
    ratio = float(np.where(alpha != 0, ends / alpha, np.inf).min())
    return ratio if 1 / _FURTHEST < ratio < 1 else math.nan


def usual_ratios(problem: Problem) -> dict[str, float]:
    """The ratios of the penalty's weight to the stated one that have a usual cause."""
    n, S = problem.design.n, problem.total_weight
    ratios = {
        "the losses are summed, not averaged": 1 / S,
        "the losses are averaged twice, or C is taken for 1 / lam": S,
        "the penalty lacks its 1/2, or the loss has one too many": 2.0,
        "the loss lacks its 1/2, or the penalty has one too many": 0.5,
        "it divides by n - 1, not n": max(n - 1, 1) / n,
        "it divides by n + 1, not n": (n + 1) / n,
        "it divides by n, not by the sum of the weights": n / S,
    }
    if problem.lam:
        ratios["C is taken for lam"] = problem.C / problem.lam
        ratios["lam is taken for C"] = 1 / (problem.lam**2 * S)
    return {reason: ratio for reason, ratio in ratios.items() if ratio != 1}

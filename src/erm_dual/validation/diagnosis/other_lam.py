"""Finds the lam at which an answer comes closest to being optimal.

P* is concave in lam, with slope w*'Hw* / 2, so the suboptimality of a fixed w is convex in lam,
and least where the optimum has the norm of w. That norm falls as lam grows: it is a root search.
"""

import math
from functools import cache

import numpy as np

from erm_dual.certificate.judge import Candidate
from erm_dual.validation.bracket import Bracket, find_optimum

#: Ratios are sought from 1 / _FURTHEST to _FURTHEST.
_FURTHEST = 1e9


@np.errstate(all="ignore")
def implied_lam(
    bracket: Bracket, answer: Candidate, time_limit: float | None, give_up_above: float = math.inf
) -> float:
    """NaN if there is none, or if the answer proves more than `give_up_above` off at every lam."""
    from scipy.optimize import brentq

    problem, start = bracket.problem, bracket.point
    if problem.has_hard_margin:  # its optimum does not depend on lam
        return math.nan
    if answer.w is not None and problem.separable is not None:
        answer = answer._replace(w=problem.separable.clip(answer.w))
    possible = [problem.lam / _FURTHEST, problem.lam * _FURTHEST]

    @cache
    def mismatch(log_ratio: float) -> float:
        """The log of the optimum's norm over the answer's; 0 once the search is hopeless."""
        nonlocal start
        other = problem.with_lam(problem.lam * math.exp(log_ratio))
        best = find_optimum(other, bracket.accuracy / 100, start, time_limit)
        start, ours = best.point, best.certificate.primal
        if answer.w is not None:
            _rule_out(best, answer, give_up_above, possible)
            w = answer.w
        else:
            assert answer.alpha is not None
            w = other.recover(answer.alpha)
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


def _rule_out(rival: Bracket, answer: Candidate, margin: float, possible: list[float]) -> None:
    """Narrow the interval of lam in which the rival does not beat the answer by `margin`."""
    assert answer.w is not None
    problem, theirs = rival.problem, rival.certificate.primal
    if margin == math.inf:
        return
    # At a fixed point, P = rest + lam * slope.
    value = problem.risk(problem.design.scores(answer.w, answer.intercept)) + problem.penalty(
        answer.w
    )
    slope = problem.metric.square_norm(answer.w) / 2
    slope -= (1 + margin) * problem.metric.square_norm(theirs.w) / 2
    if slope != 0:
        tie = problem.lam - (value - (1 + margin) * theirs.value) / slope
        possible[:] = (
            (possible[0], min(possible[1], tie))
            if slope > 0
            else (max(possible[0], tie), possible[1])
        )

"""Judges someone else's w, or alpha, against bounds on P*.

A point is scored as it is given. The one exception is a point that misses a constraint by no more
than the tolerance, as a sound solver's does: the feasible point next to it is scored, and the
judgement says so.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.certificate.certificate import BALANCE_TOLERANCE, Certificate
from erm_dual.certificate.evaluation import certificate_at
from erm_dual.certificate.judge import Candidate
from erm_dual.certificate.repair import feasible_multipliers
from erm_dual.problem import Problem
from erm_dual.validation.optimum import Optimum, uncertainty

Verdict = Literal["pass", "undecided", "fail"]
#: From the best to the worst.
VERDICTS: tuple[Verdict, ...] = ("pass", "undecided", "fail")


class Bounds(NamedTuple):
    lower: float
    upper: float

    def __str__(self) -> str:
        lower, upper = f"{self.lower:.3g}", f"{self.upper:.3g}"
        if lower == upper:
            return upper
        return f"at most {upper}" if self.lower == 0 else f"{lower} to {upper}"


_INFINITE = Bounds(math.inf, math.inf)


@dataclass(frozen=True)
class Judgement:
    """What is proved about P(w, b) - P*, or about P* - D(alpha)."""

    given: Candidate  #: (w, b) alone, or alpha alone
    verdict: Verdict
    suboptimality: Bounds  #: over P*
    absolute_suboptimality: Bounds  #: on the scale that the problem reports
    value: float  #: P(w, b) or D(alpha), on that scale
    certificate: Certificate  #: the point that was scored, with the optimum's other half
    remark: str = ""  #: on a constraint that the point misses

    @property
    def is_feasible(self) -> bool:
        return math.isfinite(self.value)


@np.errstate(all="ignore")
def judge_half(optimum: Optimum, half: Candidate, tol: float) -> Judgement:
    """Judge (w, b) if there is a w, or else alpha."""
    if half.w is not None:
        finding = _of_primal(optimum, half.w, half.intercept, tol)
    else:
        assert half.alpha is not None
        finding = _of_dual(optimum, half.alpha, tol)
    relative, (lower, upper), value, point, remark = finding
    verdict: Verdict = "fail" if relative.lower > tol else "undecided"
    if relative.lower <= relative.upper <= tol:
        verdict = "pass"
    scale = optimum.problem.scale
    absolute = Bounds(lower * scale, upper * scale)
    return Judgement(half, verdict, relative, absolute, value * scale, point, remark)


#: Relative and absolute bounds, the value, the point that was scored, and a remark.
_Finding = tuple[Bounds, Bounds, float, Certificate, str]


def _of_primal(optimum: Optimum, w: Floats, b: float, tol: float) -> _Finding:
    point, remark = _at(optimum, w, b), ""
    if optimum.problem.has_hard_margin and point.primal.value == math.inf:
        point, remark = _with_margins_met(optimum, point, tol)
    value = point.primal.value
    if value == math.inf:
        return _INFINITE, _INFINITE, value, point, remark or "P(w, b) overflows"
    error = uncertainty(point, value, optimum.accuracy)
    excess = Bounds(max(value - error - optimum.high, 0.0), value + error - optimum.low)
    relative = Bounds(_ratio(excess.lower, optimum.high), _ratio(excess.upper, optimum.low))
    if optimum.certificate.is_perfect_fit:
        remark = "P* is 0, so any P beyond rounding error is infinitely far above it"
        if point.is_perfect_fit or excess.lower == 0:
            relative, remark = Bounds(0.0, 0.0), "P is 0 but for rounding"
    return relative, excess, value, point, remark


def _of_dual(optimum: Optimum, alpha: Floats, tol: float) -> _Finding:
    problem, best, _ = optimum.certificate
    miss, remark = _dual_infeasibility(problem, alpha)
    is_near = miss <= max(tol, BALANCE_TOLERANCE)
    if is_near and miss > 0:
        alpha = feasible_multipliers(problem, alpha, lambda: best.scores)
        remark += ", which is within tol, so the feasible alpha next to it was judged"
        remark = remark if miss > BALANCE_TOLERANCE else ""
    point = certificate_at(problem, best.w, best.intercept, alpha, optimum.accuracy)
    value = point.dual.value
    if optimum.is_infeasible:
        return _INFINITE, _INFINITE, value, point, "no hyperplane separates the classes"
    if not is_near or value == -math.inf:
        return _INFINITE, _INFINITE, -math.inf, point, remark or "D(alpha) overflows"
    error = uncertainty(point, value, optimum.accuracy)
    deficit = Bounds(max(optimum.low - value - error, 0.0), optimum.high - value + error)
    # (P* - D) / P* is monotone in P*, so its extremes are at the two ends of the bracket.
    ends = (optimum.low, optimum.high)
    relative = Bounds(
        max(min(1 - _ratio(value + error, end) for end in ends), 0.0),
        max(1 - _ratio(value - error, end) for end in ends),
    )
    if optimum.certificate.is_perfect_fit and deficit.lower == 0:
        relative = Bounds(0.0, 0.0)
    return relative, deficit, value, point, remark


def _ratio(amount: float, optimum: float) -> float:
    if amount == 0:
        return 0.0
    return amount / optimum if optimum > 0 else math.copysign(math.inf, amount)


def _at(optimum: Optimum, w: Floats, b: float) -> Certificate:
    accuracy = optimum.accuracy
    if optimum.problem.loss.kink_at_unit_margin:
        # Nothing keeps these scores clear of the kink, where P moves as much as they do.
        accuracy *= min(optimum.high, 1.0)
    return certificate_at(optimum.problem, w, b, optimum.certificate.dual.alpha, accuracy)


def _with_margins_met(optimum: Optimum, point: Certificate, tol: float) -> tuple[Certificate, str]:
    problem, primal, _ = point
    margins = np.where(problem.sample_weight > 0, problem.y * primal.scores, math.inf)
    row = int(margins.argmin())
    shortfall = 1 - float(margins[row])
    if shortfall <= 0:
        return point, ""
    remark = f"the margin of row {row} is short of 1 by {shortfall:.2g}"
    if optimum.is_infeasible:
        return point, f"{remark}, and no hyperplane separates the classes"
    for hair in (1e-6 * tol, 1e-3 * tol, 0.1 * tol) if shortfall <= tol else ():
        t = (1 + hair) / (1 - shortfall)
        scaled = _at(optimum, t * primal.w, t * primal.intercept)
        if scaled.primal.value < math.inf:
            return scaled, f"{remark}, which is within tol, so (w, b) was scaled up to meet it"
    return point, remark


def _dual_infeasibility(problem: Problem, alpha: Floats) -> tuple[float, str]:
    """The worst miss of a constraint, relative to alpha's size, and which constraint that is."""
    s, (low, high) = problem.sample_weight, problem.domain
    outside = np.where(s > 0, np.abs(alpha - np.clip(alpha, low, high)), 0.0)
    row = int(outside.argmax())
    misses = [(0.0, "")]
    if outside[row] > 0:
        interval = f"[{low[row]:g}, {high[row]:g}]"
        fault = f"alpha[{row}] is {alpha[row]:.6g}, outside {interval} by {outside[row]:.2g}"
        misses.append((outside[row] / np.abs(alpha[s > 0]).max(), fault))
    if problem.intercept and (total := abs(math.fsum(s * alpha))) > 0:
        share = total / s.dot(np.abs(alpha))
        misses.append((share, f"sum s alpha is not 0, but {share:.2g} of sum s |alpha|"))
    return max(misses)

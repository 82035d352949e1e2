"""Judges someone else's w, or alpha, against bounds on P*."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from erm_dual.canonical import Candidate
from erm_dual.certificate.certificate import DualPoint, PrimalPoint
from erm_dual.certificate.perfect_fit import is_perfect
from erm_dual.validation.bracket import Bracket
from erm_dual.validation.objectives import Objective, dual_objective, primal_objective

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
    point: PrimalPoint | DualPoint  #: as it was scored
    remark: str = ""  #: on a constraint that the point misses

    @property
    def is_feasible(self) -> bool:
        return self.absolute_suboptimality.lower < math.inf


@np.errstate(all="ignore")
def judge_half(bracket: Bracket, half: Candidate, tol: float) -> Judgement:
    """Judge (w, b) if there is a w, or else alpha."""
    point: PrimalPoint | DualPoint
    if half.w is not None:
        objective = primal_objective(bracket, half.w, half.intercept, tol)
        point, (relative, absolute) = objective.certificate.primal, _excess(bracket, objective)
    else:
        assert half.alpha is not None
        objective = dual_objective(bracket, half.alpha, tol)
        point, (relative, absolute) = objective.certificate.dual, _deficit(bracket, objective)
    remark = objective.remark
    if bracket.is_infeasible:
        relative, absolute = _INFINITE, _INFINITE
        remark = "; ".join(filter(None, [remark, "no hyperplane meets the constraints"]))
    elif bracket.certificate.is_perfect_fit and absolute.upper < math.inf:
        relative, remark = _INFINITE, "P* is 0, so all but rounding error is infinitely far from it"
        is_primal = isinstance(point, PrimalPoint)
        if is_perfect(bracket.problem, *point[:2]) if is_primal else absolute.lower == 0:
            relative, remark = Bounds(0.0, 0.0), "P* is 0, and this differs from it by rounding"
    verdict: Verdict = "fail" if relative.lower > tol else "undecided"
    if relative.lower <= relative.upper <= tol:
        verdict = "pass"
    scale = bracket.problem.scale
    relative = Bounds(*map(float, relative))
    absolute = Bounds(*(float(end * scale) for end in absolute))
    return Judgement(half, verdict, relative, absolute, point.value * scale, point, remark)


def _excess(bracket: Bracket, P: Objective) -> tuple[Bounds, Bounds]:
    """P - P*, over P* and as it is."""
    if P.least == math.inf:
        return _INFINITE, _INFINITE
    lower, upper = max(P.least - bracket.high, 0.0), P.most - bracket.low
    return Bounds(_ratio(lower, bracket.high), _ratio(upper, bracket.low)), Bounds(lower, upper)


def _deficit(bracket: Bracket, D: Objective) -> tuple[Bounds, Bounds]:
    """P* - D. Over P* it is monotone in P*, so its extremes are at the ends of the bracket."""
    if D.most == -math.inf:
        return _INFINITE, _INFINITE
    ends = (bracket.low, bracket.high)
    relative = Bounds(
        max(min(1 - _ratio(D.most, end) for end in ends), 0.0),
        max(1 - _ratio(D.least, end) for end in ends),
    )
    return relative, Bounds(max(bracket.low - D.most, 0.0), bracket.high - D.least)


def _ratio(amount: float, bracket: float) -> float:
    if amount == 0 or math.isinf(amount):
        return amount
    return amount / bracket if bracket > 0 else math.copysign(math.inf, amount)

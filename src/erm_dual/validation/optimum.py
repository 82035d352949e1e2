"""Brackets P* between a dual and a primal value, with every rounding error counted."""

import math
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS
from erm_dual.certificate.certificate import Certificate
from erm_dual.certificate.evaluation import certificate_at
from erm_dual.certificate.judge import Candidate, judge
from erm_dual.problem import Problem
from erm_dual.solving.solve import solve_quietly

#: No gap is sought below this, which is about the last digit of a sum of many losses.
FINEST = 1e-14


class Optimum(NamedTuple):
    """low <= P* <= high, and the points that prove it."""

    certificate: Certificate
    accuracy: float  #: the relative gap that was sought
    low: float
    high: float
    is_infeasible: bool = False

    @property
    def problem(self) -> Problem:
        return self.certificate.problem

    @property
    def point(self) -> Candidate:
        _, primal, dual = self.certificate
        return Candidate(primal.w, primal.intercept, dual.alpha)

    @property
    def is_reached(self) -> bool:
        """Whether the gap that was sought is proved, or else that there is no feasible point."""
        return self.is_infeasible or self.certificate.proves(self.accuracy)


def uncertainty(certificate: Certificate, value: float, accuracy: float) -> float:
    """How far off P or D may be. An evaluation leaves out errors below accuracy / 100."""
    if not math.isfinite(value):
        return 0.0
    return certificate.doubt + (accuracy / 100 + 8 * EPS) * abs(value)


@np.errstate(all="ignore")
def find_optimum(
    problem: Problem, accuracy: float, start: Candidate, time_limit: float | None = None
) -> Optimum:
    """Solve to a relative gap. A good start shortens the work, and a bad one is dropped."""
    accuracy = max(accuracy, FINEST)
    best, is_infeasible = judge(problem, start, accuracy), False
    if not best.proves(accuracy):
        for warm_start in (useful := _useful_part(best), None):
            solution = solve_quietly(
                problem, tol=accuracy, time_limit=time_limit, warm_start=warm_start
            )
            best, is_infeasible = best.merged(solution.certificate), solution.status == "infeasible"
            if solution.status != "not_converged" or useful is None or time_limit is not None:
                break
        if solution.status == "optimal":
            best = solution.certificate
        elif problem.loss.kink_at_unit_margin and not is_infeasible and time_limit is None:
            best = _clear_of_the_kink(best, accuracy)
    primal, dual = best.primal.value, best.dual.value
    low, high = (
        dual - uncertainty(best, dual, accuracy),
        primal + uncertainty(best, primal, accuracy),
    )
    if not (best.dual.is_balanced and 0 < low <= high):  # P* >= 0, since no loss is negative
        low = 0.0
    return Optimum(best, accuracy, low, high, is_infeasible)


def _useful_part(start: Certificate) -> Candidate | None:
    """Each half of a start, if it is better than 0."""
    problem, primal, dual = start
    has_w = primal.value < problem.risk(np.zeros(problem.design.n))
    alpha = dual.alpha if dual.value > 0 else None
    if has_w:
        return Candidate(primal.w, primal.intercept, alpha)
    return None if alpha is None else Candidate(alpha=alpha)


def _clear_of_the_kink(best: Certificate, accuracy: float) -> Certificate:
    """Where scores are rounded more coarsely than the accuracy, a wider hair gives a lower P."""
    problem, primal, dual = best
    start, looser = Candidate(primal.w, primal.intercept, dual.alpha), accuracy
    while (looser := 1.5 * looser) < 4 * best.relative_gap < 1e-3:
        w, b = judge(problem, start, looser).primal[:2]
        best = best.merged(certificate_at(problem, w, b, dual.alpha, accuracy))
    return best

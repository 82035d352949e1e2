"""Brackets P* between a dual and a primal value, with every rounding error counted."""

import math
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS
from erm_dual.backends.kernelized.part import ROW_SHARE
from erm_dual.certificate.certificate import Certificate
from erm_dual.certificate.evaluation import certificate_at
from erm_dual.certificate.judge import Candidate, judge
from erm_dual.problem import Problem
from erm_dual.problem.gram import Gram
from erm_dual.solving.solve import DEFAULT_CACHE_SIZE, solve_quietly
from erm_dual.validation.head_start import FromAnAnswer

#: No gap is sought below this, which is about the last digit of a sum of many losses.
FINEST = 1e-14


class Bracket(NamedTuple):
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

    def of(self, problem: Problem) -> "Bracket":
        """The same bracket, held with another copy of its problem."""
        return self._replace(certificate=self.certificate._replace(problem=problem))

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
    problem: Problem,
    accuracy: float,
    start: Candidate,
    time_limit: float | None = None,
    slack: float = 0.0,
) -> Bracket:
    """Solve to a relative gap: `accuracy`, or `slack` times the start's suboptimality if more."""
    design = problem.design
    has_cache = isinstance(design, Gram) and len(design.values.cache) > 0
    solution = solve_quietly(
        problem,
        FromAnAnswer(start, slack),
        max(accuracy, FINEST),
        time_limit=time_limit,
        memory={"gram": (design, design)} if has_cache else None,
    )
    return _bracket(solution.certificate, solution.tol, solution.status == "infeasible")


@np.errstate(all="ignore")
def tried_harder(bracket: Bracket) -> Bracket:
    """Where rounding stopped a solve, one without its start may come closer."""
    problem, accuracy = bracket.problem, bracket.accuracy
    solution = solve_quietly(problem, tol=accuracy)
    best = solution.certificate
    if solution.status == "not_converged":
        best = best.merged(bracket.certificate)
        best = _clear_of_the_kink(best, accuracy) if problem.loss.kink_at_unit_margin else best
    return _bracket(best, accuracy, solution.status == "infeasible")


def _bracket(best: Certificate, accuracy: float, is_infeasible: bool) -> Bracket:
    low = best.dual.value - uncertainty(best, best.dual.value, accuracy)
    high = best.primal.value + uncertainty(best, best.primal.value, accuracy)
    if not (best.dual.is_balanced and 0 < low <= high):  # P* >= 0, since no loss is negative
        low = 0.0
    return Bracket(best, accuracy, low, high, is_infeasible)


def with_row_cache(problem: Problem) -> Problem:
    """With a kernel, a copy whose evaluations and solves all share the rows of K that they use."""
    if not isinstance(problem.design, Gram):
        return problem
    return problem.with_gram(problem.design.remembering(1e6 * DEFAULT_CACHE_SIZE * ROW_SHARE))


def _clear_of_the_kink(best: Certificate, accuracy: float) -> Certificate:
    """Where scores are rounded more coarsely than the accuracy, a wider hair gives a lower P."""
    problem, primal, dual = best
    start, looser = Candidate(primal.w, primal.intercept, dual.alpha), accuracy
    while (looser := 1.5 * looser) < 4 * best.relative_gap < 1e-3:
        w, b = judge(problem, start, looser).primal[:2]
        best = best.merged(certificate_at(problem, w, b, dual.alpha, accuracy))
    return best

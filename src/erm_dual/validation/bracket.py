"""Brackets P* between a dual and a primal value, with every rounding error counted."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from erm_dual.canonical import Candidate
from erm_dual.certificate.certificate import Certificate
from erm_dual.problem import Problem
from erm_dual.solving.solve import solve_quietly
from erm_dual.validation.head_start import HeadStart

#: No gap is sought below this, which is about the last digit of a sum of many losses.
_FINEST = 1e-14


class Bracket(NamedTuple):
    """low <= P* <= high, and the points that prove it."""

    certificate: Certificate
    accuracy: float  #: the relative gap that was sought
    is_infeasible: bool
    time_limit: float | None  #: of its solve, and of each one that follows from it

    @property
    def problem(self) -> Problem:
        assert isinstance(self.certificate.problem, Problem)
        return self.certificate.problem

    @property
    def point(self) -> Candidate:
        return self.certificate.point

    @property
    def high(self) -> float:
        return self.certificate.upper

    @property
    def low(self) -> float:
        """At least 0, since no loss is negative."""
        return max(self.certificate.lower, 0.0)

    @property
    def is_reached(self) -> bool:
        """Whether the gap that was sought is proved, or else that there is no feasible point."""
        return self.is_infeasible or self.certificate.proves(self.accuracy)

    def of(self, problem: Problem) -> Bracket:
        """The same bracket, held with another copy of its problem."""
        return self._replace(certificate=self.certificate._replace(problem=problem))

    def narrowed(self, accuracy: float) -> Bracket:
        """To this accuracy, unless it has that, or could not reach even its own."""
        if self.is_infeasible or not self.is_reached or self.accuracy <= max(accuracy, _FINEST):
            return self
        closer = bracket_optimum(self.problem, self.point, accuracy, self.time_limit)
        return min(closer, self, key=lambda bracket: bracket.high - bracket.low)

    @np.errstate(all="ignore")
    def retried(self) -> Bracket:
        """Where rounding stopped the solve, one without its start may come closer."""
        if self.is_reached or self.time_limit not in (None, math.inf):
            return self
        solution = solve_quietly(self.problem, tol=self.accuracy)
        best = solution.certificate
        if solution.status == "not_converged":
            best = best.merged(self.certificate)
        return Bracket(best, self.accuracy, solution.status == "infeasible", None)


@np.errstate(all="ignore")
def bracket_optimum(
    problem: Problem,
    start: Candidate,
    accuracy: float,
    time_limit: float | None = None,
    gap_for: Callable[[float], float] | None = None,
) -> Bracket:
    """Solve to a relative gap: `accuracy`, or else `gap_for` the start's suboptimality up to 1."""
    backend, tol_at = HeadStart.of(problem, start), None
    if gap_for is not None:

        def tol_at(value: float) -> float:
            excess = backend.value / value - 1 if value else 0
            return max(gap_for(min(excess, 1.0) if excess > 0 else 0.0), _FINEST)

    tol = max(accuracy, _FINEST)
    solution = solve_quietly(problem, backend, tol, time_limit=time_limit, tol_at=tol_at)
    return Bracket(solution.certificate, solution.tol, solution.status == "infeasible", time_limit)

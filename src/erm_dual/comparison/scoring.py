"""Scores any solver's answer by the same P, outside the solver."""

import math
from typing import Any, NamedTuple

import numpy as np

from erm_dual import checks
from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import Candidate
from erm_dual.certificate.evaluation import moved, primal_point
from erm_dual.errors import InputError
from erm_dual.problem import Problem
from erm_dual.refinement.judge import judge
from erm_dual.refinement.polish import scale_to_margins
from erm_dual.solution import Solution
from erm_dual.solving.solve import solve_quietly


class Referee(NamedTuple):
    """A problem and its P*, on the scale of P."""

    problem: Problem
    optimum: float

    @classmethod
    def certified(cls, problem: Problem, target: float, time_limit: float) -> Referee:
        """P* comes from a certified solve, which aims at a hundredth of the finest target."""
        solution = solve_quietly(problem, tol=target / 100, time_limit=time_limit)
        if solution.status == "infeasible":
            raise InputError("the problem is infeasible, so it has no optimum to race to")
        if solution.certificate.is_perfect_fit:
            raise InputError("the problem's optimum is 0, so no relative accuracy can be measured")
        if not solution.certificate.proves(target):
            raise InputError(
                f"the optimum is proved only to {solution.relative_gap:.1e}, which cannot verify a"
                f" target of {target:g}; try looser targets or a longer time_limit"
            )
        _, primal, dual = solution.certificate  # short of its aim, only D is safe to score by
        referee = cls(problem, (primal if solution.status == "optimal" else dual).value)
        referee.suboptimality(solution)  # compiles it here, and not in a solver's allotted time
        return referee

    @np.errstate(all="ignore")
    def suboptimality(self, answer: Any) -> float:
        """(P - P*) / P* at w (or coef), (w, b), a Candidate or a Solution."""
        problem = self.problem
        w, b = _point_of(problem, answer)
        w = problem.penalty.clip(w)  # P is infinite just outside the bounds, so move inside
        scores, t = problem.scores(w, b), 1.0
        if problem.has_hard_margin:  # it is infinite just inside the margin too, so scale out of it
            t = max(scale_to_margins(problem, w, b), 1.0) * (1 + 4 * EPS)
        point = primal_point(problem, w, b, scores, problem.risk(scores))
        excess = (point if t == 1 else moved(problem, point, scale=t)).value / self.optimum - 1
        return excess if np.isfinite(scores).all() and excess < math.inf else math.inf


def _point_of(problem: Problem, answer: Any) -> tuple[Floats, float]:
    w, b = answer, 0.0
    if isinstance(answer, Solution):
        w, b = answer.certificate.primal.w, answer.intercept
    elif isinstance(answer, Candidate):
        point = answer if answer.w is not None else judge(problem, answer, 1e-6).primal
        w, b = point.w, point.intercept
    elif isinstance(answer, tuple) and len(answer) == 2 and np.ndim(answer[0]) > 0:
        w, b = answer
    if np.ndim(w) == 0 or np.size(b) != 1:
        raise InputError(f"a solver must return w or (w, b), not a {type(answer).__name__}")
    b = float(np.ravel(b)[0])
    if b != 0 and not problem.intercept:
        raise InputError(f"it returned b = {b:g}, but the problem has no intercept")
    return checks.shaped("w", np.ravel(w), problem.design.d, "columns"), b

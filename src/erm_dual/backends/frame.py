"""The coordinates in which the native solvers work."""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.certificate.judge import Candidate
from erm_dual.certificate.repair import feasible_multipliers
from erm_dual.problem import Problem
from erm_dual.problem.centring import centred
from erm_dual.problem.compensated import exact_dot


def first_intercept(problem: Problem) -> float:
    """For a regression, the mean target's score."""
    if not problem.intercept or problem.loss.classification:
        return 0.0
    return problem.loss.score_of(float(problem.sample_weight.dot(problem.y)) / problem.total_weight)


def first_point(problem: Problem, w: Floats | None, b: float) -> Floats:
    """(w, b) in one vector. It takes w, or else 0, and moves that within its bounds."""
    d, h = problem.design.d, problem.separable
    point = np.zeros(d + problem.intercept)
    point[d:] = b
    if w is not None or h is not None:
        point[:d] = w if h is None else h.clip(point[:d] if w is None else w)
    return point


def native_refusal(problem: Problem) -> str | None:
    if problem.separable is not None and not problem.metric.is_diagonal:
        return "it takes l1 and bounds only with a diagonal H"
    if problem.is_chunked and problem.separable is not None and problem.metric.null is not None:
        return "on Dask input it takes l1 and bounds only with a definite H"
    return None


class Frame:
    """The problem's rows, centred if it has an intercept. Only b differs from the caller's."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.design, self._centre = problem.design, None
        if problem.intercept:
            self.design, self._centre = centred(problem.design, problem.sample_weight)

    def candidate(self, w: Floats, b: float, alpha: Floats | None) -> Candidate:
        """A point of this frame in the caller's coordinates."""
        return Candidate(w, 0.0 if self._centre is None else exact_dot(self._centre, -w, b), alpha)

    def intercept_of(self, start: Candidate | None) -> float:
        """A warm start's b in this frame, or a first guess."""
        if self._centre is None or start is None or start.w is None:
            return first_intercept(self.problem)
        return exact_dot(self._centre, start.w, start.intercept)

    def recover(self, alpha: Floats) -> Floats:
        """w(alpha), from this frame's rows."""
        return self.problem._replace(design=self.design).recover(alpha)

    def multipliers_of(self, start: Candidate | None) -> Floats:
        if start is None or start.alpha is None:
            return np.zeros(self.design.n)
        return feasible_multipliers(self.problem, start.alpha)

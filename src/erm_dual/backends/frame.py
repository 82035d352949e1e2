"""The coordinates in which the native solvers work."""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical import AnyForm, Candidate, CanonicalForm
from erm_dual.losses import Loss
from erm_dual.refinement.repair import feasible_multipliers
from erm_dual.sources.centring import centred
from erm_dual.sources.compensated import exact_dot


def first_intercept(problem: AnyForm) -> float:
    """A first guess at b, for rows in memory."""
    if not problem.intercept:
        return 0.0
    y, weights, offset, total = problem.rows
    mean_target = 0.0 if problem.loss.classification else float(weights.dot(y)) / total
    mean_offset = 0.0 if offset is None else float(weights.dot(offset)) / total
    return centring_intercept(problem.loss, mean_target, mean_offset)


def centring_intercept(loss: Loss, mean_target: float, mean_offset: float) -> float:
    """The b for which the mean score is 0 or, in a regression, the score of the mean target."""
    return (0.0 if loss.classification else loss.score_of(mean_target)) - mean_offset


def first_point(problem: AnyForm, w: Floats | None, b: float) -> Floats:
    """(w, b) in one vector. It takes w, or else 0, and moves that within its bounds."""
    d = problem.design.d
    point = np.zeros(d + problem.intercept)
    point[:d], point[d:] = problem.penalty.clip(point[:d] if w is None else w), b
    return point


def native_refusal(problem: AnyForm) -> str | None:
    if problem.penalty.separable is not None and not problem.metric.is_diagonal:
        return "it takes l1 and bounds only with a diagonal H"
    return None


class Frame:
    """The problem's rows, centred if it has an intercept. Only b differs from the caller's."""

    def __init__(self, problem: CanonicalForm) -> None:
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

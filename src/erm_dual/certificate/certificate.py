"""A primal point, a dual point, and whether the gap between them proves optimality."""

import math
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.compiled import loss_calls
from erm_dual.problem import Problem
from erm_dual.problem.free_directions import free_columns
from erm_dual.problem.metric import Semidefinite

#: With an intercept, |sum s alpha| may be at most this share of sum s |alpha|.
BALANCE_TOLERANCE = 1e-10


class PrimalPoint(NamedTuple):
    w: Floats
    intercept: float
    scores: Floats
    value: float  #: P(w, b)
    intercept_interval: tuple[float, float]  #: every b that is best for this w
    rounding: float  #: about the rounding error of P, where that is not negligible


class DualPoint(NamedTuple):
    alpha: Floats
    w: Floats  #: w(alpha)
    value: float  #: D(alpha)
    imbalance: float  #: (1/S) sum s alpha where there is an intercept, else 0
    size: float  #: (1/S) sum s |alpha|
    rounding: float  #: about the rounding error of D
    mu: Floats | None = None  #: the multipliers of l1 and the bounds
    #: The largest |N'(v - mu)| of a free direction of H, over the size of its terms.
    free_imbalance: float = 0.0

    @classmethod
    def zero(cls, problem: Problem) -> "DualPoint":
        """alpha = 0 and mu = 0, which is always feasible. There D = inf h, because inf phi = 0."""
        alpha, w, h = np.zeros_like(problem.y), np.zeros(problem.design.d), problem.separable
        if h is None:
            return cls(alpha, w, 0.0, 0.0, 0.0, 0.0)
        return cls(alpha, w, h.value(h.clip(w)), 0.0, 0.0, 0.0, mu=w.copy())

    @property
    def is_balanced(self) -> bool:
        balanced = abs(self.imbalance) <= BALANCE_TOLERANCE * self.size
        return balanced and self.free_imbalance <= BALANCE_TOLERANCE


def risk_increase(problem: Problem, scores: Floats, error: Floats) -> float:
    """The most that the risk can grow if each score is off by up to its error."""
    below, above = (
        loss_calls.values(problem.code, z, problem.y) for z in (scores - error, scores + error)
    )
    return problem.risk(np.where(above > below, scores + error, scores - error)) - problem.risk(
        scores
    )


class Certificate(NamedTuple):
    """D(alpha) <= P* <= P(w, b), both evaluated on the caller's data."""

    problem: Problem
    primal: PrimalPoint
    dual: DualPoint

    @property
    def penalty(self) -> float:
        """The part of P that is not risk."""
        return self.problem.penalty_at(self.primal.w, self.primal.intercept, self.primal.scores)

    @property
    def gap(self) -> float:
        return self.primal.value - self.dual.value

    @property
    def relative_gap(self) -> float:
        if not 0 < self.primal.value < math.inf:
            return 0.0 if self.gap == 0 else math.inf
        return self.gap / self.primal.value

    @property
    def doubt(self) -> float:
        """What rounding may hide of the gap. An imbalance moves D's bound by b times itself."""
        primal, dual = self.primal, self.dual
        return abs(primal.intercept * dual.imbalance) + primal.rounding + dual.rounding

    def proves(self, tol: float) -> bool:
        """Whether P - P* <= tol * P is proved, or P is 0 but for rounding."""
        value = self.primal.value
        if not (value < math.inf and self.dual.is_balanced):
            return False
        return abs(self.gap) + self.doubt <= tol * value or self.is_perfect_fit

    @property
    def is_perfect_fit(self) -> bool:
        """P* = 0 needs H w = 0. Any risk that remains must come from the scores' last digits."""
        problem, primal, dual = self
        if problem.is_chunked:  # looking for rounding would cost a round of its own
            return primal.value == 0
        H, h, w = problem.metric, problem.separable, primal.w
        is_free = isinstance(H, Semidefinite) and (H.null_part(w) == w).all()
        if dual.alpha.any() or (w.any() and not is_free) or (h is not None and h.value(w) > 0):
            return False
        size = np.maximum(np.abs(primal.scores), np.minimum(np.abs(problem.y), 1.0))
        if isinstance(H, Semidefinite):
            size += free_columns(problem.design, H.null)[1] @ np.abs(w[H.pins])
        return problem.risk(primal.scores) <= risk_increase(problem, primal.scores, 4 * EPS * size)

    def merged(self, other: "Certificate") -> "Certificate":
        """The lower P with the higher D: any primal point pairs with any dual one."""
        primal = self.primal if self.primal.value < other.primal.value else other.primal
        dual = max(other.dual, self.dual, key=lambda point: (point.is_balanced, point.value))
        return Certificate(self.problem, primal, dual)

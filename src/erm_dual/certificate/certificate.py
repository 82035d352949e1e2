"""A primal point, a dual point, and whether the gap between them proves optimality."""

import math
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import AnyForm, Candidate

#: With an intercept, |sum s alpha| may be at most this share of sum s |alpha|.
BALANCE_TOLERANCE = 1e-10
#: The relative error of adding up the terms of P or of D.
_LAST_DIGITS = 4 * EPS


class PrimalPoint(NamedTuple):
    w: Floats
    intercept: float
    scores: Floats
    value: float  #: P(w, b), as it was computed
    intercept_interval: tuple[float, float]  #: every b that is best for this w
    rounding: float  #: how far the errors of the scores may have moved P
    is_perfect_fit: bool = False  #: P is 0 but for the last digits of the targets

    @property
    def upper(self) -> float:
        """A bound on P(w, b), and so on P*."""
        return float(self.value + _LAST_DIGITS * abs(self.value) + self.rounding)


class DualPoint(NamedTuple):
    alpha: Floats
    w: Floats  #: w(alpha)
    value: float  #: D(alpha), as it was computed
    imbalance: float  #: (1/S) sum s alpha where there is an intercept, else 0
    size: float  #: (1/S) sum s |alpha|
    rounding: float  #: how far rounding, and what it left of the equalities, may have moved D
    mu: Floats | None = None  #: the multipliers of l1 and the bounds
    #: The largest |N'(v - mu)| of a free direction, over the size of its terms, or the largest
    #: share by which |v_j| exceeds l1_j on a lasso column.
    free_imbalance: float = 0.0

    @classmethod
    def zero(cls, problem: AnyForm) -> DualPoint:
        """alpha = 0 and mu = 0, which is always feasible. There D = inf h, because inf phi = 0."""
        alpha, w, h = (
            np.zeros_like(problem.y),
            np.zeros(problem.design.d),
            problem.penalty.separable,
        )
        if h is None:
            return cls(alpha, w, 0.0, 0.0, 0.0, 0.0)
        return cls(alpha, w, h.value(h.clip(w)), 0.0, 0.0, 0.0, mu=w.copy())

    @property
    def is_balanced(self) -> bool:
        balanced = abs(self.imbalance) <= BALANCE_TOLERANCE * self.size
        return balanced and self.free_imbalance <= BALANCE_TOLERANCE

    @property
    def lower(self) -> float:
        """A bound on P*."""
        lower = self.value - _LAST_DIGITS * abs(self.value) - self.rounding
        return float(lower) if self.is_balanced and lower < math.inf else -math.inf


class Certificate(NamedTuple):
    """lower <= P* <= upper, from D(alpha) and P(w, b) on the caller's data."""

    problem: AnyForm
    primal: PrimalPoint
    dual: DualPoint

    @property
    def point(self) -> Candidate:
        return Candidate(self.primal.w, self.primal.intercept, self.dual.alpha)

    @property
    def penalty(self) -> float:
        """The part of P that is not risk."""
        return self.problem.penalty_at(self.primal.w, self.primal.intercept, self.primal.scores)

    @property
    def upper(self) -> float:
        return self.primal.upper

    @property
    def lower(self) -> float:
        """A D above P shows an error of that size, so it counts as being as far below P."""
        return self.dual.lower - 2 * float(max(self.dual.value - self.primal.value, 0.0))

    @property
    def gap(self) -> float:
        """|P - D|, plus all that rounding could hide."""
        return self.upper - self.lower

    @property
    def relative_gap(self) -> float:
        upper = self.upper
        if self.primal.is_perfect_fit or (gap := upper - self.lower) == 0:
            return 0.0
        return gap / upper if 0 < upper < math.inf else math.inf

    @property
    def rounding(self) -> float:
        """The part of the gap that is an allowance for rounding."""
        return float(self.primal.rounding + self.dual.rounding)

    @property
    def is_perfect_fit(self) -> bool:
        return self.primal.is_perfect_fit

    def proves(self, tol: float) -> bool:
        """Whether P - P* <= tol * P is proved, or the fit is perfect."""
        return self.relative_gap <= tol

    def merged(self, other: Certificate) -> Certificate:
        """The lower P with the higher D: any primal point pairs with any dual one."""
        primal = min(other.primal, self.primal, key=lambda p: (not p.is_perfect_fit, p.upper))
        dual = max(other.dual, self.dual, key=lambda point: point.lower)
        return Certificate(self.problem, primal, dual)

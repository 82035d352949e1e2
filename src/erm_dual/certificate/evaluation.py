"""What one pass over the rows finds, and the sums that linear and kernel problems both need."""

import math
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import AnyForm
from erm_dual.certificate.certificate import DualPoint, PrimalPoint
from erm_dual.compiled import loss_calls
from erm_dual.compiled.jit import kernel
from erm_dual.losses.base import ResidualLoss
from erm_dual.sources.compensated import Compensated, exact_sum


class Evaluation(NamedTuple):
    """The result of one pass over X, at a point (w, b, alpha)."""

    primal: PrimalPoint  #: without its allowance for rounding, which `bounded` adds
    dual: DualPoint
    score_error: float  #: about the most by which a score computed in plain float64 is off
    needs_more_digits: bool
    is_exact: bool  #: whether it had more digits
    #: About how far v = (1/S) sum s alpha x moves when alpha is rounded. It is 0 with a kernel.
    v_error: float = 0.0


class AlphaSums(NamedTuple):
    """Over the rows, with c = s alpha."""

    signed: Compensated  #: sum c
    size: float  #: sum |c|
    terms: float  #: about the sum of the sizes of the terms of `conjugate_risk`
    squares: float  #: sum c^2
    conjugate_risk: float

    @classmethod
    def of(cls, block: AnyForm, alpha: Floats, scores: Floats, exact: bool) -> AlphaSums:
        (y, s, offset, _), is_residual = block.rows, isinstance(block.loss, ResidualLoss)
        signed, size, terms, squares = _sums(s, alpha, scores, y, is_residual)
        if offset is not None:
            terms += float(np.abs(s * alpha).dot(np.abs(offset)))
        total = exact_sum(s, alpha) if exact else Compensated(signed)
        return cls(total, size, terms, squares, block.conjugate_mean(alpha))

    def dual_point(
        self, problem: AnyForm, alpha: Floats, w: Floats, penalty: float, mu: Floats | None = None
    ) -> DualPoint:
        """Given w(alpha) and g*(v). Its allowance covers only the rounding of these sums."""
        value, total = -self.conjugate_risk - penalty, problem.total_weight
        return DualPoint(
            alpha,
            w,
            -math.inf if math.isnan(value) else value,
            imbalance=self.signed.value / total if problem.intercept else 0.0,
            size=self.size / total,
            rounding=2 * EPS * self.terms / total,
            mu=mu,
        )


def negligible(tol: float) -> float:
    """Plain float64 will do while its estimated error is below this share of P."""
    return min(0.01 * tol, 1e-9)


def primal_point(problem: AnyForm, w: Floats, b: float, scores: Floats, risk: float) -> PrimalPoint:
    """It bounds nothing until it has been given its allowance for rounding."""
    value = risk + problem.penalty_at(w, b, scores)
    return PrimalPoint(w, b, scores, math.inf if math.isnan(value) else value, (b, b), math.inf)


def moved(
    problem: AnyForm, point: PrimalPoint, scale: float = 1.0, shift: float = 0.0
) -> PrimalPoint:
    """The point scale * (w, b + shift), whose scores need no pass over X."""
    w, b, scores = point.w, point.intercept + shift, point.scores + shift if shift else point.scores
    if scale != 1:
        products = problem.rows.minus_offset(scores)
        w, b, scores = scale * w, scale * b, problem.rows.plus_offset(scale * products)
    return primal_point(problem, w, b, scores, problem.risk(scores))


def rounding_of_risk(block: AnyForm, w: Floats, scores: Floats, errors: Floats) -> float:
    """How much the risk can grow if each score is off by its error and by its last digit."""
    if block.has_hard_margin or (block.rows.offset is None and not w.any()):  # each score is then b
        return 0.0
    errors = errors + EPS * np.abs(scores)
    below, at, above = (
        loss_calls.values(block.code, z, block.y)
        for z in (scores - errors, scores, scores + errors)
    )
    s = block.sample_weight
    growth = np.where((s > 0) & (at < math.inf), np.maximum(below, above) - at, 0.0)
    return float(s.dot(growth)) / (2 * block.total_weight)


def cost_of_drift(
    dual: DualPoint, b: float, drift: float, distance: float, curvature: float
) -> float:
    """What D may lose if v is off by up to `drift`, and alpha is scaled to make sum s alpha 0.

    `distance` is that from w to w(alpha), and `curvature` is the penalty's least.
    """
    share = abs(dual.imbalance) / (dual.size or 1.0)
    scaling = share * (2 * abs(dual.value) + dual.rounding / EPS) if share else 0.0
    return abs(b * dual.imbalance) + scaling + drift * (distance + drift / curvature)


@kernel
def _sums(
    s: Floats, alpha: Floats, z: Floats, y: Floats, is_residual: bool
) -> tuple[float, float, float, float]:
    """With c = s alpha: the sums of c, of |c|, of |c| times the size of a score, and of c^2."""
    signed = size = terms = squares = 0.0
    for i in range(len(s)):
        c = s[i] * alpha[i]
        signed += c
        size += abs(c)
        terms += abs(c) * max(abs(z[i]), abs(y[i]) if is_residual else 1.0)
        squares += c * c
    return signed, size, terms, squares

"""Perfect fits. Where P* = 0 no relative gap exists, so the scores themselves are judged.

A fit is perfect if w costs no penalty and each score is within an allowance of a minimum of its
loss. The allowance is a few roundings of the targets. It never grows with w or b.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint
from erm_dual.certificate.evaluation import certificate_at, rounding_of_penalty
from erm_dual.compiled import loss_calls
from erm_dual.losses.base import ResidualLoss
from erm_dual.problem import Problem
from erm_dual.problem.blocks import Largest, over_blocks
from erm_dual.problem.compensated import exact_combination, exact_dot, exact_scores
from erm_dual.problem.free_scores import free_scores
from erm_dual.problem.gram import Gram
from erm_dual.problem.metric import Semidefinite

_ALLOWANCE = 32 * EPS
_REFINEMENTS = 4


class _Targets(NamedTuple):
    """Of the rows of positive weight."""

    mean_size: float
    risk_at_zero: float
    highest: Largest
    minus_lowest: Largest


def _targets(block: Problem, first: int) -> _Targets:
    s, y = block.sample_weight, block.y
    ends = (Largest(np.max(side, where=s > 0, initial=-math.inf)) for side in (y, -y))
    return _Targets(s.dot(np.abs(y)) / block.total_weight, block.risk(0 * y), *ends)


def is_perfect(problem: Problem, w: Floats, b: float) -> bool:
    """Here any penalty counts as none if it is lost in the last digits of P at w = 0."""
    targets = _Targets(*over_blocks(problem, _targets))
    cost = 1.0 if problem.loss.classification else targets.risk_at_zero
    penalty = problem.penalty(w) if w.any() else 0.0
    if not penalty + rounding_of_penalty(problem, w, penalty) <= _ALLOWANCE * cost:
        return False
    return not over_blocks(problem, partial(_misses, w, b, targets.mean_size))[0]


def _misses(w: Floats, b: float, mean_size: float, block: Problem, first: int) -> tuple[int]:
    """The number of rows whose loss has no minimum within the allowance of their score."""
    design, y, code = block.design, block.y, block.code
    z = design.scores(w, b) if isinstance(design, Gram) else exact_scores(design, w, b)[0]
    if isinstance(block.loss, ResidualLoss):
        reach = _ALLOWANCE * np.maximum(np.abs(y), mean_size)
    else:  # a minimum lies at a margin of 1, or at the log of a count
        reach = _ALLOWANCE * np.maximum(np.log(np.maximum(np.abs(y), 1e-300)), 1.0)
    falling, rising = (
        loss_calls.steps(code, 0 * y, z + side, code.smallest_q, y)[0] for side in (-reach, reach)
    )
    is_near = (falling >= 0) & (rising <= 0)
    return (int(np.count_nonzero(~is_near & (block.sample_weight > 0))),)


def perfect_fit(problem: Problem, near: PrimalPoint, tol: float) -> Certificate | None:
    """A perfect fit by the intercept and H's free directions, with alpha = 0, if one is found."""
    h = problem.separable
    for w, b in _unpenalized_points(problem, near):
        if (h is None or h.value(w) == 0) and is_perfect(problem, w, b):
            zero = DualPoint.zero(problem)
            primal = certificate_at(problem, w, b, zero.alpha, tol).primal
            if primal.value < math.inf:
                return Certificate(problem, primal._replace(is_perfect_fit=True), zero)
    return None


def _unpenalized_points(problem: Problem, near: PrimalPoint) -> Iterator[tuple[Floats, float]]:
    H, loss, zero = problem.metric, problem.loss, np.zeros(len(near.w))
    if not loss.classification:
        *_, highest, minus_lowest = over_blocks(problem, _targets)
        middle = (highest.value - minus_lowest.value) / 2
        yield zero, loss.score_of(middle) if problem.intercept else 0.0
    if not isinstance(H, Semidefinite):
        return
    w, b = H.null_part(near.w), near.intercept
    w[(near.w == 0) & (np.abs(w) <= 1e-9 * np.abs(w).max())] = 0.0  # under l1 they must stay exact
    if loss.classification:  # a power of two takes the least margin clear of 1, and rounds nothing
        least = -over_blocks(problem, partial(_minus_least_margin, w, b))[0].value
        t = 2.0 ** math.ceil(math.log2(1.5 / least)) if 1e-100 < least < 1e100 else 1.0
        yield t * w, t * b
    yield w, b
    if isinstance(loss, ResidualLoss):
        yield from _least_squares(problem, H)


def _minus_least_margin(w: Floats, b: float, block: Problem, first: int) -> tuple[Largest]:
    margins = block.y * exact_scores(block.design, w, b)[0]
    return (Largest(np.max(-margins, where=block.sample_weight > 0, initial=-math.inf)),)


def _least_squares(problem: Problem, H: Semidefinite) -> Iterator[tuple[Floats, float]]:
    """Fits of the targets by the free scores, each refined from the last one's exact residuals."""
    h = problem.separable
    Q = free_scores(problem, None if h is None else h.l1 > 0).Q
    w, b = np.zeros(problem.design.d), 0.0
    for _ in range(_REFINEMENTS):
        products, mean = over_blocks(problem, partial(_residual_products, w, b))
        dw, db = Q.point(products.value[Q.columns] @ Q.W + mean * Q.b, len(w))
        w, b = H.null_part(w + dw), b + db
        yield w if h is None else h.clip(w), b


def _residual_products(w: Floats, b: float, block: Problem, first: int) -> tuple[object, float]:
    residuals = block.y - exact_scores(block.design, w, b)[0]
    shares = block.sample_weight / block.total_weight
    return exact_combination(block.design, residuals, shares), exact_dot(shares, residuals)

"""Perfect fits. Where P* = 0 no relative gap exists, so the scores themselves are judged.

A fit is perfect if w costs no penalty and each score is within an allowance of a minimum of its
loss. The allowance is a few roundings of the targets. It never grows with w or b.
"""

import math
from functools import partial

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import AnyForm
from erm_dual.certificate.bounds import certificate_at
from erm_dual.certificate.certificate import Certificate, DualPoint
from erm_dual.compiled import loss_calls
from erm_dual.losses.base import ResidualLoss
from erm_dual.sources.compensated import exact_scores
from erm_dual.sources.gram import Gram

_ALLOWANCE = 32 * EPS


def perfect_fit_at(problem: AnyForm, w: Floats, b: float, tol: float) -> Certificate | None:
    """The certificate of this point with alpha = 0, if it is a perfect fit."""
    if problem.penalty.piecewise_linear(w) != 0 or not is_perfect(problem, w, b):
        return None
    zero = DualPoint.zero(problem)
    primal = certificate_at(problem, w, b, zero.alpha, tol).primal._replace(is_perfect_fit=True)
    return Certificate(problem, primal, zero) if primal.value < math.inf else None


def is_perfect(problem: AnyForm, w: Floats, b: float) -> bool:
    """Here any penalty counts as none if it is lost in the last digits of the risk at z = 0."""
    mean_size, risk_at_zero = problem.add_up(_targets)
    cost = 1.0 if problem.loss.classification else risk_at_zero
    penalty = problem.penalty(w) if w.any() else 0.0
    if not penalty + problem.penalty.rounding(w, penalty) <= _ALLOWANCE * cost:
        return False
    return not problem.add_up(partial(_misses, w, b, mean_size))[0]


def _targets(block: AnyForm, first: int) -> tuple[float, float]:
    return block.rows.shares.dot(np.abs(block.y)), block.risk(0 * block.y)


def _misses(w: Floats, b: float, mean_size: float, block: AnyForm, first: int) -> tuple[int]:
    """The number of rows whose loss has no minimum within the allowance of their score."""
    design, (y, _, offset, _), code = block.design, block.rows, block.code
    z = block.scores(w, b) if isinstance(design, Gram) else exact_scores(design, w, b, offset)[0]
    if isinstance(block.loss, ResidualLoss):
        reach = _ALLOWANCE * np.maximum(np.abs(y), mean_size)
    else:  # a minimum lies at a margin of 1, or at the log of a count
        reach = _ALLOWANCE * np.maximum(np.log(np.maximum(np.abs(y), 1e-300)), 1.0)
    falling, rising = (
        loss_calls.steps(code, 0 * y, z + side, code.smallest_q, y)[0] for side in (-reach, reach)
    )
    is_near = (falling >= 0) & (rising <= 0)
    return (int(np.count_nonzero(~is_near & (block.sample_weight > 0))),)

"""Finds the multipliers that the gap proves to be zero at the optimum (gap-safe screening).

P is strongly convex in w, so |w - w*|_H <= sqrt(2 gap / lam), which confines each optimal score to
an interval. If phi is 0 on all of that interval, the row's optimal multiplier is 0. With a
singular H there is no such interval.
"""

import math

import numpy as np

from erm_dual.arrays import Floats, Indices
from erm_dual.canonical import AnyForm
from erm_dual.canonical.geometry import dual_square_norms
from erm_dual.certificate.certificate import Certificate
from erm_dual.compiled import loss_calls
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, block_risk
from erm_dual.refinement.polish import best_shifts
from erm_dual.sources.centring import centred
from erm_dual.sources.gram import Gram


def provably_zero(certificate: Certificate) -> Indices:
    """The rows whose multiplier is not 0 here, but is at every optimum."""
    problem, primal, dual = certificate
    if problem.loss.never_flat or not (
        problem.penalty.is_strongly_convex and problem.design.in_memory
    ):
        return np.empty(0, np.intp)
    if not certificate.gap < math.inf:
        return np.empty(0, np.intp)
    code, scores, penalty = problem.code, primal.scores, certificate.penalty
    gap = certificate.gap
    # Cauchy-Schwarz bounds the radii from below. That nearly always settles it, without X.
    growth = math.sqrt(gap / penalty) if penalty > 0 else 0.0
    products = problem.rows.minus_offset(scores)
    rows = _suspects(code, dual.alpha, scores, products, problem.y, growth, problem.intercept)
    if len(rows) == 0:
        return rows
    radii = np.sqrt(2 * gap / problem.penalty.lam * _square_lengths(problem))
    low = high = 0.0
    if problem.intercept:  # the best b moves no further than the score that moves most
        low, high = best_shifts(problem, scores)
        furthest = radii[problem.sample_weight > 0].max()
        low, high = low - furthest, high + furthest
    z, y = scores[rows], problem.y[rows]
    ends = loss_calls.values(code, z + low - radii[rows], y) + loss_calls.values(
        code, z + high + radii[rows], y
    )
    flat: Indices = rows[ends == 0]  # at both ends, and so by convexity in between
    return flat


def _square_lengths(problem: AnyForm) -> Floats:
    """Of the rows, in the norm that is dual to the penalty's."""
    if isinstance(design := problem.design, Gram):
        return design.diagonal
    if problem.intercept:
        design = centred(design, problem.sample_weight)[0]
    return dual_square_norms(design, problem.metric)


@kernel
def _suspects(
    loss: LossCode,
    alpha: Floats,
    z: Floats,
    products: Floats,
    y: Floats,
    growth: float,
    intercept: bool,
) -> Indices:
    """The rows with alpha != 0 whose loss is 0 if their score moves by `growth` times w'x.

    With an intercept, half the distance between two counted products w'x + b takes its place.
    """
    spread, first = 0.0, math.nan
    for i in range(min(len(z), BLOCK) if intercept else 0):
        if alpha[i] != 0.0:
            first = products[i] if math.isnan(first) else first
            spread = max(spread, 0.5 * abs(products[i] - first))
    found, count = np.empty(len(z), dtype=np.int64), 0
    moved, losses = np.empty(BLOCK), np.empty((2, BLOCK))
    for start in range(0, len(z), BLOCK):
        a, scores = alpha[start : start + BLOCK], z[start:]
        for side in range(2):
            for k in range(len(a)):
                moved[k] = scores[k] + (2 * side - 1) * growth * (
                    spread if intercept else products[start + k]
                )
            block_risk(loss, moved, y[start:], a, losses[side])
        for k in range(len(a)):
            if (a[k] != 0.0) & (losses[0, k] + losses[1, k] == 0.0):
                found[count] = start + k
                count += 1
    return found[:count].copy()

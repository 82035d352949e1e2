"""Finds the multipliers that the gap proves to be zero at the optimum (gap-safe screening).

P is strongly convex in w, so |w - w*|_H <= sqrt(2 gap / lam), which confines each optimal score to
an interval. If phi is 0 on all of that interval, the row's optimal multiplier is 0.
"""

import math

import numpy as np

from erm_dual.arrays import EPS, Floats, Indices
from erm_dual.certificate.certificate import Certificate
from erm_dual.certificate.polish import best_shifts
from erm_dual.compiled import loss_calls
from erm_dual.problem import Problem
from erm_dual.problem.centring import centred
from erm_dual.problem.geometry import dual_square_norms


def provably_zero(certificate: Certificate) -> Indices:
    """The rows whose multiplier is not 0 here, but is at every optimum."""
    problem, primal, dual = certificate
    scores, penalty = primal.scores, problem.penalty(primal.w)
    gap = abs(certificate.gap) + certificate.doubt + 8 * EPS * primal.value
    rows = np.flatnonzero(
        (loss_calls.values(problem.code, scores, problem.y) == 0) & (dual.alpha != 0)
    )
    if len(rows) == 0 or not math.isfinite(gap):
        return rows[:0]
    if penalty > 0:
        # Cauchy-Schwarz bounds the radii from below. That nearly always settles it without X.
        z = scores[rows]
        spread = np.full(len(z), (z.max() - z.min()) / 2) if problem.intercept else np.abs(z)
        rows = _flat_around(
            problem,
            scores,
            rows,
            -math.sqrt(gap / penalty) * spread,
            math.sqrt(gap / penalty) * spread,
        )
        if len(rows) == 0:
            return rows
    design = (
        centred(problem.design, problem.sample_weight)[0] if problem.intercept else problem.design
    )
    radii = np.sqrt(2 * gap / problem.lam * dual_square_norms(design, problem.metric))
    low = high = 0.0
    if problem.intercept:  # the best b moves no further than the score that moves most
        low, high = best_shifts(problem, scores)
        furthest = radii[problem.sample_weight > 0].max()
        low, high = low - furthest, high + furthest
    return _flat_around(problem, scores, rows, low - radii[rows], high + radii[rows])


def _flat_around(
    problem: Problem, scores: Floats, rows: Indices, below: Floats, above: Floats
) -> Indices:
    """Those rows whose loss is 0 at both ends, and so by convexity in between."""
    z, y = scores[rows], problem.y[rows]
    ends = loss_calls.values(problem.code, z + below, y) + loss_calls.values(
        problem.code, z + above, y
    )
    return rows[ends == 0]

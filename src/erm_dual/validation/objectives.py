"""Bounds on P or D at someone else's point, which is taken as it is given, with one exception.

A sound solver misses constraints by its own tolerance. So where a point misses one by no more than
`tol`, relative to its size, the feasible point next to it is evaluated, and a remark says so.
"""

import math
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import Candidate
from erm_dual.certificate.bounds import certificate_at
from erm_dual.certificate.certificate import BALANCE_TOLERANCE, Certificate
from erm_dual.certificate.kkt import row_residuals
from erm_dual.refinement.judge import judge
from erm_dual.refinement.polish import scale_to_margins
from erm_dual.validation.bracket import Bracket


class Objective(NamedTuple):
    """least <= P(w, b) <= most, or the same of D(alpha). An infeasible point has both infinite."""

    certificate: Certificate  #: the point, with the optimum's other half
    least: float
    most: float
    remark: str


def primal_objective(bracket: Bracket, w: Floats, b: float, tol: float) -> Objective:
    problem, remarks = bracket.problem, []
    if ((inside := problem.penalty.clip(w)) != w).any():
        j = int(np.abs(inside - w).argmax())
        remark = f"w[{j}] is beyond its bound, {inside[j]:g}, by {abs(inside[j] - w[j]):.2g}"
        if not _is_slight(bracket, inside - w, tol):
            return Objective(_at(bracket, w, b), math.inf, math.inf, remark)
        w, remarks = inside, [f"{remark}, which is within tol, so w was clipped"]
    point, is_near = _at(bracket, w, b), False
    if problem.has_hard_margin and point.primal.value == math.inf:
        point, is_near, remark = _with_margins_met(bracket, point, tol)
        remarks.append(remark)
    least, most = _around(point.primal.value, point.primal.rounding)
    if most == math.inf:
        least, remarks = 0.0 if is_near else least, remarks or ["P overflows"]
    return Objective(point, least, most, "; ".join(remarks))


def _around(value: float, rounding: float) -> tuple[float, float]:
    error = rounding + 8 * EPS * abs(value)
    return (value - error, value + error) if math.isfinite(value) else (value, value)


def _is_slight(bracket: Bracket, move: Floats, tol: float) -> bool:
    """Beside the optimal w, and beside the scores too, since a large column has a small weight."""
    problem, best, _ = bracket.certificate
    squares = float((problem.y**2).sum())
    # If the optimum is 0, take a w whose scores are as large as the targets.
    size = np.abs(best.w).max() or math.sqrt(squares / (problem.design.magnitudes[0] or 1.0))
    if np.abs(move).max() > tol * size:
        return False
    moved = float((problem.design.scores(move) ** 2).sum())
    return moved <= tol * (squares + float((best.scores**2).sum()))


def _at(bracket: Bracket, w: Floats, b: float) -> Certificate:
    return certificate_at(bracket.problem, w, b, bracket.certificate.dual.alpha, bracket.accuracy)


def _with_margins_met(
    bracket: Bracket, point: Certificate, tol: float
) -> tuple[Certificate, bool, str]:
    """Also whether the margins are short by no more than tol."""
    problem, primal, dual = point
    worst = row_residuals(problem, primal.scores, dual.alpha).shortfall.top
    if not worst:
        return point, False, "P overflows"
    shortfall, row = worst[0]
    remark = f"the margin of row {row} is short of 1 by {shortfall:.2g}"
    for extra in (1e-6, 1e-3, 0.03, 0.1) if shortfall <= tol else ():
        t = (1 + extra * tol) * max(scale_to_margins(problem, primal.w, primal.intercept), 1.0)
        w = problem.penalty.clip(t * primal.w)
        if (scaled := _at(bracket, w, t * primal.intercept)).primal.value < math.inf:
            return scaled, True, f"{remark}, which is within tol, so (w, b) was scaled up"
    return point, shortfall <= tol, remark


def dual_objective(bracket: Bracket, alpha: Floats, tol: float) -> Objective:
    (problem, best, _), accuracy = bracket.certificate, bracket.accuracy
    point = certificate_at(problem, best.w, best.intercept, alpha, accuracy)
    miss, remark = _worst_miss(point)
    needs_repair = miss > 16 * EPS or (miss > 0 and point.dual.value == -math.inf)
    if needs_repair and miss <= max(tol, BALANCE_TOLERANCE):
        repaired = judge(problem, Candidate(best.w, best.intercept, alpha), accuracy).dual
        if repaired.size == 0 and bracket.low > 0:  # it found nothing nearer than alpha = 0
            return Objective(point, -math.inf, math.inf, remark)
        point = point._replace(dual=repaired)
        remark += ", which is within tol, so the feasible alpha next to it was judged"
    remark = remark if miss > BALANCE_TOLERANCE else ""
    dual = point.dual
    most = value = dual.value if dual.is_balanced else -math.inf
    # Another mu may restore the balance of a free direction, but not that of the intercept.
    h = problem.penalty.separable
    knows_mu = h is None or (problem.metric.is_diagonal and not h.has_bounds)
    if not knows_mu and dual._replace(free_imbalance=0.0).is_balanced:
        most = max(value, _ceiling(point))
    least, most = _around(value, dual.rounding)[0], _around(most, dual.rounding)[1]
    remark = remark or ("D overflows" if most == -math.inf else "")
    return Objective(point, least, most, remark)


def _ceiling(point: Certificate) -> float:
    """Where H couples l1 or the bounds, the best mu is not known, so the dual value may fall short
    of D(alpha). The Lagrangian at any w within the bounds is above it.
    """
    problem, best, dual = point
    pull = problem.design.combine(problem.sample_weight * dual.alpha) / problem.total_weight
    least = min(problem.penalty(w) - pull.dot(w) for w in (best.w, problem.penalty.clip(dual.w)))
    return float(least - problem.conjugate_risk(dual.alpha))


def _worst_miss(point: Certificate) -> tuple[float, str]:
    """Of the dual's constraints, relative to alpha's size, and which of them it is."""
    problem, primal, dual = point
    share, free = abs(dual.imbalance) / (dual.size or 1.0), dual.free_imbalance
    misses = [
        (share, f"sum s alpha is not 0, but {share:.2g} of sum s |alpha|"),
        (
            free,
            f"along a free direction, alpha is out of balance by {free:.2g}",
        ),
    ]
    if dual.value == -math.inf:
        rows = row_residuals(problem, primal.scores, dual.alpha)
        for by, i in rows.outside.top[:1]:
            low, high = problem.loss.domain(float(problem.y[i]))
            fault = f"alpha[{i}] is {float(dual.alpha[i]):.6g}, outside [{low:g}, {high:g}]"
            misses.append((by / rows.alpha.most, f"{fault} by {by:.2g}"))
    return max(misses)

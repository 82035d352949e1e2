"""Evaluates someone else's point as it is given, with one exception.

A sound solver misses constraints by its own tolerance. So where a point misses one by no more than
`tol`, relative to its size, the feasible point next to it is evaluated, and a remark says so.
"""

import math
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.certificate.certificate import BALANCE_TOLERANCE, Certificate
from erm_dual.certificate.evaluation import certificate_at
from erm_dual.certificate.free_balance import balanced
from erm_dual.certificate.repair import feasible_multipliers
from erm_dual.problem import Problem
from erm_dual.validation.optimum import Optimum, uncertainty


class Admitted(NamedTuple):
    """least <= P(w, b) <= most, or the same of D(alpha). An infeasible point has both infinite."""

    certificate: Certificate  #: the point, with the optimum's other half
    least: float
    most: float
    remark: str


def admit_primal(optimum: Optimum, w: Floats, b: float, tol: float) -> Admitted:
    problem, remarks = optimum.problem, []
    if problem.separable is not None and ((inside := problem.separable.clip(w)) != w).any():
        j = int(np.abs(inside - w).argmax())
        remark = f"w[{j}] is beyond its bound, {inside[j]:g}, by {abs(inside[j] - w[j]):.2g}"
        if abs(inside[j] - w[j]) > tol * _size_of_w(optimum):
            return Admitted(_at(optimum, w, b), math.inf, math.inf, remark)
        w, remarks = inside, [f"{remark}, which is within tol, so w was clipped"]
    point, is_near = _at(optimum, w, b), False
    if problem.has_hard_margin and point.primal.value == math.inf:
        point, is_near, remark = _with_margins_met(optimum, point, tol)
        remarks.append(remark)
    if (value := point.primal.value) == math.inf:
        return Admitted(
            point, 0.0 if is_near else value, value, "; ".join(remarks) or "P overflows"
        )
    error = uncertainty(point, value, optimum.accuracy)
    return Admitted(point, value - error, value + error, "; ".join(remarks))


def _size_of_w(optimum: Optimum) -> float:
    """That of the optimum or, if it is 0, of a w whose scores are as large as the targets."""
    problem, best, _ = optimum.certificate
    typical = math.sqrt(np.mean(problem.y**2) / (problem.design.mean_square_norm or 1.0))
    return float(np.abs(best.w).max()) or typical


def _at(optimum: Optimum, w: Floats, b: float) -> Certificate:
    accuracy = optimum.accuracy
    if optimum.problem.loss.kink_at_unit_margin:
        # Nothing keeps these scores clear of the kink, where P moves as much as they do.
        accuracy *= min(optimum.high, 1.0)
    return certificate_at(optimum.problem, w, b, optimum.certificate.dual.alpha, accuracy)


def _with_margins_met(
    optimum: Optimum, point: Certificate, tol: float
) -> tuple[Certificate, bool, str]:
    """Also whether the margins are short by no more than tol."""
    problem, primal, _ = point
    margins = np.where(problem.sample_weight > 0, problem.y * primal.scores, math.inf)
    row = int(margins.argmin())
    if (shortfall := 1 - float(margins[row])) <= 0:
        return point, False, "P overflows"
    remark = f"the margin of row {row} is short of 1 by {shortfall:.2g}"
    for hair in (1e-6, 1e-3, 0.03, 0.1) if shortfall <= tol else ():
        t = (1 + hair * tol) / (1 - shortfall)
        w = t * primal.w if problem.separable is None else problem.separable.clip(t * primal.w)
        if (scaled := _at(optimum, w, t * primal.intercept)).primal.value < math.inf:
            return scaled, True, f"{remark}, which is within tol, so (w, b) was scaled up"
    return point, shortfall <= tol, remark


def admit_dual(optimum: Optimum, alpha: Floats, tol: float) -> Admitted:
    (problem, best, _), allowed = optimum.certificate, max(tol, BALANCE_TOLERANCE)

    def at(alpha: Floats) -> Certificate:
        return certificate_at(problem, best.w, best.intercept, alpha, optimum.accuracy)

    miss, remark = _worst_miss(problem, alpha)
    if miss > allowed:
        return Admitted(at(alpha), -math.inf, -math.inf, remark)
    point = at(feasible_multipliers(problem, alpha, lambda: best.scores) if miss else alpha)
    if (share := point.dual.free_imbalance) > miss:
        miss, remark = share, f"along a free direction of H, alpha is out of balance by {share:.2g}"
    if 0 < point.dual.free_imbalance <= allowed:
        point = at(balanced(problem, point.dual.alpha, best.w))
    if miss <= allowed:
        remark += ", which is within tol, so the feasible alpha next to it was judged"
        remark = remark if miss > BALANCE_TOLERANCE else ""
    value = point.dual.value if point.dual.is_balanced else -math.inf
    most = max(value, _ceiling(point)) if problem.separable is not None else value
    if miss <= allowed and not point.dual.is_balanced:  # its neighbour was not found
        most = math.inf
    error = uncertainty(point, most, optimum.accuracy)
    remark = remark or ("D overflows" if most == -math.inf else "")
    return Admitted(point, value - error, most + error, remark)


def _ceiling(point: Certificate) -> float:
    """Where H couples l1 or the bounds, the best mu is not known, so the dual value may fall short
    of D(alpha). The Lagrangian at any w within the bounds is above it.
    """
    problem, best, dual = point
    assert problem.separable is not None
    pull = problem.design.combine(problem.sample_weight * dual.alpha) / problem.total_weight
    least = min(problem.penalty(w) - pull.dot(w) for w in (best.w, problem.separable.clip(dual.w)))
    return float(least - problem.conjugate_risk(dual.alpha))


def _worst_miss(problem: Problem, alpha: Floats) -> tuple[float, str]:
    """Of alpha's domain and sum s alpha = 0, relative to alpha's size, and which of them it is."""
    s, (low, high) = problem.sample_weight, problem.domain
    outside = np.where(s > 0, np.abs(alpha - np.clip(alpha, low, high)), 0.0)
    row, misses = int(outside.argmax()), [(0.0, "")]
    if outside[row] > 0:
        interval = f"[{low[row]:g}, {high[row]:g}]"
        fault = f"alpha[{row}] is {alpha[row]:.6g}, outside {interval} by {outside[row]:.2g}"
        misses.append((float(outside[row] / np.abs(alpha[s > 0]).max()), fault))
    if problem.intercept and (total := abs(float(s.dot(alpha)))) > 0:
        share = total / float(s.dot(np.abs(alpha)))
        misses.append((share, f"sum s alpha is not 0, but {share:.2g} of sum s |alpha|"))
    return max(misses)

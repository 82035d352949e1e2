"""Evaluates P and D on the caller's X, with compensated sums wherever rounding could matter."""

import math
from functools import partial, reduce
from typing import Any

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import CanonicalForm
from erm_dual.certificate.certificate import PrimalPoint
from erm_dual.certificate.equalities import cost_of_box, cost_of_imbalance
from erm_dual.certificate.evaluation import (
    AlphaSums,
    Evaluation,
    cost_of_drift,
    negligible,
    primal_point,
    rounding_of_risk,
)
from erm_dual.compiled import loss_calls
from erm_dual.sources import products
from erm_dual.sources.compensated import Compensated, exact_combination, exact_scores
from erm_dual.sources.source import Largest


def evaluate(
    problem: CanonicalForm[Any], w: Floats, b: float, alpha: Floats, tol: float, exact: bool
) -> Evaluation:
    """`exact` uses compensated sums, at about five times the cost. Free directions need them."""
    g, total, (all_squares, longest) = (
        problem.penalty,
        problem.total_weight,
        problem.design.magnitudes,
    )
    exact |= problem.free.directions is not None
    scores, found = problem.by_rows_with_sums(partial(_row_sums, w, b, exact), alpha)
    combination, largest_product, largest_offset, risk = found[:4]
    sums, v = AlphaSums(*found[4:]), combination.value / total
    conjugate = g.conjugate(v, w)
    dual = sums.dual_point(problem, alpha, conjugate.w, conjugate.value, conjugate.mu)
    move, constants = conjugate.w - w, abs(b) + 2 * largest_offset.value
    v_error = EPS * math.sqrt(sums.squares) * math.sqrt(all_squares) / total

    # `drift` bounds the length of v's error, and `error` is what that does to D, to first order.
    if exact:
        score_error, drift = EPS * (largest_product.value + constants), 0.0
        terms = np.abs(v) + (0.0 if dual.mu is None else np.abs(dual.mu))
        terms += g.lam * g.metric.diagonal * abs(move)
        error = 2 * EPS * (np.abs(w) + np.abs(move)).dot(terms)
    else:
        score_error, drift = EPS * (2 * math.sqrt(longest * w.dot(w)) + constants), v_error
        error = dual.size * score_error
    error += g.rounding(w, max(abs(conjugate.value), conjugate.quadratic))
    error += 4 * EPS * conjugate.quadratic

    # What rounding has left of the dual's constraints.
    if problem.free.directions is None:
        drift += abs(dual.imbalance) * math.sqrt(longest)
        distance, curvature = math.sqrt(move.dot(move)), g.lam * g.metric.smallest_pivot
        error += cost_of_drift(dual, b, drift, distance, curvature)
        error, worst = error + cost_of_box(g, w, dual, drift), 0.0
    else:
        cost, worst = cost_of_imbalance(problem, w, b, dual)
        error += cost
    worst = max(worst, g.excess_over_box(v, w, -v_error))

    allowed = negligible(tol)
    unsure = error > allowed * max(abs(dual.value), conjugate.value)
    if problem.loss.kink_at_unit_margin:  # the polish must tell which margins are below 1
        unsure |= score_error > allowed
    dual = dual._replace(rounding=dual.rounding + error, free_imbalance=worst)
    primal = primal_point(problem, w, b, scores, risk)
    return Evaluation(primal, dual, score_error, unsure and not exact, exact, v_error)


def _row_sums(
    w: Floats, b: float, exact: bool, block: CanonicalForm, first: int, alpha: Floats
) -> tuple[Floats, tuple[Any, ...]]:
    """The scores. Then sum s alpha x, the largest |x|'|w| and |o|, the risk, and `AlphaSums`."""
    design, rows = block.design, block.rows
    if exact:
        scores, sizes = exact_scores(design, w, b, rows.offset)
        combination = exact_combination(design, alpha, rows.weights)
        largest = float(sizes.max(where=rows.weights > 0, initial=0))
    else:
        scores, largest = np.empty(design.n), 0.0
        parts = design.map(products.scores_and_combination, w, b, rows.weights, alpha, scores)
        scores, combination = rows.plus_offset(scores), Compensated(reduce(np.add, parts))
    sums = (
        combination,
        Largest(largest),
        Largest(rows.largest_offset),
        block.mean(loss_calls.risk, scores),
    )
    return scores, (*sums, *AlphaSums.of(block, alpha, scores, exact))


def bounded(
    problem: CanonicalForm[Any], point: PrimalPoint, result: Evaluation, tol: float
) -> PrimalPoint:
    """The point with its allowance for rounding. Unless that is small, it gets exact scores."""
    w, b = point.w, point.intercept
    rounding = problem.penalty.rounding(w, point.value)
    if (rough := _rough_rounding(problem, point.value, result)) <= negligible(tol) * point.value:
        return point._replace(rounding=rounding + rough)
    scores, (risk, of_risk, error) = problem.by_rows_with_sums(partial(_exact_risk, w, b))
    point = primal_point(problem, w, b, scores, risk)
    if problem.has_hard_margin:  # scaling w up would meet any margin that only seems to be met
        of_risk = 2 * error.value * point.value
        if problem.rows.offset is not None:  # a margin's last digit may then be large beside P
            of_risk += (error.value + EPS) * result.dual.size
    return point._replace(rounding=rounding + of_risk)


def _rough_rounding(problem: CanonicalForm[Any], value: float, result: Evaluation) -> float:
    """What the error of plain scores can do to P, or NaN if there is no simple bound."""
    if result.is_exact or 2 * result.dual.value < value < math.inf:
        return math.nan  # so far from the optimum, alpha says nothing about the loss's slopes
    error, slope = result.score_error, result.dual.size
    if not problem.loss.smooth:  # at a kink the slope can be 1, however small alpha is
        slope = max(slope, 2 * value if problem.has_hard_margin else 1.0)
    return error * (slope + error)  # where alpha is 0, the square is the leading term


def _exact_risk(
    w: Floats, b: float, block: CanonicalForm, first: int
) -> tuple[Floats, tuple[float, float, Largest]]:
    scores, sizes = exact_scores(block.design, w, b, block.rows.offset)
    errors = EPS**2 * sizes
    rounding = rounding_of_risk(block, w, scores, errors)
    return scores, (block.mean(loss_calls.risk, scores), rounding, Largest(errors.max()))

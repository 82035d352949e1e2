"""Evaluates P and D on the caller's data, with more digits wherever rounding could matter."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint
from erm_dual.certificate.equalities import cost_of_imbalance
from erm_dual.compiled import loss_calls
from erm_dual.compiled.jit import kernel
from erm_dual.kernels import Linear
from erm_dual.kernels.definiteness import indefinite
from erm_dual.losses.base import ResidualLoss
from erm_dual.problem import Problem, products
from erm_dual.problem.blocks import Largest
from erm_dual.problem.compensated import Compensated, exact_combination, exact_scores, exact_sum
from erm_dual.problem.design import by_design
from erm_dual.problem.feature_maps import FeatureMap
from erm_dual.problem.features import on_features
from erm_dual.problem.gram import Gram

#: A Gram matrix that rounding has made indefinite counts as definite, as long as making it so would
#: change D by no more than this share.
_HARMLESS_DEFICIT = 0.01


class Evaluation(NamedTuple):
    """The result of one pass over X."""

    scores: Floats
    dual: DualPoint
    score_error: float  #: about the most by which a score computed in plain float64 is off
    needs_more_digits: bool
    is_exact: bool  #: whether it had more digits


class RowSums(NamedTuple):
    """All that the dual point needs of the rows, with c = s alpha. Blocks of rows add up."""

    combination: Compensated  #: X'c
    score_size: Largest  #: of the |x_i|' |w|, if the sums are exact
    signed: Compensated  #: sum c
    size: float  #: sum |c|
    terms: float  #: about the sum of the sizes of the terms of `conjugate_risk`
    squares: float  #: sum c^2
    conjugate_risk: float


def negligible(tol: float) -> float:
    """Plain float64 will do while its estimated error is below this share of P."""
    return min(0.01 * tol, 1e-9)


def evaluate(
    problem: Problem, w: Floats, b: float, alpha: Floats, tol: float, exact: bool = False
) -> Evaluation:
    """Scores and the dual point; `exact` uses compensated sums, at about five times the cost."""
    if isinstance(problem.design, Gram):
        return _evaluate_with_kernel(problem, problem.design, w, b, alpha, tol, exact)
    exact |= problem.metric.null is not None
    return conclude(problem, w, b, alpha, *sum_rows(problem, w, b, alpha, exact), tol, exact)


def sum_rows(
    problem: Problem, w: Floats, b: float, alpha: Floats, exact: bool
) -> tuple[Floats, RowSums]:
    design, s = problem.design, problem.sample_weight
    if exact:
        scores, sizes = exact_scores(design, w, b)
        combination = exact_combination(design, alpha, s)
        largest = float(sizes.max(where=s > 0, initial=0))
    else:
        scores, largest = np.empty(design.n), 0.0
        parts = design.map(products.scores_and_combination, w, b, s, alpha, scores)
        combination = Compensated(reduce(np.add, parts))
    alpha_sums = _alpha_sums(problem, alpha, scores, exact)
    return scores, RowSums(combination, Largest(largest), *alpha_sums)


def conclude(
    problem: Problem,
    w: Floats,
    b: float,
    alpha: Floats,
    scores: Floats,
    sums: RowSums,
    tol: float,
    exact: bool,
) -> Evaluation:
    """The rest of `evaluate`, from the sums over the rows."""
    H, total, (all_squares, longest) = (
        problem.metric,
        problem.total_weight,
        problem.design.magnitudes,
    )
    combination = sums.combination.value
    conjugate = problem.conjugate_penalty(combination, w)
    dual = _dual_point(problem, alpha, conjugate.w, conjugate.value, conjugate.mu, sums[2:])
    move = conjugate.w - w
    distance = math.sqrt(move.dot(move))
    # `drift` bounds the length of v's error, and `error` is what that does to D, to first order.
    if exact:
        score_error, drift = EPS * (sums.score_size.value + abs(b)), 0.0
        terms = np.abs(combination) / total + (0.0 if dual.mu is None else np.abs(dual.mu))
        error = (
            2 * EPS * (np.abs(w) + np.abs(move)).dot(terms + problem.lam * H.diagonal * abs(move))
        )
    else:
        score_error = EPS * (2 * math.sqrt(longest * w.dot(w)) + abs(b))
        drift = EPS * math.sqrt(sums.squares) * math.sqrt(all_squares) / total
        error = dual.size * score_error
    error += rounding_of_penalty(problem, w, abs(conjugate.value))
    if H.null is None:
        drift += abs(dual.imbalance) * math.sqrt(longest)
        error += _cost_of_drift(dual, b, drift, distance, problem.lam * H.smallest_pivot)
    else:
        cost, worst = cost_of_imbalance(problem, w, b, alpha, dual.value)
        dual, error = dual._replace(free_imbalance=worst), error + cost
    allowed = negligible(tol)
    unsure = error > allowed * max(abs(dual.value), conjugate.value)
    if problem.loss.kink_at_unit_margin:  # the polish must tell which margins are below 1
        unsure |= score_error > allowed
    dual = dual._replace(rounding=dual.rounding + error)
    return Evaluation(scores, dual, score_error, unsure and not exact, exact)


def _cost_of_drift(
    dual: DualPoint, b: float, drift: float, distance: float, curvature: float
) -> float:
    """What D may lose if v is off by up to `drift`, and alpha is scaled to make sum s alpha 0.

    `distance` is that from w to w(alpha), and `curvature` is the penalty's least.
    """
    share = abs(dual.imbalance) / (dual.size or 1.0)
    scaling = share * (2 * abs(dual.value) + dual.rounding / EPS) if share else 0.0
    return abs(b * dual.imbalance) + scaling + drift * (distance + drift / curvature)


def _evaluate_with_kernel(
    problem: Problem, gram: Gram, w: Floats, b: float, alpha: Floats, tol: float, exact: bool
) -> Evaluation:
    """K's own entries are rounded, so more digits would not help: the error counts against the gap.

    `exact` turns to the kernel's explicit features, or else bounds that error more closely.
    """
    if gram.features is not None and (exact or isinstance(gram.kernel, Linear)):
        return _evaluate_on_features(problem, gram.features, w, b, alpha, tol)
    product, error = gram.finer_product(w) if exact else gram.product(w)
    recovered = problem.recover(alpha)
    # |recovered|^2 = |w|^2 + 2 excess'K w + |excess|^2, where the last is often far below rounding.
    excess = recovered - w
    square, reach = (recovered + excess).dot(product), np.abs(excess).dot(gram.lengths)
    apart = reach**2 if reach**2 <= 1e-12 * square else gram.square_norm(excess)
    square, size = square + apart, float(np.abs(recovered).dot(gram.lengths))
    if square < -1e-5 * (size + reach) ** 2:
        raise indefinite(f"the solver found a vector c with c'Kc = {square:.3g}")
    sums, longest = _alpha_sums(problem, alpha, product + b, exact=True), gram.lengths.max()
    dual = _dual_point(problem, alpha, recovered, problem.lam / 2 * square, None, sums)
    drift, distance = abs(dual.imbalance) * longest, math.sqrt(abs(apart))
    rounding = problem.lam * ((size + reach) * error + EPS * reach**2)
    rounding += _cost_of_drift(dual, b, drift, distance, problem.lam)
    if gram.deficit:  # `at_stake` is how much D would change if K were made definite
        at_stake = problem.lam / 2 * gram.deficits.dot(np.maximum(w**2, recovered**2))
        rounding += at_stake * (at_stake > _HARMLESS_DEFICIT * abs(dual.value))
    score_error = error * longest + EPS * abs(b)
    slope = dual.size if problem.loss.smooth else 1.0
    unsure = gram.kernel.decays and slope * score_error > 0.2 * tol * dual.value > 0
    if gram.features is not None:
        unsure = rounding + slope * score_error > 0.02 * tol * abs(dual.value)
    dual = dual._replace(rounding=dual.rounding + rounding)
    return Evaluation(product + b, dual, score_error, bool(unsure) and not exact, exact)


def _evaluate_on_features(
    problem: Problem, features: FeatureMap, coef: Floats, b: float, alpha: Floats, tol: float
) -> Evaluation:
    """As a linear problem. Rounding its rows moves P* by no more than it moves the scores."""
    linear = on_features(problem, features.design)
    result = evaluate(linear, features.weights(coef), b, alpha, tol, exact=True)
    error, dual = features.roundings * result.score_error, result.dual
    dual = dual._replace(w=problem.recover(alpha), rounding=dual.rounding + dual.size * error)
    return result._replace(dual=dual, score_error=error)


def _alpha_sums(
    problem: Problem, alpha: Floats, scores: Floats, exact: bool
) -> tuple[Compensated, float, float, float, float]:
    """The fields of `RowSums` from `signed` on."""
    s, is_residual = problem.sample_weight, isinstance(problem.loss, ResidualLoss)
    signed, size, terms, squares = _sums(s, alpha, scores, problem.y, is_residual)
    total = exact_sum(s, alpha) if exact else Compensated(signed)
    return total, size, terms, squares, problem.conjugate_risk(alpha)


def _dual_point(
    problem: Problem,
    alpha: Floats,
    w: Floats,
    penalty: float,
    mu: Floats | None,
    alpha_sums: tuple[Any, ...],
) -> DualPoint:
    (signed, size, terms, _, conjugate_risk), total = alpha_sums, problem.total_weight
    value = -conjugate_risk - penalty
    return DualPoint(
        alpha,
        w,
        -math.inf if math.isnan(value) else value,
        imbalance=signed.value / total if problem.intercept else 0.0,
        size=size / total,
        rounding=2 * EPS * terms / total,
        mu=mu,
    )


def primal_point(
    problem: Problem, w: Floats, b: float, scores: Floats, leeway: float = 0.0
) -> PrimalPoint:
    """With no allowance for rounding yet."""
    value = problem.risk(scores) + problem.penalty_at(w, b, scores)
    value = math.inf if math.isnan(value) else value
    return PrimalPoint(w, b, scores, value, (b - leeway, b + leeway))


def quick_rounding(problem: Problem, value: float, result: Evaluation, tol: float) -> float | None:
    """What the error of plain scores can do to P, if a rough bound shows it to be negligible."""
    if result.is_exact or 2 * result.dual.value < value < math.inf:
        return None  # so far from the optimum, alpha says nothing about the loss's slopes
    error, slope = result.score_error, result.dual.size
    if not problem.loss.smooth:  # at a kink the slope can be 1, however small alpha is
        slope = 2 * value if problem.has_hard_margin else max(slope, 1.0)
    rounding = error * (slope + error)  # where alpha is 0, the square is the leading term
    return rounding if rounding <= negligible(tol) * value else None


def rounding_of_risk(problem: Problem, scores: Floats, errors: Floats) -> float:
    """How much the risk can grow if each score is off by its error and by its last digit."""
    errors = errors + EPS * np.abs(scores)
    below, at, above = (
        loss_calls.values(problem.code, z, problem.y)
        for z in (scores - errors, scores, scores + errors)
    )
    s = problem.sample_weight
    growth = np.where((s > 0) & (at < math.inf), np.maximum(below, above) - at, 0.0)
    return 0.0 if problem.has_hard_margin else float(s.dot(growth)) / (2 * problem.total_weight)


def rounding_of_penalty(problem: Problem, w: Floats, value: float) -> float:
    """Given P or a bound on the penalty."""
    return problem.lam / 2 * problem.metric.square_norm_error(w, 2 * value / problem.lam)


def with_rounding(
    problem: Problem, point: PrimalPoint, result: Evaluation, tol: float
) -> PrimalPoint:
    """The point with its allowance for rounding. `result` is from a pass at this point, or near."""
    w, b, scores, value, interval = point[:5]
    design, error = problem.design, result.score_error
    if isinstance(design, Gram) and design.features is not None and result.is_exact:
        weights = design.features.weights(w)
        scores, errors = design.features.scores(weights, b)
        linear = on_features(problem, design.features.design)
        point = primal_point(linear, weights, b, scores)._replace(w=w)
        rounding = design.features.roundings * EPS * point.value
    elif isinstance(design, Gram):
        errors = error / (design.lengths.max() or 1.0) * design.lengths + EPS * abs(b)
        rounding = problem.lam / 2 * np.abs(w).dot(errors)  # the penalty is read from the scores
    else:
        rounding = rounding_of_penalty(problem, w, value)
        if (quick := quick_rounding(problem, value, result, tol)) is not None:
            return point._replace(rounding=rounding + quick)
        scores, sizes = exact_scores(design, w, b)
        point, errors = primal_point(problem, w, b, scores), EPS**2 * sizes
    if w.any():  # otherwise each score is exactly b
        rounding += rounding_of_risk(problem, scores, errors)
    if problem.has_hard_margin:  # scaling w up would meet any margin that only seems to be met
        rounding += 2 * errors.max() * point.value
    rounding = rounding if rounding < math.inf else math.inf
    return point._replace(intercept_interval=interval, rounding=rounding)


@by_design
def certificate_at(problem: Problem, w: Floats, b: float, alpha: Floats, tol: float) -> Certificate:
    """The certificate of exactly this point, with nothing repaired."""
    result = evaluate(problem, w, b, alpha, tol)
    if result.needs_more_digits:
        result = evaluate(problem, w, b, alpha, tol, exact=True)
    primal = with_rounding(problem, primal_point(problem, w, b, result.scores), result, tol)
    return Certificate(problem, primal, result.dual)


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

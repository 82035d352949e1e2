"""Evaluates P and D through the Gram matrix K.

K's own entries are rounded, so more digits in the sums would not help. The error counts against the
gap instead, unless the kernel has explicit features, on which the problem is a linear one.
"""

import math

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import KernelForm
from erm_dual.canonical.features import on_features
from erm_dual.certificate import linear
from erm_dual.certificate.certificate import PrimalPoint
from erm_dual.certificate.evaluation import (
    AlphaSums,
    Evaluation,
    cost_of_drift,
    primal_point,
    rounding_of_risk,
)
from erm_dual.kernels import Linear
from erm_dual.kernels.definiteness import indefinite
from erm_dual.sources.feature_maps import FeatureMap

#: A Gram matrix that rounding has made indefinite counts as definite, as long as making it so would
#: change D by no more than this share.
_HARMLESS_DEFICIT = 0.01


def evaluate(
    problem: KernelForm, w: Floats, b: float, alpha: Floats, tol: float, exact: bool
) -> Evaluation:
    """`exact` turns to the kernel's explicit features, or else bounds K's error more closely."""
    gram, lam = problem.design, problem.penalty.lam
    if gram.features is not None and (exact or isinstance(gram.kernel, Linear)):
        return _evaluate_on_features(problem, gram.features, w, b, alpha, tol)
    product, error = gram.finer_product(w) if exact else gram.product(w)
    scores, recovered = problem.rows.plus_offset(product + b), problem.recover(alpha)
    # |recovered|^2 = |w|^2 + 2 excess'K w + |excess|^2, where the last is often far below rounding.
    excess = recovered - w
    square, reach = (recovered + excess).dot(product), np.abs(excess).dot(gram.lengths)
    apart = reach**2 if reach**2 <= 1e-12 * square else gram.square_norm(excess)
    square, size = square + apart, float(np.abs(recovered).dot(gram.lengths))
    if square < -1e-5 * (size + reach) ** 2:
        raise indefinite(f"the solver found a vector c with c'Kc = {square:.3g}")
    sums, longest = AlphaSums.of(problem, alpha, scores, exact=True), gram.lengths.max()
    dual = sums.dual_point(problem, alpha, recovered, lam / 2 * square)
    drift, distance = abs(dual.imbalance) * longest, math.sqrt(abs(apart))
    rounding = lam * ((size + reach) * error + EPS * reach**2)
    rounding += cost_of_drift(dual, b, drift, distance, lam)
    if gram.deficit:  # `at_stake` is how much D would change if K were made definite
        at_stake = lam / 2 * gram.deficits.dot(np.maximum(w**2, recovered**2))
        rounding += at_stake * (at_stake > _HARMLESS_DEFICIT * abs(dual.value))
    score_error = error * longest + EPS * abs(b)
    slope = dual.size if problem.loss.smooth else 1.0
    unsure = gram.kernel.decays and slope * score_error > 0.2 * tol * dual.value > 0
    if gram.features is not None:
        unsure = rounding + slope * score_error > 0.02 * tol * abs(dual.value)
    primal = primal_point(problem, w, b, scores, problem.risk(scores))
    dual = dual._replace(rounding=dual.rounding + rounding)
    return Evaluation(primal, dual, score_error, bool(unsure) and not exact, exact)


def _evaluate_on_features(
    problem: KernelForm, features: FeatureMap, coef: Floats, b: float, alpha: Floats, tol: float
) -> Evaluation:
    """Rounding the features moves P* by no more than it moves the scores."""
    on_them = on_features(problem, features.design)
    result = linear.evaluate(on_them, features.weights(coef), b, alpha, tol, exact=True)
    error, dual, scores = features.roundings * result.score_error, result.dual, result.primal.scores
    dual = dual._replace(w=problem.recover(alpha), rounding=dual.rounding + dual.size * error)
    primal = primal_point(problem, coef, b, scores, problem.risk(scores))
    return Evaluation(primal, dual, error, needs_more_digits=False, is_exact=True)


def bounded(problem: KernelForm, point: PrimalPoint, result: Evaluation, tol: float) -> PrimalPoint:
    """The point with its allowance for rounding."""
    (w, b, scores), gram, offset = point[:3], problem.design, problem.rows.offset
    if gram.features is not None and result.is_exact:
        weights = gram.features.weights(w)
        scores, errors = gram.features.scores(weights, b, offset)
        on_them = on_features(problem, gram.features.design)
        point = primal_point(on_them, weights, b, scores, problem.risk(scores))._replace(w=w)
        rounding = gram.features.roundings * EPS * point.value
    else:
        errors = result.score_error / (gram.lengths.max() or 1.0) * gram.lengths + EPS * abs(b)
        errors += 0.0 if offset is None else 2 * EPS * np.abs(offset)
        rounding = problem.penalty.lam / 2 * np.abs(w).dot(errors)  # it is read from the scores
    rounding += rounding_of_risk(problem, w, scores, errors)
    if problem.has_hard_margin:  # a margin that only seems to be met costs its multiplier
        rounding += errors.max() * max(2 * point.value, result.dual.size)
    return point._replace(rounding=rounding)

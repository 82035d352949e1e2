"""Evaluates P and D on the caller's data, with more digits wherever rounding could matter."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint, risk_increase
from erm_dual.certificate.free_balance import free_imbalance
from erm_dual.compiled.jit import kernel
from erm_dual.kernels.definiteness import indefinite
from erm_dual.problem import Problem, products
from erm_dual.problem.gram import Gram

#: Plain float64 will do while its estimated error is below this share of the tolerance.
_NEGLIGIBLE = 0.01


class Evaluation(NamedTuple):
    """The result of one pass over X."""

    scores: Floats
    dual: DualPoint
    score_error: float  #: about the most by which a score computed in plain float64 is off
    needs_more_digits: bool
    lasting_error: float | None  #: of these scores, beyond their last digit; None if negligible


def evaluate(
    problem: Problem, w: Floats, b: float, alpha: Floats, tol: float, exact: bool = False
) -> Evaluation:
    """Scores and the dual point; `exact` uses compensated sums, at about five times the cost."""
    design, s, total = problem.design, problem.sample_weight, problem.total_weight
    if isinstance(design, Gram):
        return _evaluate_with_kernel(problem, design, w, b, alpha)
    scores = np.empty(design.n)
    if exact:
        parts = design.map(products.exact_scores_and_combination, w, b, s, alpha, scores)
        combination = sum(part[0] for part in parts) + sum(part[1] for part in parts)
    else:
        combination = reduce(
            np.add, design.map(products.scores_and_combination, w, b, s, alpha, scores)
        )
    all_squares, longest = design.magnitudes
    score_size = max(part[2] for part in parts) if exact else 2 * math.sqrt(longest * w.dot(w))
    conjugate = problem.conjugate_penalty(np.asarray(combination), w)
    dual, squares = _dual_point(problem, alpha, conjugate.w, conjugate.value, scores, exact)
    value, penalty = dual.value, conjugate.value
    if not problem.has_definite_quadratic_penalty:
        imbalance, doubt = free_imbalance(problem, alpha, w, conjugate)
        rounding = dual.rounding + doubt
        dual = dual._replace(mu=conjugate.mu, free_imbalance=imbalance, rounding=rounding)
    # A score's error moves P by about |alpha| times itself. That of the combination, at most
    # EPS sum s |alpha| |x|, moves D by as much, plus its square over 2 lam.
    score_error = EPS * (score_size + abs(b))
    drift = EPS * math.sqrt(squares) * math.sqrt(all_squares) / total
    error = dual.size * score_error + drift * drift / (problem.lam * problem.metric.smallest_pivot)
    allowed = _NEGLIGIBLE * tol
    unsure = error > allowed * max(abs(value), penalty)
    if not problem.loss.smooth:  # at a kink the slope can be 1, however small alpha is
        unsure |= score_error > allowed * (1.0 if problem.loss.kink_at_unit_margin else abs(value))
    return Evaluation(scores, dual, score_error, unsure and not exact, 0.0 if exact else None)


def _evaluate_with_kernel(
    problem: Problem, gram: Gram, w: Floats, b: float, alpha: Floats
) -> Evaluation:
    """K's own entries are rounded, so more digits would not help: the error counts as doubt."""
    product, error = gram.product(w)
    recovered = problem.recover(alpha)
    # |recovered|^2 = |w|^2 + 2 excess'K w + |excess|^2, where the last is often far below rounding.
    excess = recovered - w
    square, reach = (recovered + excess).dot(product), np.abs(excess).dot(gram.lengths)
    square += reach**2 if reach**2 <= 1e-12 * square else gram.square_norm(excess)
    size = float(np.abs(recovered).dot(gram.lengths))
    if square < -1e-5 * (size + reach) ** 2:
        raise indefinite(f"the solver found a vector c with c'Kc = {square:.3g}")
    dual, _ = _dual_point(problem, alpha, recovered, problem.lam / 2 * square, product + b, True)
    dual = dual._replace(rounding=dual.rounding + problem.lam * (size + reach) * error)
    score_error = error * gram.lengths.max() + EPS * abs(b)
    return Evaluation(product + b, dual, score_error, False, score_error)


def _dual_point(
    problem: Problem, alpha: Floats, w: Floats, penalty: float, scores: Floats, exact: bool
) -> tuple[DualPoint, float]:
    """Also returns sum (s alpha)^2."""
    s, total = problem.sample_weight, problem.total_weight
    signed, size, pairing, squares = _sums(s, alpha, scores)
    signed = products.exact_dot(s, alpha, 0.0) if exact else signed
    value = -problem.conjugate_risk(alpha) - penalty
    dual = DualPoint(
        alpha,
        w,
        -math.inf if math.isnan(value) else value,
        imbalance=signed / total if problem.intercept else 0.0,
        size=size / total,
        rounding=EPS * pairing / total,
    )
    return dual, squares


def primal_point(
    problem: Problem,
    w: Floats,
    b: float,
    scores: Floats,
    leeway: float = 0.0,
    error: float | None = None,
) -> PrimalPoint:
    """Given the scores' `error` beyond their last digit, it also finds what both can do to P."""
    value = problem.risk(scores) + problem.penalty_at(w, b, scores)
    rounding = 0.0
    if error is not None and value < math.inf and not problem.has_hard_margin:
        rounding = risk_increase(problem, scores, error + EPS * np.abs(scores)) / 2
    return PrimalPoint(
        w, b, scores, math.inf if math.isnan(value) else value, (b - leeway, b + leeway), rounding
    )


def certificate_at(problem: Problem, w: Floats, b: float, alpha: Floats, tol: float) -> Certificate:
    """The certificate of exactly this point, with nothing repaired."""
    result = evaluate(problem, w, b, alpha, tol)
    if result.needs_more_digits:
        result = evaluate(problem, w, b, alpha, tol, exact=True)
    primal = primal_point(problem, w, b, result.scores, error=result.lasting_error)
    return Certificate(problem, primal, result.dual)


@kernel
def _sums(s: Floats, alpha: Floats, z: Floats) -> tuple[float, float, float, float]:
    """With c = s alpha: the sums of c, |c|, |c z| and c^2."""
    signed = size = pairing = squares = 0.0
    for i in range(len(s)):
        c = s[i] * alpha[i]
        signed += c
        size += abs(c)
        pairing += abs(c * z[i])
        squares += c * c
    return signed, size, pairing, squares

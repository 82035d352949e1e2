"""Evaluates P and D on the caller's data, with more digits wherever rounding could matter."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint, risk_increase
from erm_dual.certificate.free_balance import FreeSums, free_imbalance
from erm_dual.compiled.jit import kernel
from erm_dual.kernels.definiteness import indefinite
from erm_dual.problem import Problem, products
from erm_dual.problem.design import by_design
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


class RowSums(NamedTuple):
    """All that the dual point needs of the rows, with c = s alpha. Blocks of rows add up."""

    combination: Floats  #: X'c
    low_part: Floats | float  #: what rounding left out of it, if it is exact
    signed: float  #: sum c
    size: float  #: sum |c|
    pairing: float  #: sum |c z|
    squares: float  #: sum c^2
    conjugate_risk: float
    free: FreeSums | float  #: 0 unless H is singular
    score_size: float  #: the largest |x_i|' |w|, if it is exact. The only one that is no sum.


def evaluate(
    problem: Problem, w: Floats, b: float, alpha: Floats, tol: float, exact: bool = False
) -> Evaluation:
    """Scores and the dual point; `exact` uses compensated sums, at about five times the cost."""
    if isinstance(problem.design, Gram):
        return _evaluate_with_kernel(problem, problem.design, w, b, alpha, tol, exact)
    return conclude(problem, w, b, alpha, *sum_rows(problem, w, b, alpha, exact), tol, exact)


def sum_rows(
    problem: Problem, w: Floats, b: float, alpha: Floats, exact: bool
) -> tuple[Floats, RowSums]:
    design, s, null = problem.design, problem.sample_weight, problem.metric.null
    scores = np.empty(design.n)
    high: Any
    if exact:
        parts = design.map(products.exact_scores_and_combination, w, b, s, alpha, scores)
        high, low = (reduce(np.add, [part[k] for part in parts]) for k in (0, 1))
        largest = max(part[2] for part in parts)
    else:
        high = reduce(np.add, design.map(products.scores_and_combination, w, b, s, alpha, scores))
        low = largest = 0.0
    free = 0.0 if null is None else FreeSums.of(problem, alpha)
    return scores, RowSums(high, low, *_alpha_sums(problem, alpha, scores, exact), free, largest)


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
    """The rest of `evaluate`, which needs no pass over the rows."""
    total, squares = problem.total_weight, sums.squares
    all_squares, longest = problem.design.magnitudes
    score_size = sums.score_size if exact else 2 * math.sqrt(longest * w.dot(w))
    conjugate = problem.conjugate_penalty(
        sums.combination + sums.low_part if exact else sums.combination, w
    )
    dual = _dual_point(problem, alpha, conjugate.w, conjugate.value, sums[2:7])
    value, penalty = dual.value, conjugate.value
    if conjugate.mu is not None:
        dual = dual._replace(mu=conjugate.mu)
    if isinstance(sums.free, FreeSums):
        imbalance, doubt = free_imbalance(problem, sums.free, w, conjugate, dual)
        dual = dual._replace(free_imbalance=imbalance, rounding=dual.rounding + doubt)
    # A score's error moves P by about |alpha| times itself. That of the combination, at most
    # EPS sum s |alpha| |x|, moves D by as much, plus its square over 2 lam.
    score_error = EPS * (score_size + abs(b))
    drift = EPS * math.sqrt(squares) * math.sqrt(all_squares) / total
    error = dual.size * score_error + drift * drift / (problem.lam * problem.metric.smallest_pivot)
    error += score_error**2 * problem.loss.smooth  # where alpha is 0, that is the leading term
    allowed = _NEGLIGIBLE * tol
    unsure = error > allowed * max(abs(value), penalty)
    if not problem.loss.smooth:  # at a kink the slope can be 1, however small alpha is
        unsure |= score_error > allowed * (1.0 if problem.loss.kink_at_unit_margin else abs(value))
    return Evaluation(scores, dual, score_error, unsure and not exact, 0.0 if exact else None)


def _evaluate_with_kernel(
    problem: Problem, gram: Gram, w: Floats, b: float, alpha: Floats, tol: float, exact: bool
) -> Evaluation:
    """K's own entries are rounded, so more digits would not help: the error counts as doubt.

    `exact` only bounds that error more closely.
    """
    product, error = gram.finer_product(w) if exact else gram.product(w)
    recovered = problem.recover(alpha)
    # |recovered|^2 = |w|^2 + 2 excess'K w + |excess|^2, where the last is often far below rounding.
    excess = recovered - w
    square, reach = (recovered + excess).dot(product), np.abs(excess).dot(gram.lengths)
    square += reach**2 if reach**2 <= 1e-12 * square else gram.square_norm(excess)
    size = float(np.abs(recovered).dot(gram.lengths))
    if square < -1e-5 * (size + reach) ** 2:
        raise indefinite(f"the solver found a vector c with c'Kc = {square:.3g}")
    sums = _alpha_sums(problem, alpha, product + b, exact=True)
    dual = _dual_point(problem, alpha, recovered, problem.lam / 2 * square, sums)
    dual = dual._replace(rounding=dual.rounding + problem.lam * (size + reach) * error)
    score_error = error * gram.lengths.max() + EPS * abs(b)
    slope = dual.size if problem.loss.smooth else 1.0
    unsure = gram.kernel.decays and slope * score_error > 0.2 * tol * dual.value > 0
    return Evaluation(product + b, dual, score_error, unsure and not exact, score_error)


def _alpha_sums(
    problem: Problem, alpha: Floats, scores: Floats, exact: bool
) -> tuple[float, float, float, float, float]:
    """The fields of `RowSums` from `signed` to `conjugate_risk`."""
    signed, size, pairing, squares = _sums(problem.sample_weight, alpha, scores)
    signed = products.exact_dot(problem.sample_weight, alpha, 0.0) if exact else signed
    return signed, size, pairing, squares, problem.conjugate_risk(alpha)


def _dual_point(
    problem: Problem, alpha: Floats, w: Floats, penalty: float, alpha_sums: tuple[float, ...]
) -> DualPoint:
    (signed, size, pairing, _, conjugate_risk), total = alpha_sums, problem.total_weight
    value = -conjugate_risk - penalty
    return DualPoint(
        alpha,
        w,
        -math.inf if math.isnan(value) else value,
        imbalance=signed / total if problem.intercept else 0.0,
        size=size / total,
        rounding=EPS * pairing / total,
    )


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


@by_design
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

"""Evaluates P and D on the caller's data, with more digits wherever rounding could matter."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint, risk_increase
from erm_dual.compiled.jit import kernel
from erm_dual.problem import Problem, products

#: Plain float64 will do while its estimated error is below this share of the tolerance.
_NEGLIGIBLE = 0.01


class Evaluation(NamedTuple):
    """The result of one pass over X."""

    scores: Floats
    dual: DualPoint
    score_error: float  #: about the most by which a score computed in plain float64 is off
    needs_more_digits: bool


def evaluate(
    problem: Problem, w: Floats, b: float, alpha: Floats, tol: float, exact: bool = False
) -> Evaluation:
    """Scores and the dual point; `exact` uses compensated sums, at about five times the cost."""
    design, s, total = problem.design, problem.sample_weight, problem.total_weight
    scores = np.empty(design.n)
    if exact:
        parts = design.map(products.exact_scores_and_combination, w, b, s, alpha, scores)
        combination = sum(part[0] for part in parts) + sum(part[1] for part in parts)
    else:
        combination = reduce(
            np.add, design.map(products.scores_and_combination, w, b, s, alpha, scores)
        )
    signed, size, pairing, squares = _sums(s, alpha, scores)
    all_squares, longest = design.magnitudes
    if exact:
        signed, score_size = products.exact_dot(s, alpha, 0.0), max(part[2] for part in parts)
    else:
        score_size = 2 * math.sqrt(longest * w.dot(w))
    recovered = problem.recover_from_sum(np.asarray(combination))
    penalty = problem.penalty(recovered)
    value = -problem.conjugate_risk(alpha) - penalty
    dual = DualPoint(
        alpha,
        recovered,
        -math.inf if math.isnan(value) else value,
        imbalance=signed / total if problem.intercept else 0.0,
        size=size / total,
        rounding=EPS * pairing / total,
    )
    # A score's error moves P by about |alpha| times itself. That of the combination, at most
    # EPS sum s |alpha| |x|, moves D by as much, plus its square over 2 lam.
    score_error = EPS * (score_size + abs(b))
    drift = EPS * math.sqrt(squares) * math.sqrt(all_squares) / total
    error = dual.size * score_error + drift * drift / (problem.lam * problem.metric.smallest_pivot)
    allowed = _NEGLIGIBLE * tol
    unsure = error > allowed * max(abs(value), penalty)
    if not problem.loss.smooth:  # at a kink the slope can be 1, however small alpha is
        unsure |= score_error > allowed * (1.0 if problem.loss.kink_at_unit_margin else abs(value))
    return Evaluation(scores, dual, score_error, unsure and not exact)


def primal_point(
    problem: Problem, w: Floats, b: float, scores: Floats, leeway: float = 0.0, exact: bool = False
) -> PrimalPoint:
    """Given `exact` scores, it also finds what their last digit can do to P."""
    value = problem.risk(scores) + problem.penalty(w)
    rounding = 0.0
    if exact and value < math.inf and not problem.has_hard_margin:
        rounding = risk_increase(problem, scores, EPS * np.abs(scores)) / 2
    return PrimalPoint(
        w, b, scores, math.inf if math.isnan(value) else value, (b - leeway, b + leeway), rounding
    )


def certificate_at(problem: Problem, w: Floats, b: float, alpha: Floats, tol: float) -> Certificate:
    """The certificate of exactly this point, with nothing repaired."""
    result = evaluate(problem, w, b, alpha, tol)
    if exact := result.needs_more_digits:
        result = evaluate(problem, w, b, alpha, tol, exact)
    return Certificate(
        problem, primal_point(problem, w, b, result.scores, exact=exact), result.dual
    )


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

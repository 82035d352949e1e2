"""Turns whatever point a solver offers into the best certificate that is cheaply within reach."""

from functools import partial
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate import polish
from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint
from erm_dual.certificate.equalities import balanced
from erm_dual.certificate.evaluation import (
    Evaluation,
    certificate_at,
    evaluate,
    primal_point,
    with_rounding,
)
from erm_dual.certificate.perfect_fit import perfect_fit
from erm_dual.certificate.repair import balance_last_digits, feasible_multipliers
from erm_dual.certificate.weak_duality import require_weak_duality
from erm_dual.compiled import loss_calls
from erm_dual.problem import Problem
from erm_dual.problem.design import by_design


class Candidate(NamedTuple):
    """A point that a solver offers. It need not be feasible, and either half may be missing."""

    w: Floats | None = None  #: one for each column; with a kernel, coef
    intercept: float = 0.0  #: b
    alpha: Floats | None = None  #: one for each row


@by_design
def judge(problem: Problem, candidate: Candidate, tol: float) -> Certificate:
    """Repair alpha, polish (w, b), and evaluate both on the problem's own data."""
    w, b, alpha = _completed(problem, candidate)
    if problem.metric.null is not None:
        alpha = balanced(problem, alpha, w)
    result = evaluate(problem, w, b, alpha, tol)
    if result.needs_more_digits:
        if problem.intercept:
            balance_last_digits(problem, alpha)
        result = evaluate(problem, w, b, alpha, tol, exact=True)
    points = _polished(problem, w, b, result, tol)
    primal = with_rounding(problem, points[-1], result, tol)
    if problem.kernel is not None and result.is_exact:  # scaling rounds coef, which can cost more
        primal = min(primal, with_rounding(problem, points[0], result, tol), key=lambda p: p.upper)
    return concluded(Certificate(problem, primal, result.dual), tol)


def judge_unpolished(problem: Problem, candidate: Candidate, tol: float) -> Certificate:
    """With the candidate's own (w, b), as a trace of a method needs. A hard margin's is still
    scaled up, since its P would nearly always be infinite.
    """
    certificate = judge(problem, candidate, tol)
    if candidate.w is None or problem.has_hard_margin or not np.isfinite(candidate.w).all():
        return certificate
    w = candidate.w if problem.separable is None else problem.separable.clip(candidate.w)
    own = certificate_at(problem, w, candidate.intercept, certificate.dual.alpha, tol)
    return certificate._replace(primal=own.primal)


def concluded(certificate: Certificate, tol: float) -> Certificate:
    """With a feasible dual point, or else a perfect fit if one is near."""
    problem, primal, dual = certificate
    if not problem.loss.is_built_in:
        require_weak_duality(certificate)
    if not dual.is_balanced:
        certificate = certificate._replace(dual=DualPoint.zero(problem))
    if certificate.dual.value <= 16 * certificate.rounding:  # P* may be 0
        return perfect_fit(problem, primal, tol) or certificate
    return certificate


def paired(earlier: Certificate, latest: Certificate, tol: float) -> Certificate:
    """The better halves of both. If they seem to be a proof they are judged again, together, since
    each was evaluated with only the digits that its own partner called for.
    """
    problem, primal, dual = best = earlier.merged(latest)
    if not best.proves(tol):
        return best
    return judge(problem, Candidate(primal.w, primal.intercept, dual.alpha), tol)


def clear_of_the_kink(best: Certificate, tol: float) -> Certificate:
    """Where scores are rounded more coarsely than tol, a wider hair gives a lower P."""
    problem, primal, dual = best
    start, looser = Candidate(primal.w, primal.intercept, dual.alpha), tol
    while (looser := 1.5 * looser) < 4 * best.relative_gap < 1e-3:
        w, b = judge(problem, start, looser).primal[:2]
        best = best.merged(certificate_at(problem, w, b, dual.alpha, tol))
    return best


def _completed(problem: Problem, candidate: Candidate) -> tuple[Floats, float, Floats]:
    """A finite w and b and a feasible alpha, each derived from the other if it is missing."""
    w, b, alpha = candidate
    b = float(b) if problem.intercept and abs(b) < np.inf else 0.0
    if w is not None and not w.dot(w) < np.inf:
        w = None
    if w is not None and problem.separable is not None:
        w = problem.separable.clip(w)
    scores = None if w is None else partial(problem.design.scores, w, b)
    if alpha is None:
        alpha = np.zeros(problem.design.n)
        if scores is not None and problem.loss.smooth:
            alpha, _ = loss_calls.steps(problem.code, alpha, scores(), 0.0, problem.y)
    alpha = feasible_multipliers(problem, alpha, scores)
    if w is None:
        w = problem.recover(alpha)
        w = w if problem.separable is None else problem.separable.clip(w)
        if problem.intercept:
            b += sum(polish.best_shifts(problem, problem.design.scores(w, b))) / 2
    return w, b, alpha


def _polished(
    problem: Problem, w: Floats, b: float, result: Evaluation, tol: float
) -> list[PrimalPoint]:
    """The point with b at the midpoint of its interval. After it, if that is no worse, the same
    point scaled so that margins at 1 stay clear of it however they are rounded.
    """
    scores, leeway, hair = result.scores, 0.0, min(result.score_error + 2 * EPS, tol / 8)
    if problem.intercept and not polish.intercept_is_pinned(problem, scores):
        low, high = polish.best_shifts(problem, scores)
        b, scores, leeway = b + (low + high) / 2, scores + (low + high) / 2, (high - low) / 2
    point = primal_point(problem, w, b, scores, leeway)
    penalty = problem.penalty_at(w, b, scores) if problem.loss.kink_at_unit_margin else 0.0
    if 0 < penalty < np.inf:
        t = polish.best_scale(problem, scores, penalty, tol / 1000) * (1 + hair)
        scaled = primal_point(problem, t * w, t * b, t * scores, leeway)
        stays = problem.separable is None or problem.separable.keeps_bounds(w, t)
        if stays and scaled.value < point.value * (1 + 4 * hair):
            return [point, scaled]
    return [point]

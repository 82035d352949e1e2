"""Turns whatever point a solver offers into the best certificate that is cheaply within reach."""

from dataclasses import replace
from functools import partial

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import AnyForm, Candidate
from erm_dual.certificate.bounds import bounded, certificate_at, evaluate
from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint
from erm_dual.certificate.evaluation import Evaluation, moved
from erm_dual.certificate.weak_duality import require_weak_duality
from erm_dual.compiled import loss_calls
from erm_dual.refinement import polish
from erm_dual.refinement.perfect_fits import find_perfect_fit
from erm_dual.refinement.repair import balance_last_digits, balanced, clipped, feasible_multipliers
from erm_dual.sources.gram import Gram

#: Lasso columns are also tried as equalities if factoring them takes at most so many operations.
_MOST_FACTORING = 1e8
#: alpha is balanced anew if |sum s alpha| is more than this share of sum s |alpha|.
_UNBALANCED = 1e-12


def judge(problem: AnyForm, candidate: Candidate, tol: float) -> Certificate:
    """Repair alpha, polish (w, b), and evaluate both on the problem's own data."""
    certificate, (n, d) = _judged(problem, candidate, tol), (problem.design.n, problem.design.d)
    if problem.penalty.lasso_columns is None or certificate.proves(tol):
        return certificate
    if n * d * min(n, d) > _MOST_FACTORING:
        return certificate
    # Where l1 is small beside the terms of v, scaling alpha loses more than correcting it does.
    unscaled = problem._replace(penalty=replace(problem.penalty, scales_alpha=False))
    return certificate.merged(_judged(unscaled, candidate, tol))


def _judged(problem: AnyForm, candidate: Candidate, tol: float) -> Certificate:
    w, b, alpha = _completed(problem, candidate)
    result = _evaluated(problem, w, b, balanced(problem, alpha, w), tol)
    primal = _polished(problem, result, tol)
    certificate = Certificate(problem, primal, result.dual)
    if not problem.loss.is_built_in:
        require_weak_duality(certificate)
    if not result.dual.is_balanced:
        certificate = certificate._replace(dual=DualPoint.zero(problem))
    if certificate.dual.value <= 16 * certificate.rounding:  # P* may be 0
        return find_perfect_fit(problem, primal, tol) or certificate
    return certificate


def judge_unpolished(problem: AnyForm, candidate: Candidate, tol: float) -> Certificate:
    """With the candidate's own (w, b), as a trace of a method needs. A hard margin's is still
    scaled up, since its P would nearly always be infinite.
    """
    certificate = judge(problem, candidate, tol)
    if candidate.w is None or problem.has_hard_margin or not np.isfinite(candidate.w).all():
        return certificate
    w = problem.penalty.clip(candidate.w)
    own = certificate_at(problem, w, candidate.intercept, certificate.dual.alpha, tol)
    return certificate._replace(primal=own.primal)


def paired(earlier: Certificate, latest: Certificate, tol: float) -> Certificate:
    """The better halves of both. If they seem to be a proof they are judged again, together, since
    each was evaluated with only the digits that its own partner called for.
    """
    best = earlier.merged(latest)
    return judge(best.problem, best.point, tol) if best.proves(tol) else best


def clear_of_the_kink(best: Certificate, tol: float) -> Certificate:
    """Rounding can leave margins just below 1. Where the scores are rounded more coarsely than
    tol, scaling (w, b) up further than the polish does removes that loss.
    """
    problem, start, looser = best.problem, best.point, tol
    alpha = best.dual.alpha
    while (looser := 1.5 * looser) < 4 * best.relative_gap < 1e-3:
        w, b = judge(problem, start, looser).primal[:2]
        best = best.merged(certificate_at(problem, w, b, alpha, tol))
    return best


def _completed(problem: AnyForm, candidate: Candidate) -> tuple[Floats, float, Floats]:
    """A finite w and b and a feasible alpha, each derived from the other if it is missing."""
    w, b, alpha = candidate
    b = problem.free.checked_intercept(b)
    w = problem.penalty.clip(w) if w is not None and w.dot(w) < np.inf else None
    if alpha is None and w is not None and problem.loss.smooth:
        alpha = problem.by_rows(partial(_minus_slopes, w, b))
    alpha = np.zeros_like(problem.y) if alpha is None else alpha
    if problem.design.in_memory:
        scores = None if w is None else partial(problem.scores, w, b)
        alpha = feasible_multipliers(problem, alpha, scores)
    else:  # summing alpha takes a round, so its balance waits until the evaluation has done that
        alpha = clipped(problem, alpha)
    if w is None:
        w = problem.penalty.clip(problem.recover(alpha))
        if problem.intercept:
            b += sum(polish.best_shifts(problem, problem.scores(w, b))) / 2
    return w, b, alpha


def _minus_slopes(w: Floats, b: float, block: AnyForm, first: int) -> Floats:
    return loss_calls.steps(block.code, 0 * block.y, block.scores(w, b), 0.0, block.y)[0]


def _evaluated(problem: AnyForm, w: Floats, b: float, alpha: Floats, tol: float) -> Evaluation:
    """With alpha scaled into the box of the lasso columns, and with more digits if they count."""
    g, result = problem.penalty, evaluate(problem, w, b, alpha, tol)
    if abs(result.dual.imbalance) > _UNBALANCED * result.dual.size:
        alpha = feasible_multipliers(problem, alpha)
        result = evaluate(problem, w, b, alpha, tol)
    if g.lasso_columns is not None:  # scaling rounds alpha anew, so it leaves room for that
        needed, safe = (g.excess_over_box(result.dual.mu, w, k * result.v_error) for k in (0, 3))
        if safe > 0:
            alpha = alpha * (1 - min(safe + 4 * EPS, needed + tol / 10, 1.0))
            result = evaluate(problem, w, b, alpha, tol)
    if result.needs_more_digits:
        balance_last_digits(problem, alpha)
        result = evaluate(problem, w, b, alpha, tol, exact=True)
    return result


def _polished(problem: AnyForm, result: Evaluation, tol: float) -> PrimalPoint:
    """The point with b at the midpoint of its interval, and perhaps scaled."""
    point, leeway = result.primal, 0.0
    if problem.intercept and not polish.intercept_is_pinned(problem, point.scores):
        low, high = polish.best_shifts(problem, point.scores)
        point, leeway = moved(problem, point, shift=(low + high) / 2), (high - low) / 2
    if (scaled := _scaled(problem, point, result, tol)) is None:
        point = bounded(problem, point, result, tol)
    elif isinstance(problem.design, Gram) and result.is_exact:  # scaling also rounds coef anew
        both = (bounded(problem, p, result, tol) for p in (scaled, point))
        point = min(both, key=lambda p: p.upper)
    else:
        point = bounded(problem, scaled, result, tol)
    b = point.intercept
    return point._replace(intercept_interval=(b - leeway, b + leeway)) if leeway else point


def _scaled(
    problem: AnyForm, point: PrimalPoint, result: Evaluation, tol: float
) -> PrimalPoint | None:
    """The multiple of the point whose margins at 1 stay clear of 1 however they are rounded.

    None if that is worse, or if the gap is closed without it.
    """
    if not problem.loss.kink_at_unit_margin:
        return None
    is_closed = point.value - result.dual.lower < 0.98 * tol * point.value
    if is_closed and result.score_error < 0.01 * tol * point.value and not problem.has_hard_margin:
        return None
    penalty = problem.penalty_at(*point[:3])
    if not 0 < penalty < np.inf:
        return None
    extra = min(result.score_error + 2 * EPS, tol / 8)
    t = polish.best_scale(problem, point, penalty, tol / 1000) * (1 + extra)
    scaled = moved(problem, point, scale=t)
    stays_on_bounds = problem.penalty.keeps_bounds(point.w, t)
    return scaled if stays_on_bounds and scaled.value < point.value * (1 + 4 * extra) else None

"""Looks for a model that costs nothing: the intercept and H's free directions may fit exactly."""

from collections.abc import Iterator

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint
from erm_dual.certificate.evaluation import primal_point
from erm_dual.certificate.polish import best_shifts
from erm_dual.problem import Problem
from erm_dual.problem.free_directions import free_columns
from erm_dual.problem.metric import Semidefinite


def perfect_fit(problem: Problem, near: PrimalPoint) -> Certificate | None:
    """With alpha = 0, if one is found."""
    for w, b in _unpenalized_points(problem, near):
        scores, leeway = _scores(problem, w, b), 0.0
        for _ in range(2 * (problem.intercept and not problem.loss.classification)):
            low, high = best_shifts(problem, scores)  # the second search settles the last digits
            b, leeway = b + (low + high) / 2, (high - low) / 2
            scores = _scores(problem, w, b)
        primal = primal_point(problem, w, b, scores, leeway)
        if (certificate := Certificate(problem, primal, DualPoint.zero(problem))).is_perfect_fit:
            return certificate
    return None


def _scores(problem: Problem, w: Floats, b: float) -> Floats:
    return problem.design.scores(w, b) if w.any() else np.full(len(problem.y), b)


def _unpenalized_points(problem: Problem, near: PrimalPoint) -> Iterator[tuple[Floats, float]]:
    H, is_regression = problem.metric, not problem.loss.classification
    y = problem.y[problem.sample_weight > 0]
    if is_regression and not (problem.loss.never_flat and np.ptp(y) > 1e-12 * max(abs(y[0]), 1.0)):
        yield np.zeros(len(near.w)), 0.0
    if not isinstance(H, Semidefinite):
        return
    for t in (1.0,) if is_regression else (2.0, 1.0):  # doubling takes margins clear of 1
        yield H.null_part(t * near.w), t * near.intercept
    if is_regression:
        rows, k = problem.sample_weight > 0, len(H.pins)
        A = free_columns(problem.design, H.null)[0][rows]
        A = np.hstack([A, np.ones((len(A), int(problem.intercept)))])
        fit = np.linalg.lstsq(A, y)[0]
        fit += np.linalg.lstsq(A, y - A @ fit)[0]
        yield H.null @ fit[:k], float(fit[k:].sum())

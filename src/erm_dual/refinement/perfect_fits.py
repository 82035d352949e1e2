"""Looks for a perfect fit among the points that cost no penalty."""

import math
from collections.abc import Iterator

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical import AnyForm, CanonicalForm
from erm_dual.certificate.certificate import Certificate, PrimalPoint
from erm_dual.certificate.perfect_fit import perfect_fit_at
from erm_dual.losses.base import ResidualLoss
from erm_dual.refinement.least_squares import least_squares
from erm_dual.refinement.polish import best_shifts, scale_to_margins
from erm_dual.sources.source import Largest


def find_perfect_fit(problem: AnyForm, near: PrimalPoint, tol: float) -> Certificate | None:
    fits = (perfect_fit_at(problem, w, b, tol) for w, b in _unpenalized_points(problem, near))
    return next(filter(None, fits), None)


def _unpenalized_points(problem: AnyForm, near: PrimalPoint) -> Iterator[tuple[Floats, float]]:
    """First the intercept alone, and then with the free directions."""
    loss, zero, offset = problem.loss, np.zeros(len(near.w)), problem.rows.offset
    if not problem.intercept:
        yield zero, 0.0
    elif isinstance(loss, ResidualLoss) or (offset is None and not loss.classification):
        highest, minus_lowest = problem.add_up(_extreme_targets)
        yield zero, loss.score_of((highest.value - minus_lowest.value) / 2)
    elif offset is not None:
        yield zero, sum(best_shifts(problem, offset)) / 2
    if problem.free.directions is None:
        return
    w, b = problem.penalty.metric.null_part(near.w), near.intercept
    w[(near.w == 0) & (np.abs(w) <= 1e-9 * np.abs(w).max())] = 0.0  # under l1 they must stay exact
    if loss.classification:  # a power of two takes the margins clear of 1, and rounds nothing
        needed = scale_to_margins(problem, w, b)
        t = 2.0 ** math.ceil(math.log2(1.5 * needed)) if 1e-100 < needed < 1e100 else 1.0
        yield t * w, t * b
    yield w, b
    if isinstance(loss, ResidualLoss):
        yield from _interpolants(problem, w, b)


def _interpolants(problem: CanonicalForm, w: Floats, b: float) -> Iterator[tuple[Floats, float]]:
    """Fits of the targets by the columns without l1. Under bounds, first from the given point."""
    g, h = problem.penalty, problem.penalty.separable
    starts = [(np.zeros(len(w)), 0.0, None if h is None else h.l1 > 0)]
    if h is not None and h.has_bounds:  # what rests on a bound stays there
        starts.insert(0, (w, b, (h.l1 > 0) | (w == h.lower) | (w == h.upper)))
    for start in starts:
        yield from ((g.clip(w), b) for w, b in least_squares(problem, *start))


def _extreme_targets(block: CanonicalForm, first: int) -> tuple[Largest, ...]:
    counted, y = block.sample_weight > 0, block.rows.minus_offset(block.y)
    return tuple(Largest(np.max(side, where=counted, initial=-math.inf)) for side in (y, -y))

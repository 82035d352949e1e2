"""Makes lazy multipliers feasible, and finds the interval of the best intercepts."""

from functools import partial
from typing import Any

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.polish import intercept_is_pinned
from erm_dual.certificate.repair import room_of
from erm_dual.chunked.design import by_rows, chunks_of, over_blocks
from erm_dual.compiled import loss_calls
from erm_dual.problem import Problem

#: An end of b's interval is located in so many rounds, each of which tries so many shifts.
_SECTIONS, _SHIFTS = 7, 33


def feasible(problem: Problem, alpha: Floats | None, w: Floats | None, b: float) -> Floats:
    """alpha within its domain. If it is missing, a smooth loss's slopes at (w, b) stand in."""
    if alpha is not None:
        return by_rows(problem, _clipped, alpha)
    if w is None or not problem.loss.smooth:
        return np.zeros_like(problem.y)
    return by_rows(
        problem, lambda block, _: _clipped(block, 0, _pull(block, block.design.scores(w, b)))
    )


def _clipped(block: Problem, first: int, alpha: Floats) -> Floats:
    usable = (block.sample_weight > 0) & np.isfinite(alpha)
    return np.where(usable, np.clip(alpha, *block.domain), 0.0)


def _pull(block: Problem, scores: Floats) -> Floats:
    """Minus a subgradient of each loss."""
    code = block.code
    return loss_calls.steps(code, np.zeros(len(scores)), scores, code.smallest_q, block.y)[0]


def with_zero_sum(problem: Problem, alpha: Floats) -> Floats:
    """Each multiplier moves by the same share of its room, so that sum s alpha becomes 0."""
    excess, room = over_blocks(problem, _excess_and_room, alpha)
    return by_rows(problem, partial(_shifted, np.clip(excess / (room or 1.0), -1, 1)), alpha)


def _excess_and_room(block: Problem, first: int, alpha: Floats) -> tuple[float, float]:
    return block.sample_weight.dot(alpha), block.sample_weight.dot(room_of(block, alpha))


def _shifted(share: float, block: Problem, first: int, alpha: Floats) -> Floats:
    return _clipped(block, first, alpha - share * room_of(block, alpha))


def probes(problem: Problem) -> Floats:
    """Shifts of b, in increasing order, at which to look for a flat stretch of the risk."""
    low, high = chunks_of(problem).target_range
    distances = (high - low or 1.0) * np.logspace(-5, 0, 6) * problem.intercept
    return np.concatenate([-distances[::-1], distances])[: 12 * problem.intercept]


def slopes(block: Problem, scores: Floats, shifts: Floats) -> Floats:
    """The risk's slope after each shift, over the size of its terms. NaN if b is surely unique."""
    if len(shifts) == 0 or intercept_is_pinned(block, scores):
        return np.full((2, len(shifts)), np.nan)
    terms = (block.sample_weight * _pull(block, scores + shift) for shift in shifts)
    return np.array([(-term.sum(), np.abs(term).sum()) for term in terms]).T


def flat_shifts(problem: Problem, w: Floats, b: float, probed: Floats) -> tuple[float, float]:
    """The ends of a flat stretch that the `probes` met, or (0, 0)."""

    def job(shifts: Floats, block: Problem, first: int) -> tuple[Any]:
        return (slopes(block, block.design.scores(w, b), shifts),)

    def flat(found: Floats) -> Any:
        return np.flatnonzero(np.abs(found[0]) <= 64 * EPS * found[1])

    shifts, inside = probes(problem), flat(probed)
    if len(inside) == 0 or problem.has_hard_margin:
        return 0.0, 0.0
    padded = np.concatenate([[1e3 * shifts[0]], shifts, [1e3 * shifts[-1]]])
    ends = [
        (padded[inside[0] + 1], padded[inside[0]]),
        (padded[inside[-1] + 1], padded[inside[-1] + 2]),
    ]
    for _ in range(_SECTIONS):  # each end lies between a flat shift and one that is not
        grids = [np.linspace(within, beyond, _SHIFTS) for within, beyond in ends]
        (found,) = over_blocks(problem, partial(job, np.concatenate(grids)))
        last = [min(flat(half).max(initial=0), _SHIFTS - 2) for half in np.split(found, 2, axis=1)]
        ends = [(grid[k], grid[k + 1]) for grid, k in zip(grids, last, strict=True)]
    return float(ends[0][0]), float(ends[1][0])

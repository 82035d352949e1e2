"""Which rows a round works on, and which are still in play."""

import numpy as np

from erm_dual.arrays import Floats, Indices
from erm_dual.backends.kernelized.part import Part
from erm_dual.certificate.repair import balancing_shift
from erm_dual.compiled import loss_calls


def centre_intercept(part: Part) -> None:
    """Move b to where all rows' steps together keep sum s alpha = 0, so both signs violate."""
    if part.problem.intercept:
        along = np.array([part.y, part.s, part.alpha, part.f + part.b, np.ones(len(part))])
        q = float(part.q.mean())
        part.b += balancing_shift(part.problem.code, along, q, part.fixed_sum, 1e-2)


def working_set(part: Part, size: int, free: Indices, recency: Floats, guard: float) -> Indices:
    """Half of it is the rows whose step would gain most. The `free` rows used last come next,
    then more that would gain, and then those that would if their score moved by `guard`.

    `recency` grows by whole numbers. Its fractions break ties, as sorted data needs.
    """
    if len(part) <= size:
        return np.arange(len(part))
    moves = _moves(part, 0.0)
    gains = part.s * part.q * moves**2 * (1 + 1e-6 * (recency % 1))
    chosen = np.zeros(len(part), bool)

    def add_violators(count: int) -> None:
        for side in (moves > 0, moves < 0):
            chosen[_top(gains * (side & ~chosen), count // 2)] = True

    add_violators(size // 2)
    free = free[~chosen[free]]
    merit = np.floor(recency[free]) + 1 + gains[free] / (2 * gains.max() or 1.0)
    chosen[free[_top(merit, size - int(chosen.sum()))]] = True
    add_violators(size - int(chosen.sum()))
    if room := size - int(chosen.sum()):
        nearness = np.maximum(np.abs(_moves(part, -guard)), np.abs(_moves(part, guard))) * part.q
        chosen[_top(nearness * (part.s > 0) * ~chosen, room)] = True
    return np.flatnonzero(chosen)


def rows_in_play(part: Part, guard: float) -> Indices:
    """Those whose multiplier would move, if their score did by up to `guard`."""
    return np.flatnonzero(((_moves(part, -guard) != 0) | (_moves(part, guard) != 0)) & (part.s > 0))


def _moves(part: Part, shift: float) -> Floats:
    z = part.f + (part.b + shift)
    return loss_calls.row_steps(part.problem.code, part.alpha, z, part.q, part.y) - part.alpha


def _top(merit: Floats, count: int) -> Indices:
    rows = np.flatnonzero(merit > 0)
    return rows if len(rows) <= count else rows[np.argpartition(-merit[rows], count)[:count]]

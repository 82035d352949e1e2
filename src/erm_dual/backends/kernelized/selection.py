"""Which rows a round works on, and which are still in play."""

import numpy as np

from erm_dual.arrays import Floats, Indices
from erm_dual.backends.kernelized.part import Part
from erm_dual.compiled import loss_calls
from erm_dual.compiled.line import balancing_shift


def centre_intercept(part: Part) -> None:
    """Move b to where all rows' steps together keep sum s alpha = 0, so both signs violate."""
    if part.problem.intercept:
        along = np.array([part.y, part.s, part.alpha, part.f + part.b, np.ones(len(part))])
        part.b += balancing_shift(part.problem.code, along, part.typical_q, part.fixed_sum, 1e-2)


def working_set(
    part: Part, size: int, free: Indices, recency: Indices, lots: Floats, guard: float
) -> Indices:
    """Half of it is the rows whose step would gain most. The `free` rows used last come next,
    then more that would gain, and then those that would if their score moved by `guard`.

    The random `lots` break ties, as sorted data needs.
    """
    if len(part) <= size:
        return np.arange(len(part))
    moves = _moves(part, 0.0)
    gains = part.s * part.q * moves * np.abs(moves) * (1 + 1e-6 * lots)  # signed as the move
    chosen = np.zeros(len(part), bool)

    def room() -> int:
        return size - int(np.count_nonzero(chosen))

    def add_violators(count: int) -> None:
        left = gains * ~chosen
        chosen[_top(left, count // 2)] = chosen[_top(-left, count // 2)] = True

    add_violators(size // 2)
    free = free[~chosen[free]]
    merit = recency[free] + 1 + np.abs(gains[free]) / (2 * np.abs(gains[free]).max(initial=1e-300))
    chosen[free[_top(merit + 1e-9 * lots[free], room())]] = True
    add_violators(room())
    if room() > 1:
        nearness = np.maximum(np.abs(_moves(part, -guard)), np.abs(_moves(part, guard))) * part.q
        chosen[_top(nearness * (part.s > 0) * ~chosen, room())] = True
    return np.flatnonzero(chosen)


def rows_in_play(part: Part, guard: float) -> Indices:
    """Those whose multiplier would move, if their score did by up to `guard`."""
    return np.flatnonzero(((_moves(part, -guard) != 0) | (_moves(part, guard) != 0)) & (part.s > 0))


def _moves(part: Part, shift: float) -> Floats:
    z = part.f + (part.b + shift)
    return loss_calls.row_steps(part.problem.code, part.alpha, z, part.q, part.y) - part.alpha


def _top(merit: Floats, count: int) -> Indices:
    """The rows of the highest positive merit, `count` at most."""
    rows = np.flatnonzero(merit > 0)
    if not 0 < count < len(rows):
        return rows[:count]
    merit = merit[rows]
    return rows.compress(merit >= np.partition(merit, -count)[-count])[:count]

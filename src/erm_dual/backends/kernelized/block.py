"""Solves the dual over a block of rows, whose Gram matrix is formed whole."""

import math
from itertools import islice

import numpy as np

from erm_dual import costs
from erm_dual.arrays import Indices, Matrix
from erm_dual.backends.kernelized.newton import Iteration
from erm_dual.backends.kernelized.part import Part
from erm_dual.backends.kernelized.passes import Passes
from erm_dual.backends.protocol import Run

#: A round leaves this share of its block's gap: the rows outside would undo more.
_REDUCTION = 0.05
#: Up to this q the passes may work in float32.
_SINGLE_Q = 100.0
_MOST_PASSES, _TYPICAL_STEPS, _MOST_STEPS = 3000, 8, 100


def solved_block(part: Part, rows: Indices, goal: float, run: Run, newton: bool) -> Part:
    """By SDCA and then, if that is slow and `newton` allows, by Newton's method."""
    block, is_all = part.restricted(rows), len(rows) == len(part)
    goal = max(goal, 0.0 if is_all else _REDUCTION * block.values()[1])
    single = not is_all and _suits_float32(block)
    K = part.K.square(rows, np.float32 if single else np.float64)
    if is_all:  # the new scores, the certificate and any later round read it too
        part.K.hold(K)
    if _ascend(block, K, goal, run, newton, is_all) or not newton:
        return block
    block.K.hold(part.K.square(rows) if single else K)
    alpha, b = block.alpha, block.b
    block.alpha, block.f = part.alpha[rows], part.f[rows]
    block.move_to(alpha, b)  # for exact scores
    iteration = Iteration(block, run)
    for closed in islice(iteration.steps(lambda value: goal), _MOST_STEPS):
        if closed or run.time_left() <= 0:
            break
    if iteration.dual_gain() > 0:
        block.alpha, block.b = iteration.alpha, iteration.b
    return block


def _suits_float32(block: Part) -> bool:
    """Each round starts from exact scores, so the errors of its passes do not add up."""
    in_range = all(1e-10 < np.abs(sizes).max() < 1e10 for sizes in (block.diagonal, block.y))
    return in_range and float(block.q.max()) <= _SINGLE_Q and not block.problem.has_hard_margin


def _ascend(block: Part, K: Matrix, goal: float, run: Run, newton: bool, is_all: bool) -> bool:
    """Whether it reached the goal, before it seemed that Newton's method would be sooner."""
    passes, m = Passes(block, K, run.seed), len(block)
    value, first_gap = block.values()
    work = 0.0
    while passes.done < _MOST_PASSES and run.time_left() > 0:
        count = min(max(2, passes.done // 3), 100)
        before = passes.visits
        passes.advance(count)
        run.passes += (passes.visits - before) / block.problem.design.n
        lower, gap = block.values()
        if is_all and 0 < lower < value:  # the goal is a share of P, so it falls with P
            goal, value = goal * lower / value, lower
        if not gap > goal:
            return True
        work += count * m * (0.25 * passes.moved + 60) + 5e4
        rival = _TYPICAL_STEPS * (costs.factoring(passes.moved) + 2 * m * m + 4e5)
        # At the rate so far, the work that is left is to this as the logarithms are.
        gained, left = math.log(max(first_gap / gap, 1.01)), math.log(gap / (goal or 1e-300))
        if newton and work > rival / 4 and work * max(left / gained, 0.5) > rival:
            break
    return False

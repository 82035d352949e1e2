"""Improves a primal point along two lines that need no pass over X: its intercept and its scale."""

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.compiled import loss_calls
from erm_dual.compiled.line import Line, changing_rows, root
from erm_dual.problem import Problem

# The slope of a flat stretch is a sum that cancels to within this share of its terms.
_FLAT = 64 * EPS


def best_shifts(problem: Problem, scores: Floats) -> tuple[float, float]:
    """The interval of the t that minimize the risk at scores + t."""
    unit = float(np.abs(scores[: loss_calls.BLOCK]).max()) or float(np.abs(problem.y).max()) or 1.0
    return _minimizers(problem, scores, np.ones(len(scores)), 0.0, unit)


def best_scale(problem: Problem, scores: Floats, penalty: float) -> float:
    """The largest t that minimizes P(t w, t b). It makes a separating hyperplane feasible."""
    return 1.0 + _minimizers(problem, scores, scores, 2 * penalty * problem.total_weight, 1.0)[1]


def intercept_is_pinned(problem: Problem, scores: Floats) -> bool:
    """A quick sufficient test for a unique b: some row sits well inside a curved part of phi."""
    if not problem.loss.smooth:
        return False
    head = slice(loss_calls.BLOCK)
    z, y, curved = scores[head], problem.y[head], problem.sample_weight[head]
    for nudge in (0.99, 1.01):
        curved = curved * loss_calls.steps(problem.code, np.zeros(len(z)), nudge * z, 0.0, y)[1]
    return bool(curved.any())


def _minimizers(
    problem: Problem, z: Floats, dz: Floats, curvature: float, unit: float
) -> tuple[float, float]:
    """The interval of t that minimize sum s phi(z + t dz) + curvature * (1 + t)^2 / 2."""
    loss, q = problem.code, problem.code.smallest_q
    line = Line(np.zeros(len(z)), z, dz, problem.y, problem.sample_weight)
    reach = 1e-4 * unit
    for _ in range(12):
        near, offset, size = changing_rows(loss, line, q, -reach, reach)
        flat = _FLAT * (size or problem.sample_weight.max() * q)
        low, high = (
            root(
                loss,
                near,
                q,
                offset + curvature + tilt,
                curvature,
                -reach,
                reach,
                0.0,
                0.0,
                EPS * min(reach, unit),
            )
            for tilt in (flat, -flat - 1e-300)
        )
        if low > -0.99 * reach and high < 0.99 * reach:
            return low, high
        reach *= 100
    return 0.0, 0.0

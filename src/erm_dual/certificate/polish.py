"""Improves a primal point along two lines that need no pass over X: its intercept and its scale."""

import numpy as np
from numba import int64

from erm_dual.arrays import EPS, Floats
from erm_dual.compiled import line
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, fill_steps
from erm_dual.problem import Problem

# The slope of a flat stretch is a sum that cancels to within this share of its terms.
_FLAT = 64 * EPS
_CHUNK = 4 * BLOCK


def best_shifts(problem: Problem, scores: Floats) -> tuple[float, float]:
    """The interval of the t that minimize the risk at scores + t."""
    return _minimizers(problem.code, problem.y, problem.sample_weight, scores, 0.0, EPS)


def best_scale(problem: Problem, scores: Floats, penalty: float, precision: float) -> float:
    """The t that minimizes P(t w, t b), rounded up. It makes a separating hyperplane feasible."""
    curvature = 2 * penalty * problem.total_weight
    rows = problem.code, problem.y, problem.sample_weight
    return 1.0 + _minimizers(*rows, scores, curvature, precision)[1]


def intercept_is_pinned(problem: Problem, scores: Floats) -> bool:
    """A quick sufficient test for a unique b: some row sits well inside a curved part of phi."""
    return problem.loss.smooth and _any_curved(
        problem.code, problem.y, problem.sample_weight, scores
    )


@kernel
def _any_curved(loss: LossCode, y: Floats, s: Floats, z: Floats) -> bool:
    zeros, nudged, a, h = np.zeros(BLOCK), np.empty(BLOCK), np.empty(BLOCK), np.empty((2, BLOCK))
    for start in range(0, len(y), BLOCK):
        targets = y[start : start + BLOCK]
        for side in range(2):
            for k in range(len(targets)):
                score = z[start + k]
                nudged[k] = score + (0.02 * side - 0.01) * min(
                    abs(score - targets[k]), 1 + abs(score)
                )
            fill_steps(loss, zeros, nudged, 0.0, targets, a, h[side])
        for k in range(len(targets)):
            if s[start + k] * h[0, k] * h[1, k] > 0.0:
                return True
    return False


@kernel
def _line_of(y: Floats, s: Floats, z: Floats, scaling: bool) -> Floats:
    along = np.empty((line.FIELDS, len(y)))
    for i in range(len(y)):
        along[line.Y, i], along[line.S, i], along[line.ANCHOR, i] = y[i], s[i], 0.0
        along[line.Z, i], along[line.DZ, i] = z[i], z[i] if scaling else 1.0
    return along


@kernel
def _minimizers(
    loss: LossCode, y: Floats, s: Floats, z: Floats, curvature: float, precision: float
) -> tuple[float, float]:
    """The interval of t that minimize the risk at z + t or, given a curvature, the risk at
    (1 + t) z plus curvature * (1 + t)^2 / 2. It is (0, 0) if there is no minimizer.
    """
    q, scaling, unit = loss.smallest_q, curvature > 0.0, 0.0
    for i in range(0 if scaling else len(y)):
        unit += abs(z[i]) + abs(y[i]) if s[i] != 0.0 else 0.0
    unit = unit / len(y) if unit > 0.0 else 1.0
    reach, near = 1e-4 * unit, np.empty((3, len(y)))
    for _ in range(12):
        count, offset, tilt = 0, curvature, 1e-300
        for start in range(0, len(y), _CHUNK):  # in chunks, which stay in the cache
            rows = slice(start, start + _CHUNK)
            chunk = _line_of(y[rows], s[rows], z[rows], scaling)
            found, slope, size = line.changing_rows(
                loss, chunk, int64(0), chunk.shape[1], q, -reach, reach
            )
            offset, tilt = offset + slope, tilt + _FLAT * size
            for i in found:
                near[0, count], near[1, count], near[2, count] = (
                    y[start + i],
                    s[start + i],
                    z[start + i],
                )
                count += 1
        along, width = (
            _line_of(near[0, :count], near[1, :count], near[2, :count], scaling),
            max(precision, EPS * reach) if scaling else precision * min(reach, unit),
        )
        low = high = line.root(
            loss, along, q, offset - tilt, curvature, -reach, reach, 0.0, 0.0, width
        )
        if not scaling:
            low = line.root(loss, along, q, offset + tilt, 0.0, -reach, high, high, 0.0, width)
        if low > -0.99 * reach and high < 0.99 * reach:
            return low, high
        reach *= 100.0
    return 0.0, 0.0

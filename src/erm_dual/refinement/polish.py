"""Improves a primal point along two lines that need no pass over X: its intercept and its scale.

Within a short reach, the loss of most rows is linear along the line. So the blocks sum the slopes
of those rows, and hand over only the others. If the minimum lies further out, the reach grows.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numba import int64

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import AnyForm
from erm_dual.certificate.certificate import PrimalPoint
from erm_dual.compiled import line
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.loss_calls import BLOCK, LossCode, fill_steps
from erm_dual.sources.source import Largest

#: The slope of a flat stretch is a sum that cancels to within this share of its terms.
_FLAT = 64 * EPS
_CHUNK = 4 * BLOCK
#: The search gives up before the blocks of Dask input would hand over more rows (40 MB).
_MOST_GATHERED = 1_000_000


def best_shifts(problem: AnyForm, scores: Floats) -> tuple[float, float]:
    """The interval of the t that minimize the risk at scores + t, or (0, 0) if there is none."""
    unit = problem.add_up(_size_of_scores, scores)[0] / problem.design.n or 1.0
    return _minimizers(problem, scores, None, 1e-4 * unit, 0.0, 0.0, EPS * unit)


def best_scale(problem: AnyForm, point: PrimalPoint, penalty: float, precision: float) -> float:
    """The t that minimizes P(t w, t b), rounded up. It makes a separating hyperplane feasible.

    `penalty` is g(w). Its quadratic part grows like t^2, and the rest like t.
    """
    total, quadratic = (
        problem.total_weight,
        max(penalty - problem.penalty.piecewise_linear(point.w), 0.0),
    )
    slope, curvature = (penalty + quadratic) * total, 2 * quadratic * total
    products = problem.rows.minus_offset(point.scores)
    return 1.0 + _minimizers(problem, point.scores, products, 1e-4, slope, curvature, precision)[1]


def scale_to_margins(problem: AnyForm, w: Floats, b: float) -> float:
    """The least multiple of (w, b) that brings to 1 every margin that needs the model for that."""
    return float(problem.add_up(partial(_scale_to_margins, w, b))[0].value)


def intercept_is_pinned(problem: AnyForm, scores: Floats) -> bool:
    """A quick sufficient test for a unique b: some row sits well inside a curved part of phi."""
    loss = problem.loss
    return loss.strictly_convex or (loss.smooth and problem.add_up(_is_curved, scores)[0])


@dataclass(frozen=True)
class _Gathered:
    """Some rows as a line, or None if there are too many. Blocks of rows add up."""

    rows: Floats | None
    most: float

    def __add__(self, other: _Gathered) -> _Gathered:
        if self.rows is None or other.rows is None:
            return _Gathered(None, self.most)
        return self.of(np.hstack([self.rows, other.rows]), self.most)

    @classmethod
    def of(cls, rows: Floats, most: float) -> _Gathered:
        return cls(rows if rows.shape[1] <= most else None, most)


def _minimizers(
    problem: AnyForm,
    z: Floats,
    dz: Floats | None,
    reach: float,
    slope: float,
    curvature: float,
    precision: float,
) -> tuple[float, float]:
    """The interval of t that minimize S times the risk at z + t dz, plus a quadratic in t.

    `slope` and `curvature` are that quadratic's. Without dz, it is 1 and the interval is located
    at both ends. Otherwise only the upper end is.
    """
    code, most = problem.code, math.inf if problem.design.in_memory else _MOST_GATHERED
    for _ in range(12):
        job = partial(_changing, reach, most)
        near, others, size = problem.add_up(job, z) if dz is None else problem.add_up(job, z, dz)
        if near.rows is None:
            break
        width = min(precision, EPS * reach) if dz is None else max(precision, EPS * reach)
        settings = slope + others, _FLAT * size, curvature, reach, width, dz is None
        low, high = _roots(code, near.rows, *settings)
        if low > -0.99 * reach and high < 0.99 * reach:
            return low, high
        reach *= 100.0
    return 0.0, 0.0


def _scale_to_margins(w: Floats, b: float, block: AnyForm, first: int) -> tuple[Largest]:
    margins, required = block.y * block.design.scores(w, b), block.rows.required_margins
    needed = np.divide(required, margins, np.full(len(margins), math.inf), where=margins > 0)
    return (Largest(needed.max(where=(block.sample_weight > 0) & (required > 0), initial=0.0)),)


def _size_of_scores(block: AnyForm, first: int, z: Floats) -> tuple[float]:
    return (_sum_of_sizes(block.y, block.sample_weight, z),)


def _is_curved(block: AnyForm, first: int, z: Floats) -> tuple[bool]:
    return (_any_curved(block.code, block.y, block.sample_weight, z),)


def _changing(
    reach: float, most: float, block: AnyForm, first: int, z: Floats, dz: Floats | None = None
) -> tuple[Any, ...]:
    dz = np.empty(0) if dz is None else dz
    rows, slope, size = _changing_rows(block.code, block.y, block.sample_weight, z, dz, reach)
    return _Gathered.of(rows, most), slope, size


@kernel
def _roots(
    loss: LossCode,
    rows: Floats,
    slope: float,
    flat: float,
    curvature: float,
    reach: float,
    width: float,
    both_ends: bool,
) -> tuple[float, float]:
    """The ends of the interval in which the total slope is within `flat` of 0."""
    q, tilt = loss.smallest_q, flat + 1e-300
    high = line.root(loss, rows, q, slope - tilt, curvature, -reach, reach, 0.0, 0.0, width)
    if not both_ends:
        return high, high
    return line.root(loss, rows, q, slope + tilt, curvature, -reach, high, high, 0.0, width), high


@kernel
def _sum_of_sizes(y: Floats, s: Floats, z: Floats) -> float:
    total = 0.0
    for i in range(len(y)):
        total += abs(z[i]) + abs(y[i]) if s[i] != 0.0 else 0.0
    return total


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
def _changing_rows(
    loss: LossCode, y: Floats, s: Floats, z: Floats, dz: Floats, reach: float
) -> tuple[Floats, float, float]:
    """The line of the rows whose slope changes within the reach, and the others' slope and its
    size. An empty dz stands for ones.
    """
    chunk, near = np.zeros((line.FIELDS, _CHUNK)), np.empty((line.FIELDS, len(y)))
    count, others, sizes = 0, 0.0, 0.0
    for start in range(0, len(y), _CHUNK):  # a chunk stays in the cache
        length = min(_CHUNK, len(y) - start)
        for k in range(length):
            i = start + k
            chunk[line.Y, k], chunk[line.S, k], chunk[line.Z, k] = y[i], s[i], z[i]
            chunk[line.DZ, k] = dz[i] if len(dz) else 1.0
        found, slope, size = line.changing_rows(
            loss, chunk, int64(0), length, loss.smallest_q, -reach, reach
        )
        others, sizes = others + slope, sizes + size
        for k in found:
            for field in range(line.FIELDS):
                near[field, count] = chunk[field, k]
            count += 1
    return near[:, :count].copy(), others, sizes

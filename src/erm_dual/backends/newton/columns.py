"""Solves a wide lasso problem on a growing set of its columns.

Most weights of such a problem are 0. A column outside the set matters only if its |v_j| exceeds
l1_j, and one product with X finds all those.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats
from erm_dual.backends.frame import Frame
from erm_dual.backends.protocol import Run
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.compiled import loss_calls
from erm_dual.refinement.repair import feasible_multipliers

#: The points of a problem, from a start, each with a gap that seems to be below the given one.
type Solver = Callable[[CanonicalForm, Candidate | None, float], Iterator[Candidate]]

#: Below this many optional columns, all of them are used from the start.
_FEWEST = 400
#: A set has room for at least this many columns besides the support.
_ROOM = 50
#: While columns are missing, a set is solved to this share of the largest relative excess.
_ROUGH = 0.05


def optional_columns(problem: CanonicalForm) -> NDArray[np.bool_] | None:
    """The lasso columns whose bounds allow a weight of 0, if they are many."""
    columns, h = problem.penalty.lasso_columns, problem.penalty.separable
    if columns is None or h is None:
        return None
    columns = columns & (h.lower <= 0) & (h.upper >= 0)
    return columns if np.count_nonzero(columns) >= _FEWEST else None


def on_some_columns(
    frame: Frame, optional: NDArray[np.bool_], run: Run, start: Candidate | None, solve: Solver
) -> Iterator[Candidate]:
    """It ends when `solve` does, or the run is over."""
    problem, d, h = frame.problem, frame.design.d, frame.problem.penalty.separable
    assert h is not None
    point, is_warm = _first_point(frame, start), start is not None and start.w is not None
    # excess_j * distances_j is the distance from alpha to the constraint |v_j| <= l1_j.
    distances = h.l1 / (np.sqrt(frame.design.column_squares(problem.rows.shares)) + 1e-300)
    columns, excess, gap = np.empty(0, np.intp), _excess(frame, point.alpha), 2 * _ROUGH
    while True:
        assert point.w is not None
        before, is_needed = columns, ~optional | (point.w != 0)
        gap = min(gap / 2, _ROUGH * np.delete(excess, before).max(initial=0.0))
        count = min(int(is_needed.sum()) + max(int(np.count_nonzero(point.w)), _ROOM), d)
        priority = np.where(is_needed, np.inf, excess * distances)
        columns = np.sort(np.argpartition(-priority, count - 1)[:count])
        if gap <= run.tol:  # from here on columns only join, so that the sets cannot cycle
            columns = np.union1d(columns, before)
        inner_start = point._replace(w=point.w[columns]) if is_warm else None
        design, penalty = problem.design.columns(columns), problem.penalty.take(columns)
        for inner in solve(problem._replace(design=design, penalty=penalty), inner_start, gap):
            w, is_warm = np.zeros(d), True
            w[columns] = inner.w
            point = inner._replace(w=w)
            if not run.is_tracing:
                excess = _excess(frame, point.alpha)
                is_complete = gap <= run.tol and np.delete(excess, columns).max(initial=0.0) <= 0
                if not (is_complete or run.is_over(run.backend)):
                    break
            yield point
        else:
            return


def _first_point(frame: Frame, start: Candidate | None) -> Candidate:
    """With multipliers, which by default are minus the loss's slopes."""
    problem, (w, b, alpha) = frame.problem, start or Candidate()
    if w is None:
        w = problem.penalty.clip(np.zeros(frame.design.d))
        b = frame.candidate(w, frame.intercept_of(None), None).intercept
    if alpha is None:
        code, z = problem.code, problem.scores(w, b)
        alpha = loss_calls.steps(code, 0 * z, z, float(not problem.loss.smooth), problem.y)[0]
    return Candidate(w, b, feasible_multipliers(problem, alpha))


def _excess(frame: Frame, alpha: Floats | None) -> Floats:
    """For each column at 0, the share of l1_j by which v_j exceeds it where w_j is free to move."""
    h = frame.problem.penalty.separable
    assert h is not None
    assert alpha is not None
    v = frame.design.combine(frame.problem.rows.shares * alpha)
    outward = np.maximum(v * (h.upper > 0), -v * (h.lower < 0))
    return np.divide(outward, h.l1, np.zeros(len(v)), where=h.l1 > 0) - 1

"""Pictures of the rows in a plane: a decision boundary, and the witness that there is none."""

from typing import Any

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.errors import InputError
from erm_dual.kernels import Precomputed
from erm_dual.plots.canvas import (
    CLASS_STYLES,
    Axes,
    dots,
    draw_rows,
    legend_below,
    literal,
    new_axes,
    require_solution,
)
from erm_dual.problem import Problem
from erm_dual.solution import Solution

#: The scores are computed on a square grid with this many points a side.
_GRID = 200
_RING: dict[str, Any] = {"marker": "o", "color": "k", "fillstyle": "none", "markeredgewidth": 0.8}
_TAG: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "small"}


def boundary(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """A classifier on two features: its boundary, the margins at -1 and +1, and the support."""
    problem = require_solution(solution).problem
    if problem.classes is None:
        raise InputError(f"a boundary needs a classification loss, not {problem.loss.name}")
    if isinstance(problem.kernel, Precomputed):
        raise InputError("a boundary needs the rows themselves, which a precomputed kernel lacks")
    if problem.offset is not None:
        raise InputError("a boundary needs a problem without offsets, which give each row its own")
    if problem.X.shape[1] != 2:
        raise InputError(f"a boundary needs X with two columns, not {problem.X.shape[1]}")
    points = _dense(problem.X)
    low, high = points.min(axis=0), points.max(axis=0)
    pad = np.where(high > low, 0.08 * (high - low), 1.0)
    grid = np.meshgrid(*np.linspace(low - pad, high + pad, _GRID).T)
    scores = solution.decision_function(np.stack(grid, -1).reshape(-1, 2)).reshape(_GRID, _GRID)

    (ax,) = new_axes(ax)
    reach = np.abs(scores).max() + 1
    ax.contourf(*grid, scores, [-reach, 0, reach], colors=["C0", "C1"], alpha=0.1)
    draw_rows(ax, problem, *points.T)
    if not problem.loss.never_flat:  # else every row is in the support, and 1 is no special margin
        label = f"support ({len(solution.support)} rows)"
        x, y = points[solution.support].T
        dots(ax, x, y, len(points), 2.0, label=label, **_RING)
    for levels, line, label in (([0], "-", "boundary"), ([-1, 1], "--", "margins")):
        levels = [level for level in levels if scores.min() < level < scores.max()]
        if levels:
            ax.contour(*grid, scores, levels, colors="k", linestyles=line, linewidths=1.1)
            ax.plot([], [], line, color="k", linewidth=1.1, label=label)
    _name_axes(ax, problem)
    legend_below(ax, columns=5)
    return ax


def witness(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """Why no hyperplane separates the classes: a point that is a mixture of the rows of each.

    Without an intercept, the origin is a mixture of the points y x. More than two columns are
    projected on the plane in which the witness spreads most; a projection keeps every mixture.
    With a kernel, the rows of its Gram matrix stand in for the x.
    """
    problem, found = require_solution(solution, feasible=False).problem, solution.witness
    if found is None:
        raise InputError(f"this solution is {solution.status}, so it has no witness")
    design, sign = problem.design, 1.0 if problem.intercept else problem.y[:, None]
    plane = np.eye(design.d, 2)
    if design.d > 2:
        rows = _dense(design.take(found.rows))
        directions = np.linalg.svd(rows - problem.intercept * rows.mean(axis=0), False)[2][:2]
        plane[:, : len(directions)] = directions.T
    points = sign * np.column_stack([design.scores(column.copy()) for column in plane.T])
    chosen = points[found.rows]
    meeting = found.weights @ chosen

    (ax,) = new_axes(ax)
    draw_rows(ax, problem, *points.T, alpha=0.35)
    for row, point, y, weight in zip(found.rows, chosen, found.y, found.weights, strict=True):
        style = CLASS_STYLES[int(y)]
        if found.reach is None:
            ax.plot(*np.stack([point, meeting]).T, color=style["color"], linewidth=1.2)
        ax.plot(*point, markersize=6 + 12 * weight**0.5, markeredgecolor="k", **style)
        if len(chosen) <= 6:  # one class is named above its points, and the other below
            text = f"row {row}"
            ax.annotate(text, point, (0, 14 * y), textcoords="offset points", **_TAG)
    if found.reach is None:
        label = "a mixture of either class" if problem.intercept else "0, a mixture of the y x"
        ax.plot(*meeting, "X", color="k", markersize=9, label=label)
        ax.set_title(f"No hyperplane separates these {len(chosen)} rows")
    else:  # bounds or offsets take part, and the classes need not meet
        ax.set_title(f"These rows' mean margin is at most {found.reach:.3g}")
    ax.margins(0.12)
    _name_axes(ax, problem, is_witness=True)
    legend_below(ax)
    return ax


def _dense(X: Matrix) -> Floats:
    return np.asarray(X if isinstance(X, np.ndarray) else X.toarray(), np.float64)


def _name_axes(ax: Axes, problem: Problem, is_witness: bool = False) -> None:
    columns = problem.design.d if is_witness else 2
    prefix = "y * " if is_witness and not problem.intercept else ""
    names = problem.feature_names or ["column 0", "column 1"]
    if columns > 2 or (is_witness and problem.kernel is not None):
        names = ["first direction", "second direction"]
    ax.set_xlabel(prefix + literal(names[0]))
    ax.set_ylabel(prefix + literal(names[1]) if columns > 1 else "")

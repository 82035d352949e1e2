"""The coefficients along a path."""

from collections.abc import Iterable

import numpy as np

from erm_dual.errors import InputError
from erm_dual.plots.canvas import Axes, legend_below, literal, log_x, new_axes, require_solution
from erm_dual.solution import Solution

#: The largest coefficients get a colour and a name, and up to this many in all are drawn.
_NAMED, _DRAWN = 9, 500


def path(solutions: Iterable[Solution], *, ax: Axes | None = None) -> Axes:
    """Each entry of w (of coef, with a kernel) against lam, for what `ed.path` returns."""
    listed = solutions if isinstance(solutions, Iterable) else []
    points = [require_solution(solution, reads_rows=False) for solution in listed]
    if len({len(point.certificate.primal.w) for point in points}) != 1:
        raise InputError("solutions must be a list of solutions of one problem, as from ed.path")
    points.sort(key=lambda point: point.problem.lam)
    problem, lams = points[0].problem, [point.problem.lam for point in points]
    W = np.array([point.certificate.primal.w for point in points])
    largest = np.argsort(-np.abs(W).max(axis=0), kind="stable")[:_DRAWN]
    (ax,) = new_axes(ax)
    for j in largest[:_NAMED]:
        name = problem.feature_names[j] if problem.feature_names else f"column {j}"
        name = name if problem.kernel is None else f"row {j}"
        ax.plot(lams, W[:, j], ".-", markersize=3, linewidth=1.3, label=literal(name))
    ax.plot(lams, W[:, largest[_NAMED:]], color="0.8", linewidth=0.6, zorder=1)
    ax.axhline(0.0, color="k", linewidth=0.5)
    ax.set(xlabel="lam", ylabel="w" if problem.kernel is None else "coef")
    if W.shape[1] > _DRAWN:
        ax.set_title(f"The {_DRAWN} largest of {W.shape[1]} coefficients")
    log_x(ax)
    if lams[0] == 0 < lams[-1]:  # the axis is linear up to the first positive lam
        ax.set_xscale("symlog", linthresh=min(filter(None, lams)))
    legend_below(ax)
    return ax

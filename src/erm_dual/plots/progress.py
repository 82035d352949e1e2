"""Pictures against time: one solve's values and gap, and several solvers' accuracy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from erm_dual.arrays import EPS
from erm_dual.plots.canvas import Axes, legend_below, literal, log_x, new_axes, require_solution
from erm_dual.solution import Solution


def convergence(solution: Solution, *, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """P and D closing in on each other, and beside them the relative gap, against time."""
    history = require_solution(solution, feasible=False, reads_rows=False).history
    values, gaps = new_axes(axes, 2)
    seconds = np.array([record.seconds for record in history])
    proved = np.array([record.certified for record in history], dtype=bool)
    primal = np.array([record.primal_value for record in history])
    dual = np.array([record.dual_value for record in history])
    gap = np.maximum(np.abs([record.relative_gap for record in history]), EPS)
    sound = proved | (dual <= solution.primal_value)  # no dual point has a value above P
    for ax, times, series, label, color in (
        (values, seconds, primal, "primal value", "C3"),
        (values, seconds[sound], dual[sound], "dual value", "C0"),
        (gaps, seconds, gap, "running gap", "k"),
    ):
        ax.plot(times, series, ".-", color=color, linewidth=1.0, label=label)
    for ax, series in ((values, np.stack([primal, dual], 1)), (gaps, gap[:, None])):
        times = np.repeat(seconds[proved], series.shape[1])
        ax.plot(times, series[proved].ravel(), "o", color="C2", fillstyle="none", label="certified")
    if 0 < (best := solution.primal_value) < np.inf:  # early values can be off by any factor
        low, high = values.get_ylim()
        values.set_ylim(max(low, -0.1 * best), min(high, 3 * best))
    gaps.axhline(solution.tol, color="0.6", linestyle="--", linewidth=0.8, label="tol")
    values.set(ylabel="objective", title="Primal and dual values")
    gaps.set(ylabel="(P - D) / P", yscale="log", title=f"{solution.status}, by {solution.backend}")
    for ax in (values, gaps):
        ax.set(xlabel="seconds", xlim=(0.0, None))
        ax.locator_params(axis="x", nbins=5)
        legend_below(ax)
    return [values, gaps]


def accuracy(
    curves: Mapping[str, Sequence[tuple[float, float]]],
    targets: Sequence[float] = (),
    *,
    ax: Axes | None = None,
    styles: Mapping[str, Mapping[str, Any]] | None = None,
) -> Axes:
    """Each name's points (seconds, relative gap or suboptimality), and a line through its best.

    Whatever is far more accurate than the finest target is drawn at the foot of the picture.
    """
    (ax,) = new_axes(ax)
    floor = 1e-4 * min(targets, default=1e-6)
    for k, (name, points) in enumerate(curves.items()):
        if points:
            seconds, gaps = np.array(sorted(points), dtype=float).T
            gaps = np.clip(np.nan_to_num(gaps, nan=10), floor, 10)
            style: dict[str, Any] = {"color": f"C{k % 10}", "marker": "osD^v"[k % 5]}
            style |= {"markersize": 3.5, "linewidth": 1.0, **(styles or {}).get(name, {})}
            best = gaps <= np.minimum.accumulate(gaps)
            ax.plot(seconds[best], gaps[best], label=literal(name), **style)
            ax.plot(seconds[~best], gaps[~best], linestyle="none", alpha=0.4, **style)
    for target in targets:
        ax.axhline(target, color="0.7", linewidth=0.6, zorder=0)
    ax.set(yscale="log", ylim=(floor / 3, 30))
    ax.set(xlabel="seconds", ylabel="relative gap, or true suboptimality")
    if any(curves.values()):
        log_x(ax)
        legend_below(ax, columns=4)
    return ax

"""Pictures of progress: one solve's values and gap, and several solvers' accuracy and times."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from erm_dual.arrays import EPS
from erm_dual.errors import InputError, unknown_name
from erm_dual.plots.canvas import Axes, legend_below, literal, log_x, new_axes, require_solution
from erm_dual.solution import Solution

_AXES = {"time": ("seconds", "seconds"), "passes": ("passes", "passes over the data")}
_LINE_STYLES = ("-", "--", "-.", ":")


def convergence(
    solution: Solution, x: str = "time", *, axes: Sequence[Axes] | None = None
) -> list[Axes]:
    """P and D closing in on each other, and beside them the relative gap.

    `x` is "time" or "passes". Only a solve with `trace=True` has P and D for every iteration.
    """
    history = require_solution(solution, feasible=False, reads_rows=False).history
    if x not in _AXES:
        raise unknown_name("x", x, _AXES)
    field, label = _AXES[x]
    at = np.array([getattr(record, field) for record in history])
    if x == "passes" and not at.any():
        raise InputError(
            f"x='passes' needs a native backend's passes, and {solution.backend} made none"
        )
    values, gaps = new_axes(axes, 2)
    true = np.array([record.certified for record in history], dtype=bool)
    gap = np.maximum([record.relative_gap for record in history], EPS)
    for name, color in (("primal", "C3"), ("dual", "C0")):
        series = [getattr(record, f"{name}_value") for record in history if record.certified]
        values.plot(at[true], series, ".-", color=color, linewidth=1.0, label=f"{name} value")
    if not true.all():
        gaps.plot(at[~true], gap[~true], ".:", color="0.5", linewidth=1.0, label="estimated gap")
        values.set_xlim(0.0, 1.05 * at.max())
    gaps.plot(at[true], gap[true], ".-", color="k", linewidth=1.0, label="certified gap")
    if 0 < (best := solution.primal_value) < np.inf:  # early values can be off by any factor
        low, high = values.get_ylim()
        values.set_ylim(max(low, -0.1 * best), min(high, 3 * best))
    gaps.axhline(solution.tol, color="0.6", linestyle="--", linewidth=0.8, label="tol")
    hint = "" if true.all() else " (for all, pass trace=True)"
    values.set(ylabel="objective", title=f"Primal and dual values{hint}")
    gaps.set(ylabel="(P - D) / P", yscale="log", title=f"{solution.status}, by {solution.backend}")
    for ax in (values, gaps):
        ax.set(xlabel=label, xlim=(0.0, None))
        ax.locator_params(axis="x", nbins=5)
        legend_below(ax)
    return [values, gaps]


def profile(ratios: Mapping[str, Sequence[float]], *, ax: Axes | None = None) -> Axes:
    """A performance profile, from each solver's time over the fastest one's on each problem."""
    (ax,) = new_axes(ax)
    end = 1.5 * max([2.0, *(r for row in ratios.values() for r in row if r < np.inf)])
    for k, (name, row) in enumerate(ratios.items()):
        factors = np.unique([1.0, end, *(ratio for ratio in row if ratio < np.inf)])
        shares = np.searchsorted(np.sort(row), factors, side="right") / len(row)
        style = _LINE_STYLES[k % len(_LINE_STYLES)]
        ax.step(factors, shares, style, where="post", color=f"C{k % 10}", label=literal(name))
    log_x(ax)
    ax.set(xlim=(1.0, end), xlabel="time, over the fastest solver's")
    ax.set(ylim=(-0.02, 1.02), ylabel="share of the problems solved")
    legend_below(ax, columns=4)
    return ax


def accuracy(
    curves: Mapping[str, Sequence[tuple[float, float]]],
    targets: Sequence[float] = (),
    *,
    ax: Axes | None = None,
    styles: Mapping[str, Mapping[str, Any]] | None = None,
) -> Axes:
    """Each name's points (seconds, suboptimality), and a line through its best.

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
    ax.set(xlabel="seconds", ylabel="(P - P*) / P*")
    if any(curves.values()):
        log_x(ax)
        legend_below(ax, columns=4)
    return ax

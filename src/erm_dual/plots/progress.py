"""Pictures against time: one solve's values and gap, and several solvers' accuracy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from erm_dual.plots.canvas import legend_below, literal, log_x, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def accuracy(
    curves: Mapping[str, Sequence[tuple[float, float]]],
    targets: Sequence[float] = (),
    *,
    ax: "Axes | None" = None,
    styles: Mapping[str, Mapping[str, Any]] | None = None,
) -> "Axes":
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

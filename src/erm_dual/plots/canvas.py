"""What all the pictures share: matplotlib, which is optional, and the look of axes and legends."""

from typing import TYPE_CHECKING, Any

from erm_dual.errors import Error, InputError
from erm_dual.problem import Problem
from erm_dual.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

#: The colour and marker of the labels -1 and +1.
CLASS_STYLES: dict[int, dict[str, Any]] = {
    -1: {"color": "C0", "marker": "o"},
    1: {"color": "C1", "marker": "s"},
}


class MissingExtraError(Error, ImportError):
    """An optional package is not installed."""


def require_solution(solution: Any, *, feasible: bool = True, reads_rows: bool = True) -> Solution:
    if not isinstance(solution, Solution):
        raise InputError(f"this picture takes what solve returns, not a {type(solution).__name__}")
    if reads_rows and solution.problem.is_chunked:
        raise InputError("this picture needs the rows in memory, and they are Dask input")
    if feasible and solution.status == "infeasible":
        raise InputError(
            "the problem is infeasible, so there is no model to draw; draw its witness"
        )
    return solution


def new_axes(ax: Any, count: int = 1) -> list[Axes]:
    """The caller's axes, or those of a new pyplot figure, side by side."""
    if ax is not None:
        return [ax] if count == 1 else list(ax)
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise MissingExtraError(
            "pictures need matplotlib: pip install matplotlib, or erm-dual[plots]"
        ) from error
    size = (7.0, 4.6) if count == 1 else (5.0 * count, 4.2)
    return list(pyplot.subplots(1, count, figsize=size, layout="constrained", squeeze=False)[1][0])


def dots(ax: Axes, x: Any, y: Any, among: int, scale: float = 1.0, **style: Any) -> None:
    """Unconnected markers, smaller the more of them the picture holds."""
    size = scale * min(5.0, max(1.0, 80 / among**0.5))
    style = {"markersize": size, "markeredgewidth": 0.0, "rasterized": among > 5000} | style
    ax.plot(x, y, linestyle="none", **style)


def draw_rows(ax: Axes, problem: Problem, x: Any, y: Any, **style: Any) -> None:
    """A dot at (x_i, y_i) for each row of positive weight, by class if there are classes."""
    counted = problem.sample_weight > 0
    if problem.classes is None:
        dots(ax, x[counted], y[counted], len(x), marker="o", label="rows", **style)
        return
    for name, (sign, look) in zip(problem.classes, CLASS_STYLES.items(), strict=True):
        own = counted & (problem.y == sign)
        dots(ax, x[own], y[own], len(x), label=literal(name), **look, **style)


def legend_below(ax: Axes, columns: int = 3) -> None:
    """Under the x label, where it can cover no data. A figure that makes no room gets it inside."""
    from matplotlib.transforms import ScaledTranslation

    if ax.figure.canvas.figure.get_layout_engine() is None:
        ax.legend(fontsize="small")
        return
    below = ScaledTranslation(0.0, -0.45, ax.figure.dpi_scale_trans)  # in inches
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0.0),
        bbox_transform=ax.transAxes + below,
        ncols=columns,
        frameon=False,
        fontsize="small",
    )


def log_x(ax: Axes) -> None:
    """A logarithmic x axis whose labels never collide. Call it once the data are drawn."""
    from matplotlib import ticker

    ax.set_xscale("log")
    low, high = sorted(ax.get_xlim())
    if high < 10 * low:  # at least a decade, so that there are round numbers to show
        middle = (low * high) ** 0.5
        ax.set_xlim(middle / 10**0.5, middle * 10**0.5)
    steps = (1, 2, 5) if high < 50 * low else (1, 3) if high < 1000 * low else (1,)
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
    ax.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def literal(text: object) -> str:
    """A user's name for something, kept from being read as mathematics or markup."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped  # legends hide those

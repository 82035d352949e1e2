"""What all the pictures share: matplotlib, which is optional, and the look of axes and legends."""

from typing import TYPE_CHECKING, Any

from erm_dual.errors import Error

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MissingExtraError(Error, ImportError):
    """An optional package is not installed."""


def new_axes(ax: Any, count: int = 1) -> "list[Axes]":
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


def legend_below(ax: "Axes", columns: int = 3) -> None:
    """Under the x label, where it can cover no data."""
    from matplotlib.transforms import ScaledTranslation

    below = ScaledTranslation(0.0, -0.45, ax.figure.dpi_scale_trans)  # in inches
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0.0),
        bbox_transform=ax.transAxes + below,
        ncols=columns,
        frameon=False,
        fontsize="small",
    )


def log_x(ax: "Axes") -> None:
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
    """A user's name for something, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")

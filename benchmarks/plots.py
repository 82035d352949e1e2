"""Gap-against-time pictures of a race."""

from pathlib import Path

from matplotlib.figure import Figure

FLOOR = 1e-10
ROWS, COLUMNS = 3, 4


def plot_gaps(results: list[dict], folder: Path) -> None:
    """A panel for each case: our running gap, and the suboptimality of each run of each peer."""
    names = sorted({name for result in results for name in result["peers"]})
    styles = {
        name: {"color": f"C{k % 10}", "marker": "os"[k // 10 % 2]} for k, name in enumerate(names)
    }
    for page, first in enumerate(range(0, len(results), ROWS * COLUMNS), 1):
        figure = Figure(figsize=(4 * COLUMNS, 3 * ROWS), layout="constrained")
        for k, result in enumerate(results[first : first + ROWS * COLUMNS], 1):
            axes = figure.add_subplot(
                ROWS, COLUMNS, k, xscale="log", yscale="log", ylim=(FLOOR / 2, 10)
            )
            # The history's clock starts after the input checks; end it at the whole call's time.
            checks = max(0.0, min(result["ours"][-1], 1e9) - result["history"][-1][0])
            _draw(
                axes,
                [(t + checks, gap) for t, gap in result["history"]],
                "erm_dual",
                color="k",
                marker=".",
            )
            for name, points in result["peers"].items():
                _draw(axes, sorted(points), name, markersize=3, linewidth=0.8, **styles[name])
            axes.axhline(1e-6, color="0.7", linewidth=0.5)
            axes.set_title(result["case"], fontsize=9)
            axes.tick_params(which="both", labelsize=7)
            axes.legend(fontsize=6)
        figure.supxlabel("seconds")
        figure.supylabel("our relative gap; a peer's true suboptimality")
        figure.savefig(folder / f"gaps_{page}.png", dpi=90)


def _draw(axes, points, label, **style) -> None:
    if points:
        axes.plot(
            [t for t, _ in points], [max(gap, FLOOR) for _, gap in points], label=label, **style
        )

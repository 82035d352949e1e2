"""Gap-against-time pictures of a race."""

from pathlib import Path

from matplotlib.figure import Figure
from timing import US

import erm_dual as ed
from erm_dual.comparison import Comparison
from erm_dual.comparison.timing import TARGETS

ROWS, COLUMNS = 3, 4


def plot_gaps(results: list[Comparison], folder: Path) -> None:
    """A panel for each case: the gaps that we proved, and the suboptimality of the peers' runs."""
    names = sorted({name for result in results for name in result.trials})
    styles = {
        name: {"color": f"C{k % 10}", "marker": "os"[k // 10 % 2]} for k, name in enumerate(names)
    }
    styles[US] = {"color": "k", "marker": ".", "linewidth": 1.6}
    for page, first in enumerate(range(0, len(results), ROWS * COLUMNS), 1):
        figure, lines = Figure(figsize=(4 * COLUMNS, 3 * ROWS + 1), layout="constrained"), {}
        for k, result in enumerate(results[first : first + ROWS * COLUMNS], 1):
            axes = figure.add_subplot(ROWS, COLUMNS, k)
            ed.plots.accuracy(result.curves, TARGETS, ax=axes, styles=styles)
            axes.set_title(result.problem, fontsize=9)
            axes.set_ylabel("")
            axes.tick_params(labelsize=8)
            axes.get_legend().remove()  # one legend serves the page
            lines |= {line.get_label(): line for line in axes.get_legend_handles_labels()[0]}
        figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=8)
        figure.supylabel("our relative gap; a peer's true suboptimality")
        figure.savefig(folder / f"gaps_{page}.png", dpi=90)

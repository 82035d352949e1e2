"""Redraws the kinds of figure in the SDCA paper (Shalev-Shwartz and Zhang, JMLR 14, 2013).

Rows are scaled to unit length, as the paper's bounds assume. Each curve comes from trace=True.
"""

import re
import warnings
from pathlib import Path

import datasets
import numpy as np
from matplotlib.figure import Figure
from options import data_parser
from sklearn.preprocessing import normalize

import erm_dual as ed

LAMS, ORDERS = (1e-3, 1e-4, 1e-5, 1e-6), ("uniform", "permutation", "cyclic")
PASSES, FLOOR = 60, 1e-12
LOSSES = {"smoothed hinge": ed.losses.SmoothedHinge(gamma=1.0), "hinge": ed.losses.Hinge()}


def gaps(problem: ed.Problem, order: str) -> tuple[list[float], list[float]]:
    """The passes over the data, and P - D after each."""
    backend = ed.SDCA(order, shrinking=False)
    history = ed.solve(problem, backend, FLOOR, max_iter=PASSES, trace=True).history
    return [r.passes for r in history], [r.primal_value - r.dual_value for r in history]


def bound(problem: ed.Problem, passes: np.ndarray) -> np.ndarray:
    """The paper's bound on the expected gap of uniform sampling, solved for that gap."""
    n, lam, steps = len(problem.y), problem.lam, passes * len(problem.y)
    if problem.loss.smooth:  # Theorem 5: T >= k log(k / gap)
        k = n + 1 / (lam * problem.loss.gamma)
        return k * np.exp(-steps / k)
    # Theorem 2, for an average of late iterates: T >= max(0, n log(lam n / 2)) + n + 20 / (lam gap)
    late = steps - max(0.0, np.ceil(n * np.log(lam * n / 2))) - n
    return np.where(late > 0, 20 / (lam * np.maximum(late, 1.0)), np.nan)


def draw(ax, curves: dict[str, tuple[ed.Problem, str]], title: str) -> None:
    """Each uniform curve gets its bound, dashed and in its colour."""
    passes = np.linspace(0, PASSES, 200)
    for k, (label, (problem, order)) in enumerate(curves.items()):
        ax.semilogy(*gaps(problem, order), color=f"C{k}", label=label)
        if order == "uniform":
            ax.semilogy(passes, bound(problem, passes), "--", color=f"C{k}", linewidth=0.9)
    ax.plot([], [], "k--", linewidth=0.9, label="the paper's bound")
    ax.set(title=title, xlabel="passes over the data", ylabel="P - D", xlim=(0, PASSES))
    ax.set_ylim(FLOOR if problem.loss.smooth else 1e-8, 1e7 if problem.loss.smooth else 1e3)
    ax.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3)


def figure_of(name: str, X, y) -> Figure:
    shuffled = np.random.default_rng(0).permutation(len(y))  # some sets are sorted by label
    X, y = normalize(X[shuffled]), y[shuffled]
    figure = Figure(figsize=(11, 8.5), layout="constrained")
    figure.suptitle(f"{name}: {X.shape[0]:,} rows, {X.shape[1]:,} columns")
    for (left, right), (title, loss) in zip(figure.subplots(2, 2), LOSSES.items(), strict=True):
        problems = {lam: ed.Problem(X, y, loss, lam=lam) for lam in LAMS}
        by_lam = {f"lam = {lam:g}": (problem, "uniform") for lam, problem in problems.items()}
        draw(left, by_lam, f"{title}, uniform sampling")
        by_order = {order: (problems[LAMS[2]], order) for order in ORDERS}
        draw(right, by_order, f"{title}, lam = {LAMS[2]:g}")
    return figure


def main() -> None:
    parser = data_parser(__doc__, only="news20|a9a|generated_text")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", ed.ConvergenceWarning)  # most curves end at max_iter
    for name in datasets.available(options.data):
        if re.search(options.only, name):
            is_text = datasets.is_text(datasets.prepared(options.data, name, "raw")[0])
            X, y = datasets.prepared(options.data, name, "tf-idf" if is_text else "raw")
            figure_of(name, X, y).savefig(path := options.out / f"sdca_{name}.png", dpi=90)
            print(path)


if __name__ == "__main__":
    main()

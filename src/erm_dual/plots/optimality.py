"""The KKT conditions as a picture: each row's multiplier lies on the graph of -phi'."""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.compiled import loss_calls
from erm_dual.plots.canvas import Axes, draw_rows, legend_below, new_axes, require_solution
from erm_dual.problem import Problem
from erm_dual.solution import Solution


def multipliers(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """Multipliers against margins, or against residuals, over the curve where KKT puts them."""
    problem = require_solution(solution).problem
    y, z, alpha = problem.y, solution.certificate.primal.scores, solution.alpha
    (ax,) = new_axes(ax)
    draw_rows(ax, problem, *_coordinates(problem, y, z, alpha), alpha=0.7)
    y, z, alpha = (x[problem.sample_weight > 0] for x in (y, z, alpha))
    if problem.classes is None:
        ax.set(xlabel="residual: prediction - $y_i$", ylabel=r"multiplier $\alpha_i$")
    else:
        ax.set(xlabel="margin $y_i z_i$", ylabel=r"multiplier $y_i \alpha_i$")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # the rows set the view, not the curve
    for label, row in (("KKT: minus the loss's slope", y.argmax()), (None, y.argmin())):
        ax.plot(*_graph(problem, y[row], z, y, alpha), "k", linewidth=0.8, zorder=1, label=label)
    ax.set_title(f"{len(solution.support)} of {len(y)} rows are in the support")
    legend_below(ax)
    return ax


@np.errstate(over="ignore")
def _coordinates(problem: Problem, y: Floats, z: Floats, alpha: Floats) -> tuple[Floats, Floats]:
    if problem.loss.classification:
        return y * z, y * alpha
    return problem.loss.prediction(z) - y, alpha


def _graph(
    problem: Problem, target: float, z: Floats, y: Floats, alpha: Floats
) -> tuple[Floats, Floats]:
    """The pairs with -alpha a subgradient of phi at z, for one target, kinks included.

    For any t, a = step(0, t, q) and z = t + q a are such a pair, and t sweeps them all.
    """
    reach = 2 * float(np.abs(z).max() + np.abs(y).max()) or 1.0
    q = reach / (float(np.abs(alpha).max()) or 1.0)
    t = np.linspace(-2.5 * reach, 2.5 * reach, 20_001)
    targets = np.full(len(t), target)
    a = loss_calls.steps(problem.code, np.zeros(len(t)), t, q, targets)[0]
    return _coordinates(problem, targets, t + q * a, a)

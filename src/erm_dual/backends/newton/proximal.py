"""The Newton direction under l1 and bounds: it minimizes the quadratic model plus h itself.

An active-set method does that. It solves for the coordinates that are off their kinks, clips the
step to the pieces on which h is linear and, once nothing is clipped, frees those that want to move.
"""

import numpy as np

from erm_dual.arrays import Floats, Indices
from erm_dual.backends.linear_algebra import cholesky_solver
from erm_dual.backends.newton.hessian import symmetric
from erm_dual.backends.newton.risk import Model, Settings
from erm_dual.backends.newton.systems import Systems
from erm_dual.canonical.metric import Diagonal
from erm_dual.canonical.separable import Separable

#: Up to this many columns the whole Hessian is formed. Beyond, only that of the free ones.
_NARROW = 400
#: The same for a lasso, whose columns were chosen so that about half of them are free.
_NARROW_LASSO = 1200
#: Far from the optimum, it stops once freeing coordinates gains less than this share.
_ENOUGH = 0.03


def formed_model(G: Floats) -> Model:
    def solve(free: Indices, gradient: Floats) -> Floats:
        return -cholesky_solver(lambda: G.take(free, 0).take(free, 1))(gradient)

    return Model(G.dot, solve, 30 + 2 * len(G))


def model_of(
    systems: Systems, h: Floats, settings: Settings, is_lasso: bool
) -> tuple[Model, Floats]:
    """The Hessian for these curvatures h, and the rows' weights in it."""
    problem, d, (ridge, idle, _, _) = systems.problem, systems.design.d, settings
    if d <= (_NARROW_LASSO if is_lasso else _NARROW):
        G = symmetric(systems.hessian.total(h), problem.metric, ridge, idle)
        return formed_model(G), systems.hessian.weights

    rows = np.flatnonzero(h != 0) if h.any() else np.zeros(1, np.intp)
    design, s, diagonal = systems.design.subset(rows), systems.s[rows], problem.metric.diagonal
    c = s * h[rows]

    def apply(x: Floats) -> Floats:
        weighted = c * design.scores(x[:d], float(x[d:].sum()))
        last = weighted.sum() if c.any() else idle * x[-1]
        return problem.free.appended(ridge * diagonal * x[:d] + design.combine(weighted), last)

    def solve(free: Indices, gradient: Floats) -> Floats:
        columns = free[free < d]
        if len(columns) == 0:
            return -gradient / (c.sum() or idle)
        face = problem.with_metric(Diagonal(diagonal[columns]))
        narrower = Systems(face, design.columns(columns), s)
        return narrower.direction(h[rows], gradient, *settings)[0]

    return Model(apply, solve, 14), h


def direction(
    model: Model, h: Separable, point: Floats, gradient: Floats, ridges: Floats, floor: float
) -> tuple[Floats, float, float]:
    """The direction, a bound on what it leaves to gain, and the share of its solves that it used.

    `ridges` is the Hessian's least part. Here h covers every entry of the point, and is on the
    gradient's scale.
    """
    x, gained, before, is_settled = point, 0.0, 0.0, True
    for count in range(model.most_solves + 1):
        left, right = h.slopes(x)
        steepest = np.minimum(gradient + right, 0.0) + np.maximum(gradient + left, 0.0)
        at_stake = steepest**2 / (2 * ridges)
        is_enough = gained > 1e3 * floor and gained - before < _ENOUGH * gained
        if count == model.most_solves or (
            is_settled and count and (at_stake.sum() < floor or is_enough)
        ):
            break
        is_free = left == right
        if is_settled:  # at most double the free set, with the coordinates that stand to gain most
            wanting, room = np.flatnonzero(~is_free & (steepest != 0)), 200 + int(is_free.sum())
            is_free[wanting[np.argsort(-at_stake[wanting])[:room]]], before = True, gained
        free, step = np.flatnonzero(is_free), np.zeros(len(x))
        if len(free):
            step[free] = model.solve(free, steepest[free])
        moved, change, gain = _search(model, x, step, steepest, *h.piece(x, steepest < 0))
        if gain == 0 and is_settled:
            break
        is_settled = gain == 0 or bool((moved == x + step).all())
        x, gradient, gained = moved, gradient + change, gained + gain
    return x - point, float(at_stake.sum()), count / model.most_solves


def _search(
    model: Model, x: Floats, step: Floats, steepest: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats, float]:
    """The first clipped step that descends, the change of the gradient, and the gain.

    One of those tried ends just on the nearest kink, so that the search cannot creep up to it.
    """
    reach = np.where(step > 0, high - x, low - x) / step
    nearest, t = float(np.min(reach[reach > 0], initial=1.0)) * (1 + 1e-12), 1.0
    for _ in range(40):
        moved = np.clip(x + t * step, low, high)
        change = model.apply(moved - x)
        if (gain := -float((steepest + 0.5 * change).dot(moved - x))) > 0:
            return moved, change, gain
        t = nearest if t / 3 < nearest < t else t / 3
    return x, np.zeros(len(x)), 0.0

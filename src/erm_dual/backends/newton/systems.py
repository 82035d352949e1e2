"""Chooses the cheapest way to each Newton direction. Costs are in entries read."""

import math
from functools import cached_property

import numpy as np

from erm_dual import costs
from erm_dual.arrays import Floats
from erm_dual.backends.linear_algebra import MAX_SIZE
from erm_dual.backends.newton.active import ActiveSystem
from erm_dual.backends.newton.hessian import Hessian, row_cost
from erm_dual.backends.protocol import Run
from erm_dual.canonical import CanonicalForm
from erm_dual.sources.design import Design

_MAX_ITERATIONS = 2000
#: CG stops once the model's error is this share of its decrease.
_PRECISION = 0.05
#: An exact direction is worth so many of those. For a quadratic loss it ends the solve.
_WORTH, _QUADRATIC_WORTH = 2.5, 6.0


def system_costs(design: Design, active: float) -> tuple[float, float, float]:
    """Of factoring in w, of factoring in the active rows, and of one iteration of CG."""
    d, entries = design.d, active * design.entries / design.n
    in_w = active * row_cost(design) / 3 + costs.factoring(d)  # a third of the rows are stale
    products = active * entries / (1 if design.is_sparse else 18)
    in_rows = (
        costs.SYSTEM_CALLS + 4 * entries + products + costs.factoring(int(active)) + 10 * active**2
    )
    iteration = (
        costs.ITERATION_CALLS + entries * (3.0 if design.is_sparse else 0.7) + 20 * (active + d)
    )
    return (
        in_w if d <= MAX_SIZE else math.inf,
        in_rows if active <= MAX_SIZE else math.inf,
        iteration,
    )


class Systems:
    """The Newton systems over one set of rows, with weights s."""

    def __init__(self, problem: CanonicalForm, design: Design, s: Floats) -> None:
        self.problem, self.design, self.s = problem, design, s
        self.iterations = 8.0  # that CG is expected to need
        self._narrow = design.d <= 150

    @cached_property
    def hessian(self) -> Hessian:
        problem = self.problem
        return Hessian(self.design, problem.metric, self.s, self.design.d + problem.intercept)

    def direction(
        self, h: Floats, gradient: Floats, ridge: float, idle: float, floor: float, run: Run
    ) -> tuple[Floats, Floats]:
        """The Newton direction, and the rows' weights in the Hessian that gave it.

        An error of the model's minimum below `floor` is of no interest.
        """
        if not self._narrow:
            in_w, in_rows, iteration = system_costs(self.design, int(np.count_nonzero(h)))
            direct = min(in_w, in_rows)
            worth = _QUADRATIC_WORTH if self.problem.loss.quadratic else _WORTH
            iterative = costs.SYSTEM_CALLS + worth * self.iterations * iteration < direct
            if iterative or in_rows < in_w:
                system = ActiveSystem(self.problem, self.design, self.s * h, ridge, gradient, idle)
            if iterative:
                limit = min(_MAX_ITERATIONS, direct / iteration)
                direction, used = system.iterate(
                    _PRECISION, floor, lambda k: k < limit and run.time_left() > 0
                )
                self.iterations = 1.5 * used
                if used < limit or direct == math.inf:
                    return direction, h
            if in_rows < in_w:
                return system.solve_in_rows(), h
        return self.hessian.solve(h, ridge, gradient, idle), self.hessian.weights

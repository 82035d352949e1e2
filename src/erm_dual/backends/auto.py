"""The default backend: SDCA where it is likely to be quick, and Newton where it is not.

Every choice rests on counts of work, in entries read, and none on the clock, so that a result
can be reproduced.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from erm_dual.backends.frame import Frame
from erm_dual.backends.newton.backend import newton, through_row_space
from erm_dual.backends.newton.systems import costs
from erm_dual.backends.newton.working_set import STEP_OVERHEAD
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca import SDCA
from erm_dual.backends.sdca.backend import Ascent
from erm_dual.certificate.judge import Candidate
from erm_dual.problem import Problem

T = dict(verbose=False)


@dataclass(frozen=True)
class Auto:
    name = "auto"

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        frame = Frame(problem)
        start = yield from through_row_space(newton, frame, run, run.start)
        forecast = _Forecast(frame, run.tol)
        if forecast.favours_sdca:
            ascent = Ascent(frame, run, start, SDCA())
            yield from _ascend(ascent, forecast, run.tol)
            if ascent.relative_gap < 0.5 or start is None:
                start = ascent.candidate() if ascent.relative_gap < 0.5 else None
            if run.time_left() <= 0:
                yield ascent.candidate()
                return
        yield from newton(frame, run, start)


class _Forecast:
    """What each method should cost, from the shape of X and the size of its rows alone."""

    def __init__(self, frame: Frame, tol: float) -> None:
        problem, design, loss = frame.problem, frame.design, frame.problem.loss
        n, d, digits = design.n, design.d, -math.log10(tol)
        q = problem.design.magnitudes[0] * problem.C * problem.total_weight / n**2 / problem.metric.diagonal[0]
        tall = n / d
        sweep = 2 * design.work + 20 * n
        if loss.smooth:
            steps = 1 if loss.quadratic else 2 + digits / 2
            in_w, in_rows, iteration = costs(design, n)
            stiffness = q * (0.25 if loss.never_flat and loss.classification else 1.0)
            passes = 1 + digits * (0.8 + min(stiffness, tall**2))
            self.newton = steps * (sweep + min(in_w * (3 if loss.quadratic else 1.3), in_rows, 20 * iteration) + STEP_OVERHEAD)
        else:
            steps = 3 * digits * (1 + d / 100) ** 0.6
            in_w, in_rows, iteration = costs(design, min(n, 2 * d))
            passes = 2 + digits / 6 * min(q, tall**2) ** 0.7 * 3
            self.newton = 3 * (sweep + min(costs(design, n)[0], 20 * iteration)) + steps * (sweep / 8 + min(in_w, in_rows, 30 * iteration) + STEP_OVERHEAD)
        visit = 160 if loss.never_flat and loss.smooth and not loss.quadratic else 50
        self.sdca_pass = 3 * design.work + visit * n
        if design.work > 2e5:
            self.newton /= 1.6
        self.sdca = passes * self.sdca_pass
        self.favours_sdca = self.sdca < self.newton
        if T["verbose"]:
            print(f"sdca {self.sdca/2e6:.3g} newton {self.newton/2e6:.3g}", end=" ")


def _ascend(ascent: Ascent, forecast: _Forecast, tol: float) -> Iterator[Candidate]:
    """Run SDCA for as long as its rate of progress says that it will beat Newton."""
    newton = forecast.newton * ascent.pass_work / forecast.sdca_pass  # in the ascent's own units
    budget, before = max(3 * ascent.pass_work, min(newton / 2, 100 * ascent.pass_work)), (0.0, 1.0)
    while not ascent.finished:
        yield from ascent.candidates(budget)
        work, gap = ascent.work, min(ascent.relative_gap, 1.0)
        rate = math.log(before[1] / gap) / (work - before[0]) if 0 < gap < before[1] else 0.0
        if work > 4 * newton or (work > newton / 4 and not math.log(max(gap / tol, 1.0)) < rate * newton):
            return
        budget, before = 1.5 * work, (work, gap)

"""The default backend: SDCA where it is likely to be quick, and Newton where it is not.

Every choice rests on counts of work, in entries read, and none on the clock, so that a result
can be reproduced.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from erm_dual.backends.frame import Frame
from erm_dual.backends.newton.backend import newton, through_row_space
from erm_dual.backends.newton.systems import costs
from erm_dual.backends.newton.working_set import STEP_OVERHEAD
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca import SDCA
from erm_dual.backends.sdca.backend import Ascent
from erm_dual.certificate.judge import Candidate
from erm_dual.problem import Problem


@dataclass(frozen=True)
class Auto:
    name = "auto"

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        frame = Frame(problem)
        start = yield from through_row_space(newton, frame, run, run.start)
        forecast = _forecast(problem, run.tol)
        if forecast.sdca < forecast.newton and run.time_left() > 0:
            ascent = Ascent(frame, run, start, SDCA())
            yield from _ascend(ascent, forecast.newton / forecast.sdca_pass, run.tol)
            if run.time_left() <= 0 or run.history[-1].iteration >= (run.max_iter or math.inf):
                yield ascent.candidate()
                return
            start = ascent.candidate() if ascent.relative_gap < 0.5 else start
        yield from newton(frame, run, start)


class _Forecast(NamedTuple):
    sdca: float
    sdca_pass: float
    newton: float


def _forecast(problem: Problem, tol: float) -> _Forecast:
    """What each method should cost, from the shape of X and the size of its rows alone."""
    design, loss, digits = problem.design, problem.loss, -math.log10(tol)
    n, d, is_entropic = design.n, design.d, loss.smooth and loss.never_flat and not loss.quadratic
    # SDCA's typical q is its condition number, unless X is so wide that its rows are independent.
    q = design.mean_square_norm / (problem.lam * n * problem.metric.smallest_pivot)
    stiffness = min(q / 4 if is_entropic else q, (n / d) ** 2)
    passes = (
        1 + digits * (0.7 + stiffness**0.75)
        if loss.smooth
        else 3 + digits * (0.5 + 0.7 * stiffness**0.5)
    )
    sdca_pass = 2 * design.work + (160 if is_entropic else 40) * n

    def step(rows: float) -> float:
        in_w, in_rows, iteration = costs(design, rows)
        return min(in_w, in_rows, min(20 * (1 + q) ** 0.25, 300) * iteration) + STEP_OVERHEAD

    sweep = 1.5 * design.work + 20 * n
    newton = (2 if loss.quadratic else 2 + digits / 2) * (sweep + step(n))
    if not loss.smooth or (d > n and not loss.never_flat):  # it must find which rows are active
        newton += min(3 * digits * (1 + d / 100) ** 0.6, 100) * (sweep / 4 + step(min(n, 2 * d)))
    return _Forecast(passes * sdca_pass, sdca_pass, newton)


def _ascend(ascent: Ascent, rival_passes: float, tol: float) -> Iterator[Candidate]:
    """Run SDCA while its rate of progress says that it will beat a rival of so many passes."""
    rival = rival_passes * ascent.pass_work
    budget, before = max(3 * ascent.pass_work, rival / 3), (0.0, 1.0)
    while not ascent.finished:
        yield from ascent.candidates(budget)
        work, gap = ascent.work, min(ascent.relative_gap, 1.0)
        rate = math.log(before[1] / gap) / (work - before[0]) if 0 < gap < before[1] else 0.0
        if work > 4 * rival or (
            work > rival / 2 and not math.log(max(gap / tol, 2.0)) < rate * rival
        ):
            return
        budget, before = 1.6 * work, (work, gap)

"""The default backend: SDCA where it is likely to be quick, and Newton where it is not.

Every choice rests on counts of work, in entries read, and none on the clock, so that a result
can be reproduced.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from erm_dual import costs
from erm_dual.backends.frame import Frame, native_refusal
from erm_dual.backends.newton.backend import newton
from erm_dual.backends.newton.state import SolverState
from erm_dual.backends.newton.systems import system_costs
from erm_dual.backends.protocol import FormBackend, Run
from erm_dual.backends.sdca import SDCA
from erm_dual.backends.sdca.plain import PlainAscent
from erm_dual.backends.substitutions import suits_row_space
from erm_dual.canonical import Candidate, CanonicalForm

#: Where Newton costs more passes than this, a few of SDCA cost little, and beat any forecast.
_WORTH_A_TRY = 30
#: Up to this many cells of X, a conic solver follows where the native ones found no proof.
_CONIC_CELLS = 200_000


@dataclass(frozen=True)
class Auto:
    state: SolverState | None = None

    name = "auto"

    def refusal(self, problem: CanonicalForm) -> str | None:
        if (native := native_refusal(problem)) and (conic := _conic().refusal(problem)):
            return f"natively {native}, and otherwise {conic}"
        return None

    def candidates(self, problem: CanonicalForm, run: Run) -> Iterator[Candidate]:
        state = self.state or SolverState()
        if run.start is not None and state.predicted_by:
            run.reach(state.predicted_by, 0)
            yield from run.by("the path's prediction", [run.start])
        if not native_refusal(problem):
            yield from self._native(problem, run, state)
            # An interior-point method is the surest where the problem is nearly a linear program.
            is_small = problem.design.n * problem.design.d <= _CONIC_CELLS
            is_stopped = run.max_iter is not None or run.time_left() <= 0
            is_worth_a_try = is_small and not (is_stopped or problem.penalty.is_definite_quadratic)
            if not is_worth_a_try or _conic().refusal(problem):
                return
        run.hand_over(_conic().name)
        yield from _conic().candidates(problem, run)

    def _native(self, problem: CanonicalForm, run: Run, state: SolverState) -> Iterator[Candidate]:
        frame, start = Frame(problem), run.start
        if not problem.penalty.has_quadratic:  # SDCA's progress comes from the quadratic penalty
            yield from newton(frame, run, start, state)
            return
        forecast = _Forecast(problem, run.tol, is_warm=state.is_on_path and start is not None)
        has_gram = state.row_space is not None  # an earlier point of this path paid for it
        rival = forecast.newton_passes(frame.design.n)
        worth_a_try = rival > _WORTH_A_TRY and forecast.sdca_passes < 6 * rival
        worth_a_try &= not (forecast.gram and problem.loss.quadratic)  # that cost is certain
        if (forecast.sdca_passes < rival or worth_a_try) and not has_gram:
            ascent = PlainAscent(frame, run, start)
            first = 2 * forecast.sdca_passes if forecast.sdca_passes < rival else rival / 6
            yield from ascent.candidates_while_ahead(
                first * ascent.pass_work,
                lambda: forecast.newton_passes(ascent.state["moved"]) * ascent.pass_work,
            )
            if run.is_over(SDCA.name):
                yield ascent.candidate()
                return
            start = ascent.candidate() if ascent.relative_gap < 0.5 else start
        yield from newton(frame, run, start, state)


def _conic() -> FormBackend:
    from erm_dual.backends.conic import Conic  # importing cvxpy takes 0.4 s

    return Conic("clarabel")


class _Forecast:
    """What each method should cost, in passes of SDCA, from the shape of X and its rows' size."""

    def __init__(self, problem: CanonicalForm, tol: float, is_warm: bool) -> None:
        self._is_warm = is_warm
        # Under l1 or bounds a step takes several solves, which matters once they are not tiny.
        self._solves_per_step = (
            1 if problem.penalty.separable is None or problem.design.d < 200 else 2
        )
        design, loss = self._design, self._loss = problem.design, problem.loss
        digits = self._digits = -math.log10(tol)
        is_entropic = loss.smooth and loss.never_flat and not loss.quadratic
        # A visit costs its step, and beyond 100,000 rows also its misses in the cache.
        visit = (160 if is_entropic else 40) + 200 * (design.n > 100_000)
        self._pass = 2 * design.work + visit * design.n
        # A typical q is SDCA's condition number, unless X is so wide that its rows are independent.
        self._q = design.mean_square_norm / (
            problem.penalty.lam * design.n * problem.metric.smallest_pivot
        )
        stiffness = self._q / 4 if is_entropic else self._q
        stiffness = (
            min(stiffness, 2 * design.n / design.d) if design.n < 2 * design.d else stiffness
        )
        self.sdca_passes = 3 + digits * (0.7 + (1.3 if loss.smooth else 0.9) * stiffness**0.75)
        self.gram = 0.0  # the cost of the Gram matrix, if Newton would form it
        if suits_row_space(problem):  # dense rows are seldom as independent as their shape allows
            self.sdca_passes += 100 * min(self._q, 1.0)
            self.gram = design.n * design.entries / 30

    def newton_passes(self, free_rows: float) -> float:
        """Given how many rows' multipliers are off their bounds, or may be."""
        design, loss = self._design, self._loss
        sweep = 1.5 * (design.n**2 / 3 if self.gram else design.work) + 20 * design.n
        cost = self.gram + (2 if loss.quadratic else 2 + self._digits / 2) * (
            sweep + self._system(design.n)
        )
        if self._is_warm and design.d < design.n / 10:  # a step or two, on the Hessian at hand
            cost /= 3
        if not loss.smooth or (design.d > design.n and not (loss.never_flat or self.gram)):
            # It must also find which rows are active, a few in each step.
            steps = min(3 * self._digits * (1 + min(free_rows, design.d) / 100) ** 0.6, 100)
            steps = self._digits if self.gram else steps  # in so wide an X nearly all are
            cost += steps * (sweep / 4 + self._system(min(free_rows, 2 * design.d)))
        return float(cost / self._pass) * self._solves_per_step

    def _system(self, rows: float) -> float:
        if self.gram:
            return costs.factoring(self._design.n) + costs.STEP_CALLS
        in_w, in_rows, iteration = system_costs(self._design, rows)
        # Many more rows than columns make the system well conditioned.
        iterations: float = min(
            (5 if rows > 4 * self._design.d else 20) * (1 + self._q) ** 0.25, 300
        )
        return min(in_w, in_rows, iterations * iteration) + costs.STEP_CALLS

"""The Newton backend: a good start, the iteration, and a change of variables where one helps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erm_dual.backends import substitutions
from erm_dual.backends.frame import Frame, native_refusal
from erm_dual.backends.newton.columns import on_some_columns, optional_columns
from erm_dual.backends.newton.iteration import NAME, Iteration
from erm_dual.backends.newton.state import SolverState
from erm_dual.backends.newton.working_set import WorkingSet
from erm_dual.backends.protocol import Run
from erm_dual.backends.substitutions import RowSpace, suits_row_space
from erm_dual.canonical import Candidate, CanonicalForm

#: A tall problem starts from the solution on one row in this many.
_SAMPLE_STRIDE = 7
#: The most cells of X for which a last attempt is made on a dense, whitened copy.
_WHITENED_CELLS = 2_000_000


@dataclass(frozen=True)
class Newton:
    """The semismooth Newton augmented Lagrangian method. Scaling of the data barely affects it."""

    state: SolverState | None = None

    name = NAME

    def refusal(self, problem: CanonicalForm) -> str | None:
        return native_refusal(problem)

    def candidates(self, problem: CanonicalForm, run: Run) -> Iterator[Candidate]:
        return newton(Frame(problem), run, run.start, self.state or SolverState())


def newton(
    frame: Frame, run: Run, start: Candidate | None, state: SolverState
) -> Iterator[Candidate]:
    if (optional := optional_columns(frame.problem)) is not None:

        def solve(part: CanonicalForm, start: Candidate | None, gap: float) -> Iterator[Candidate]:
            return _attempts(Frame(part), run, start, SolverState(), gap)

        yield from run.by(
            "growing sets of columns", on_some_columns(frame, optional, run, start, solve)
        )
        return
    if suits_row_space(frame.problem):
        state.row_space = state.row_space or RowSpace(frame)
        state.in_row_space = state.in_row_space or SolverState()
        small, earlier = state.row_space.substitution(frame.problem), run.offers
        inner_start = None if start is None or start.alpha is None else Candidate(alpha=start.alpha)
        points = _attempts(Frame(small.problem), run, inner_start, state.in_row_space)
        for point in run.by("in the row space", points):
            yield (start := small.restore(point))
            if run.offers > earlier + 3 and not frame.problem.has_hard_margin:
                break  # rounding in the Gram matrix spoils them: go on with X itself
    yield from _attempts(frame, run, start, state)


def _attempts(
    frame: Frame, run: Run, start: Candidate | None, state: SolverState, gap: float = 0.0
) -> Iterator[Candidate]:
    """The plain iteration and, for as long as rounding stops it, more careful ones.

    They aim at `gap` if that is larger than the run's tolerance.
    """
    problem, n, d = frame.problem, frame.design.n, frame.design.d

    def points(iteration: Iteration) -> Iterator[Candidate]:
        # In the worst case each step brings only a few of the support's rows to their kink.
        return iteration.candidates(run.max_iter or iteration.steps + 500 + 5 * min(n, d), gap)

    def restarted(frame: Frame) -> Iterator[Candidate]:
        iteration = Iteration(WorkingSet(frame), run)
        iteration.begin(None, cautious=True)
        return points(iteration)

    if run.backend == NAME and run.iteration and run.is_over(NAME):
        return
    rows = WorkingSet(frame)
    state.systems = rows.all.systems = state.systems or rows.all.systems
    iteration = Iteration(rows, run)
    iteration.begin(start or _sample_solution(frame, run))
    yield from points(iteration)
    if not run.is_over(NAME):
        yield from run.by("cautious restart", restarted(frame))
    # Forming X'X squares the condition number, and QR does not.
    if not run.is_over(NAME) and n * d <= _WHITENED_CELLS and problem.penalty.is_definite_quadratic:
        change = substitutions.with_centred_rows(problem).then(substitutions.whitened)
        yield from run.by("whitened columns", map(change.restore, restarted(Frame(change.problem))))


def _sample_solution(frame: Frame, run: Run) -> Candidate | None:
    """A rough solution on a sample of the rows, where that is far cheaper than a few full steps."""
    problem, design = frame.problem, frame.design
    tall = design.n >= max(15_000, 200 * design.d)  # a smaller sample overfits rare columns
    if not tall or problem.loss.quadratic or problem.has_hard_margin:
        return None
    rows = np.arange(0, design.n, _SAMPLE_STRIDE)
    if not problem.sample_weight[rows].any():
        return None
    sample_frame = Frame(problem.take(rows))
    quiet = Run(1e-2, time_limit=run.time_left(), clock=run.clock)
    iteration = Iteration(WorkingSet(sample_frame), quiet)
    iteration.begin(_sample_solution(sample_frame, quiet))
    start = next(iteration.candidates(last_step=12))._replace(alpha=None)
    run.passes += quiet.passes / _SAMPLE_STRIDE
    return start

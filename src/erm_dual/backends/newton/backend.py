"""The Newton backend: a good start, the iteration, and a change of variables where one helps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erm_dual.backends import substitutions
from erm_dual.backends.frame import Frame, native_refusal
from erm_dual.backends.newton.iteration import NAME, Iteration
from erm_dual.backends.newton.working_set import WorkingSet
from erm_dual.backends.protocol import Run
from erm_dual.backends.substitutions import RowSpace, Substitution, suits_row_space
from erm_dual.certificate.judge import Candidate
from erm_dual.problem import Problem

#: A tall problem starts from the solution on one row in this many.
_SAMPLE_STRIDE = 7
#: The most cells of X for which a last attempt is made on a dense, whitened copy.
_WHITENED_CELLS = 2_000_000


@dataclass(frozen=True)
class Newton:
    """The semismooth Newton augmented Lagrangian method. Scaling of the data barely affects it."""

    name = NAME

    def refusal(self, problem: Problem) -> str | None:
        return native_refusal(problem)

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        return newton(Frame(problem), run, run.start)


def newton(frame: Frame, run: Run, start: Candidate | None) -> Iterator[Candidate]:
    if suits_row_space(frame.problem):
        if "row space" not in run.memory:
            run.memory["row space"] = RowSpace(frame)
        small = run.memory["row space"].substitution(frame.problem)
        inner_start = None if start is None or start.alpha is None else Candidate(alpha=start.alpha)
        offers = 0
        for point in _attempts(Frame(small.problem), run, inner_start):
            offers += not run.is_tracing
            yield (start := small.restore(point))
            if offers > 3 and not frame.problem.has_hard_margin:
                break  # rounding in the Gram matrix spoils them: go on with X itself
    yield from _attempts(frame, run, start)


def _attempts(frame: Frame, run: Run, start: Candidate | None) -> Iterator[Candidate]:
    """The plain iteration and, for as long as rounding stops it, more careful ones."""
    n, d = frame.design.n, frame.design.d
    for attempt in ("plain", "cautious", "whitened"):
        steps = max((r.iteration for r in run.history if r.backend == NAME), default=0)
        if steps and (steps >= (run.max_iter or math.inf) or run.time_left() <= 0):
            return
        change = Substitution(frame.problem)
        if attempt == "whitened":  # forming X'X squares the condition number, and QR does not
            if n * d > _WHITENED_CELLS or not frame.problem.has_definite_quadratic_penalty:
                return
            change = change.then(substitutions.with_centred_rows).then(substitutions.whitened)
            frame = Frame(change.problem)
        rows = WorkingSet(frame)
        iteration = Iteration(rows, run, steps)
        if attempt == "plain":  # along a path, the Hessian's sum needs only updates
            rows.all.systems = run.memory.setdefault(f"systems for {d} columns", rows.all.systems)
            iteration.begin(start or _sample_solution(frame, run))
        else:
            iteration.begin(None, cautious=True)
        # In the worst case each step brings only a few of the support's rows to their kink.
        last_step = run.max_iter or steps + 500 + 5 * min(n, d)
        yield from map(change.restore, iteration.candidates(last_step))


def _sample_solution(frame: Frame, run: Run) -> Candidate | None:
    """A rough solution on a sample of the rows, where that is far cheaper than a few full steps."""
    problem, design = frame.problem, frame.design
    tall = design.n >= max(15_000, 200 * design.d)  # a smaller sample overfits rare columns
    if not tall or problem.loss.quadratic or problem.has_hard_margin:
        return None
    rows = np.arange(0, design.n, _SAMPLE_STRIDE)
    weights = problem.sample_weight[rows]
    if not weights.any():
        return None
    sample = problem._replace(
        design=problem.design.subset(rows),
        y=problem.y[rows],
        sample_weight=weights,
        total_weight=float(weights.sum()),
    )
    sample_frame = Frame(sample)
    quiet = Run(1e-2, time_limit=run.time_left(), clock=run.clock)
    iteration = Iteration(WorkingSet(sample_frame), quiet)
    iteration.begin(_sample_solution(sample_frame, quiet))
    start = next(iteration.candidates(last_step=12))._replace(alpha=None)
    run.passes += quiet.passes / _SAMPLE_STRIDE
    return start

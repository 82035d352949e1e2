"""The Newton backend: a good start, the iteration, and a change of variables where one helps."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np

from erm_dual.backends import substitutions
from erm_dual.backends.frame import Frame
from erm_dual.backends.newton.iteration import NAME, Iteration
from erm_dual.backends.newton.systems import MAX_SIZE
from erm_dual.backends.protocol import Run
from erm_dual.backends.substitutions import RowSpace, Substitution
from erm_dual.certificate.judge import Candidate
from erm_dual.problem import Problem

#: A tall problem starts from the solution on one row in this many.
_SAMPLE_STRIDE = 7
#: The most cells of X for which a last attempt is made on a dense, whitened copy.
_WHITENED_CELLS = 2_000_000

Method = Callable[[Frame, Run, Candidate | None], Iterator[Candidate]]


@dataclass(frozen=True)
class Newton:
    """The semismooth Newton augmented Lagrangian method. Scaling of the data barely affects it."""

    name = NAME

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        frame = Frame(problem)
        start = yield from through_row_space(newton, frame, run, run.start)
        yield from newton(frame, run, start)


def newton(frame: Frame, run: Run, start: Candidate | None) -> Iterator[Candidate]:
    """The plain iteration and, for as long as rounding stops it, more careful ones."""
    design = frame.design
    steps = next(
        (record.iteration for record in reversed(run.history) if record.backend == NAME), 0
    )
    for attempt in ("plain", "cautious", "whitened"):
        change = Substitution(frame.problem)
        if attempt == "whitened":  # forming X'X squares the condition number, and QR does not
            if design.n * design.d > _WHITENED_CELLS:
                return
            change = change.then(substitutions.with_centred_rows).then(substitutions.whitened)
            frame = Frame(change.problem)
        iteration = Iteration(frame, run, steps)
        if attempt == "plain":  # along a path, the Hessian's sum needs only updates
            rows = iteration.rows.all
            rows.systems = run.memory.setdefault(f"systems for {design.d} columns", rows.systems)
            iteration.begin(start or _sample_solution(frame, run))
        else:
            iteration.begin(None, cautious=True)
        # In the worst case each step brings only a few of the support's rows to their kink.
        yield from map(
            change.restore,
            iteration.candidates(run.max_iter or steps + 500 + 5 * min(design.n, design.d)),
        )
        steps = iteration.steps
        if steps >= (run.max_iter or math.inf) or run.time_left() <= 0:
            return


def through_row_space(
    method: Method, frame: Frame, run: Run, start: Candidate | None
) -> Generator[Candidate, None, Candidate | None]:
    """If dense X is much wider than tall, offer `method`'s points for an n x n stand-in.

    Returns the start from which to go on with X itself, should rounding in the Gram matrix have
    spoiled them.
    """
    design = frame.design
    if (
        design.is_sparse
        or design.d < 2 * design.n
        or design.n > MAX_SIZE
        or design.entries < 10_000
    ):
        return start
    if "row space" not in run.memory:
        run.memory["row space"] = RowSpace(frame)
    small = run.memory["row space"].substitution(frame.problem)
    inner_start = None if start is None or start.alpha is None else Candidate(alpha=start.alpha)
    for attempt, point in enumerate(method(Frame(small.problem), run, inner_start)):
        start = small.restore(point)
        yield start
        if attempt >= 3 and not frame.problem.has_hard_margin:
            break
    return start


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
    quiet = replace(
        run, tol=1e-2, time_limit=run.time_left(), history=[], on_record=None, memory={}
    )
    iteration = Iteration(sample_frame, quiet)
    iteration.begin(_sample_solution(sample_frame, quiet))
    return next(iteration.candidates(last_step=12))._replace(alpha=None)

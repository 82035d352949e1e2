"""One solver's trial on one problem with one seed. Backends and functions get the same measure."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from erm_dual.backends.protocol import Backend
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.supervision import time_solver
from erm_dual.comparison.timing import LADDER, Point, Stopwatch, climb, time_to_proof
from erm_dual.errors import InputError
from erm_dual.problem import Problem
from erm_dual.solving.solve import solve_quietly

Solver = Callable[..., Any]


class Trial(NamedTuple):
    points: list[Point]  #: one for each tolerance that was tried
    trouble: str = ""  #: the last error or overrun, if any
    #: By target, for a backend. It is infinite where there was no proof.
    proof_seconds: dict[float, float] | None = None


def backend_trial(
    backend: Backend, referee: Referee, targets: Sequence[float], time_limit: float, seed: int
) -> Trial:
    """Its proofs come first, so that it is warm when it is timed without the certificate."""
    state, points = partial(_restated, referee.problem), []
    proofs, watch = dict.fromkeys(targets, math.inf), Stopwatch(backend, referee)
    try:
        for target in targets:
            proofs[target], solution = time_to_proof(state, backend, target, time_limit, seed)
            if solution.status != "optimal":
                break
            points.append(Point(proofs[target], referee.suboptimality(solution)))
    except Exception as error:  # the other solvers go on
        return Trial(points, f"{type(error).__name__}: {error}", proofs)

    def run(tol: float) -> Any:
        solve_quietly(state(), watch, tol, time_limit=time_limit, seed=seed)
        return watch.last

    ladder = [tol for tol in LADDER if tol < 0.2]
    messages = climb(run, referee, targets, time_limit, ladder, lambda: watch.seconds)
    points += [message for message in messages if isinstance(message, Point)]
    in_time = [point for point in points if point.seconds <= time_limit]
    trouble = f"a run took more than {time_limit:g} s" * (len(in_time) < len(points))
    return Trial(in_time, trouble, proofs)


def function_trial(
    solver: Solver,
    referee: Referee,
    targets: Sequence[float],
    time_limit: float,
    seed: int,
    isolate: bool,
) -> Trial:
    """Over a ladder of tolerances, if it takes one."""
    tunable, seeded = takes_tol(solver), _with_seed(solver, seed)

    def run(tol: float) -> Any:
        return seeded(referee.problem, tol) if tunable else seeded(referee.problem)

    points, trouble = time_solver(
        run,
        referee,
        targets,
        time_limit,
        warm_up=partial(run, 0.1),
        warm_up_limit=3 * time_limit,  # it may have to import and compile
        ladder=LADDER if tunable else LADDER[:1],
        isolate=isolate,
    )
    return Trial(points, trouble)


def _with_seed(solver: Solver, seed: int) -> Solver:
    return partial(solver, seed=seed) if "seed" in inspect.signature(solver).parameters else solver


def takes_tol(solver: Solver) -> bool:
    signature = inspect.signature(_with_seed(solver, 0))
    for arguments in (("problem", "tol"), ("problem",)):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        return "tol" in arguments
    raise InputError(f"a solver must take (problem, tol) or (problem), not {signature}")


def _restated(problem: Problem) -> Problem:
    """The problem afresh from its arrays, so that a run pays for the checks and reuses nothing."""
    return type(problem)(
        problem.X,
        problem.y,
        problem.loss,
        lam=problem.lam,
        intercept=problem.intercept,
        sample_weight=problem.sample_weight if problem.is_weighted else None,
        offset=problem.offset,
        H=problem.H,
        kernel=problem.kernel,
        l1=problem.l1,
        bounds=problem.bounds,
    )

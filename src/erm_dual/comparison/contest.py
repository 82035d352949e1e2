"""`compare`: who takes part, and how each is timed."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from erm_dual.backends.protocol import Backend
from erm_dual.comparison.report import Comparison
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.supervision import time_solver
from erm_dual.comparison.timing import LADDER, TARGETS, gap_history, time_backend, time_to
from erm_dual.errors import InputError
from erm_dual.problem import Problem, checks
from erm_dual.problem.problem import require_problem
from erm_dual.solving.choice import CONIC, NATIVE, as_backend

Solver = Callable[..., Any]
Entry = str | Backend | Solver
#: The solve that finds P* gets at least this many seconds.
_REFERENCE_LIMIT = 120.0


def compare(
    problem: Problem,
    backends: Iterable[Entry] | Mapping[str, Entry] | None = None,
    *,
    targets: float | Iterable[float] = TARGETS,
    time_limit: float = 10.0,
    isolate: bool = True,
) -> Comparison:
    """Time each solver to each verified accuracy. The result prints as a table.

    Args:
        problem: a `Problem`, or an SVM constraint form.
        backends: a list of solvers, or a dict that names them; by default the built-in backends.
            Each is a backend's name, a `Backend`, or a function `solver(problem, tol)` that
            returns w (coef, with a kernel) or (w, b). A function may do without `tol`.
        targets: the accuracies to reach, as (P - P*) / P*.
        time_limit: seconds for any one run.
        isolate: on Linux, run each function in a forked process, so that it can be stopped.
    """
    if require_problem(problem).is_chunked:
        raise InputError("compare needs the rows in memory, and they are Dask input")
    goals, time_limit = _checked_targets(targets), checks.positive_number("time_limit", time_limit)
    entries, isolate = _named(backends), checks.flag("isolate", isolate)
    referee = Referee.certified(problem, min(goals), max(time_limit, _REFERENCE_LIMIT))
    report = Comparison(repr(problem), referee.optimum * problem.scale, goals)
    for name, entry in entries.items():
        if not isinstance(entry, Backend):
            _enter_function(report, name, entry, referee, time_limit, isolate)
        elif (reason := entry.refusal(problem)) is not None:
            report.skipped[name] = reason
        else:
            _enter_backend(report, name, entry, problem, time_limit)
    return report


def _enter_backend(
    report: Comparison, name: str, backend: Backend, problem: Problem, time_limit: float
) -> None:
    """One call for each target, with `tol` at that target."""
    times = report.seconds[name] = dict.fromkeys(report.targets, math.inf)
    for target in report.targets:
        times[target], solution = time_backend(
            partial(_restated, problem), backend, target, time_limit
        )
        report.curves[name] = gap_history(solution, times[target])
        if solution.status != "optimal":
            report.notes[name] = f"it stopped at a relative gap of {solution.relative_gap:.1e}"
            break


def _enter_function(
    report: Comparison, name: str, solver: Solver, referee: Referee, limit: float, isolate: bool
) -> None:
    """Its fastest run within each target, over a ladder of tolerances if it takes one."""
    tunable = _takes_tol(solver)

    def run(tol: float) -> Any:
        return solver(referee.problem, tol) if tunable else solver(referee.problem)

    points, trouble = time_solver(
        run,
        referee,
        report.targets,
        limit,
        warm_up=partial(run, 0.1),
        warm_up_limit=3 * limit,  # it may have to import and compile
        ladder=LADDER if tunable else LADDER[:1],
        isolate=isolate,
    )
    report.seconds[name] = {target: time_to(points, target) for target in report.targets}
    report.curves[name] = sorted(points)
    if math.inf in report.seconds[name].values():
        best = min((point.suboptimality for point in points), default=None)
        facts = [f"its best was {best:.1e} above the optimum" if best else "", trouble]
        report.notes[name] = "; ".join(filter(None, facts))


def _restated(problem: Problem) -> Problem:
    """The problem afresh from its arrays, so that a run pays for the checks and reuses nothing."""
    return type(problem)(
        problem.X,
        problem.y,
        problem.loss,
        lam=problem.lam,
        intercept=problem.intercept,
        sample_weight=problem.sample_weight if problem.is_weighted else None,
        H=problem.H,
        kernel=problem.kernel,
        l1=problem.l1,
        bounds=problem.bounds,
    )


def _checked_targets(targets: Any) -> tuple[float, ...]:
    """From the loosest to the finest."""
    listed = targets if isinstance(targets, Iterable) else [targets]
    goals = sorted({checks.positive_number("each target", goal) for goal in listed}, reverse=True)
    if not goals or goals[0] >= 1:
        raise InputError(f"targets must be relative accuracies below 1, not {targets!r}")
    return tuple(goals)


def _named(backends: Any) -> dict[str, Backend | Solver]:
    if backends is None:
        backends = [*NATIVE, *CONIC]
    entries = {}
    if isinstance(backends, Mapping):
        entries = {str(name): _checked_entry(entry) for name, entry in backends.items()}
    elif isinstance(backends, Iterable) and not isinstance(backends, str):
        for entry in map(_checked_entry, backends):
            function = getattr(entry, "func", entry)  # of a partial
            name = getattr(entry, "name", getattr(function, "__name__", type(entry).__name__))
            while name in entries:
                name += "'"
            entries[name] = entry
    if not entries:
        raise InputError(f"backends must be a list of at least one solver, not {backends!r}")
    return entries


def _checked_entry(entry: Any) -> Backend | Solver:
    if isinstance(entry, str | type | Backend) or not callable(entry):
        return as_backend(entry)
    solver: Solver = entry
    _takes_tol(solver)
    return solver


def _takes_tol(solver: Solver) -> bool:
    signature = inspect.signature(solver)
    for arguments in (("problem", "tol"), ("problem",)):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        return "tol" in arguments
    raise InputError(f"a solver must take (problem, tol) or (problem), not {signature}")

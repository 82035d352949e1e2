"""`compare`: checks who takes part, and runs each one's trials."""

from collections.abc import Iterable, Mapping
from typing import Any, overload

from erm_dual import checks
from erm_dual.backends.protocol import Backend
from erm_dual.comparison.report import Comparison, ComparisonSet
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.timing import TARGETS
from erm_dual.comparison.trials import Solver, backend_trial, function_trial, takes_tol
from erm_dual.errors import InputError
from erm_dual.problem import Problem
from erm_dual.problem.problem import require_problem
from erm_dual.solving.choice import CONIC, NATIVE, as_backend

Entry = str | Backend | Solver
Entries = Iterable[Entry] | Mapping[str, Entry] | None
#: The solve that finds P* gets at least this many seconds.
_REFERENCE_LIMIT = 120.0


@overload
def compare(problem: Problem, backends: Entries = None, **options: Any) -> Comparison: ...
@overload
def compare(
    problem: Mapping[str, Problem], backends: Entries = None, **options: Any
) -> ComparisonSet: ...
def compare(  # type: ignore[misc]
    problem: Problem | Mapping[str, Problem],
    backends: Entries = None,
    *,
    targets: float | Iterable[float] = TARGETS,
    seeds: int | Iterable[int] = 1,
    time_limit: float = 10.0,
    isolate: bool = True,
) -> Comparison | ComparisonSet:
    """Time each solver to a point within each target of the optimum. The result prints as a table.

    Args:
        problem: a `Problem` or an SVM constraint form, or a dict of several by name.
        backends: a list of solvers, or a dict that names them; by default the built-in backends.
            Each is a backend's name, a `Backend`, or a function `solver(problem, tol)` that
            returns w (coef, with a kernel) or (w, b). A function may do without `tol`, and gets
            the seed if it has an argument called `seed`.
        targets: the accuracies to reach, as (P - P*) / P*.
        seeds: a list of seeds, or how many to take from 0 up. A time is the median over them.
        time_limit: seconds for any one run.
        isolate: on Linux, run each function in a forked process, so that it can be stopped.
    """
    goals, limit = _checked_targets(targets), checks.positive_number("time_limit", time_limit)
    entries, isolate, seeds = _named(backends), checks.flag("isolate", isolate), _listed(seeds)

    def referee_of(problem: Problem) -> Referee:
        if require_problem(problem).is_chunked:
            raise InputError("compare needs the rows in memory, and they are Dask input")
        return Referee.certified(problem, min(goals), max(limit, _REFERENCE_LIMIT))

    def contest(referee: Referee) -> Comparison:
        problem, rules = referee.problem, (referee, goals, limit)
        report = Comparison(repr(problem), referee.optimum * problem.scale, goals, limit)
        for name, entry in entries.items():
            if not isinstance(entry, Backend):
                report.trials[name] = {s: function_trial(entry, *rules, s, isolate) for s in seeds}
            elif (reason := entry.refusal(problem)) is None:
                report.trials[name] = {s: backend_trial(entry, *rules, s) for s in seeds}
            else:
                report.skipped[name] = reason
        return report

    if not isinstance(problem, Mapping):
        return contest(referee_of(problem))
    if not problem:
        raise InputError("problem must hold at least one problem, but the dict is empty")
    referees = {}
    for name, member in problem.items():  # all of them first, so that a bad one costs no timing
        try:
            referees[name] = referee_of(member)
        except InputError as error:
            raise InputError(f"problem {name!r}: {error}") from None
    return ComparisonSet({name: contest(referee) for name, referee in referees.items()})


def _listed(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(checks.whole_number("seeds", seeds, 1)))
    if not (listed := [checks.whole_number("each seed", seed, 0) for seed in seeds]):
        raise InputError("seeds must hold at least one seed")
    return listed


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
    takes_tol(solver)
    return solver

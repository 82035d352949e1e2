"""Solves one problem for many values of lam, each from the solutions before it."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from erm_dual.backends.newton.state import SolverState
from erm_dual.backends.protocol import Backend
from erm_dual.canonical import Candidate
from erm_dual.errors import InputError
from erm_dual.problem import Problem
from erm_dual.problem.problem import require_problem
from erm_dual.solution import Solution
from erm_dual.solving.advice import warn_unless_proved
from erm_dual.solving.row_cache import DEFAULT_CACHE_SIZE, with_row_cache
from erm_dual.solving.solve import check_options, solve_quietly


def path(
    problem: Problem,
    lams: Iterable[float],
    backend: str | Backend = "auto",
    tol: float = 1e-6,
    **options: Any,
) -> list[Solution]:
    """A certified solution for each lam, in the order given. The problem's own lam is not used.

    They are solved from the largest lam down. `options` go to each `solve`. For an SVM form, a lam
    stands for C = 1 / (lam S).
    """
    if isinstance(lams, str) or not isinstance(lams, Iterable):
        raise InputError(f"lams must be a sequence of numbers, not {lams!r}")
    check_options(options)
    solutions = path_quietly(problem, lams, backend, tol, **options)
    for solution in solutions:
        warn_unless_proved(solution, {"backend": backend, **options}, "larger lams")
    return solutions


def path_quietly(
    problem: Problem, lams: Iterable[float], backend: str | Backend, tol: float, **options: Any
) -> list[Solution]:
    """`path` without its warnings."""
    cache_size = options.get("cache_size", DEFAULT_CACHE_SIZE)
    with with_row_cache(require_problem(problem), cache_size) as cached:
        problems = [cached.with_lam(lam) for lam in lams]
        solved = _from_the_largest_lam(problems, backend, tol, options)
    return [solved[point.lam] for point in problems]


def _from_the_largest_lam(
    problems: list[Problem], backend: str | Backend, tol: float, options: dict[str, Any]
) -> dict[float, Solution]:
    start, state = options.pop("warm_start", None), SolverState(is_on_path=True)
    solved: dict[float, Solution] = {}
    trail: list[Solution] = []
    for point in sorted(problems, key=lambda point: -point.lam):
        if point.lam in solved:
            continue
        # Where one iteration settled the last point, the next may need none.
        is_calm = len(trail) > 1 and trail[-1].iterations <= 1
        state.predicted_by = trail[-1].backend if is_calm else None
        if point.lam == 0:  # H is then 0, and nothing leads there in log(lam)
            start, state = trail[-1] if trail else start, SolverState()
        elif trail:
            start = (_interpolated if is_calm else _predicted)(trail, point.lam)
        solved[point.lam] = solution = solve_quietly(
            point, backend, tol, warm_start=start, state=state, **options
        )
        trail += [solution] * (solution.status == "optimal")
    return solved


def _interpolated(trail: list[Solution], lam: float) -> Candidate:
    """By a polynomial in lam, through points that were not themselves predictions.

    For a kinked loss alpha is piecewise linear in lam. For any loss w settles as lam falls.
    """
    known = [solution for solution in trail if solution.iterations > 0] or trail
    known = known[-3:] if trail[-1].problem.loss.smooth else known[-2:]
    nodes = [solution.problem.lam for solution in known]
    weights = [math.prod((lam - x) / (node - x) for x in nodes if x != node) for node in nodes]
    return _combined(known, weights) if max(map(abs, weights)) < 100 else _predicted(trail, lam)


def _predicted(trail: list[Solution], lam: float) -> Candidate:
    """A cautious guess, from the last solution or two."""
    last, problem = trail[-1], trail[-1].problem
    primal = last.certificate.primal
    if last.certificate.penalty > 0.9 * primal.value and not problem.loss.never_flat:
        # A perfect fit stays, and so does w(alpha).
        return Candidate(primal.w, primal.intercept, last.alpha * (lam / problem.lam))
    if len(trail) == 1 or not problem.loss.smooth:
        return Candidate(primal.w, primal.intercept, last.alpha)
    # A smooth path goes on about straight in log(lam), for a while.
    t = min(math.log(lam / problem.lam) / math.log(problem.lam / trail[-2].problem.lam), 1.0)
    return _combined(trail[-2:], [-t, 1 + t])


def _combined(solutions: list[Solution], weights: list[float]) -> Candidate:
    points = [(s.certificate.primal.w, s.intercept, s.alpha) for s in solutions]
    w, b, alpha = (_weighted_sum(parts, weights) for parts in zip(*points, strict=True))
    return Candidate(solutions[-1].problem.penalty.keeping_kinks(w, points[-1][0]), b, alpha)


def _weighted_sum(terms: Sequence[Any], weights: list[float]) -> Any:
    """As changes from the last term, so that an entry that all terms share stays exact."""
    total = terms[-1]
    for term, weight in zip(terms[:-1], weights, strict=False):
        total = total + weight * (term - terms[-1])
    return total

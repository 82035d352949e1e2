"""Solves one problem for many values of lam, each from the solutions before it."""

import math
from collections.abc import Iterable
from typing import Any

from erm_dual.backends.protocol import Backend
from erm_dual.certificate.judge import Candidate
from erm_dual.errors import InputError
from erm_dual.problem import Problem
from erm_dual.problem.problem import require_problem
from erm_dual.solution import Solution
from erm_dual.solving.solve import check_options, solve_quietly, warn_unless_proved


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
        raise InputError(f"lams must be a sequence of positive numbers, not {lams!r}")
    check_options(options)
    problems = [require_problem(problem).with_lam(lam) for lam in lams]
    start, memory = options.pop("warm_start", None), dict[str, Any]()
    solved: dict[float, Solution] = {}
    trail: list[Solution] = []
    for point in sorted(problems, key=lambda point: -point.lam):
        if point.lam not in solved:
            start = _predicted(trail, point.lam) if trail else start
            solved[point.lam] = solution = solve_quietly(
                point, backend, tol, warm_start=start, memory=memory, **options
            )
            warn_unless_proved(solution)
            trail += [solution] * (solution.status == "optimal")
    return [solved[point.lam] for point in problems]


def _predicted(trail: list[Solution], lam: float) -> Candidate:
    """A guess at the solution for lam, from the last one or two."""
    last, problem = trail[-1], trail[-1].problem
    w, b, alpha = last.certificate.primal.w, last.intercept, last.alpha
    if (
        last.certificate.penalty > 0.9 * last.certificate.primal.value
        and not problem.loss.never_flat
    ):
        return Candidate(w, b, alpha * (lam / problem.lam))  # a perfect fit stays, and so w(alpha)
    if (
        len(trail) > 1 and problem.loss.smooth
    ):  # a smooth path goes on about straight in log(lam), for a while
        before = trail[-2]
        t = min(math.log(lam / problem.lam) / math.log(problem.lam / before.problem.lam), 1.0)
        w, b, alpha = (
            w + t * (w - before.certificate.primal.w),
            b + t * (b - before.intercept),
            alpha + t * (alpha - before.alpha),
        )
    return Candidate(w, b, alpha)

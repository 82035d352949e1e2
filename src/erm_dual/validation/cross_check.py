"""Solves one problem by every backend and form, and compares the answers."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.backends.protocol import Backend
from erm_dual.errors import InputError
from erm_dual.problem import Problem
from erm_dual.problem.problem import require_problem
from erm_dual.solution import Solution
from erm_dual.solving.choice import CONIC, FORMS, NATIVE, as_backend
from erm_dual.solving.solve import check_options, solve_quietly
from erm_dual.text import Printable, table
from erm_dual.validation.verdict import Verdict

_LEGEND = "recovery is |w - w(alpha)| / |w|, and agreement is |w - the best route's w| / |w|."


@dataclass(frozen=True, repr=False)
class CrossCheck(Printable):
    """The solutions by route, such as "sdca" or "osqp dual", and what is wrong with any of them."""

    solutions: dict[str, Solution]
    seconds: dict[str, float]  #: by route, without compiling
    skipped: dict[str, str]  #: the reason, for each route that does not apply

    @property
    def verdict(self) -> Verdict:
        """It is "fail" if two proved answers contradict each other, "undecided" if a route has no
        proof or none ran, and otherwise "pass".
        """
        if any(self.solutions[route].status != "not_converged" for route in self.failures):
            return "fail"
        return "pass" if self.ok else "undecided"

    @property
    def ok(self) -> bool:
        """Whether at least one route ran, and none failed."""
        return bool(self.solutions) and not self.failures

    def __bool__(self) -> bool:
        return self.ok  # so that `assert ed.cross_check(problem)` checks something

    @property
    def best(self) -> Solution:
        """The solution with the smallest gap, to which the others are compared."""
        return min(self.solutions.values(), key=lambda solution: solution.relative_gap)

    @property
    def failures(self) -> dict[str, str]:
        """The reason, for each route that has no proof or contradicts another."""
        faults = {route: self._fault(solution) for route, solution in self.solutions.items()}
        return {route: fault for route, fault in faults.items() if fault}

    def _fault(self, solution: Solution) -> str | None:
        best, faults = self.best, ", ".join(solution.kkt.failures)
        if solution.status == "not_converged":
            return f"not converged; it fails {faults or 'only by rounding'}"
        if solution.status == "infeasible":
            is_refuted = best.status == "optimal"
            return "infeasible, but another route has a feasible point" if is_refuted else None
        if faults:
            return f"it fails {faults}"
        if _distance(solution, best.certificate.primal.w) > _radius(solution) + _radius(best):
            return "its w is further from the best one than their gaps allow"
        if any(other.primal_value < solution.dual_value for other in self.solutions.values()):
            return "its dual value is above another route's primal value"
        return None

    def __str__(self) -> str:
        header = ["route", "status", "primal", "dual", "gap", "feasible", "stationary", "slackness"]
        header += ["recovery", "agreement", "seconds"]
        rows = [
            [route, solution.status, *self._figures(solution), f"{self.seconds[route]:.3f}"]
            for route, solution in self.solutions.items()
        ]
        lines = [table(header, rows), _LEGEND] if rows else []
        lines += [f"skipped {route}: {reason}" for route, reason in self.skipped.items()]
        for route, reason in self.failures.items():
            is_proved = self.solutions[route].status != "not_converged"
            lines.append(f"{'FAILED' if is_proved else 'UNPROVED'} {route}: {reason}")
        if self.ok:
            lines.append(f"All {len(rows)} routes are proved {self.best.status}, and they agree.")
        lines.append(f"verdict: {self.verdict}")
        return "\n".join(lines)

    def _figures(self, solution: Solution) -> list[str]:
        if solution.status == "infeasible":
            return ["-"] * 8
        kkt, size = solution.kkt, math.sqrt(solution.certificate.penalty or 1.0)
        constraints = (kkt.primal_feasibility, kkt.dual_feasibility, kkt.intercept_balance)
        best = self.best.certificate.primal.w
        residuals = [
            solution.relative_gap,
            max(constraint.value for constraint in constraints),
            kkt.stationarity.value,
            kkt.complementary_slackness.value,
            _distance(solution, solution.certificate.dual.w) / size,
            _distance(solution, best) / size,
        ]
        if solution.problem.lam == 0:  # no formula recovers w, and only the plain norm is left
            apart = np.linalg.norm(solution.certificate.primal.w - best) / (
                np.linalg.norm(best) or 1
            )
            residuals[-2:] = math.nan, float(apart)
        values = [f"{solution.primal_value:.9g}", f"{solution.dual_value:.9g}"]
        return values + ["-" if math.isnan(r) else f"{r:.0e}" if r else "0" for r in residuals]


def _distance(solution: Solution, w: Floats) -> float:
    """sqrt(lam/2) |difference|, in H's norm or between functions in the kernel's."""
    problem, primal, _ = solution.certificate
    return math.sqrt(max(problem.penalty.quadratic(primal.w - w), 0.0))


def _radius(solution: Solution) -> float:
    """By strong convexity, its `_distance` from the optimum is at most this."""
    proof = solution.certificate
    return math.sqrt(proof.gap + 1e-14 * proof.primal.value)


def cross_check(
    problem: Problem,
    backends: Sequence[str | Backend] | None = None,
    tol: float = 1e-6,
    **options: Any,
) -> CrossCheck:
    """Solve by every backend, and each conic one on the primal and on the dual.

    `options`, such as `time_limit`, go to each `solve`.
    """
    require_problem(problem)
    check_options(options, "form")
    if backends is None:
        backends = [name for name in (*NATIVE, *CONIC) if name != "auto"]
    if isinstance(backends, str) or not isinstance(backends, Collection) or len(backends) == 0:
        raise InputError(f"backends must be a list of at least one backend, not {backends!r}")
    report = CrossCheck({}, {}, {})
    options = {"time_limit": math.inf} | options  # with a limit, the clock leaves out compiling
    for entry in backends:
        has_forms = isinstance(entry, str) and entry.lower() not in NATIVE
        for form in FORMS if has_forms else FORMS[:1]:
            backend = as_backend(entry, form)
            route = f"{backend.name} {form}" if has_forms else backend.name
            while route in report.solutions:
                route += "'"
            if (reason := backend.refusal(problem)) is not None:
                report.skipped[route] = reason
                continue
            report.solutions[route] = solution = solve_quietly(problem, backend, tol, **options)
            report.seconds[route] = solution.history[-1].seconds if solution.history else 0.0
    return report

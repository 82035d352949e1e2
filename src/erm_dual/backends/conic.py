"""OSQP, ECOS, Clarabel and any other cvxpy solver, on the primal or on the dual."""

import contextlib
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import cvxpy as cp
import numpy as np

from erm_dual.arrays import EPS
from erm_dual.backends import substitutions
from erm_dual.backends.protocol import Run
from erm_dual.certificate.judge import Candidate
from erm_dual.modeling.formulations import FORMULATIONS, Formulation
from erm_dual.problem import Problem
from erm_dual.problem.design import Design
from erm_dual.problem.features import on_features

#: Beyond these sizes a conic solver needs many minutes, or more memory than most machines have.
MAX_ROWS, MAX_ENTRIES, MAX_RANK = 200_000, 5_000_000, 5_000
#: Whitening makes X dense, so a sparse X gets it only up to this many cells.
_SMALL = 100_000

_OSQP = {"polishing": True, "polish_refine_iter": 10, "eps_prim_inf": 1e-12, "eps_dual_inf": 1e-12}
#: The settings of successive solves of one program. OSQP continues warm from each to the next.
_SETTINGS: dict[str, list[dict[str, Any]]] = {
    "OSQP": [
        _OSQP | {"eps_abs": eps, "eps_rel": eps, "max_iter": iterations}
        for eps, iterations in ((1e-4, 4_000), (1e-6, 10_000), (1e-9, 30_000))
    ],
    "ECOS": [{"abstol": 1e-12, "reltol": 1e-10, "feastol": 1e-10, "max_iters": 300}],
    "CLARABEL": [{"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}],
    "SCS": [{"eps_abs": eps, "eps_rel": eps} for eps in (1e-6, 1e-9)],
}
_ITERATION_LIMIT = {
    "OSQP": "max_iter",
    "ECOS": "max_iters",
    "CLARABEL": "max_iter",
    "SCS": "max_iters",
}
_TIME_LIMIT = {
    "OSQP": "time_limit",
    "CLARABEL": "time_limit",
    "SCS": "time_limit_secs",
    "HIGHS": "time_limit",
}


@cache
def installed_solvers() -> list[str]:
    return [str(name).lower() for name in cp.installed_solvers()]


@dataclass(frozen=True)
class Conic:
    """A cvxpy solver, by its name in lower case, and the program that it gets."""

    name: str
    form: str = "primal"

    def refusal(self, problem: Problem) -> str | None:
        if self.name not in installed_solvers():
            return "it is not installed (erm_dual's `ecos` extra builds ECOS from source)"
        if problem.is_chunked:
            return "it needs all the rows in memory, and these are Dask input"
        design = problem.design
        if (
            design.n > MAX_ROWS
            or design.entries > MAX_ENTRIES
            or min(design.n, design.d) > MAX_RANK
        ):
            return (
                f"{'X' if problem.kernel is None else 'K'} ({design.n:,} x {design.d:,},"
                f" {design.entries:,} entries) is too large for a conic solver, whose limits are"
                f" {MAX_ROWS:,} rows, {MAX_ENTRIES:,} entries, and {MAX_RANK:,}"
                " for the shorter side"
            )
        try:
            _check_cones(self.name, self.form, problem)
        except NotImplementedError as missing:
            return str(missing)
        except cp.DCPError:
            return (
                f"the cvxpy forms of the {problem.loss.name} loss are not convex by cvxpy's rules"
            )
        except cp.SolverError:
            return f"it lacks the cones that the {problem.loss.name} loss needs"
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        """Solve under better and better guesses of the objective's size, until one is certified."""
        plain = (
            substitutions.without_kernel(problem)
            .then(substitutions.without_unweighted_rows)
            .then(substitutions.with_centred_rows)
            .then(substitutions.with_unit_targets)
        )
        design, variants = plain.problem.design, [plain]
        if not problem.has_definite_quadratic_penalty:
            variants.insert(0, plain.then(substitutions.with_unit_columns))
        elif not design.is_sparse or design.n * design.d <= _SMALL:
            variants.insert(0, plain.then(substitutions.whitened))
        n = float(design.n)
        for variant in variants:
            # First the summed loss (the mean suits an interior-point dual better). After that the
            # objective's size is known, and is scaled to 1 and to n.
            scale = 1.0 if self.form == "dual" and self.name != "osqp" else n
            for next_size in (1.0, n, None):
                scaled, factor = variant, scale
                if problem.has_hard_margin:
                    scaled, factor = variant.then(partial(substitutions.with_lam_times, scale)), 1.0
                formulation = FORMULATIONS[self.form](scaled.problem, factor)
                for settings in _SETTINGS.get(self.name.upper(), [{}]):
                    point = self._solve(formulation, settings, run)
                    for snapped in _on_kinks(scaled.problem, point):
                        yield _on_bounds(problem, scaled.restore(snapped))
                    if run.time_left() <= 0:
                        return
                if next_size is not None:
                    scale = next_size * variant.unit / _objective_size(run)

    def _solve(self, formulation: Formulation, settings: dict[str, Any], run: Run) -> Candidate:
        """Whatever point the solver reached. Its status is ignored: the certificate decides."""
        solver, program, settings = self.name.upper(), formulation.cvxpy, dict(settings)
        if run.max_iter is not None and solver in _ITERATION_LIMIT:
            settings[_ITERATION_LIMIT[solver]] = run.max_iter
        try:
            data, chain, inverse = program.get_problem_data(solver, solver_opts=settings)
            if run.time_limit < math.inf and solver in _TIME_LIMIT:
                settings[_TIME_LIMIT[solver]] = max(run.time_left(), 1e-3)
            with contextlib.redirect_stdout(io.StringIO()):  # OSQP prints even when it is quiet
                result = chain.solve_via_data(program, data, warm_start=True, solver_opts=settings)
        except cp.SolverError:
            return Candidate()
        if _was_interrupted(solver, result):
            raise KeyboardInterrupt
        solution = chain.invert(result, inverse)
        if solution.status not in cp.settings.SOLUTION_PRESENT:
            return Candidate()
        with np.errstate(all="ignore"):  # it evaluates the objective, perhaps outside its domain
            program.unpack(solution)
        return formulation.read()


def _on_kinks(problem: Problem, point: Candidate) -> Iterator[Candidate]:
    """A conic solver's zeros are only tiny. Make exact those that mu confirms, and then fewer."""
    h, (w, _, alpha) = problem.separable, point
    if h is None or w is None or alpha is None:
        yield point
        return
    mu = problem.conjugate_penalty(problem.design.combine(problem.sample_weight * alpha), w).mu
    assert mu is not None
    for reach in (1e-2, 1e-6):
        snapped = h.snapped(w, np.full(len(w), reach * max(np.abs(w).max(), 1.0)))
        left, right = h.slopes(snapped)
        yield point._replace(w=np.where((left < mu) & (mu < right) | (reach < 1e-3), snapped, w))
    yield point


def _on_bounds(problem: Problem, point: Candidate) -> Candidate:
    """A change of units may leave w_j a rounding away from its bound."""
    if problem.separable is None or point.w is None:
        return point
    return point._replace(w=problem.separable.snapped(point.w, 4 * EPS * np.abs(point.w)))


def _was_interrupted(solver: str, result: Any) -> bool:
    """OSQP and ECOS catch Ctrl-C themselves, and only mention it in their status."""
    if solver == "OSQP":
        return bool(result.info.status_val == 10)
    return solver == "ECOS" and result["info"]["exitFlag"] == -4


def _objective_size(run: Run) -> float:
    """The best guess at P* from the points certified so far. With none, it is probably huge."""
    last = run.history[-1]
    sizes = (last.primal_value / run.scale, last.dual_value / run.scale)
    return next((size for size in sizes if 0 < size < math.inf), 1e6 ** len(run.history[:2]))


def _check_cones(solver: str, form: str, problem: Problem) -> None:
    """Have cvxpy compile the program for two rows. It raises if the solver cannot take it."""
    tiny = on_features(problem, Design(np.ones((2, 1))))._replace(
        y=np.ones(2), sample_weight=np.ones(2)
    )
    FORMULATIONS[form](tiny, 1.0).cvxpy.get_problem_data(solver.upper())

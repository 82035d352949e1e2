"""OSQP, ECOS, Clarabel and any other cvxpy solver, on the primal or on the dual."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np

from erm_dual.backends.conic_attempts import Attempts, is_linear_program
from erm_dual.backends.conic_solvers import SOLVERS
from erm_dual.backends.protocol import Run
from erm_dual.canonical import AnyForm, Candidate, CanonicalForm
from erm_dual.canonical.features import on_features
from erm_dual.canonical.row_data import RowData
from erm_dual.errors import InputError, unknown_name
from erm_dual.modeling.formulations import FORMULATIONS
from erm_dual.sources.design import Design

#: Beyond these sizes a conic solver needs many minutes, or more memory than most machines have.
MAX_ROWS, MAX_ENTRIES, MAX_RANK = 200_000, 5_000_000, 5_000
#: By solver, form and kind of loss. Asking cvxpy takes as long as a small solve.
_LOSS_REFUSALS: dict[tuple[str, str, type], str | None] = {}


@cache
def installed_solvers() -> list[str]:
    return [str(name).lower() for name in cp.installed_solvers()]


@dataclass(frozen=True)
class Conic:
    """A cvxpy solver as a backend, with settings of your own.

    Args:
        name: the solver, such as "osqp", "ecos" or "clarabel".
        form: the program that it gets, "primal" or "dual". By default, the one that suits it.
        options: the solver's own settings, by cvxpy's names. They take the place of ours in every
            call of the solver.
    """

    name: str
    form: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        known = dict.fromkeys([*SOLVERS, *installed_solvers()])
        if not isinstance(self.name, str) or self.name.lower() not in known:
            raise unknown_name("name", self.name, known)
        if self.form is not None and self.form not in FORMULATIONS:
            raise unknown_name("form", self.form, FORMULATIONS)
        if not isinstance(self.options, Mapping):
            raise InputError(
                f"options must be a dict of the solver's settings, not {self.options!r}"
            )
        vars(self).update(name=self.name.lower(), options=dict(self.options))

    def refusal(self, problem: AnyForm) -> str | None:
        if self.name not in installed_solvers():
            return "it is not installed (erm_dual's `ecos` extra builds ECOS from source)"
        if not problem.design.in_memory:
            return "it needs all the rows in memory, and these are Dask input"
        design = problem.design
        if (
            design.n > MAX_ROWS
            or design.entries > MAX_ENTRIES
            or min(design.n, design.d) > MAX_RANK
        ):
            return (
                f"{'X' if isinstance(design, Design) else 'K'} ({design.n:,} x {design.d:,},"
                f" {design.entries:,} entries) is too large for a conic solver, whose limits are"
                f" {MAX_ROWS:,} rows, {MAX_ENTRIES:,} entries, and {MAX_RANK:,}"
                " for the shorter side"
            )
        return _loss_refusal(self.name, self._form_for(problem), problem)

    def candidates(self, problem: CanonicalForm, run: Run) -> Iterator[Candidate]:
        attempts = Attempts(self.name, self._form_for(problem), self.options, run)
        for point in attempts.points(problem):
            yield point
            if run.time_left() <= 0:
                return

    def _form_for(self, problem: CanonicalForm) -> str:
        """OSQP and ECOS solve a quadratic program's dual sooner than its primal."""
        if self.form is not None:
            return self.form
        if is_linear_program(problem):
            return "primal"
        prefers_dual = self.name in ("osqp", "ecos") and not _loss_refusal("osqp", "dual", problem)
        return "dual" if prefers_dual else "primal"


def _loss_refusal(solver: str, form: str, problem: CanonicalForm) -> str | None:
    key = (solver, form, type(problem.loss))
    if key not in _LOSS_REFUSALS:
        _LOSS_REFUSALS[key] = _compiling_error(solver, form, problem)
    return _LOSS_REFUSALS[key]


def _compiling_error(solver: str, form: str, problem: CanonicalForm) -> str | None:
    """Why cvxpy cannot compile the program of two rows for the solver, if it cannot."""
    tiny = on_features(problem, Design(np.ones((2, 1))))
    tiny = tiny._replace(rows=RowData(np.ones(2), np.ones(2), None, 2.0))
    try:
        FORMULATIONS[form](tiny, 1.0).cvxpy.get_problem_data(solver.upper())
    except NotImplementedError as missing:
        return str(missing)
    except cp.DCPError:
        return f"the cvxpy forms of the {problem.loss.name} loss are not convex by cvxpy's rules"
    except cp.SolverError:
        return f"it lacks the cones that the {problem.loss.name} loss needs"
    return None

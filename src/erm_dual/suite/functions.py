"""Runs the suite on a Python function, at once or as pytest tests."""

import traceback
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from erm_dual import checks
from erm_dual.canonical import Candidate
from erm_dual.errors import InputError
from erm_dual.solution import Solution
from erm_dual.suite.case import Case
from erm_dual.suite.report import Report
from erm_dual.suite.running import Ask, NoAnswer, Progress, attempt, chosen_cases, run_cases

Solver = Callable[[dict[str, Any]], Any]


def run(
    solver: Solver,
    cases: Iterable[Case] | None = None,
    tol: float = 1e-8,
    *,
    progress: Progress = None,
    **selection: Any,
) -> Report:
    """Run a function on every case, and certify its answers.

    Args:
        solver: gets a dictionary with the keys of a problem file, and NumPy arrays for its lists.
            It returns one with the keys of an answer file, or w, (w, b), (w, b, alpha) or a
            `Solution`. It raises NotImplementedError to skip the case.
        cases: a list from `cases(...)`. Or give the conditions, such as loss="hinge", directly.
        tol: the relative suboptimality that an answer may have.
        progress: a function that receives each `Outcome` as it comes.
    """
    return run_cases(_asking(solver), chosen_cases(cases, selection), tol, progress)


def as_pytest(
    solver: Solver, cases: Iterable[Case] | None = None, tol: float = 1e-8, **selection: Any
) -> Callable[..., None]:
    """A test with one parameter for each case: write `test_solver = as_pytest(solver)`."""
    import pytest

    ask, chosen, tol = _asking(solver), chosen_cases(cases, selection), checks.tolerance(tol)

    @pytest.mark.parametrize(
        "case", [*chosen, None], ids=[*(case.name for case in chosen), "some_case_ran"]
    )
    def test(case: Case | None) -> None:
        if case is None:  # asks again, since the other tests may have run in other processes
            if all(attempt(ask, other, tol).status == "skipped" for other in chosen):
                pytest.fail("the solver skips every case, which proves nothing", pytrace=False)
            return
        outcome = attempt(ask, case, tol)
        if outcome.status == "skipped":
            pytest.skip(outcome.reason)
        if outcome.status != "pass":
            pytest.fail(outcome.details, pytrace=False)

    return test


def _asking(solver: Solver) -> Ask:
    if not callable(solver):
        raise InputError(
            f"solver must be a function, not {solver!r}; for a program, use run_program"
        )
    return partial(_ask, solver)


def _ask(solver: Solver, case: Case) -> Mapping[str, Any]:
    try:
        answer = solver(case.statement())
    except NotImplementedError:
        return {"status": "unsupported"}
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        raise NoAnswer(f"the solver raised {type(error).__name__} at {where}: {error}") from error
    if answer is None:
        raise NoAnswer("the solver returned None")
    if isinstance(answer, Mapping):
        return answer
    if isinstance(answer, Solution):
        if answer.status == "infeasible":
            return {"status": "infeasible"}
        answer = Candidate(answer.certificate.primal.w, answer.intercept, answer.alpha)
    has_parts = isinstance(answer, tuple) and 0 < len(answer) <= 3 and not np.isscalar(answer[0])
    keys = (case.point_name, "intercept", "alpha")
    return dict(zip(keys, answer if has_parts else [answer], strict=False))

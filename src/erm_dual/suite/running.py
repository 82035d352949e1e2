"""Puts each case to a solver, whatever its form, and collects the outcomes."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from erm_dual import checks
from erm_dual.errors import Error, InputError
from erm_dual.suite import catalogue
from erm_dual.suite.case import Case, Outcome
from erm_dual.suite.report import Report

#: Gets a solver's answer to a case, or raises NoAnswer.
Ask = Callable[[Case], Mapping[str, Any]]
Progress = Callable[[Outcome], None] | None


class NoAnswer(Error):
    """The solver gave nothing that could be judged. That fails its case, and the run goes on."""


def chosen_cases(cases: Iterable[Case] | None, selection: dict[str, Any]) -> list[Case]:
    if cases is None:
        return catalogue.cases(**selection)
    listed = list(cases) if isinstance(cases, Iterable) else [cases]
    if selection or not listed or not all(isinstance(case, Case) for case in listed):
        raise InputError("give either cases, a list from ed.suite.cases(...), or conditions")
    return listed


def attempt(ask: Ask, case: Case, tol: float) -> Outcome:
    started = time.perf_counter()
    try:
        answer = ask(case)
    except NoAnswer as error:
        return Outcome(case, "fail", str(error), seconds=time.perf_counter() - started)
    seconds = time.perf_counter() - started
    return replace(case.judge(answer, tol), seconds=seconds)


def run_cases(ask: Ask, cases: list[Case], tol: float, progress: Progress) -> Report:
    report = Report({}, checks.tolerance(tol))
    for case in cases:
        report.outcomes[case.name] = outcome = attempt(ask, case, report.tol)
        if progress is not None:
            progress(outcome)
    return report

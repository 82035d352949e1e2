"""Finds out which problem a failing answer really solves. Each explanation is itself certified."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from erm_dual.arrays import is_chunked
from erm_dual.canonical import Candidate
from erm_dual.problem import Problem
from erm_dual.solving.row_cache import with_row_cache
from erm_dual.validation.bracket import Bracket, bracket_optimum
from erm_dual.validation.diagnosis.conventions import conventions, corrections
from erm_dual.validation.diagnosis.digits import unrounded
from erm_dual.validation.diagnosis.early_stop import NEAR, evidence_of_early_stop
from erm_dual.validation.diagnosis.hypothesis import Diagnosis, Hypothesis
from erm_dual.validation.diagnosis.neighbours import neighbours
from erm_dual.validation.diagnosis.other_lam import implied_lam, ratio_of_box, usual_ratios
from erm_dual.validation.verdict import Judgement, judge_half


@np.errstate(all="ignore")
def diagnose(
    bracket: Bracket, judgements: list[Judgement], tol: float, reported_stop: str
) -> Diagnosis:
    """A broken constraint comes first, then a proved mistake, then evidence of an early stop."""
    if broken := [half for half in judgements if not half.is_feasible]:
        # Only an explanation of the half that is broken may be added, since a fit of the other
        # half can be a coincidence.
        fault = f"the answer is infeasible: {', and '.join(half.remark for half in broken)}"
        if found := _first_finding(bracket, broken, tol):
            return replace(found, message=f"{fault}; {found.message}")
        return Diagnosis("infeasible", fault)
    failed = [half for half in judgements if half.verdict == "fail"]
    if found := _first_finding(bracket, failed, tol):
        return found
    if evidence := reported_stop or evidence_of_early_stop(bracket.problem, judgements, tol):
        return Diagnosis("stopped_early", f"the solver seems to have stopped early: {evidence}")
    return Diagnosis(
        "unexplained",
        "no known cause: the answer fits none of the usual mistakes, and nothing shows whether"
        " the solver had converged",
    )


def _first_finding(bracket: Bracket, halves: list[Judgement], tol: float) -> Diagnosis | None:
    with with_row_cache(bracket.problem) as cached:
        inquiries = (_Inquiry(bracket.of(cached), half, tol) for half in halves)
        return next((found for inquiry in inquiries for found in inquiry.findings()), None)


class _Inquiry:
    """Tests hypotheses about the half of an answer that a judgement failed."""

    def __init__(self, bracket: Bracket, judgement: Judgement, tol: float) -> None:
        # An explanation must leave little of the excess unexplained, and be within tol, unless
        # it leaves so very little that the solver's own tolerance was evidently looser.
        excess = judgement.suboptimality.lower
        self._bar = min(excess / 100, max(tol, min(excess / 1e4, NEAR)))
        self._accuracy = min(self._bar / 100, tol / 20)
        self._half, self._bracket = judgement.given, bracket.narrowed(self._accuracy)
        self._is_feasible = judgement.is_feasible

    def findings(self) -> Iterator[Diagnosis]:
        """The most specific first. With few columns, some lam or scale fits almost any answer."""
        bracket, half = self._bracket, self._half
        if is_chunked(half.alpha):
            return
        yield from self._proved(unrounded(bracket, half))
        yield from self._proved(conventions(bracket.problem, half))
        if bracket.high - bracket.low > self._bar * bracket.low:
            return  # no neighbour would be solved closely enough either
        if not self._is_feasible:
            yield from self._findings_if_infeasible()
            return
        ratio = implied_lam(bracket, half, self._bar) / (bracket.problem.lam or 1.0)
        lam, is_usual = self._other_lam(ratio)
        if lam and (is_usual or bracket.problem.is_chunked):
            yield lam
        if bracket.problem.is_chunked:  # the other hypotheses need the rows in memory
            return
        yield from self._proved(neighbours(bracket.problem, half))
        if lam:
            yield lam
        yield from self._proved(corrections(bracket, half))

    def _findings_if_infeasible(self) -> Iterator[Diagnosis]:
        """No constraint depends on lam, so there is no search for it. Only a box can show it."""
        problem, half = self._bracket.problem, self._half
        if problem.is_chunked:
            return
        yield from self._proved(neighbours(problem, half))
        yield from self._proved(corrections(self._bracket, half))
        if half.alpha is not None and (
            lam := self._other_lam(ratio_of_box(problem, half.alpha))[0]
        ):
            yield lam

    def _proved(self, hypotheses: Iterable[Hypothesis]) -> Iterator[Diagnosis]:
        for cause, claim, problem, answer in hypotheses:
            if (bound := self._bound(problem, answer)) <= self._bar:
                yield Diagnosis(cause, claim, problem, bound)

    def _bound(self, problem: Problem, answer: Candidate) -> float:
        """An upper bound on the suboptimality. The solves stop as soon as it is beyond the bar."""
        if problem is self._bracket.problem:
            return judge_half(self._bracket, answer, self._bar).suboptimality.upper
        accuracy, limit = self._accuracy, self._bracket.time_limit
        rough = bracket_optimum(problem, answer, accuracy, limit, lambda e: max(0.3 * e, accuracy))
        judgement = judge_half(rough, answer, self._bar)
        if judgement.verdict != "fail" and (closer := rough.narrowed(accuracy)) is not rough:
            judgement = judge_half(closer, answer, self._bar)
        return judgement.suboptimality.upper

    def _other_lam(self, ratio: float) -> tuple[Diagnosis | None, bool]:
        """The finding, and whether its ratio has a usual cause."""
        problem = self._bracket.problem
        if (
            math.isnan(ratio)
            or problem.lam == 0
            or not (bound := self._bound_at(ratio)) <= self._bar
        ):
            return None, False
        # A usual cause is named only if its ratio fits as well. For the hinge, many ratios may.
        reason, usual_ones = "", usual_ratios(problem).items()
        for name, usual in sorted(usual_ones, key=lambda item: abs(math.log(item[1] / ratio)))[:3]:
            if (other := self._bound_at(usual)) <= min(2 * bound + 2 * self._accuracy, self._bar):
                reason, ratio, bound = f", as when {name}", usual, other
                break
        solved = problem.with_lam(ratio * problem.lam)
        claim = (
            f"it solves the problem with another lam, {ratio:.6g} times the stated one"
            f" (lam = {solved.lam:.6g}, C = {solved.C:.6g}){reason}"
        )
        return Diagnosis("other_lam", claim, solved, bound, ratio), bool(reason)

    def _bound_at(self, ratio: float) -> float:
        problem, half = self._bracket.problem, self._half
        if half.alpha is not None and not self._is_feasible:  # as `ratio_of_box` explains
            half = Candidate(alpha=ratio * half.alpha)
        return self._bound(problem.with_lam(ratio * problem.lam), half)

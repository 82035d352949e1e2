"""Finds out which problem a failing answer really solves. Each explanation is itself certified."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from erm_dual.arrays import is_chunked
from erm_dual.certificate.judge import Candidate
from erm_dual.problem import Problem
from erm_dual.solving.row_cache import with_row_cache
from erm_dual.validation.bracket import Bracket, bracket_optimum
from erm_dual.validation.diagnosis.conventions import conventions, corrections
from erm_dual.validation.diagnosis.digits import unrounded
from erm_dual.validation.diagnosis.hypothesis import Diagnosis, Hypothesis
from erm_dual.validation.diagnosis.neighbours import neighbours
from erm_dual.validation.diagnosis.other_lam import implied_lam, usual_ratios
from erm_dual.validation.verdict import Judgement, judge_half


@np.errstate(all="ignore")
def diagnose(bracket: Bracket, judgements: list[Judgement], tol: float) -> Diagnosis:
    """The first explanation that is proved, of w if that fails, or else of alpha."""
    with with_row_cache(bracket.problem) as cached:
        for judgement in (half for half in judgements if half.verdict == "fail"):
            for found in _Inquiry(bracket.of(cached), judgement, tol).findings():
                return found
    return _without_a_proof(bracket.problem, judgements)


class _Inquiry:
    """Tests hypotheses about the half of an answer that a judgement failed."""

    def __init__(self, bracket: Bracket, judgement: Judgement, tol: float) -> None:
        # An explanation must leave little of the excess unexplained, and be within tol, unless
        # it leaves so very little that the solver's own tolerance was evidently looser.
        excess = judgement.suboptimality.lower
        self._bar = min(excess / 100, max(tol, min(excess / 1e4, 1e-4)))
        self._accuracy = min(self._bar / 100, tol / 20)
        self._half, self._bracket = judgement.given, bracket.narrowed(self._accuracy)

    def findings(self) -> Iterator[Diagnosis]:
        """The most specific first. With few columns, some lam or scale fits almost any answer."""
        bracket, half = self._bracket, self._half
        if is_chunked(half.alpha):
            return
        yield from self._proved(unrounded(bracket, half))
        yield from self._proved(conventions(bracket.problem, half))
        if bracket.high - bracket.low > self._bar * bracket.low:
            return  # no neighbour would be solved closely enough either
        lam, is_usual = self._other_lam()
        if lam and (is_usual or bracket.problem.is_chunked):
            yield lam
        if bracket.problem.is_chunked:  # the other hypotheses need the rows in memory
            return
        yield from self._proved(neighbours(bracket.problem, half))
        if lam:
            yield lam
        yield from self._proved(corrections(bracket, half))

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

    def _other_lam(self) -> tuple[Diagnosis | None, bool]:
        """The finding, and whether its ratio has a usual cause."""
        problem = self._bracket.problem
        ratio = implied_lam(self._bracket, self._half, self._bar) / problem.lam
        if math.isnan(ratio) or not (bound := self._bound_at(ratio)) <= self._bar:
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
        problem = self._bracket.problem
        return self._bound(problem.with_lam(ratio * problem.lam), self._half)


def _without_a_proof(problem: Problem, judgements: list[Judgement]) -> Diagnosis:
    """What the judgements themselves show."""
    for half in judgements:
        if not half.is_feasible:
            return Diagnosis("infeasible", f"the answer is infeasible: {half.remark}")
    w = np.zeros(problem.design.d)
    w = w if problem.separable is None else problem.separable.clip(w)
    origin = (problem.risk(problem.design.scores(w)) + problem.penalty(w)) * problem.scale
    if any(half.value < 0 if half.given.w is None else half.value > origin for half in judgements):
        return Diagnosis("unexplained", "it is worse than all zeros, and fits no usual mistake")
    return Diagnosis(
        "stopped_early",
        "the solver seems to have stopped early: its answer is feasible, and solves none of the"
        " neighbouring problems that were tried",
    )

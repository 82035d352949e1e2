"""`certify`: prove someone else's answer within a tolerance of the optimum, or beyond it."""

from functools import partial
from typing import Any

from erm_dual import checks
from erm_dual.canonical import Candidate
from erm_dual.problem import Problem
from erm_dual.problem.problem import require_problem
from erm_dual.runtime.threads import default_threads, using_threads
from erm_dual.solving.row_cache import with_row_cache
from erm_dual.validation.answer import checked_answer
from erm_dual.validation.bracket import bracket_optimum
from erm_dual.validation.report import Certification
from erm_dual.validation.verdict import Judgement, judge_half


def certify(
    problem: Problem,
    w: Any = None,
    intercept: Any = None,
    alpha: Any = None,
    tol: float = 1e-6,
    *,
    coef: Any = None,
    time_limit: float | None = None,
) -> Certification:
    """Bound how far an answer is from the optimum. Both "pass" and "fail" are proved.

    Args:
        problem: the problem that the answer is meant to solve.
        w: one weight for each column.
        intercept: b; 0 if it is left out.
        alpha: one multiplier for each row, with or without w.
        tol: the most that (P(w, b) - P*) / P*, and (P* - D(alpha)) / P*, may be in a pass.
        coef: with a kernel, one coefficient for each row, in place of w.
        time_limit: seconds for each solve that brackets P*. Too few leave it "undecided".
    """
    w, b, alpha = answer = checked_answer(require_problem(problem), w, coef, intercept, alpha)
    tol = checks.tolerance(tol)
    halves = {"w": Candidate(w, b)} if w is not None else {}
    halves |= {"alpha": Candidate(alpha=alpha)} if alpha is not None else {}
    gap_for = partial(_sharp_gap, tol) if alpha is None else None
    with using_threads(default_threads(), problem.design.work), with_row_cache(problem) as cached:
        bracket = bracket_optimum(cached, answer, tol / 20, time_limit, gap_for)
        closer = [accuracy for accuracy in (tol / 20, tol / 500) if accuracy < bracket.accuracy]
        while True:  # the first bracket nearly always will do
            bracket = bracket.retried()
            judgements = {name: judge_half(bracket, half, tol) for name, half in halves.items()}
            is_sharp = all(_is_sharp(half, tol) for half in judgements.values())
            if is_sharp or not (closer and bracket.is_reached):
                break
            bracket = bracket.narrowed(closer.pop(0))
    return Certification(answer, tol, judgements, bracket.of(problem))


def _sharp_gap(tol: float, excess: float) -> float:
    """A gap that makes the bounds on this suboptimality sharp, and gives a large one 3 digits."""
    return max(0.002 * excess, min(tol / 20, max(0.09 * tol - excess, 0.09 * excess)))


def _is_sharp(half: Judgement, tol: float) -> bool:
    """Whether it has a verdict, and an upper bound within 10% of the truth or far below tol."""
    lower, upper = half.suboptimality
    return half.verdict != "undecided" and (upper < tol / 10 or upper <= 1.1 * lower)

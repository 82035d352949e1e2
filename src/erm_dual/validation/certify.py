"""`certify`: prove someone else's answer within a tolerance of the optimum, or beyond it."""

from dataclasses import replace
from typing import Any

import numpy as np

from erm_dual.arrays import Floats, is_chunked
from erm_dual.certificate.judge import Candidate
from erm_dual.compiled.threads import default_threads, using_threads
from erm_dual.errors import InputError
from erm_dual.problem import Problem, checks
from erm_dual.problem.problem import require_problem
from erm_dual.validation.bracket import find_optimum, tried_harder, with_row_cache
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
    answer = _answer(require_problem(problem), w, coef, intercept, alpha)
    tol = checked_tolerance(tol)
    time_limit = None if time_limit is None else checks.positive_number("time_limit", time_limit)
    w, b, alpha = answer
    halves = [
        None if w is None else Candidate(w, b),
        None if alpha is None else Candidate(alpha=alpha),
    ]
    cached, start = with_row_cache(problem), answer
    # The first bracket nearly always will do, and for a far-off w it may be rough.
    accuracy, slack = tol / 20, 0.002 if alpha is None else 0.0
    with using_threads(default_threads(), problem.design.work):
        while True:
            bracket = find_optimum(cached, accuracy, start, time_limit, slack)
            if not bracket.is_reached and time_limit is None:
                bracket = tried_harder(bracket)
            judgements = [half and judge_half(bracket, half, tol) for half in halves]
            is_last = not bracket.is_reached or accuracy < tol / 20
            if is_last or all(_is_sharp(half, tol) for half in judgements):
                break
            was_rough = slack > 0 and bracket.accuracy > accuracy
            accuracy, slack, start = accuracy if was_rough else tol / 500, 0.0, bracket.point
    # The result must not keep the cache alive.
    primal, dual = (
        half and replace(half, certificate=half.certificate._replace(problem=problem))
        for half in judgements
    )
    return Certification(answer, tol, primal, dual, bracket.of(problem), time_limit)


def checked_tolerance(tol: Any) -> float:
    if not checks.positive_number("tol", tol) < 1:
        raise InputError(f"tol is relative to the optimum, and must be below 1, not {tol!r}")
    return float(tol)


def _is_sharp(judgement: Judgement | None, tol: float) -> bool:
    """Whether the upper bound is within 10% of the truth, or far below tol."""
    if judgement is None:
        return True
    lower, upper = judgement.suboptimality
    return judgement.verdict != "undecided" and (upper < tol / 10 or upper <= 1.1 * lower)


def _answer(problem: Problem, w: Any, coef: Any, intercept: Any, alpha: Any) -> Candidate:
    has_kernel = problem.kernel is not None
    if w is not None and coef is not None:
        raise InputError("give w, or with a kernel coef, but not both")
    if coef is not None and not has_kernel:
        raise InputError("coef is for a problem with a kernel; this one has none, so give w")
    name, w = ("w", w) if coef is None else ("coef", coef)
    if w is None and alpha is None:
        raise InputError("there is nothing to certify: give w (coef with a kernel), alpha or both")
    if w is not None:
        w = _in_column_order(problem, w) if not has_kernel else w
        w = checks.vector(
            name, _flat(name, w), problem.design.d, "rows" if has_kernel else "columns"
        )
    if alpha is not None:
        alpha = problem.design.aligned(alpha if is_chunked(alpha) else _flat("alpha", alpha))
        alpha = np.where(problem.sample_weight > 0, alpha, 0.0)  # the others may be 0 / 0
        if not (usable := np.abs(alpha) < checks.LARGEST).all():
            row = int(usable.argmin())
            raise InputError(f"alpha[{row}] is {checks.describe_bad(float(alpha[row]))}")
    return Candidate(w, _intercept(problem, intercept), alpha)


def _flat(name: str, value: Any) -> Floats:
    """Many solvers return a matrix of one row, and some a sparse one."""
    array = checks.real_array(name, value.toarray() if hasattr(value, "toarray") else value)
    return array.reshape(-1) if array.ndim == 0 or array.shape[:-1] == (1,) else array


def _in_column_order(problem: Problem, w: Any) -> Any:
    """A pandas Series that is indexed by the names of X's columns is matched by them."""
    names = problem.feature_names
    is_named = names is not None and hasattr(w, "reindex") and w.ndim == 1
    return w.reindex(names) if is_named and set(w.index) == set(names or ()) else w


def _intercept(problem: Problem, intercept: Any) -> float:
    if isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept is the value of b here, a number, not {intercept}")
    b = checks.real_array("intercept", 0.0 if intercept is None else intercept).astype(float)
    if b.size != 1:
        raise InputError(f"intercept must be one number, but has shape {b.shape}")
    if not abs(b.item()) < checks.LARGEST:
        raise InputError(f"intercept is {checks.describe_bad(b.item())}")
    if b.item() != 0 and not problem.intercept:
        raise InputError(f"intercept is {b.item():g}, but the problem was stated without one")
    return float(b.item())

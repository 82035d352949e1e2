"""Checks someone else's w, b and alpha, in the forms in which solvers return them."""

from typing import Any

import numpy as np

from erm_dual import checks
from erm_dual.arrays import Floats, is_chunked
from erm_dual.canonical import Candidate
from erm_dual.errors import InputError
from erm_dual.problem import Problem
from erm_dual.problem.columns import by_name


def checked_answer(problem: Problem, w: Any, coef: Any, intercept: Any, alpha: Any) -> Candidate:
    has_kernel = problem.kernel is not None
    if w is not None and coef is not None:
        raise InputError("give w, or with a kernel coef, but not both")
    if coef is not None and not has_kernel:
        raise InputError("coef is for a problem with a kernel; this one has none, so give w")
    name, w = ("w", w) if coef is None else ("coef", coef)
    if w is None and alpha is None:
        raise InputError("there is nothing to certify: give w (coef with a kernel), alpha or both")
    if w is not None:
        w, of = (w, "rows") if has_kernel else (by_name("w", w, problem.feature_names), "columns")
        w = checks.vector(name, _flat(name, w), problem.design.d, of)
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

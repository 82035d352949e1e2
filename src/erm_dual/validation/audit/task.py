"""One problem that an estimator solved, with its answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.errors import UnsupportedError
from erm_dual.problem import Problem

BY_C = "that is 1 / (C S)"
#: Each raises if the problem may not be the estimator's. Being dear, they run only on a failure.
Checks = tuple[Callable[[], None], ...]


class Task(NamedTuple):
    name: str
    problem: Problem
    w: Floats  #: with a kernel, coef
    b: float
    terms: str  #: how the problem follows from the estimator's parameters
    checks: Checks = ()
    reported_stop: str = ""  #: that the estimator ran out of iterations, if it did

    @property
    def objective(self) -> str:
        problem = self.problem
        penalty = "|f|^2" if problem.kernel else "w'Hw" if problem.has_metric else "|w|^2"
        intercept = "b is free" if problem.intercept else "there is no free intercept"
        kernel = "" if problem.kernel is None else f", k = {problem.kernel!r}"
        return (
            f"It minimizes P = (1/S) sum s_i phi(z_i) + (lam/2) {penalty}, with phi ="
            f" {problem.loss!r}{kernel}, S = sum s_i = {problem.total_weight:g}"
            f"\nand lam = {problem.lam:.6g}: {self.terms}; {intercept}."
        )


def refusal(estimator: Any, what: str, reason: str) -> UnsupportedError:
    return UnsupportedError(f"cannot audit {type(estimator).__name__} with {what}: {reason}")


def dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)

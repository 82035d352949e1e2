"""A penalized intercept, as LIBLINEAR has it: the weight of one more column, which is constant."""

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Matrix
from erm_dual.problem import Problem


def with_constant_column(X: Matrix, value: float) -> Matrix:
    column: Matrix = np.full((X.shape[0], 1), float(value))
    return np.hstack([X, column]) if isinstance(X, np.ndarray) else sp.hstack([X, column], "csr")


def with_penalized_intercept(problem: Problem, scaling: float = 1.0) -> Problem:
    """The linear problem in (w, b / scaling), without a free intercept."""
    H, d = problem.H, problem.design.d
    if H is not None:
        H = np.append(H, 1.0) if H.ndim == 1 else sp.block_diag([H, sp.eye_array(1)], "csr")
    lower, upper = problem.bounds or (np.full(d, -np.inf), np.full(d, np.inf))
    return type(problem)(
        with_constant_column(problem.X, scaling),
        problem.y,
        problem.loss,
        lam=problem.lam,
        sample_weight=problem.sample_weight,
        offset=problem.offset,
        H=H,
        l1=np.append(np.broadcast_to(problem.l1, d), 0.0),
        bounds=(np.append(lower, -np.inf), np.append(upper, np.inf)),
    )

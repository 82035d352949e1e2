"""A problem as a user would write it in cvxpy, with no code of the library's."""

import cvxpy as cp
import numpy as np
from exact import BY_HAND


def optimum(X, y, loss, lam, intercept=False, sample_weight=None, offset=0.0, l1=0.0, bounds=None):
    """P*, from Clarabel at tight tolerances."""
    s = np.ones(len(y)) if sample_weight is None else sample_weight
    w, used = cp.Variable(X.shape[1]), np.flatnonzero(s)
    z = (X @ w + intercept * cp.Variable() + offset)[used]
    value = s[used] / s.sum() @ BY_HAND[loss](z, y[used])
    value += lam / 2 * cp.sum_squares(w) + cp.sum(cp.multiply(l1, cp.abs(w)))
    limits = [cp.multiply(y[used], z) >= 1] * (loss == "hard_margin")
    limits += [] if bounds is None else [bounds[0] <= w, w <= bounds[1]]
    tight = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-9, "tol_feas": 1e-9}
    return cp.Problem(cp.Minimize(value), limits).solve("CLARABEL", **tight)


def assert_optimum(solution, value):
    assert solution.status == "optimal"
    assert solution.kkt.ok
    assert abs(solution.primal_value / solution.problem.scale - value) <= 1.1e-6 * value
    assert solution.dual_value / solution.problem.scale <= value * (1 + 1e-7)

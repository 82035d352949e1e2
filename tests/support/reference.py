"""The mathematics again, in NumPy and extended precision, sharing no code with the library."""

import math
from fractions import Fraction

import numpy as np
import scipy.sparse as sp
from scipy.special import xlog1py

GAMMA, DELTA, QUANTILE, EPSILON = 0.7, 0.8, 0.3, 0.2
PARAMETERS = {
    "smoothed_hinge": {"gamma": GAMMA},
    "huber": {"delta": DELTA},
    "quantile": {"quantile": QUANTILE},
    "epsilon_insensitive": {"epsilon": EPSILON},
    "squared_epsilon_insensitive": {"epsilon": EPSILON},
}


def positive(x):
    return np.maximum(x, 0)


def entropy(a, b):
    return a * np.log(np.where(b > 0, b, 1))


VALUE = {
    "hinge": lambda z, y: positive(1 - y * z),
    "squared_hinge": lambda z, y: positive(1 - y * z) ** 2,
    "smoothed_hinge": lambda z, y: np.where(
        y * z < 1 - GAMMA, 1 - y * z - GAMMA / 2, positive(1 - y * z) ** 2 / (2 * GAMMA)
    ),
    "logistic": lambda z, y: np.logaddexp(0, -y * z),
    "exponential": lambda z, y: np.exp(-y * z),
    "hard_margin": lambda z, y: np.where(y * z >= 1, 0.0, np.inf),
    "squared": lambda z, y: (z - y) ** 2 / 2,
    "absolute": lambda z, y: abs(z - y),
    "huber": lambda z, y: np.where(
        abs(z - y) <= DELTA, (z - y) ** 2 / 2, DELTA * (abs(z - y) - DELTA / 2)
    ),
    "quantile": lambda z, y: np.maximum(-QUANTILE * (z - y), (1 - QUANTILE) * (z - y)),
    "epsilon_insensitive": lambda z, y: positive(abs(z - y) - EPSILON),
    "squared_epsilon_insensitive": lambda z, y: positive(abs(z - y) - EPSILON) ** 2,
    "poisson": lambda z, y: np.exp(z) - y * z + entropy(y, y) - y,
}
LOSSES = list(VALUE)
CLASSIFICATION = LOSSES[:6]
EXPONENTIAL_CONE = ["logistic", "exponential", "poisson"]


def within(low, x, high, value):
    return np.where((low <= x) & (x <= high), value, np.inf)


# phi*(u), as a textbook states it.
CONJUGATE = {
    "hinge": lambda u, y: within(-1, u * y, 0, u * y),
    "squared_hinge": lambda u, y: within(-np.inf, u * y, 0, u * y + u**2 / 4),
    "smoothed_hinge": lambda u, y: within(-1, u * y, 0, u * y + GAMMA * u**2 / 2),
    "logistic": lambda u, y: within(
        -1, u * y, 0, entropy(-u * y, -u * y) + xlog1py(np.float64(1 + u * y), np.float64(u * y))
    ),
    "exponential": lambda u, y: within(-np.inf, u * y, 0, entropy(-u * y, -u * y) + u * y),
    "hard_margin": lambda u, y: within(-np.inf, u * y, 0, u * y),
    "squared": lambda u, y: u * y + u**2 / 2,
    "absolute": lambda u, y: within(-1, u, 1, u * y),
    "huber": lambda u, y: within(-DELTA, u, DELTA, u * y + u**2 / 2),
    "quantile": lambda u, y: within(-QUANTILE, u, 1 - QUANTILE, u * y),
    "epsilon_insensitive": lambda u, y: within(-1, u, 1, u * y + EPSILON * abs(u)),
    "squared_epsilon_insensitive": lambda u, y: u * y + EPSILON * abs(u) + u**2 / 4,
    "poisson": lambda u, y: within(0, u + y, np.inf, entropy(u + y, u + y) - u - entropy(y, y)),
}


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def objectives(solution, X, y, loss, lam, intercept=False, sample_weight=None, H=None):
    """P and D at a solution. y holds -1 and +1 for a classification loss."""
    X, y = dense(X).astype(np.longdouble), np.asarray(y, np.longdouble)
    s = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
    w, alpha = solution.w.astype(np.longdouble), solution.alpha.astype(np.longdouble)
    if intercept:
        assert abs(s @ alpha) <= 1e-10 * (s @ abs(alpha))
    else:
        assert solution.intercept == 0
    v = (s * alpha) @ X
    for j in np.flatnonzero(abs(v) < 1e-9 * (s * abs(alpha)) @ abs(X)):  # where it cancels
        v[j] = float(
            sum(
                math.prod(map(Fraction, map(float, t))) for t in zip(s, alpha, X[:, j], strict=True)
            )
        )
    v /= s.sum()
    H = np.ones(len(w)) if H is None else dense(H)
    Hw, solved = (H * w, v / H) if H.ndim == 1 else (H @ w, np.linalg.solve(H, v.astype(float)))
    used = s > 0
    z = X[used] @ w + solution.intercept
    P = s[used] @ VALUE[loss](z, y[used]) / s.sum() + lam / 2 * w @ Hw
    D = -s[used] @ CONJUGATE[loss](-alpha[used], y[used]) / s.sum() - v @ solved / (2 * lam)
    return float(P), float(D)


def assert_proved(solution, X, y, loss, lam, tol=1e-6, **options):
    """The solution says "optimal", and by these formulas it is."""
    assert solution.status == "optimal"
    P, D = objectives(solution, X, y, loss, lam, **options)
    assert np.isfinite(P)
    assert abs(P - D) <= tol * P
    assert abs(solution.primal_value / solution.problem.scale - P) <= 0.01 * tol * P
    assert solution.kkt.ok


def assert_proved_with_kernel(solution, K, y, loss, lam, intercept=False, sample_weight=None):
    """The same for f = sum coef_i k(x_i, .), at 1e-6."""
    assert solution.status == "optimal"
    K, coef, alpha = (np.asarray(x, np.longdouble) for x in (K, solution.coef, solution.alpha))
    s = np.ones(len(y)) if sample_weight is None else sample_weight
    assert abs(s @ alpha) <= 1e-10 * (s @ abs(alpha)) if intercept else solution.intercept == 0
    f, v, used = K @ coef, s * alpha / s.sum(), s > 0
    P = s[used] @ VALUE[loss](f[used] + solution.intercept, y[used]) / s.sum() + lam / 2 * coef @ f
    D = -s[used] @ CONJUGATE[loss](-alpha[used], y[used]) / s.sum() - v @ K @ v / (2 * lam)
    assert np.isfinite(P)
    assert abs(P - D) <= 1e-6 * P
    assert abs(solution.certificate.primal.value - P) <= 1e-7 * P
    assert solution.dual_value <= P * solution.problem.scale
    assert solution.primal_value >= D * solution.problem.scale
    assert solution.kkt.ok

"""The two losses that grow like exp(z), which share their dual step."""

import math
from dataclasses import dataclass

import numpy as np

from erm_dual.arrays import Expression, Floats
from erm_dual.compiled.elementary import exp, log, log1p
from erm_dual.compiled.jit import helper
from erm_dual.errors import InputError
from erm_dual.losses.base import Formula, Loss
from erm_dual.losses.hinges import signed_interval


@helper
def _solve_for_rate(old: float, score: float, q: float) -> float:
    """The p > 0 with log(p) - score + q (p - old) = 0, by Newton's method in t = log(p)."""
    p = exp(score)
    if q == 0.0:
        return p
    t = score
    if not abs(q * (p - old)) < 1.0:
        # Far from the root. With u = t + log(q) the equation is exp(u) + u = level.
        level = score + q * old + log(q)
        t = (log(level) if level > 1.0 else level) - log(q)
        p = exp(t)
    dt = 0.0
    for _ in range(100):
        dt = -(t - score + q * (p - old)) / (1.0 + q * p)
        if not abs(dt) > 1e-4:
            break
        t += dt
        p = exp(t)
    return p + p * dt * (1.0 + 0.5 * dt / (1.0 + q * p))  # the last step, to second order


@dataclass(frozen=True)
class Exponential(Loss):
    """exp(-m), with m = y z."""

    classification = True
    smooth = True
    strictly_convex = True
    never_flat = True
    formula = Formula(
        r"\exp(-y_i z)", r"y_i \alpha_i \log(y_i \alpha_i) - y_i \alpha_i", r"y_i \alpha_i \ge 0"
    )

    def value(self, z: float, y: float) -> float:
        return exp(-y * z)

    def conjugate(self, alpha: float, y: float) -> float:
        return abs(alpha) * (log(abs(alpha)) - 1.0)

    def domain(self, y: float) -> tuple[float, float]:
        return signed_interval(y, math.inf)

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        return y * _solve_for_rate(y * alpha, -y * z, q)

    def curvature(self, alpha: float, y: float) -> float:
        return 1.0 / abs(alpha)

    def escapes(self, y: Floats) -> Floats:
        return y

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.exp(-cp.multiply(y, z))

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        p = cp.multiply(y, alpha)
        return -cp.entr(p) - p


@dataclass(frozen=True)
class Poisson(Loss):
    """exp(z) - y z + y log y - y, half the Poisson deviance. The fitted rate is y - alpha."""

    smooth = True
    strictly_convex = True
    never_flat = True
    formula = Formula(
        r"\exp(z) - y_i z + y_i \log(y_i) - y_i",
        r"(y_i - \alpha_i) \log(y_i - \alpha_i) + \alpha_i - y_i \log(y_i)",
        r"\alpha_i \le y_i",
    )

    def value(self, z: float, y: float) -> float:
        # y (exp(r) - 1 - r) with r = z - log(y), by its series where that form would cancel.
        r = z - log(y)
        series = 1.0
        for k in range(12, 2, -1):
            series = 1.0 + series * (r * (1.0 / k))
        direct = exp(z) - y * (1.0 + r)
        return 0.5 * y * r * r * series if (abs(r) < 0.25) & (y > 0.0) else direct

    def conjugate(self, alpha: float, y: float) -> float:
        reference = y if y > 0.0 else 1.0
        log_ratio = log1p((-alpha if y > 0.0 else -alpha - 1.0) / reference)
        return (y - alpha) * log_ratio + alpha * (1.0 - log(reference))

    def domain(self, y: float) -> tuple[float, float]:
        return -math.inf, y

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        return y - _solve_for_rate(y - alpha, z, q)

    def curvature(self, alpha: float, y: float) -> float:
        return 1.0 / (y - alpha)

    # Both forms measure the rate in units of mean(y), which keeps the cones well scaled.

    def escapes(self, y: Floats) -> Floats:
        return np.where(y == 0, -1.0, 0.0)

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        unit = y.mean() or 1.0
        return unit * cp.exp(z - np.log(unit)) - cp.multiply(y, z) + _y_log_y(y) - y

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        unit = y.mean() or 1.0
        rate = y - alpha
        return -unit * cp.entr(rate / unit) + np.log(unit) * rate + alpha - _y_log_y(y)

    def prediction(self, scores: Floats) -> Floats:
        return np.exp(scores)

    def score_of(self, prediction: float) -> float:
        return log(prediction)

    def check_targets(self, y: Floats, intercept: bool) -> None:
        if y.min() < 0:
            raise InputError(f"y has a negative count ({y.min():g}); the poisson loss needs y >= 0")
        if intercept and y.max() == 0:
            raise InputError("y: every count is zero, so the poisson intercept has no minimizer")


def _y_log_y(y: Floats) -> Floats:
    return y * np.log(np.where(y > 0, y, 1.0))

"""The logistic loss."""

import math
from dataclasses import dataclass

from erm_dual.arrays import Expression, Floats
from erm_dual.compiled.elementary import exp, log, log1p
from erm_dual.losses.base import Formula, Loss
from erm_dual.losses.hinges import signed_interval


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(-m)), with m = y z. Its conjugate is the negative entropy of p = y alpha."""

    classification = True
    smooth = True
    strictly_convex = True
    never_flat = True
    formula = Formula(
        r"\log(1 + \exp(-y_i z))",
        r"y_i \alpha_i \log(y_i \alpha_i) + (1 - y_i \alpha_i) \log(1 - y_i \alpha_i)",
        r"0 \le y_i \alpha_i \le 1",
    )

    def value(self, z: float, y: float) -> float:
        return max(-y * z, 0.0) + log1p(exp(-abs(z)))

    def conjugate(self, alpha: float, y: float) -> float:
        p = abs(alpha)
        return p * log(p) + (1.0 - p) * log1p(-p)

    def domain(self, y: float) -> tuple[float, float]:
        return signed_interval(y, 1.0)

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        if q == 0.0:
            return y / (1.0 + exp(y * z))
        # t = logit(p) solves f(t) = t + m + q (sigmoid(t) - old) = 0. Reflect so that the root
        # has t <= 0: there f is convex, and Newton's method converges from any start.
        m, old = y * z, y * alpha
        reflect = m + q * (0.5 - old) < 0.0
        m, old = (-m if reflect else m), (1.0 - old if reflect else old)
        t = min(-m, 0.0)
        p = dt = 0.0
        for _ in range(1000):
            odds = exp(t)
            p = odds / (1.0 + odds)
            dt = -(t + m + q * (p - old)) / (1.0 + q * p * (1.0 - p))
            if not abs(dt) > 1e-4:
                break
            t = min(t + dt, 0.0)
        # The last step, to second order: sigmoid' = p (1 - p), sigmoid'' = sigmoid' (1 - 2 p).
        slope = p * (1.0 - p)
        p += slope * dt * (1.0 + (0.5 - p) * dt / (1.0 + q * slope))
        return y * (1.0 - p if reflect else p)

    def curvature(self, alpha: float, y: float) -> float:
        p = abs(alpha)
        return 1.0 / (p * (1.0 - p)) if 0.0 < p < 1.0 else math.inf

    def escapes(self, y: Floats) -> Floats:
        return y

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.logistic(-cp.multiply(y, z))

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        p = cp.multiply(y, alpha)
        return -cp.entr(p) - cp.entr(1 - p)

"""The hinge and its relatives, as functions of the margin m = y z."""

import math
from dataclasses import dataclass

import numpy as np

from erm_dual.arrays import Expression, Floats
from erm_dual.compiled.jit import helper
from erm_dual.losses.base import Formula, Loss


@helper
def signed_interval(y: float, top: float) -> tuple[float, float]:
    """The alpha for which 0 <= y alpha <= top."""
    return (0.0 if y > 0 else -top), (top if y > 0 else 0.0)


@dataclass(frozen=True)
class Hinge(Loss):
    """max(0, 1 - m), with m = y z."""

    classification = True
    kink_at_unit_margin = True
    formula = Formula(r"\max(0, 1 - y_i z)", r"-y_i \alpha_i", r"0 \le y_i \alpha_i \le 1")

    def value(self, z: float, y: float) -> float:
        return max(1.0 - y * z, 0.0)

    def conjugate(self, alpha: float, y: float) -> float:
        return -y * alpha

    def domain(self, y: float) -> tuple[float, float]:
        return signed_interval(y, 1.0)

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        return alpha + (y - z) / q

    def curvature(self, alpha: float, y: float) -> float:
        return 0.0

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.pos(1 - cp.multiply(y, z))

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return -cp.multiply(y, alpha)


@dataclass(frozen=True)
class HardMargin(Hinge):
    """0 where y z >= 1, else infinite: the hinge with no upper bound on its multipliers."""

    formula = Formula(
        r"0 \text{ if } y_i z \ge 1, \text{ else } \infty", r"-y_i \alpha_i", r"y_i \alpha_i \ge 0"
    )

    def value(self, z: float, y: float) -> float:
        return 0.0 if y * z >= 1.0 else math.inf

    def domain(self, y: float) -> tuple[float, float]:
        return signed_interval(y, math.inf)

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        return np.zeros(len(y))

    def cvxpy_constraints(self, z: Expression, y: Floats) -> dict[str, Expression]:
        import cvxpy as cp

        return {"margin": cp.multiply(y, z) >= 1}


@dataclass(frozen=True)
class SquaredHinge(Loss):
    """max(0, 1 - y z)^2."""

    classification = True
    smooth = True
    formula = Formula(
        r"\max(0, 1 - y_i z)^2", r"\frac{\alpha_i^2}{4} - y_i \alpha_i", r"y_i \alpha_i \ge 0"
    )

    def value(self, z: float, y: float) -> float:
        return max(1.0 - y * z, 0.0) ** 2

    def conjugate(self, alpha: float, y: float) -> float:
        return alpha * (0.25 * alpha - y)

    def domain(self, y: float) -> tuple[float, float]:
        return signed_interval(y, math.inf)

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        return (y - z + q * alpha) / (q + 0.5)

    def curvature(self, alpha: float, y: float) -> float:
        return 0.5

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.square(cp.pos(1 - cp.multiply(y, z)))

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.square(alpha) / 4 - cp.multiply(y, alpha)


@dataclass(frozen=True)
class SmoothedHinge(Loss):
    """0 above m = y z = 1; (1 - m)^2 / (2 gamma) down to m = 1 - gamma; then 1 - m - gamma/2."""

    gamma: float = 1.0

    classification = True
    smooth = True
    formula = Formula(
        r"\frac{t^2}{2 \gamma} \text{ if } t \le \gamma, \text{ else } t - \frac{\gamma}{2},"
        r" \text{ with } t = \max(0, 1 - y_i z)",
        r"\frac{\gamma}{2} \alpha_i^2 - y_i \alpha_i",
        r"0 \le y_i \alpha_i \le 1",
    )

    def __post_init__(self) -> None:
        self._require("gamma", 0, math.inf)

    def value(self, z: float, y: float) -> float:
        shortfall = max(1.0 - y * z, 0.0)
        curved = min(shortfall, self.gamma)
        return curved * curved / (2.0 * self.gamma) + (shortfall - curved)

    def conjugate(self, alpha: float, y: float) -> float:
        return alpha * (0.5 * self.gamma * alpha - y)

    def domain(self, y: float) -> tuple[float, float]:
        return signed_interval(y, 1.0)

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        return (y - z + q * alpha) / (q + self.gamma)

    def curvature(self, alpha: float, y: float) -> float:
        return self.gamma

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.huber(cp.pos(1 - cp.multiply(y, z)), self.gamma) / (2 * self.gamma)

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return self.gamma / 2 * cp.square(alpha) - cp.multiply(y, alpha)

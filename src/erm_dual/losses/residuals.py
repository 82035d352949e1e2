"""Regression losses of the residual r = z - y."""

import math
from dataclasses import dataclass

from erm_dual.arrays import Expression, Floats
from erm_dual.losses.base import Formula, Loss, ResidualLoss


@dataclass(frozen=True)
class Squared(ResidualLoss):
    """r^2 / 2, with r = z - y."""

    smooth = True
    quadratic = True
    strictly_convex = True
    never_flat = True
    formula = Formula(r"\frac{1}{2} (z - y_i)^2", r"\frac{\alpha_i^2}{2} - y_i \alpha_i")

    def value(self, z: float, y: float) -> float:
        return 0.5 * (z - y) ** 2

    def conjugate(self, alpha: float, y: float) -> float:
        return alpha * (0.5 * alpha - y)

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        return (y - z + q * alpha) / (q + 1.0)

    def curvature(self, alpha: float, y: float) -> float:
        return 1.0

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.square(z - y) / 2

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.square(alpha) / 2 - cp.multiply(y, alpha)

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return self, unit**2


@dataclass(frozen=True)
class Huber(Squared):
    """r^2 / 2 up to |r| = delta, then delta (|r| - delta/2), with r = z - y."""

    delta: float = 1.0

    quadratic = False
    strictly_convex = False
    formula = Formula(
        r"\frac{t^2}{2} \text{ if } t \le \delta, \text{ else } \delta (t - \frac{\delta}{2}),"
        r" \text{ with } t = |z - y_i|",
        r"\frac{\alpha_i^2}{2} - y_i \alpha_i",
        r"|\alpha_i| \le \delta",
    )

    def __post_init__(self) -> None:
        self._require("delta", 0, math.inf)

    def value(self, z: float, y: float) -> float:
        curved = min(abs(z - y), self.delta)
        return curved * (abs(z - y) - 0.5 * curved)

    def domain(self, y: float) -> tuple[float, float]:
        return -self.delta, self.delta

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.huber(z - y, self.delta) / 2

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return Huber(self.delta / unit), unit**2


@dataclass(frozen=True)
class Absolute(ResidualLoss):
    """|z - y|."""

    never_flat = True
    formula = Formula(r"|z - y_i|", r"-y_i \alpha_i", r"|\alpha_i| \le 1")

    def value(self, z: float, y: float) -> float:
        return abs(z - y)

    def conjugate(self, alpha: float, y: float) -> float:
        return -y * alpha

    def domain(self, y: float) -> tuple[float, float]:
        return -1.0, 1.0

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        return alpha + (y - z) / q

    def curvature(self, alpha: float, y: float) -> float:
        return 0.0

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.abs(z - y)

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return -cp.multiply(y, alpha)

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return self, unit


@dataclass(frozen=True)
class Quantile(Absolute):
    """max(-quantile * r, (1 - quantile) * r), with r = z - y."""

    quantile: float = 0.5

    formula = Formula(
        r"\max(\text{quantile} \, (y_i - z), (1 - \text{quantile}) (z - y_i))",
        r"-y_i \alpha_i",
        r"\text{quantile} - 1 \le \alpha_i \le \text{quantile}",
    )

    def __post_init__(self) -> None:
        self._require("quantile", 0, 1)

    def value(self, z: float, y: float) -> float:
        return max(self.quantile * (y - z), (1.0 - self.quantile) * (z - y))

    def domain(self, y: float) -> tuple[float, float]:
        return self.quantile - 1.0, self.quantile

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.maximum(self.quantile * (y - z), (1 - self.quantile) * (z - y))

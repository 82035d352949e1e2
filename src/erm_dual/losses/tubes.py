"""Regression losses that are zero inside the tube |z - y| <= epsilon."""

import math
from dataclasses import dataclass

from erm_dual.arrays import Expression, Floats
from erm_dual.compiled.jit import helper
from erm_dual.losses.base import Formula, Loss, ResidualLoss


@helper
def _soft_threshold(x: float, epsilon: float) -> float:
    return x - min(max(x, -epsilon), epsilon)


@dataclass(frozen=True)
class EpsilonInsensitive(ResidualLoss):
    """max(0, |r| - epsilon), with r = z - y."""

    epsilon: float = 0.1

    formula = Formula(
        r"\max(0, |z - y_i| - \epsilon)", r"\epsilon |\alpha_i| - y_i \alpha_i", r"|\alpha_i| \le 1"
    )

    def __post_init__(self) -> None:
        self._require("epsilon", 0, math.inf, closed=True)

    def value(self, z: float, y: float) -> float:
        return max(abs(z - y) - self.epsilon, 0.0)

    def conjugate(self, alpha: float, y: float) -> float:
        return self.epsilon * abs(alpha) - y * alpha

    def domain(self, y: float) -> tuple[float, float]:
        return -1.0, 1.0

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        # Written as a move from alpha, which keeps its digits when q is tiny.
        up = alpha + (y - z - self.epsilon) / q
        down = alpha + (y - z + self.epsilon) / q
        return max(up, 0.0) + min(down, 0.0)

    def curvature(self, alpha: float, y: float) -> float:
        return math.inf if (alpha == 0.0) & (self.epsilon > 0.0) else 0.0

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.pos(cp.abs(z - y) - self.epsilon)

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return self.epsilon * cp.abs(alpha) - cp.multiply(y, alpha)

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return EpsilonInsensitive(self.epsilon / unit), unit


@dataclass(frozen=True)
class SquaredEpsilonInsensitive(ResidualLoss):
    """max(0, |r| - epsilon)^2, with r = z - y."""

    epsilon: float = 0.1

    smooth = True
    formula = Formula(
        r"\max(0, |z - y_i| - \epsilon)^2",
        r"\frac{\alpha_i^2}{4} + \epsilon |\alpha_i| - y_i \alpha_i",
    )

    def __post_init__(self) -> None:
        self._require("epsilon", 0, math.inf, closed=True)

    def value(self, z: float, y: float) -> float:
        return _soft_threshold(z - y, self.epsilon) ** 2

    def conjugate(self, alpha: float, y: float) -> float:
        return alpha * (0.25 * alpha - y) + self.epsilon * abs(alpha)

    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        return _soft_threshold(y - z + q * alpha, self.epsilon) / (q + 0.5)

    def curvature(self, alpha: float, y: float) -> float:
        return math.inf if (alpha == 0.0) & (self.epsilon > 0.0) else 0.5

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.square(cp.pos(cp.abs(z - y) - self.epsilon))

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        import cvxpy as cp

        return cp.square(alpha) / 4 + self.epsilon * cp.abs(alpha) - cp.multiply(y, alpha)

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return SquaredEpsilonInsensitive(self.epsilon / unit), unit**2

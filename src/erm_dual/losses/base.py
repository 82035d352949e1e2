"""What a loss must say about itself."""

import math
import re
from abc import ABC, abstractmethod
from numbers import Real
from typing import ClassVar, NamedTuple

from erm_dual.arrays import Expression, Floats
from erm_dual.errors import InputError


class Formula(NamedTuple):
    r"""A loss as it is printed, in LaTeX, in the symbols z, y_i and \alpha_i."""

    value: str  # phi_i(z)
    conjugate: str  # phi_i*(-alpha_i), on its domain
    domain: str = ""  # the condition on alpha_i, if there is one


class Loss(ABC):
    """A convex loss phi(z) >= 0 of a score z and a target y, with infimum 0.

    `value`, `conjugate`, `domain`, `step` and `curvature` are scalar methods that Numba compiles.
    They may use `math`, `min`, `max`, `abs`, and the numeric attributes of `self`. The dual side
    is written in terms of alpha, which at the optimum is minus a subgradient of phi.
    """

    name: ClassVar[str]
    #: y holds two labels, which the methods see as -1 and +1.
    classification: ClassVar[bool] = False
    #: phi is differentiable, and `step` accepts q = 0, where it returns -phi'(z).
    smooth: ClassVar[bool] = False
    #: phi is 0 from margin 1 on and has a kink there, so it pays to keep margins just above 1.
    kink_at_unit_margin: ClassVar[bool] = False
    #: phi is a quadratic, so one Newton step solves the problem.
    quadratic: ClassVar[bool] = False
    #: phi is curved everywhere, so the best intercept for a given w is unique.
    strictly_convex: ClassVar[bool] = False
    #: phi is 0 on no interval, so the gap cannot prove any multiplier to be 0.
    never_flat: ClassVar[bool] = False
    formula: ClassVar[Formula | None] = None
    #: Only the package's own losses are known to be right, immutable, and fixed by its files.
    is_built_in: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.is_built_in = cls.__module__.startswith("erm_dual.")
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value:g}" for name, value in self.parameters.items())
        return f"{type(self).__name__}({settings})"

    @abstractmethod
    def value(self, z: float, y: float) -> float:
        """phi(z)."""

    @abstractmethod
    def conjugate(self, alpha: float, y: float) -> float:
        """phi*(-alpha), for alpha in the domain."""

    def domain(self, y: float) -> tuple[float, float]:
        """The interval of alpha on which phi*(-alpha) is finite."""
        return -math.inf, math.inf

    @abstractmethod
    def step(self, alpha: float, z: float, q: float, y: float) -> float:
        """argmax over a of -phi*(-a) - (a - alpha) z - (q/2) (a - alpha)^2.

        The result is clipped to the domain afterwards, so a formula may ignore the bounds.
        """

    def curvature(self, alpha: float, y: float) -> float:
        """The second derivative of `conjugate` inside the domain, infinite at a kink.

        Optional: NaN, the default, has it estimated from `step` by a difference.
        """
        return math.nan

    def cvxpy_value(self, z: Expression, y: Floats) -> Expression:
        """phi(z_i) for every row, as a convex cvxpy expression. Conic backends need it."""
        raise NotImplementedError(f"the {self.name} loss does not define cvxpy_value")

    def cvxpy_conjugate(self, alpha: Expression, y: Floats) -> Expression:
        """phi*(-alpha_i) for every row, without the bounds of `domain`."""
        raise NotImplementedError(f"the {self.name} loss does not define cvxpy_conjugate")

    def cvxpy_constraints(self, z: Expression, y: Floats) -> dict[str, Expression]:
        """Named constraints that keep z where phi is finite."""
        return {}

    def check_targets(self, y: Floats, intercept: bool) -> None:  # noqa: B027
        """Raise InputError if these targets, those of positive weight, admit no minimizer."""

    def escapes(self, y: Floats) -> Floats | None:
        """For each row, the way (+1 or -1) in which phi falls for ever without reaching 0, or 0.

        None if every phi_i has a minimizer. With a singular H it decides whether P has one.
        """
        return None

    def prediction(self, scores: Floats) -> Floats:
        """What a regression model predicts at these scores."""
        return scores

    def score_of(self, prediction: float) -> float:
        """The inverse of `prediction`. Solvers start the intercept at the mean target's score."""
        return prediction

    @property
    def parameters(self) -> dict[str, float]:
        """The numeric attributes that the scalar methods can read."""
        attributes = vars(type(self)) | vars(self)
        return {
            name: float(value)
            for name, value in attributes.items()
            if isinstance(value, int | float | Real)
            and not name.startswith("__")
            and not hasattr(Loss, name)
        }

    def _require(self, parameter: str, low: float, high: float, *, closed: bool = False) -> None:
        """Check that low < parameter < high, or that it equals `low` if that end is `closed`."""
        value = getattr(self, parameter)
        if not isinstance(value, Real) or not (
            low < float(value) < high or (closed and value == low)
        ):
            interval = f"{'[' if closed else '('}{low:g}, {high:g})"
            raise InputError(f"{parameter} must be a number in {interval}, not {value!r}")


class ResidualLoss(Loss):
    """A loss of r = z - y alone, so that targets can be shifted and given other units."""

    @abstractmethod
    def in_units(self, unit: float) -> tuple[Loss, float]:
        """(psi, c) such that phi(r) = c * psi(r / unit)."""

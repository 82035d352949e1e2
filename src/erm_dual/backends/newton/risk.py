"""What the Newton iteration asks of the rows, wherever they are held.

A point is (w, b) in one vector, in coordinates of the rows' own choice. Values are S times P's.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from erm_dual.arrays import Floats, Indices
from erm_dual.backends.linear_algebra import Operator
from erm_dual.backends.protocol import Run
from erm_dual.canonical import Candidate, CanonicalForm


class Settings(NamedTuple):
    """The ridge, damping and stopping threshold for solving one Newton system."""

    ridge: float  #: lam S, the factor of H
    idle: float  #: b's curvature, if no row gives it any
    floor: float  #: an error of the model's minimum below this is of no interest
    run: Run


class Model(NamedTuple):
    """The Hessian of the smooth part."""

    apply: Operator
    solve: Callable[[Indices, Floats], Floats]  #: for the Newton step of some coordinates alone
    most_solves: int  #: that one direction is worth


class Risk(ABC):
    problem: CanonicalForm[Any]
    definite: CanonicalForm[Any]  #: the same with a definite H, for the Hessian
    #: sum s_i a_i (x_i, 1) over all rows: minus the risk's gradient.
    negative_gradient: Floats
    #: Whether no row is frozen.
    is_whole = True

    @abstractmethod
    def place(self, start: Candidate | None) -> Floats:
        """Go to a start, with its multipliers as the anchor, and return the point."""

    @abstractmethod
    def survey(self, of_anchor: bool) -> tuple[float, float, float]:
        """`schedule.survey` at the point, with the anchor or else the loss's slopes for alpha."""

    @abstractmethod
    def mean_square_norm(self) -> float:
        """Of the rows."""

    @abstractmethod
    def advance(
        self, point: Floats, t: float, q: float, next_q: float
    ) -> tuple[float, float, float]:
        """Go t along the last direction, to this point. If next_q >= 0, re-anchor there under q.

        Updates the gradient, and returns the risk, the Fenchel-Young gap and sum s (a - anchor)^2.
        """

    @abstractmethod
    def direction(self, gradient: Floats, settings: Settings) -> Floats:
        """The Newton direction."""

    @abstractmethod
    def model(self, settings: Settings) -> Model:
        """The Hessian, for a direction under l1 and bounds."""

    @abstractmethod
    def search(
        self, direction: Floats, q: float, offset: float, rate: float, tolerance: float
    ) -> tuple[float, float]:
        """A step length, given the penalty's slope offset + rate t; for q = 0, also slope(1)."""

    @abstractmethod
    def predict(self, point: Floats) -> tuple[Candidate, Floats, float, float]:
        """At this point after a full step: the candidate, and the results of `sweeps.linearize`."""

    @abstractmethod
    def candidate(self, point: Floats) -> Candidate:
        """The present point, with the multipliers a."""

    @abstractmethod
    def curved_rows(self) -> tuple[int, float]:
        """How many have h > 0, and sum s a^2."""

    @abstractmethod
    def drop_anchor(self) -> None: ...

    def thaw(self, point: Floats) -> None:  # noqa: B027
        """Recompute every score. `advance` must follow."""

    def is_due_to_thaw(self) -> bool:
        return False

    def freeze_settled_rows(self, point: Floats, risk: float, q: float) -> None:  # noqa: B027
        """Set aside the rows whose loss is linear around the point."""

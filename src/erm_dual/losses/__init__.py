"""The losses. Each knows its value, conjugate, dual step and formulas, and nothing of X."""

from erm_dual.errors import InputError, unknown_name
from erm_dual.losses.base import Formula, Loss
from erm_dual.losses.exponential import Exponential, Poisson
from erm_dual.losses.hinges import HardMargin, Hinge, SmoothedHinge, SquaredHinge
from erm_dual.losses.logistic import Logistic
from erm_dual.losses.residuals import Absolute, Huber, Quantile, Squared
from erm_dual.losses.tubes import EpsilonInsensitive, SquaredEpsilonInsensitive

__all__ = [
    "BY_NAME",
    "Absolute",
    "EpsilonInsensitive",
    "Exponential",
    "Formula",
    "HardMargin",
    "Hinge",
    "Huber",
    "Logistic",
    "Loss",
    "Poisson",
    "Quantile",
    "SmoothedHinge",
    "Squared",
    "SquaredEpsilonInsensitive",
    "SquaredHinge",
]

_BUILT_IN: tuple[type[Loss], ...] = (
    Hinge,
    SquaredHinge,
    SmoothedHinge,
    Logistic,
    Exponential,
    HardMargin,
    Squared,
    Absolute,
    Huber,
    Quantile,
    EpsilonInsensitive,
    SquaredEpsilonInsensitive,
    Poisson,
)
BY_NAME = {loss.name: loss for loss in _BUILT_IN}
_DEFAULTS = {name: loss() for name, loss in BY_NAME.items()}


def as_loss(loss: str | Loss) -> Loss:
    """The loss object for a name, with its default parameters."""
    if isinstance(loss, str) and loss in BY_NAME:
        return _DEFAULTS[loss]
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise InputError(f"loss must be an instance, such as {loss.__name__}(), not the class")
    raise unknown_name("loss", loss, [*BY_NAME, "or an instance of erm_dual.Loss"])

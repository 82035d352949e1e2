"""Regularized risk minimization through its Lagrangian dual, with a proof of every answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from erm_dual._exports import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Load the library on first use, so that the command line's help needs no NumPy."""
    exports = import_module("erm_dual._exports")
    globals().update({key: getattr(exports, key) for key in [*exports.__all__, "__all__"]})
    if name not in globals():
        raise AttributeError(f"module 'erm_dual' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))

"""The semismooth Newton augmented Lagrangian method."""

from erm_dual.backends.newton.backend import Newton

__all__ = ["Newton"]

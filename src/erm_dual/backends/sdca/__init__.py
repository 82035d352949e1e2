"""Stochastic dual coordinate ascent."""

from erm_dual.backends.sdca.backend import SDCA

__all__ = ["SDCA"]

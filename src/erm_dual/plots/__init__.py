"""Pictures of solutions. They need matplotlib, which is the `plots` extra."""

from erm_dual.plots.progress import accuracy

__all__ = ["accuracy"]

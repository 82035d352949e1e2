"""Pictures of solutions. They need matplotlib, which is the `plots` extra.

Each draws on the axes that it is given, or on a new pyplot figure, and returns the axes.
"""

from erm_dual.plots.optimality import multipliers
from erm_dual.plots.plane import boundary, witness
from erm_dual.plots.progress import accuracy, convergence, profile
from erm_dual.plots.regularization import path

__all__ = ["accuracy", "boundary", "convergence", "multipliers", "path", "profile", "witness"]

"""The primal, the Lagrangian and the dual: as printed mathematics, and as cvxpy programs."""

from erm_dual.modeling.statements import Lagrangian, Program, dual, lagrangian, primal

__all__ = ["Lagrangian", "Program", "dual", "lagrangian", "primal"]

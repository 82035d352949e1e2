"""The primal, the Lagrangian, the dual and its derivation: as mathematics, and in cvxpy."""

from erm_dual.modeling.statements import (
    Derivation,
    Lagrangian,
    Program,
    derivation,
    dual,
    lagrangian,
    primal,
)

__all__ = ["Derivation", "Lagrangian", "Program", "derivation", "dual", "lagrangian", "primal"]

"""The mean loss, which any convex phi enters through its conjugate."""

from erm_dual.modeling.latex import product
from erm_dual.modeling.parts.part import Constraint, Part
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line


def mean_loss(sym: Symbols, score: str) -> Part:
    return Part(
        cost=product(sym.sum, sym.s, rf"\phi_i({score})"),
        definitions=[Line("", rf"\phi_i(z) = {sym.quoted.loss.value}")],
    )


def loss_of_scores(sym: Symbols) -> Part:
    """The mean loss of a variable z, which a constraint ties to the model's scores."""
    formula, mean = sym.quoted.loss, product(sym.sum, sym.s)
    multiplier = product(sym.s, r"\alpha_i")
    scores = Constraint(
        "scores",
        f"z_i = {sym.score}",
        f"{multiplier} / {sym.total}",
        rf"{sym.sum} {multiplier} (z_i - {sym.minus_score})",
    )
    return mean_loss(sym, "z_i")._replace(
        variable="z",
        constraints=[scores],
        introduction="Each score becomes a variable, which separates the loss from the model.",
        feasibility=_feasibility(sym),
        multipliers=r"\alpha",
        score_factors=[sym.s, r"\alpha_i"],
        terms=rf"{mean} (\phi_i(z_i) + \alpha_i z_i)",
        reason="(this defines the conjugate)",
        minimizer=r"-\alpha_i \in \partial \phi_i(z_i)",
        dual_variables=r"\alpha",
        dual_term=rf"-{mean} \phi_i^*(-\alpha_i)",
        dual_constraints=[Line("", formula.domain)] * bool(formula.domain),
        dual_definitions=[Line("", rf"\phi_i^*(-\alpha_i) = {formula.conjugate}")],
    )


def separability(sym: Symbols) -> str:
    """When a hard margin is feasible."""
    plane = "a hyperplane" + " through the origin" * (not sym.b)
    plane += " in the kernel's feature space" * sym.has_kernel
    claim = f"{plane} separates the classes"
    if sym.problem.bounds is not None:
        claim = "some w within the bounds gives every row a margin of at least 1"
    elif sym.has_offset:
        claim = "some model gives every row a margin of at least 1"
    return (
        f"The hard margin amounts to affine inequalities, which can be met only if {claim}. This"
        " derivation assumes that. Otherwise the primal is infeasible and the dual is unbounded."
    )


def _feasibility(sym: Symbols) -> str:
    if sym.problem.has_hard_margin:
        return separability(sym)
    if sym.problem.loss.is_built_in:
        return "The loss is finite everywhere, so any model is feasible with its own scores."
    return (
        "If the loss is finite everywhere, any model is feasible with its own scores. If it is not,"
        " some model must have every score strictly inside the interval where the loss is finite."
    )

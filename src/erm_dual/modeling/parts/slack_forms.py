"""The inequalities and slack variables that take the place of phi in the SVM and in SVR."""

from erm_dual.modeling.latex import product
from erm_dual.modeling.parts.loss import separability
from erm_dual.modeling.parts.part import Constraint, Part
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line


def margin(sym: Symbols) -> Part:
    is_hard = sym.problem.has_hard_margin
    achieved = f"y_i ({sym.score})" if "+" in sym.score else f"y_i {sym.score}"
    needed = "1" if is_hard else "1 - e_i"
    statement, violation = rf"{achieved} \ge {needed}", f"{needed} - {achieved}"
    return Part(
        constraints=[_inequality("margin", statement, "a_i", violation)],
        feasibility=separability(sym) * is_hard,
        multipliers="a",
        score_factors=["a_i", "y_i"],
        dual_variables="a",
        dual_term=r"\sum_i a_i",
        dual_constraints=[Line("", r"a_i \ge 0")] * is_hard,
    )


def tube(sym: Symbols) -> Part:
    """a belongs to the upper edge of the tube around the model, and a* to the lower edge."""
    epsilon = sym.quoted.loss_symbols.get("epsilon", "")
    edges = {"": ("above", f"y_i - {sym.minus_score}"), "^*": ("below", f"{sym.score} - y_i")}
    return Part(
        constraints=[
            _inequality(
                f"target {side} the model",
                rf"{residual} \le {epsilon} + e_i{star}",
                f"a_i{star}",
                f"{residual} - {epsilon} - e_i{star}",
            )
            for star, (side, residual) in edges.items()
        ],
        multipliers="a, a^*",
        score_factors=["(a_i - a_i^*)"],
        dual_variables="a, a^*",
        dual_term=rf"\sum_i y_i (a_i - a_i^*) - {epsilon} \sum_i (a_i + a_i^*)",
    )


def slack(sym: Symbols, star: str = "") -> Part:
    """The slack e of the inequality whose multiplier is a. Its own multiplier m drops out."""
    e, a, m, cap = f"e_i{star}", f"a_i{star}", f"m_i{star}", product("C", sym.s)
    sign = Constraint("slack", rf"{e} \ge 0", rf"{m} \ge 0", rf"-\sum_i {m} {e}", f"{m} {e} = 0")
    return Part(
        variable=f"e{star}",
        cost=product(r"C \sum_i", sym.s, e),
        constraints=[sign],
        feasibility="Any model is feasible once its slacks are large enough.",
        multipliers=f"m{star}",
        terms=rf"\sum_i ({cap} - {a} - {m}) {e}",
        balance=f"{a} + {m} = {cap}",
        dual_constraints=[Line("", rf"0 \le {a} \le {cap}")],
    )


def _inequality(name: str, statement: str, multiplier: str, violation: str) -> Constraint:
    """One for each row, which says that `violation` is at most 0."""
    term = f"{multiplier} ({violation})"
    return Constraint(name, statement, rf"{multiplier} \ge 0", rf"\sum_i {term}", f"{term} = 0")

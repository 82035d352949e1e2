"""h, the part of the penalty that l1 and the bounds make up."""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical.separable import Separable
from erm_dual.modeling.latex import number, product, total, words
from erm_dual.modeling.parts.part import Constraint, Part
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line

_FOR_W = "(its multipliers are w)"


def l1_and_bounds(sym: Symbols, h: Separable) -> Part:
    return Part(
        cost=product(_scale(sym), _l1(h, "w")) * h.has_l1,
        constraints=[Constraint("bounds", _box(h, "w"))] * h.has_bounds,
    )


def h_of_copy(sym: Symbols, h: Separable) -> Part:
    """h of a variable u, which a constraint ties to w."""
    scale = _scale(sym)
    copy = Constraint("penalty", "w = u", r"\mu", product(scale, r"\mu^\top (w - u)"))
    definition = Line("", f"h(u) = {_l1(h, 'u')}" + _only_if(_box(h, "u")) * h.has_bounds)
    conjugate = [definition, Line("", r"h^*(\mu) = \max_u (\mu^\top u - h(u))")]
    if not h.has_bounds:
        conjugate = [Line("", r"h^*(\mu) = 0" + _only_if(rf"|\mu_j| \le {_entry('l1', h.l1)}"))]
    held = " and ".join(["the l1 term"] * h.has_l1 + ["the bounds"] * h.has_bounds)
    return Part(
        variable="u",
        cost=product(scale, "h(u)"),
        constraints=[copy],
        definitions=[definition],
        introduction=f"A function h of a copy u of w takes over {held}.",
        feasibility="The bounds are affine too, and some w lies within them." * h.has_bounds,
        multipliers=r"\mu",
        w_force="-" + product(scale, r"\mu"),
        terms=product(scale, "h(u) -", scale, r"\mu^\top u"),
        reason="(this defines the conjugate)",
        minimizer=r"\mu \in \partial h(u)",
        dual_variables=r"\mu",
        dual_term="-" + product(scale, r"h^*(\mu)"),
        dual_definitions=conjugate,
    )


def without_quadratic(sym: Symbols, h: Separable | None) -> Part:
    """w at lam = 0. Its terms are h(w) - w'v, whose least value is -h*(v)."""
    v = product(rf"\frac{{1}}{{{sym.total}}} X^\top", "W" * sym.is_weighted, r"\alpha")
    rows = [Line("", r"W = \operatorname{diag}(s)")] * sym.is_weighted
    part = Part(variable="w", terms=rf"-w^\top ({v})", dual_definitions=rows)
    if h is None:
        balance = f"{v} = 0"
        return part._replace(balance=balance, dual_constraints=[Line("", balance, _FOR_W)])
    limit, cost = _entry("l1", h.l1), _l1(h, "w")
    if h.has_bounds:
        definition = Line("", f"h(w) = {_l1(h, 'w')}" + _only_if(_box(h, "w")))
        conjugate = Line("", r"h^*(v) = \max_w (v^\top w - h(w))")
        part = part._replace(
            cost="h(w)",
            definitions=[definition],
            introduction="A function h takes over the bounds.",
            feasibility="The bounds are affine too, and some w lies within them.",
            terms=total(["h(w)", part.terms]),
            reason="(this defines the conjugate)",
            minimizer=rf"{v} \in \partial h(w)",
            dual_term=f"-h^*({v})",
            dual_definitions=[definition, conjugate, *rows],
        )
        if h.lower.any() or np.isfinite(h.upper).any():
            return part
        below = Line("", rf"({v})_j \le {limit}", _FOR_W)  # w >= 0 is the only bound
        return part._replace(dual_term="", dual_constraints=[below], dual_definitions=rows)
    size = f"|({v})_j|" if limit.endswith("_j") else rf"\lVert {v} \rVert_\infty"
    return part._replace(
        cost=cost,
        terms=total([cost, part.terms]),
        minimizer=rf"{v} \in \partial ({cost})",
        dual_constraints=[Line("", rf"{size} \le {limit}", _FOR_W)],
    )


def _scale(sym: Symbols) -> str:
    """h and mu stay on the scale of P, also where the objective is P / lam."""
    return r"\frac{1}{\lambda}" * sym.is_slack_form


def _l1(h: Separable, w: str) -> str:
    weight = _entry("l1", h.l1)
    if weight.endswith("_j"):
        return rf"\sum_j {weight} |{w}_j|"
    return rf"{weight} \, \lVert {w} \rVert_1" if h.has_l1 else "0"


def _box(h: Separable, w: str) -> str:
    sides = [_entry("lower", h.lower), f"{w}_j", _entry("upper", h.upper)]
    return r" \le ".join(side for side in sides if r"\infty" not in side)


def _only_if(condition: str) -> str:
    return rf" \text{{ if }} {condition}, \text{{ else }} \infty"


def _entry(name: str, vector: Floats) -> str:
    """The number, if all entries share one; else the name with the index j."""
    return number(vector[0]) if (vector == vector[0]).all() else f"{words(name)}_j"

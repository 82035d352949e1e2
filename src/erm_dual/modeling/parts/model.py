"""The model's variables, w (or f) and b, which gather what the other parts' multipliers exert."""

from collections.abc import Sequence

from erm_dual.modeling.latex import listed, product, total
from erm_dual.modeling.parts.part import Part
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line


def quadratic_penalty(sym: Symbols, others: Sequence[Part]) -> Part:
    """The terms in w are (lam/2) w'Hw - w'force, so they are least where lam H w = force."""
    factors, forces = _score_factors(others), [part.w_force for part in others if part.w_force]
    force = total([product(sym.sum, *factors, sym.row), *forces])
    grouped = f"({force})" if forces else force
    if forces:
        w = product(_reciprocal(sym.lam), sym.inverse, grouped)
    else:
        w = product(_reciprocal(_divisor(sym)), sym.inverse, r"\sum_i", *factors, sym.row)
    w += r" + N \beta" * sym.is_singular

    name = f"{sym.w}({listed(part.dual_variables for part in others)})"
    dual_term = f"-{sym.half_lam} {sym.square_norm(name)}"
    if not forces and (sym.has_kernel or sym.is_slack_form):
        dual_term = f"-{_sum_over_pairs(sym, factors)}"
    linear = product(sym.sum, *factors, "f(x_i)") if sym.has_kernel else rf"w^\top ({force})"
    cost = f"{sym.half_lam} {sym.square_norm(sym.w)}"
    balance = rf"N^\top {grouped} = 0" * sym.is_singular
    null_space = "(N spans H's null space; its multiplier is beta)"
    return Part(
        variable=sym.w,
        cost=cost,
        terms=f"{cost} - {linear}",
        reason="(by the reproducing property)" * sym.has_kernel,
        minimizer=f"{sym.w} = {w}",
        balance=balance,
        dual_term=dual_term,
        dual_constraints=[Line("", balance, null_space)] * sym.is_singular,
        recovery=f"{sym.w if sym.is_slack_form and not forces else name} = {w}",
    )


def intercept(sym: Symbols, others: Sequence[Part]) -> Part:
    factors = _score_factors(others)
    balance = product(r"\sum_i", *factors, "= 0")
    return Part(
        variable="b",
        terms=product("-b", sym.sum, *factors),
        balance=balance,
        dual_constraints=[Line("", balance, "(intercept; its multiplier is b)")],
    )


def offsets(sym: Symbols, others: Sequence[Part]) -> Part:
    """They are constants, so their terms of the Lagrangian pass into the dual as they are."""
    return Part(dual_term="-" + product(sym.sum, *_score_factors(others), "o_i"))


def coefficient(sym: Symbols, parts: Sequence[Part]) -> str:
    """c_i, in the minimizer f = sum c_i k(x_i, .)."""
    return product(_reciprocal(_divisor(sym)), *_score_factors(parts))


def _sum_over_pairs(sym: Symbols, factors: Sequence[str]) -> str:
    """The penalty at its minimizer, written with inner products of rows."""
    half = r"\frac{1}{2}" if sym.is_slack_form else rf"\frac{{1}}{{2 \lambda {sym.total}^2}}"
    pairs = (f"{factor} {factor.replace('_i', '_j')}" for factor in factors)
    inner = "k(x_i, x_j)" if sym.has_kernel else product(r"x_i^\top", sym.inverse, "x_j")
    return product(half, r"\sum_{ij}", *pairs, inner)


def _score_factors(parts: Sequence[Part]) -> list[str]:
    return [factor for part in parts for factor in part.score_factors if factor]


def _divisor(sym: Symbols) -> str:
    return "" if sym.is_slack_form else rf"\lambda {sym.total}"


def _reciprocal(divisor: str) -> str:
    return rf"\frac{{1}}{{{divisor}}}" if divisor else ""

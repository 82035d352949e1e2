"""The forms in which textbooks leave particular problems: SVR, a kernel machine, and ridge."""

from erm_dual.losses import EpsilonInsensitive, Squared
from erm_dual.modeling import notation
from erm_dual.modeling.latex import number, product
from erm_dual.modeling.parts import parts_of
from erm_dual.modeling.parts.model import coefficient
from erm_dual.modeling.ridge import ridge_systems
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line, Section


def special_forms(sym: Symbols) -> list[Section]:
    # A subclass may be another function, as Huber is of Squared.
    loss, sections = type(sym.problem.loss), []
    if loss is EpsilonInsensitive and sym.has_quadratic:
        sym = Symbols(sym.problem, sym.quoted, slack_form=True)
        sections += [_svr_primal(sym), _svr_dual(sym)]
    if sym.has_kernel:
        sections.append(_gram_form(sym))
    if loss is Squared and sym.problem.penalty.separable is None:
        sections.append(ridge_systems(sym))
    return sections


def _svr_primal(sym: Symbols) -> Section:
    parts = parts_of(sym, copy=False)
    lines = [
        *notation.minimization(sym, parts),
        *notation.multipliers(parts),
        Line("with", rf"C = \frac{{1}}{{\lambda {sym.total}}} = {number(sym.problem.C)}"),
    ]
    prose = (
        "Textbooks divide the objective by lam, and give each row one slack for each side of the"
        " tube. A star on e, a or m marks the second side, and is not a conjugate."
    )
    return Section("Write SVR in its slack form", lines, prose)


def _svr_dual(sym: Symbols) -> Section:
    parts, cap = parts_of(sym), product("C", sym.s)
    lines = [
        *notation.maximization(parts),
        *notation.recovery(parts),
        Line("to alpha", rf"a_i - a_i^* = {cap} \alpha_i"),
        Line(
            "from alpha", rf"a_i = {cap} \max(0, \alpha_i)", "(the only choice if epsilon is not 0)"
        ),
        Line("", rf"a_i^* = {cap} \max(0, -\alpha_i)"),
    ]
    prose = (
        "The same steps give this dual. Its optimal value is that of the first dual divided by lam,"
        " and its multipliers are the positive and negative parts of alpha, rescaled."
    )
    return Section("Take the dual of the slack form", lines, prose)


def _gram_form(sym: Symbols) -> Section:
    parts = parts_of(sym)
    penalty = rf"-{sym.half_lam} c^\top K c"
    definitions = [
        Line("", "K_{ij} = k(x_i, x_j)"),
        Line("", f"c_i = {coefficient(sym, parts)}", "(c is coef)"),
    ]
    in_gram_form = [
        part._replace(dual_term=penalty, dual_definitions=definitions)
        if part.variable == sym.w
        else part
        for part in parts
    ]
    lines = [*notation.maximization(in_gram_form), Line("recover", sym.expansion()[0].math)]
    prose = (
        "The minimizer f is a combination of the functions k(x_i, .), as the representer theorem"
        " says. So the dual sees the rows only through their n x n Gram matrix K."
    )
    return Section("Write the dual in its Gram form", lines, prose)

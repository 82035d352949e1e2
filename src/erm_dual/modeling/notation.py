"""The three statements of a problem as a textbook writes them: in symbols, not data."""

from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line
from erm_dual.problem import SVM, Problem


def primal(problem: Problem) -> tuple[str, list[Line]]:
    sym = Symbols(problem)
    if isinstance(problem, SVM):
        lines = [
            Line("minimize", sym.svm_objective()),
            Line("over", sym.model + ", e" * sym.soft),
            Line("subject to", rf"{sym.margin} \ge 1" + " - e_i" * sym.soft, "(margin)"),
            *[Line("", r"e_i \ge 0", "(slack)")] * sym.soft,
        ]
    else:
        lines = [
            Line("minimize", " + ".join(filter(None, [sym.risk_and_penalty(), sym.l1("w")]))),
            Line("over", sym.model + ", z"),
            Line("subject to", f"z_i = {sym.score}", "(scores)"),
            *[Line("", sym.box("w"), "(bounds)")] * bool(sym.box("w")),
            sym.loss_definition(),
        ]
    return sym.title("Primal"), [*lines, *sym.kernel_definition(), sym.constants()]


def lagrangian(problem: Problem) -> tuple[str, list[Line]]:
    sym = Symbols(problem)
    if isinstance(problem, SVM):
        arguments = f"{sym.model}, e; a, m" if sym.soft else f"{sym.model}; a"
        terms = rf"\sum_i a_i (1{' - e_i' * sym.soft} - {sym.margin})"
        terms += r" - \sum_i m_i e_i" * sym.soft
        lines = [
            Line("", f"L({arguments}) = {sym.svm_objective()} + {terms}"),
            Line("where", r"a_i \ge 0", "(margin)"),
            *[Line("", r"m_i \ge 0", "(slack)")] * sym.soft,
        ]
        last = [Line("", f"a_i + m_i = C {sym.s}".strip(), "(in e)")] * sym.soft
    else:
        link = rf"{sym.mean}\alpha_i (z_i - {sym.score.replace('+', '-')})"
        arguments, last = rf"{sym.model}, z; \alpha", []
        if sym.has_h:  # h acts on a copy u of w
            arguments = rf"{sym.model}, z, u; \alpha, \mu"
            link += r" + h(u) + \mu^\top (w - u)"
            last = [Line("", r"\mu \in \partial h(u)", "(in u)")]
        lines = [
            Line("", f"L({arguments}) = {sym.risk_and_penalty()} + {link}"),
            sym.loss_definition(),
            *sym.h_definition(),
        ]
        last.insert(0, Line("", r"-\alpha_i \in \partial \phi_i(z_i)", "(in z)"))
    lines += [
        Line("stationary at", f"{sym.w} = {sym.recovery()}", f"(in {sym.w})"),
        *sym.free_balance("(in w, along H's null space N)"),
        *sym.balance("(in b)"),
        *last,
    ]
    return sym.title("Lagrangian"), [*lines, *sym.kernel_definition(), sym.constants()]


def dual(problem: Problem) -> tuple[str, list[Line]]:
    sym = Symbols(problem)
    if isinstance(problem, SVM):
        pair = "k(x_i, x_j)" if sym.has_kernel else rf"x_i^\top {sym.inverse}x_j"
        gram = rf"\sum_{{i,j}} a_i a_j y_i y_j {pair}"
        objective, variable = rf"\sum_i a_i - \frac{{1}}{{2}} {gram}", "a"
        domain = rf"0 \le a_i \le C {sym.s}".strip() if sym.soft else r"a_i \ge 0"
        definitions = [Line("recover", f"{sym.w} = {sym.recovery()}")]
    else:
        variable = r"\alpha" + r", \mu" * sym.has_h
        penalty = r"\frac{\lambda}{2} " + sym.square_norm(f"w({variable})")
        penalty += r" - h^*(\mu)" * sym.has_h
        if sym.has_kernel:
            weights = "s_i s_j " * problem.is_weighted
            penalty = rf"\frac{{1}}{{2 \lambda {sym.total}^2}} \sum_{{i,j}} {weights}"
            penalty += r"\alpha_i \alpha_j k(x_i, x_j)"
        objective = rf"-{sym.mean}\phi_i^*(-\alpha_i) - {penalty}"
        domain = sym.formula.domain
        definitions = [
            Line("where", rf"\phi_i^*(-\alpha_i) = {sym.formula.conjugate}"),
            *sym.h_conjugate(),
            Line("recover", f"{sym.w}({variable}) = {sym.recovery()}"),
        ]
    constraints = [Line("", domain)] * bool(domain)
    constraints += sym.balance("(intercept; its multiplier is b)")
    constraints += sym.free_balance("(N spans H's null space; its multiplier is beta)")
    constraints[:1] = [line._replace(label="subject to") for line in constraints[:1]]
    lines = [Line("maximize", objective), Line("over", variable), *constraints, *definitions]
    return sym.title("Dual"), [*lines, *sym.kernel_definition(expanded=False), sym.constants()]

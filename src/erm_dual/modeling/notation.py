"""The three statements of a problem as a textbook writes them: in symbols, not data."""

from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line
from erm_dual.problem import SVM, Problem


def primal(problem: Problem) -> tuple[str, list[Line]]:
    t = Symbols(problem)
    if isinstance(problem, SVM):
        lines = [
            Line("minimize", t.svm_objective()),
            Line("over", t.model + ", e" * t.soft),
            Line("subject to", rf"{t.margin} \ge 1" + " - e_i" * t.soft, "(margin)"),
            *[Line("", r"e_i \ge 0", "(slack)")] * t.soft,
        ]
    else:
        lines = [
            Line("minimize", " + ".join(filter(None, [t.risk_and_penalty(), t.l1("w")]))),
            Line("over", t.model + ", z"),
            Line("subject to", f"z_i = {t.score}", "(scores)"),
            *[Line("", t.box("w"), "(bounds)")] * bool(t.box("w")),
            t.loss(),
        ]
    return t.title("Primal"), [*lines, *t.kernel(), t.constants()]


def lagrangian(problem: Problem) -> tuple[str, list[Line]]:
    t = Symbols(problem)
    if isinstance(problem, SVM):
        arguments = f"{t.model}, e; a, m" if t.soft else f"{t.model}; a"
        terms = rf"\sum_i a_i (1{' - e_i' * t.soft} - {t.margin})" + r" - \sum_i m_i e_i" * t.soft
        lines = [
            Line("", f"L({arguments}) = {t.svm_objective()} + {terms}"),
            Line("where", r"a_i \ge 0", "(margin)"),
            *[Line("", r"m_i \ge 0", "(slack)")] * t.soft,
        ]
        last = [Line("", f"a_i + m_i = C {t.s}".strip(), "(in e)")] * t.soft
    else:
        link = rf"{t.mean}\alpha_i (z_i - {t.score.replace('+', '-')})"
        arguments, last = rf"{t.model}, z; \alpha", []
        if t.h is not None:  # h acts on a copy u of w
            arguments, link = rf"{t.model}, z, u; \alpha, \mu", rf"{link} + h(u) + \mu^\top (w - u)"
            last = [Line("", r"\mu \in \partial h(u)", "(in u)")]
        lines = [Line("", f"L({arguments}) = {t.risk_and_penalty()} + {link}"), t.loss()]
        lines += t.separable()
        last.insert(0, Line("", r"-\alpha_i \in \partial \phi_i(z_i)", "(in z)"))
    lines += [
        Line("stationary at", f"{t.w} = {t.recovery()}", f"(in {t.w})"),
        *t.free_balance("(in w, along H's null space N)"),
        *t.balance("(in b)"),
        *last,
    ]
    return t.title("Lagrangian"), [*lines, *t.kernel(), t.constants()]


def dual(problem: Problem) -> tuple[str, list[Line]]:
    t = Symbols(problem)
    if isinstance(problem, SVM):
        pair = "k(x_i, x_j)" if t.has_kernel else rf"x_i^\top {t.inverse}x_j"
        gram = rf"\sum_{{i,j}} a_i a_j y_i y_j {pair}"
        objective, variable = rf"\sum_i a_i - \frac{{1}}{{2}} {gram}", "a"
        domain = rf"0 \le a_i \le C {t.s}".strip() if t.soft else r"a_i \ge 0"
        definitions = [Line("recover", f"{t.w} = {t.recovery()}")]
    else:
        variable = r"\alpha" + r", \mu" * (t.h is not None)
        penalty = r"\frac{\lambda}{2} " + t.square_norm(f"w({variable})")
        penalty += r" - h^*(\mu)" * (t.h is not None)
        if t.has_kernel:
            weights = "s_i s_j " * problem.is_weighted
            penalty = rf"\frac{{1}}{{2 \lambda {t.total}^2}} \sum_{{i,j}} {weights}"
            penalty += r"\alpha_i \alpha_j k(x_i, x_j)"
        objective = rf"-{t.mean}\phi_i^*(-\alpha_i) - {penalty}"
        domain = t.formula.domain
        definitions = [
            Line("where", rf"\phi_i^*(-\alpha_i) = {t.formula.conjugate}"),
            *t.separable_conjugate(),
            Line("recover", f"{t.w}({variable}) = {t.recovery()}"),
        ]
    constraints = [Line("", domain)] * bool(domain) + t.balance("(intercept; its multiplier is b)")
    constraints += t.free_balance("(N spans H's null space; its multiplier is beta)")
    constraints[:1] = [line._replace(label="subject to") for line in constraints[:1]]
    lines = [Line("maximize", objective), Line("over", variable), *constraints, *definitions]
    return t.title("Dual"), [*lines, *t.kernel(expanded=False), t.constants()]

"""The three statements of a problem as a textbook writes them: in symbols, not data."""

from erm_dual.losses import Formula
from erm_dual.modeling.typesetting import Line, words
from erm_dual.problem import SVM, Problem


class _Symbols:
    """The pieces that depend on whether a problem has weights, an intercept or an H."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.s, self.total = ("s_i ", "S") if problem.is_weighted else ("", "n")
        self.mean = rf"\frac{{1}}{{{self.total}}} \sum_i {self.s}"
        self.has_kernel = problem.kernel is not None
        self.w = "f" if self.has_kernel else "w"
        self.score = ("f(x_i)" if self.has_kernel else r"w^\top x_i") + " + b" * problem.intercept
        self.model = self.w + ", b" * problem.intercept
        self.row = r"k(x_i, \cdot)" if self.has_kernel else "x_i"
        self.inverse = "H^{-1} " * problem.has_metric
        self.formula = problem.loss.formula or Formula(
            words(problem.loss.name) + "(z, y_i)", r"\sup_z (-\alpha_i z - \phi_i(z))"
        )
        self.margin = f"y_i ({self.score})" if problem.intercept else f"y_i {self.score}"
        self.soft = not problem.has_hard_margin

    def square_norm(self, w: str) -> str:
        return rf"{w}^\top H {w}" if self.problem.has_metric else rf"\lVert {w} \rVert^2"

    def title(self, statement: str) -> str:
        kind = f"{self.problem.loss.name} loss"
        if isinstance(self.problem, SVM):
            kind = "soft-margin SVM" if self.soft else "hard-margin SVM"
        return f"{statement}: {kind}"

    def constants(self) -> Line:
        problem = self.problem
        known = [f"n = {problem.design.n}", f"d = {problem.X.shape[1]}"]
        if not isinstance(problem, SVM):
            known += [rf"S = \sum_i s_i = {problem.total_weight:g}"] * problem.is_weighted
            known += [rf"\lambda = {problem.lam:g}"]
        elif self.soft:
            known += [f"C = {problem.C:g}"]
        parameters = [*problem.loss.parameters.items()]
        parameters += problem.kernel.parameters.items() if problem.kernel is not None else []
        known += [f"{words(name)} = {value:g}" for name, value in parameters]
        return Line("with", r",\, ".join(known))

    def kernel(self, expanded: bool = True) -> list[Line]:
        kernel = self.problem.kernel
        if kernel is None:
            return []
        lines = [
            Line("expand", r"f(x) = \sum_j c_j k(x_j, x)", "(c is coef)"),
            Line("", r"\lVert f \rVert^2 = \sum_{i,j} c_i c_j k(x_i, x_j)"),
        ]
        formula = kernel.formula or words(f"given, as {kernel!r}")
        return [*lines * expanded, Line("kernel", f"k(x_i, x_j) = {formula}")]

    def loss(self) -> Line:
        return Line("where", rf"\phi_i(z) = {self.formula.value}")

    def risk_and_penalty(self) -> str:
        return rf"{self.mean}\phi_i(z_i) + \frac{{\lambda}}{{2}} {self.square_norm(self.w)}"

    def svm_objective(self) -> str:
        return (
            rf"\frac{{1}}{{2}} {self.square_norm(self.w)}" + rf" + C \sum_i {self.s}e_i" * self.soft
        )

    def recovery(self) -> str:
        if isinstance(self.problem, SVM):
            return rf"{self.inverse}\sum_i a_i y_i {self.row}"
        return (
            rf"\frac{{1}}{{\lambda {self.total}}} {self.inverse}\sum_i {self.s}\alpha_i {self.row}"
        )

    def balance(self, label: str, note: str) -> list[Line]:
        terms = "a_i y_i" if isinstance(self.problem, SVM) else rf"{self.s}\alpha_i"
        return [Line(label, rf"\sum_i {terms} = 0", note)] * self.problem.intercept


def primal(problem: Problem) -> tuple[str, list[Line]]:
    t = _Symbols(problem)
    if isinstance(problem, SVM):
        lines = [
            Line("minimize", t.svm_objective()),
            Line("over", t.model + ", e" * t.soft),
            Line("subject to", rf"{t.margin} \ge 1" + " - e_i" * t.soft, "(margin)"),
            *[Line("", r"e_i \ge 0", "(slack)")] * t.soft,
        ]
    else:
        lines = [
            Line("minimize", t.risk_and_penalty()),
            Line("over", t.model + ", z"),
            Line("subject to", f"z_i = {t.score}", "(scores)"),
            t.loss(),
        ]
    return t.title("Primal"), [*lines, *t.kernel(), t.constants()]


def lagrangian(problem: Problem) -> tuple[str, list[Line]]:
    t = _Symbols(problem)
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
        lines = [Line("", rf"L({t.model}, z; \alpha) = {t.risk_and_penalty()} + {link}"), t.loss()]
        last = [Line("", r"-\alpha_i \in \partial \phi_i(z_i)", "(in z)")]
    lines += [
        Line("stationary at", f"{t.w} = {t.recovery()}", f"(in {t.w})"),
        *t.balance("", "(in b)"),
        *last,
    ]
    return t.title("Lagrangian"), [*lines, *t.kernel(), t.constants()]


def dual(problem: Problem) -> tuple[str, list[Line]]:
    t = _Symbols(problem)
    if isinstance(problem, SVM):
        pair = "k(x_i, x_j)" if t.has_kernel else rf"x_i^\top {t.inverse}x_j"
        gram = rf"\sum_{{i,j}} a_i a_j y_i y_j {pair}"
        objective, variable = rf"\sum_i a_i - \frac{{1}}{{2}} {gram}", "a"
        domain = rf"0 \le a_i \le C {t.s}".strip() if t.soft else r"a_i \ge 0"
        definitions = [Line("recover", f"{t.w} = {t.recovery()}")]
    else:
        penalty = r"\frac{\lambda}{2} " + t.square_norm(r"w(\alpha)")
        if t.has_kernel:
            weights = "s_i s_j " * problem.is_weighted
            penalty = rf"\frac{{1}}{{2 \lambda {t.total}^2}} \sum_{{i,j}} {weights}"
            penalty += r"\alpha_i \alpha_j k(x_i, x_j)"
        objective, variable = rf"-{t.mean}\phi_i^*(-\alpha_i) - {penalty}", r"\alpha"
        domain = t.formula.domain
        definitions = [
            Line("where", rf"\phi_i^*(-\alpha_i) = {t.formula.conjugate}"),
            Line("recover", rf"{t.w}(\alpha) = {t.recovery()}"),
        ]
    constraints = [Line("subject to", domain)] if domain else []
    constraints += t.balance("" if domain else "subject to", "(intercept; its multiplier is b)")
    lines = [Line("maximize", objective), Line("over", variable), *constraints, *definitions]
    return t.title("Dual"), [*lines, *t.kernel(expanded=False), t.constants()]

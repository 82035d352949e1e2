"""The pieces of notation that depend on what a problem has: weights, H, a kernel, l1 and so on."""

from erm_dual.arrays import Floats
from erm_dual.losses import Formula
from erm_dual.modeling.typesetting import Line, words
from erm_dual.problem import SVM, Problem


class Symbols:
    """Each piece is LaTeX, or a list of lines, and is empty if the problem has no use for it.

    h is the part of the penalty that l1 and the bounds make up.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.s, self.total = ("s_i ", "S") if problem.is_weighted else ("", "n")
        self.mean = rf"\frac{{1}}{{{self.total}}} \sum_i {self.s}"
        self.has_kernel = problem.kernel is not None
        self.w = "f" if self.has_kernel else "w"
        self.score = ("f(x_i)" if self.has_kernel else r"w^\top x_i") + " + b" * problem.intercept
        self.model = self.w + ", b" * problem.intercept
        self.row = r"k(x_i, \cdot)" if self.has_kernel else "x_i"
        self.is_singular, self.h = problem.metric.null is not None, problem.separable
        self.has_h = self.h is not None
        self.inverse = "H^+ " if self.is_singular else "H^{-1} " * problem.has_metric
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
        if self.is_singular:
            known += [f"{words('free directions')} = {problem.metric.null.shape[1]}"]
        return Line("with", r",\, ".join(known))

    def kernel_definition(self, expanded: bool = True) -> list[Line]:
        kernel = self.problem.kernel
        if kernel is None:
            return []
        lines = [
            Line("expand", r"f(x) = \sum_j c_j k(x_j, x)", "(c is coef)"),
            Line("", r"\lVert f \rVert^2 = \sum_{i,j} c_i c_j k(x_i, x_j)"),
        ]
        formula = kernel.formula or words(f"given, as {kernel!r}")
        return [*lines * expanded, Line("kernel", f"k(x_i, x_j) = {formula}")]

    def loss_definition(self) -> Line:
        return Line("where", rf"\phi_i(z) = {self.formula.value}")

    def risk_and_penalty(self) -> str:
        return rf"{self.mean}\phi_i(z_i) + \frac{{\lambda}}{{2}} {self.square_norm(self.w)}"

    def l1(self, w: str) -> str:
        if self.h is None or not self.h.has_l1:
            return ""
        weight = _entry("l1", self.h.l1)
        if weight.endswith("_j"):
            return rf"\sum_j {weight} |{w}_j|"
        return rf"{weight} \, \lVert {w} \rVert_1"

    def box(self, w: str) -> str:
        if self.h is None or not self.h.has_bounds:
            return ""
        lower, upper = _entry("lower", self.h.lower), _entry("upper", self.h.upper)
        sides = [lower] * (lower != "-inf") + [f"{w}_j"] + [upper] * (upper != "inf")
        return r" \le ".join(sides)

    def h_definition(self) -> list[Line]:
        wall = rf" \text{{ if }} {self.box('u')}, \text{{ else }} \infty" * bool(self.box("u"))
        return [Line("", f"h(u) = {self.l1('u') or 0}{wall}")] * self.has_h

    def h_conjugate(self) -> list[Line]:
        if self.h is None:
            return []
        if self.h.has_bounds:
            return [*self.h_definition(), Line("", r"h^*(\mu) = \max_u (\mu^\top u - h(u))")]
        limit = _entry("l1", self.h.l1)
        return [
            Line("", rf"h^*(\mu) = 0 \text{{ if }} |\mu_j| \le {limit}, \text{{ else }} \infty")
        ]

    def pull(self) -> str:
        """What equals H w, or lam H w, at the optimum."""
        if isinstance(self.problem, SVM):
            return rf"\sum_i a_i y_i {self.row}"
        pull = rf"{self.mean}\alpha_i {self.row}"
        return pull if self.h is None else rf"({pull} - \mu)"

    def svm_objective(self) -> str:
        return (
            rf"\frac{{1}}{{2}} {self.square_norm(self.w)}" + rf" + C \sum_i {self.s}e_i" * self.soft
        )

    def recovery(self) -> str:
        free = r" + N \beta" * self.is_singular
        if isinstance(self.problem, SVM):
            return f"{self.inverse}{self.pull()}{free}"
        if self.h is not None:
            return rf"\frac{{1}}{{\lambda}} {self.inverse}{self.pull()}{free}"
        total = rf"\sum_i {self.s}\alpha_i {self.row}"
        return rf"\frac{{1}}{{\lambda {self.total}}} {self.inverse}{total}{free}"

    def free_balance(self, note: str) -> list[Line]:
        return [Line("", rf"N^\top {self.pull()} = 0", note)] * self.is_singular

    def balance(self, note: str) -> list[Line]:
        terms = "a_i y_i" if isinstance(self.problem, SVM) else rf"{self.s}\alpha_i"
        return [Line("", rf"\sum_i {terms} = 0", note)] * self.problem.intercept


def _entry(name: str, vector: Floats) -> str:
    """The number, if all entries share one; else the name with the index j."""
    return f"{vector[0]:g}" if (vector == vector[0]).all() else f"{words(name)}_j"

"""The pieces of notation that depend on what a problem has: weights, H, a kernel and so on."""

from erm_dual.modeling.latex import number, words
from erm_dual.modeling.quoting import Quoted
from erm_dual.modeling.typesetting import Line
from erm_dual.problem import SVM, Problem


class Symbols:
    """Each piece is LaTeX, or a list of lines, and is empty if the problem has no use for it."""

    def __init__(self, problem: Problem, quoted: Quoted, *, slack_form: bool = False) -> None:
        self.problem, self.quoted = problem, quoted
        #: A slack form has inequalities in place of phi, and the textbook's objective, P / lam.
        self.is_slack_form = slack_form or isinstance(problem, SVM)
        self.lam = "" if self.is_slack_form else r"\lambda"
        self.half_lam = rf"\frac{{{self.lam or 1}}}{{2}}"
        self.is_weighted = problem.is_weighted
        self.s, self.total = ("s_i", "S") if self.is_weighted else ("", "n")
        self.sum = r"\sum_i" if self.is_slack_form else rf"\frac{{1}}{{{self.total}}} \sum_i"
        self.has_kernel = problem.kernel is not None
        self.w, self.b = "f" if self.has_kernel else "w", "b" * problem.intercept
        self.has_offset, self.has_quadratic = problem.offset is not None, problem.lam > 0
        self.linear_score = "f(x_i)" if self.has_kernel else r"w^\top x_i"
        self.score = self.linear_score + " + b" * problem.intercept + " + o_i" * self.has_offset
        self.minus_score = self.score.replace("+", "-")  #: as it follows a minus sign
        self.row = r"k(x_i, \cdot)" if self.has_kernel else "x_i"
        self.is_singular = self.has_quadratic and not problem.penalty.is_strongly_convex
        self.inverse = "H^+" if self.is_singular else "H^{-1}" * problem.has_metric

    def square_norm(self, w: str) -> str:
        return rf"{w}^\top H {w}" if self.problem.has_metric else rf"\lVert {w} \rVert^2"

    def title(self, statement: str) -> str:
        kind = f"{self.problem.loss.name} loss"
        if isinstance(self.problem, SVM):
            kind = "hard-margin SVM" if self.problem.has_hard_margin else "soft-margin SVM"
        return f"{statement}: {kind}"

    def constants(self) -> Line:
        problem = self.problem
        known = [f"n = {problem.design.n}", f"d = {problem.X.shape[1]}"]
        if not isinstance(problem, SVM):
            known += [rf"S = \sum_i s_i = {number(problem.total_weight)}"] * self.is_weighted
            known += [rf"\lambda = {number(problem.lam)}"]
        elif not problem.has_hard_margin:
            known += [f"C = {number(problem.C)}"]
        known += self.quoted.constants
        if self.is_singular:
            known += [f"{words('free directions')} = {problem.metric.null.shape[1]}"]
        drops_rows = self.is_weighted and bool((problem.sample_weight == 0).any())
        return Line("with", r",\, ".join(known), "(rows of weight 0 do not count)" * drops_rows)

    def expansion(self) -> list[Line]:
        return [
            Line("expand", r"f(x) = \sum_j c_j k(x_j, x)", "(c is coef)"),
            Line("", r"\lVert f \rVert^2 = \sum_{ij} c_i c_j k(x_i, x_j)"),
        ] * self.has_kernel

    def legend(self) -> list[Line]:
        """The lines that close a statement: the kernel's formula, and the constants."""
        kernel = [Line("kernel", f"k(x_i, x_j) = {self.quoted.kernel}")] * self.has_kernel
        return [*kernel, self.constants()]

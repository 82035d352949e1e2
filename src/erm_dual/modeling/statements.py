"""The objects that `primal`, `lagrangian`, `dual` and `derivation` return."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from erm_dual import checks
from erm_dual.arrays import Expression, Floats
from erm_dual.canonical import Candidate
from erm_dual.canonical.features import Features, as_linear
from erm_dual.errors import InputError
from erm_dual.modeling import notation, steps
from erm_dual.modeling.quoting import Quoted, names_in, quote
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Section, as_latex, as_text
from erm_dual.problem import SVM, Problem
from erm_dual.problem.problem import require_problem
from erm_dual.text import Printable

if TYPE_CHECKING:
    from erm_dual.modeling.formulations import Formulation


class _Statement(Printable):
    """Prints as plain text, and renders as mathematics in a notebook."""

    def __init__(self, problem: Problem, *sections: Section) -> None:
        self.problem, self._sections = problem, sections

    def __str__(self) -> str:
        return as_text(self._sections)

    def latex(self) -> str:
        """An `aligned` environment (amsmath), for use inside display math."""
        return as_latex(self._sections)

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"


class Program(_Statement):
    """The primal or the dual. Its cvxpy program is built on first use, and is yours to change."""

    def __init__(self, problem: Problem, form: str, *sections: Section) -> None:
        super().__init__(problem, *sections)
        self.form = form

    @cached_property
    def _formulation(self) -> Formulation:
        from erm_dual.modeling.formulations import FORMULATIONS  # printing needs no cvxpy

        return FORMULATIONS[self.form](self._linear.problem, self.problem.scale)

    @cached_property
    def _linear(self) -> Features:
        return as_linear(self.problem)

    @property
    def cvxpy(self) -> Any:
        """A `cvxpy.Problem` whose optimal value is P* or D*, on the problem's own scale."""
        return self._formulation.cvxpy

    @property
    def variables(self) -> dict[str, Expression]:
        """The program's cvxpy variables by name, such as "w", "b" or "alpha"."""
        return self._formulation.variables

    @property
    def constraints(self) -> dict[str, Expression]:
        """Its constraints by name, such as "margin". After a solve each has its `dual_value`."""
        return self._formulation.constraints

    def candidate(self) -> Candidate:
        """(w or coef, intercept, alpha), from what the last cvxpy solve left in the program."""
        w, intercept, alpha = self._formulation.read()
        return Candidate(None if w is None else self._linear.coef(w, alpha), intercept, alpha)


class Lagrangian(_Statement):
    """The function whose saddle point the primal and dual optima form."""

    def value(
        self,
        w: Any,
        alpha: Any = None,
        intercept: float = 0.0,
        *,
        z: Any = None,
        slack: Any = None,
        u: Any = None,
        multipliers: dict[str, Any] | None = None,
    ) -> float:
        """L at a point, on the problem's own scale.

        Give the dual point as `alpha`, or as `multipliers` by name, like those of a solution.
        `z` defaults to the scores X w + b + o. In a soft-margin SVM `slack` takes its place, and
        defaults to the least feasible one. `u`, the copy of w that l1 and the bounds act on,
        defaults to w; another needs the multiplier "penalty".
        """
        problem, n = self.problem, self.problem.design.n
        w = checks.vector("w", w, problem.design.d, "columns")
        if intercept and not problem.intercept:
            raise InputError("intercept was given, but the problem has none")
        named = self._multipliers(alpha, multipliers)
        scores = problem.scores(w, float(intercept))
        soft = "slack" in named
        if z is not None and isinstance(problem, SVM):
            raise InputError("z is not a variable of this problem")
        if slack is not None and not soft:
            raise InputError("slack is not a variable of this problem")
        penalty = self._penalty(w, u, named.get("penalty"))
        if not isinstance(problem, SVM):
            z = scores if z is None else checks.vector("z", z, n)
            return problem.risk(z) + penalty + float(named["scores"] @ (z - scores))
        shortfall = 1 - problem.y * scores
        value = problem.scale * penalty + named["margin"] @ shortfall
        if soft:
            slack = np.maximum(shortfall, 0) if slack is None else checks.vector("slack", slack, n)
            value += (problem.C * problem.sample_weight - named["margin"] - named["slack"]) @ slack
        return float(value)

    def _penalty(self, w: Floats, u: Any, mu: Floats | None) -> float:
        problem, h = self.problem, self.problem.penalty.separable
        if u is None:
            return float(problem.penalty(w))
        if h is None or mu is None:
            raise InputError("u needs a problem with l1 or bounds, and multipliers['penalty']")
        u = checks.vector("u", u, len(w), "columns")
        return float(problem.penalty.quadratic(w) + h.value(u) + mu @ (w - u))

    def _multipliers(self, alpha: Any, given: dict[str, Any] | None) -> dict[str, Floats]:
        n = self.problem.design.n
        if (alpha is None) == (given is None):
            raise InputError("give exactly one of alpha and multipliers")
        if given is None:
            return self.problem.multipliers(checks.vector("alpha", alpha, n))
        sizes = dict.fromkeys(self.problem.multipliers(np.zeros(n)), (n, "rows"))
        if self.problem.penalty.separable is not None and "penalty" in given:
            sizes["penalty"] = self.problem.design.d, "columns"
        if set(given) != set(sizes):
            raise InputError(f"multipliers must have the keys {list(sizes)}, not {list(given)}")
        return {
            name: checks.vector(f"multipliers[{name!r}]", given[name], *size)
            for name, size in sizes.items()
        }


class Derivation(_Statement):
    """The numbered steps from the primal to the dual."""


def primal(problem: Problem) -> Program:
    """The primal: an SVM's with its margin constraints, any other's with z = X w + b."""
    return Program(problem, "primal", notation.primal(_symbols(problem)))


def lagrangian(problem: Problem) -> Lagrangian:
    """The primal's Lagrangian, and the conditions under which it is stationary."""
    return Lagrangian(problem, notation.lagrangian(_symbols(problem)))


def dual(problem: Problem) -> Program:
    """The Lagrangian dual, with the conjugate, its domain, and the formula that recovers w."""
    return Program(problem, "dual", notation.dual(_symbols(problem)))


def derivation(problem: Problem) -> Derivation:
    """The steps from the primal to the dual, and the KKT conditions, as a lecture gives them.

    Ridge regression ends with its linear systems, SVR with its slack form, and a kernel problem
    with its Gram form.
    """
    return Derivation(problem, *steps.derivation(_symbols(problem)))


def _symbols(problem: Problem) -> Symbols:
    """The notation that all four statements share.

    A draft with the loss and the kernel left blank shows which symbols those two must avoid.
    """
    draft = steps.derivation(Symbols(require_problem(problem), Quoted()))
    taken = names_in(line.math for section in draft for line in section.lines)
    return Symbols(problem, quote(problem, taken))

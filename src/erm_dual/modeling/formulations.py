"""The primal and the dual as cvxpy programs, each with its way back to (w, b, alpha).

Every objective is `scale` times P or D. Equalities are written as `Zero(lhs - rhs)`, because cvxpy
may swap the sides of `lhs == rhs`, and with them the sign of the multiplier. cvxpy takes longer to
compile each operation than a solver takes on a hundred rows, so constants are folded beforehand.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from numpy.typing import NDArray

from erm_dual.arrays import Expression, Floats, Matrix
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.modeling.phrasing import AS_PRINTED, Phrasing
from erm_dual.problem import SVM


class Formulation(NamedTuple):
    cvxpy: Any
    variables: dict[str, Expression]
    constraints: dict[str, Expression]
    read: Callable[[], Candidate]  #: the point that a solver left in the program


def primal_formulation(
    problem: CanonicalForm, scale: float, phrasing: Phrasing = AS_PRINTED
) -> Formulation:
    """min (1/S) sum s_i phi_i(z_i) + (lam/2) w'Hw subject to z = X w + b + o, or an SVM's form."""
    y, weights, counted = problem.y, _row_weights(problem, scale), problem.sample_weight > 0
    variables = {"w": cp.Variable(problem.design.d, name="w")}
    scores = _matrix(problem) @ variables["w"]
    if problem.intercept:
        variables["b"] = cp.Variable(name="b")
        scores = scores + variables["b"]
    scores = problem.rows.plus_offset(scores)

    every_row = np.ones(len(y), bool)
    # The multiplier of `link`, which covers `rows`, is `factor` times alpha.
    if not isinstance(problem, SVM):
        z = variables["z"] = cp.Variable(len(y), name="z")
        pairs = _entries(z, counted), y[counted]
        risk = phrasing.total(weights[counted], _inlined(problem.loss.cvxpy_value(*pairs)))
        constraints = {"scores": cp.Zero(z - scores)} | problem.loss.cvxpy_constraints(*pairs)
        link, rows, factor = "scores", every_row, weights
    elif problem.has_hard_margin:
        risk, constraints = 0, problem.loss.cvxpy_constraints(_entries(scores, counted), y[counted])
        link, rows, factor = "margin", counted, weights * y
    else:
        slack = variables["slack"] = cp.Variable(len(y), name="slack")
        risk = weights @ slack
        constraints = {"margin": cp.multiply(y, scores) >= 1 - slack, "slack": slack >= 0}
        link, rows, factor = "margin", every_row, weights * y

    def read() -> Candidate:
        alpha = None
        if constraints[link].dual_value is not None:
            alpha = np.zeros(len(y))
            alpha[rows] = constraints[link].dual_value
            alpha *= _reciprocal(factor)
        b = variables["b"].value if problem.intercept else None
        return Candidate(variables["w"].value, 0.0 if b is None else float(b), alpha)

    if (h := problem.penalty.separable) is not None:
        w = variables["w"]
        risk = risk + scale * h.l1 @ cp.abs(w) if h.has_l1 else risk
        constraints |= _box(w, h.lower, h.upper, "w_")
    if problem.penalty.has_quadratic:
        w = variables["w"] if phrasing.centre is None else variables["w"] - phrasing.centre
        risk = risk + cp.sum_squares(_root(problem, scale / 2) @ w)
    objective = cp.Minimize(risk)
    return Formulation(
        cp.Problem(objective, list(constraints.values())), variables, constraints, read
    )


def dual_formulation(
    problem: CanonicalForm, scale: float, phrasing: Phrasing = AS_PRINTED
) -> Formulation:
    """max -(1/S) sum s_i (phi_i*(-alpha_i) + alpha_i o_i) - (lam/2) w'Hw, for every loss.

    The last term is |u|^2 / 2, for a variable u tied to alpha by an equality. That avoids the
    n x n Gram matrix, and the equality's multiplier, -w, is better than w(alpha) at small lam.
    For a singular H it also holds the equalities of the free directions.
    """
    y, weights, counted = problem.y, _row_weights(problem, scale), problem.sample_weight > 0
    name, factor = "alpha", 1.0 * counted  # the variable is `factor` times alpha
    if isinstance(problem, SVM):
        name, factor = "a", weights * y
    elif phrasing.heavy_multipliers:
        factor = weights / np.median(weights[counted])
    variable = cp.Variable(len(y), name=name)
    alpha = variable if (factor == 1).all() else cp.multiply(_reciprocal(factor), variable)
    pulls = weights * _reciprocal(factor)  # times the variable, they are weights * alpha

    variables, constraints = {name: variable}, {}
    excess = (_matrix(problem).T * -pulls) @ variable
    penalty = None if problem.rows.offset is None else (pulls * problem.rows.offset) @ variable
    if problem.penalty.has_quadratic:
        root = _root(problem, scale)
        u = variables["u"] = cp.Variable(root.shape[0], name="u")
        excess, penalty = root.T @ u + excess, _plus(penalty, cp.sum_squares(u) / 2)
        penalty = penalty if phrasing.centre is None else penalty + (root @ phrasing.centre) @ u
    if (h := problem.penalty.separable) is not None:
        mu = variables["mu"] = cp.Variable(problem.design.d, name="mu")
        constraints, excess = _box(mu, *h.domain, "mu_"), excess + scale * mu
        if not h.is_conic:
            pieces = (cp.multiply(knot, mu) - h.values(knot) for knot in h.knots)
            penalty = _plus(penalty, scale * cp.sum(cp.maximum(*pieces)))
    constraints["recovery"] = cp.Zero(excess)
    conjugates = _inlined(problem.loss.cvxpy_conjugate(_entries(alpha, counted), y[counted]))
    if not (phrasing.lean and counted.all() and getattr(conjugates, "domain", None)):
        ends = np.where(factor != 0, problem.domain, 0.0) * factor
        constraints |= _box(variable, ends.min(axis=0), ends.max(axis=0))
    if problem.intercept:
        constraints["intercept"] = cp.Zero(pulls @ variable)

    def read() -> Candidate:
        minus_w = constraints["recovery"].dual_value
        b = constraints["intercept"].dual_value if problem.intercept else None
        return Candidate(
            None if minus_w is None else -minus_w, 0.0 if b is None else float(b), alpha.value
        )

    objective = cp.Maximize(-_plus(penalty, phrasing.total(weights[counted], conjugates)))
    program = cp.Problem(objective, list(constraints.values()))
    return Formulation(program, variables, constraints, read)


FORMULATIONS = {"primal": primal_formulation, "dual": dual_formulation}


def _inlined(form: Expression) -> Expression:
    """The form with each `partial_optimize` replaced by its objective and its constraints.

    cvxpy cannot compile one in an objective. The program then optimizes the inner variables too.
    """
    if isinstance(form, PartialProblem):
        inner = form.args[0]
        sign = 1 if isinstance(inner.objective, cp.Minimize) else -1
        constraints = [_inlined(constraint) for constraint in inner.constraints]
        objective = _inlined(inner.objective.expr)
        return objective + sign * indicator(constraints) if constraints else objective
    given = getattr(form, "args", [])  # a constant form may be an array
    args = [_inlined(arg) for arg in given]
    return (
        form if all(new is old for new, old in zip(args, given, strict=True)) else form.copy(args)
    )


def _box(x: Expression, low: Floats, high: Floats, prefix: str = "") -> dict[str, Expression]:
    """The constraints for the ends that are finite."""
    constraints = {}
    if (bounded := np.isfinite(low)).any():
        constraints[f"{prefix}lower"] = cp.NonNeg(_entries(x, bounded) + -low[bounded])
    if (bounded := np.isfinite(high)).any():
        constraints[f"{prefix}upper"] = cp.NonNeg(high[bounded] - _entries(x, bounded))
    return constraints


def _plus(total: Expression | None, term: Expression) -> Expression:
    return term if total is None else term + total


def _entries(x: Expression, chosen: NDArray[np.bool_]) -> Expression:
    return x if chosen.all() else x[np.flatnonzero(chosen)]


def _root(problem: CanonicalForm, scale: float) -> Matrix:
    """R with R'R = scale * lam * H. Then |R w|^2 is near 1 when the objective is, as cones need."""
    return np.sqrt(scale * problem.penalty.lam) * problem.metric.root()


def _matrix(problem: CanonicalForm) -> Matrix:
    return problem.design.take(slice(None))


def _row_weights(problem: CanonicalForm, scale: float) -> Floats:
    return problem.sample_weight * (scale / problem.total_weight)


def _reciprocal(x: Any) -> Floats:
    """1 / x, and 0 where x is 0."""
    inverse: Floats = np.divide(1.0, x, out=np.zeros(len(x)), where=x != 0)
    return inverse

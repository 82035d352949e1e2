"""Evidence that a solver was on its way to the optimum of the stated problem when it stopped."""

import numpy as np

from erm_dual.certificate.certificate import Certificate, DualPoint, PrimalPoint
from erm_dual.certificate.kkt import kkt_residuals
from erm_dual.problem import Problem
from erm_dual.validation.verdict import Judgement

#: A loose tolerance leaves about this suboptimality, and a mistake seldom leaves so little.
NEAR = 1e-4


def evidence_of_early_stop(problem: Problem, judgements: list[Judgement], tol: float) -> str:
    """What a feasible answer itself shows, as a clause. It is empty if there is no evidence."""
    if max(half.suboptimality.upper for half in judgements) <= NEAR:
        return f"its answer is within {NEAR:g} of the optimum, as after a loose tolerance"
    match [half.point for half in judgements]:
        case [PrimalPoint() as primal, DualPoint() as dual]:
            if _is_dual_iterate(problem, Certificate(problem, primal, dual), tol):
                return "alpha is feasible and w = w(alpha), but the duality gap is still open"
    return ""


def _is_dual_iterate(problem: Problem, pair: Certificate, tol: float) -> bool:
    """Whether the pair is what an ascent of D from alpha = 0 holds before it has converged."""
    _, primal, dual = pair
    # With a kernel, coef = coef(alpha) holds whichever kernel the solver used, and shows nothing.
    if problem.kernel is not None or problem.lam == 0 or problem.is_chunked:
        return False
    is_consistent = kkt_residuals(pair, tol).stationarity.ok
    return is_consistent and dual.value > 0 and _disorder(pair) > (primal.value - dual.value) / 100


def _disorder(pair: Certificate) -> float:
    """How far alpha is from rising with the residual y - z, by the rearrangement inequality.

    At the optimum of any convex loss of the residual, within each class, this is 0. So it tells a
    solver that has not converged from one that has converged with a wrong loss or a wrong box.
    """
    problem, primal, dual = pair
    counted, residuals = problem.sample_weight > 0, problem.y - primal.scores
    classes = [problem.y > 0, problem.y < 0] if problem.loss.classification else [counted]
    parts = [(dual.alpha[rows & counted], residuals[rows & counted]) for rows in classes]
    return float(sum(np.sort(a) @ np.sort(r) - a @ r for a, r in parts) / counted.sum())

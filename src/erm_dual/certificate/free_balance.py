"""The dual's equalities N'(v - mu) = 0, one for each free direction of H: measured and restored."""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.certificate.repair import room_of
from erm_dual.problem import Problem
from erm_dual.problem.free_directions import free_columns
from erm_dual.problem.metric import Semidefinite
from erm_dual.problem.penalty import Conjugate

_MOST_ROUNDS = 30


def free_imbalance(
    problem: Problem, terms: Floats | float, w: Floats, conjugate: Conjugate
) -> tuple[float, float]:
    """The worst residual over the size of its terms, and what all may hide of the gap at w."""
    H = problem.metric
    if not isinstance(H, Semidefinite):
        return 0.0, 0.0
    residuals = np.abs(conjugate.unexplained @ H.null)
    sizes = sizes_of(problem, terms, conjugate)
    worst = np.divide(residuals, sizes, out=np.zeros(len(sizes)), where=residuals > 0).max()
    return float(worst), float(residuals.dot(np.abs(w[H.pins])))


def sizes_of(problem: Problem, terms: Floats | float, conjugate: Conjugate) -> Floats:
    """Of each equality, given |s alpha|' |X| |N|."""
    sizes = np.asarray(terms) / problem.total_weight
    if conjugate.mu is not None:
        sizes += np.abs(conjugate.mu) @ abs(problem.metric.null)
    return np.asarray(np.maximum(sizes, 1e-300))


def balanced(problem: Problem, alpha: Floats, w: Floats) -> Floats:
    """Multipliers near alpha that meet these equalities, and the intercept's, if there are any.

    Each moves in proportion to its room, so those on a bound stay, and D changes to second order.
    mu absorbs the change of some coordinates of v, and those need no equality.
    """
    null, s = problem.metric.null, problem.sample_weight
    shares, tight, worst = s / problem.total_weight, np.full(len(w), problem.separable is None), 1.0
    for count in range(_MOST_ROUNDS):
        conjugate = problem.conjugate_penalty(problem.design.combine(s * alpha), w)
        assert conjugate.unexplained is not None
        grown = tight | (conjugate.unexplained != 0)
        if count == 0 or (grown != tight).any():
            tight, worst = grown, np.inf
            A, magnitudes = free_columns(problem.design, null.multiply(tight[:, None]).tocsc())
            A = np.hstack([A, np.ones((len(A), int(problem.intercept)))])
        excess = np.append(conjugate.unexplained @ null, [shares.dot(alpha)] * problem.intercept)
        sizes = sizes_of(problem, (s * np.abs(alpha)) @ magnitudes, conjugate)
        sizes = np.append(sizes, [shares.dot(np.abs(alpha)) or 1.0] * problem.intercept)
        before, worst = worst, np.abs(excess / sizes).max()
        if worst < 1e-15 or not worst < 0.9 * before:
            break
        room = room_of(problem, alpha)
        # The least change in the norm that 1 / room weighs. Its rows are scaled by their roots.
        root, active = np.sqrt(shares * room), np.flatnonzero(shares * room)
        scaled = A[active] * root[active, None] / sizes
        change = np.linalg.lstsq(scaled.T, -excess / sizes, rcond=1e-13)[0] / root[active]
        alpha = alpha.copy()
        alpha[active] += room[active] * change * min(1.0, 0.99 / np.abs(change).max(initial=1e-300))
    return alpha

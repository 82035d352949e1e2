"""The dual's equalities N'(v - mu) = 0, one for each free direction of H: measured and restored."""

from dataclasses import dataclass

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.certificate import BALANCE_TOLERANCE, DualPoint
from erm_dual.certificate.repair import room_of
from erm_dual.problem import Problem
from erm_dual.problem.free_directions import free_columns
from erm_dual.problem.metric import Semidefinite
from erm_dual.problem.penalty import Conjugate

_MOST_ROUNDS = 30


def _triangle(A: Floats) -> Floats:
    return np.asarray(np.linalg.qr(A, mode="r"))


@dataclass(frozen=True)
class FreeSums:
    """What the equalities need of the rows, with A = [X N, 1]. Blocks of rows add up."""

    terms: Floats  #: |s alpha|' |X| |N|
    triangle: Floats  #: R, with R'R = A' diag(s) A
    squares: Floats  #: of the columns of [|X| |N|, 1], likewise weighted

    @classmethod
    def of(cls, problem: Problem, alpha: Floats) -> "FreeSums":
        s, ones = problem.sample_weight, np.ones((len(alpha), int(problem.intercept)))
        A, sizes = free_columns(problem.design, problem.metric.null)
        triangle = _triangle(np.hstack([A, ones]) * np.sqrt(s)[:, None])
        return cls((s * np.abs(alpha)) @ sizes, triangle, s @ np.hstack([sizes, ones]) ** 2)

    def __add__(self, other: "FreeSums") -> "FreeSums":
        triangle = _triangle(np.vstack([self.triangle, other.triangle]))
        return FreeSums(self.terms + other.terms, triangle, self.squares + other.squares)

    @property
    def independence(self) -> float:
        """A's least singular value over the size of its columns, of those beyond rounding."""
        scaled = self.triangle / np.sqrt(np.where(self.squares > 0, self.squares, 1.0))
        values = np.linalg.svd(scaled, compute_uv=False)
        return float(values[values > 16 * EPS * np.sqrt(len(self.squares))].min(initial=1.0))


def free_imbalance(
    problem: Problem, sums: FreeSums, w: Floats, conjugate: Conjugate, dual: DualPoint
) -> tuple[float, float]:
    """The worst residual over the size of its terms, and what all may hide of the gap.

    Where free columns are nearly dependent, the optimum may lie far along their difference, and
    there a tiny residual counts for much.
    """
    H = problem.metric
    assert isinstance(H, Semidefinite)
    residuals = np.abs(conjugate.unexplained @ H.null)
    sizes = sizes_of(problem, sums.terms, conjugate)
    worst = float((residuals / sizes).max())
    any_residual = max(worst, abs(dual.imbalance) / (dual.size or 1.0), EPS)
    any_residual = min(any_residual, BALANCE_TOLERANCE)  # beyond that alpha is refused anyway
    far = min(any_residual / sums.independence, 1.0) * max(dual.value, 0.0)
    return worst, float(residuals.dot(np.abs(w[H.pins]))) + far


def sizes_of(problem: Problem, terms: Floats, conjugate: Conjugate) -> Floats:
    """Of each equality, given |s alpha|' |X| |N|."""
    sizes = terms / problem.total_weight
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

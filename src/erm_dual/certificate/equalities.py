"""The dual's equalities under a singular H: N'(v - mu) = 0, and sum s alpha = 0 if b is free.

In float64 alpha meets them only to within rounding, and then D(alpha) need not be a lower bound.
But there is an alpha - delta that meets them exactly, with delta_i = |alpha_i| (Q t)_i. With theta
as the largest |Q t|, (1 - theta) (alpha - delta) lies between 0 and alpha, so it is in the domain.
Its dual value is a true bound, and by concavity it is not far below D(alpha).
"""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.certificate import BALANCE_TOLERANCE
from erm_dual.certificate.repair import room_of
from erm_dual.compiled import loss_calls
from erm_dual.problem import Problem, products
from erm_dual.problem.blocks import Largest, by_rows, over_blocks
from erm_dual.problem.compensated import exact_combination, exact_scores, exact_sum
from erm_dual.problem.free_scores import free_scores
from erm_dual.problem.metric import Semidefinite

_MOST_ROUNDS = 30
#: Restoring the equalities sets a multiplier to 0 if it is below this share of the mean one.
_NEGLIGIBLE = 1e-15
#: If the equalities then still fail, a second try uses this larger share.
_TINY = 1e-8


class Equalities(NamedTuple):
    """How far alpha is from meeting them, at a primal point w."""

    residuals: Floats  #: N'(v - mu) and then, if there is an intercept, (1/S) sum s alpha
    errors: Floats  #: about the rounding error of each
    worst: float  #: the largest of the N'(v - mu), over the size of its terms
    size: float  #: (1/S) sum s |alpha|
    mu: Floats
    tight: NDArray[np.bool_]  #: the entries of v in which mu cannot take up a small change
    move: Floats  #: w(alpha) - w

    @classmethod
    def at(cls, problem: Problem, alpha: Floats, w: Floats) -> Equalities:
        combination, signed, terms, size = over_blocks(problem, _sums, alpha)
        _, recovered, mu, rest = problem.conjugate_penalty(combination.value, w)
        H, h, total = problem.metric, problem.separable, problem.total_weight
        assert rest is not None
        assert isinstance(H, Semidefinite)
        mu, terms = np.zeros(len(w)) if mu is None else mu, terms / total
        tight = np.full(len(w), True)
        if h is not None:  # off a kink |mu| is l1, and at an end of its domain it has no room
            room = np.minimum(mu - h.domain[0], h.domain[1] - mu)
            tight = (np.abs(mu) == h.l1) | (room <= 10 * _NEGLIGIBLE * terms)
        residuals, mean = H.null_products(rest), [signed.value / total] * problem.intercept
        worst = (np.abs(residuals) / np.maximum(H.null_sizes(terms + np.abs(mu)), 1e-300)).max()
        errors = H.null_sizes(np.abs(combination.value) / total + np.abs(mu) + np.abs(rest))
        errors = EPS * np.append(errors, np.abs(mean))
        return cls(
            np.append(residuals, mean), errors, worst, size / total, mu, tight, recovered - w
        )


def _sums(block: Problem, first: int, alpha: Floats) -> tuple[Any, ...]:
    design, s = block.design, block.sample_weight
    terms = reduce(np.add, design.map(products.absolute_combination, s * alpha))
    return exact_combination(design, alpha, s), exact_sum(s, alpha), terms, s.dot(np.abs(alpha))


def cost_of_imbalance(
    problem: Problem, w: Floats, b: float, alpha: Floats, value: float
) -> tuple[float, float]:
    """How far below D(alpha), which is `value`, the true bound may be. Also the worst residual."""
    H, now = problem.metric, Equalities.at(problem, alpha, w)
    assert isinstance(H, Semidefinite)
    basis = free_scores(problem, ~now.tight)
    U = basis.Q.whitening(problem, _magnitudes, alpha).T
    theta, pairing, e, unmet = 0.0, 0.0, np.zeros(len(w)), now.residuals
    # e is the change that delta makes to v. Under a large offset, one solve for delta gets e wrong
    # by rounding, so it is refined.
    for _ in range(1 if basis.cancellation < 1e6 else 3):
        shift = basis.Q.point(U @ (unmet @ basis.T @ U), len(w))
        ratio, paired, change_of_v, mean = over_blocks(
            problem, partial(_correction, shift, w, b), alpha
        )
        theta, pairing, e = theta + ratio.value, pairing + paired, e + change_of_v
        unmet = unmet - np.append(H.null_products(change_of_v), [mean] * problem.intercept)
    unseen = np.linalg.norm(now.errors @ np.abs(basis.T @ U)) / np.sqrt(now.size or 1.0)
    # The Lagrangian at w's own free coordinates differs from D by `at_w`. Taking delta away
    # changes it by `change`, which is doubled because delta is itself rounded.
    at_w = now.residuals.dot(np.append(w[H.pins], [b] * problem.intercept))
    # mu takes up e wherever it has room. It also makes up for what the rest of e does to the
    # equalities that involve those entries.
    taken = e * ~now.tight
    if not (H.is_diagonal or now.tight.all()):
        taken += H.null_share(e - taken, ~now.tight)
    left = e - taken
    change = abs(pairing) + abs(left.dot(now.move)) + left.dot(H.solve(left)) / (2 * problem.lam)
    change += (theta + unseen) * abs(value)
    if (h := problem.separable) is not None:
        change += h.rise_of_slackness(w, now.mu, -taken)
        change += _unmet_share(basis.flat, now.mu[basis.Q.columns]) * (abs(value) + h.value(w))
    return abs(at_w) + 2 * change, now.worst


def _unmet_share(flat: Floats, mu: Floats) -> float:
    """Along a move that changes no score, no alpha can help, so the equality is flat' mu = 0.

    This is the share of l1 by which mu would have to change. It can lower D by that share of the
    l1 terms at w and at the optimum, and the second is at most P*.
    """
    slopes = np.abs(mu)[:, None] * flat
    slopes = slopes[:, slopes.any(axis=0)]
    if slopes.size == 0:
        return 0.0
    slopes /= np.abs(slopes).max(axis=0)
    return float(np.linalg.norm(slopes @ np.linalg.lstsq(slopes, np.sign(mu), rcond=1e-9)[0]))


def _magnitudes(block: Problem, alpha: Floats) -> Floats:
    return np.abs(alpha)


def _correction(
    shift: tuple[Floats, float], w: Floats, b: float, block: Problem, first: int, alpha: Floats
) -> tuple[Largest, float, Floats, float]:
    """theta, and the means of delta (z + phi*(-alpha) / alpha), of delta x and of delta."""
    design, shares = block.design, block.sample_weight / block.total_weight
    ratios = np.where(shares > 0, np.sign(alpha) * exact_scores(design, *shift)[0], 0.0)
    terms = loss_calls.conjugates(block.code, alpha, block.y) + alpha * design.scores(w, b)
    shares = shares * ratios
    delta = shares * alpha
    return Largest(np.abs(ratios).max()), shares.dot(terms), design.combine(delta), delta.sum()


def balanced(problem: Problem, alpha: Floats, w: Floats) -> Floats:
    """Multipliers near alpha that meet the equalities, as far as a few rounds can make them.

    Each moves in proportion to its room, so those on a bound stay, and D changes to second order.
    """
    moved, now = _balanced(problem, alpha, w)
    if now.worst > BALANCE_TOLERANCE:  # an interior-point method leaves tiny values in place of 0
        moved = by_rows(problem, partial(_without_tiny, _TINY * now.size), moved)
        moved = _balanced(problem, moved, w)[0]
    return moved


def _balanced(problem: Problem, alpha: Floats, w: Floats) -> tuple[Floats, Equalities]:
    tight, basis, worst = np.full(len(w), False), None, math.inf
    for _ in range(_MOST_ROUNDS):
        now = Equalities.at(problem, alpha, w)
        if basis is None or (now.tight & ~tight).any():
            tight, worst = tight | now.tight, math.inf
            basis = free_scores(problem, ~tight)
        residuals = now.residuals @ basis.T
        before, worst = worst, max(now.worst, np.linalg.norm(residuals) / (now.size or 1.0))
        if not 1e-15 < worst < 0.9 * before:
            break
        U = basis.Q.whitening(problem, room_of, alpha).T
        shift = basis.Q.point(U @ (residuals @ U), len(w))
        alpha = by_rows(problem, partial(_shifted, shift, _NEGLIGIBLE * now.size), alpha)
    return alpha, now


def _shifted(
    shift: tuple[Floats, float], negligible: float, block: Problem, first: int, alpha: Floats
) -> Floats:
    change = room_of(block, alpha) * np.clip(exact_scores(block.design, *shift)[0], -1, 1)
    return _without_tiny(negligible, block, first, np.clip(alpha - change, *block.domain))


def _without_tiny(negligible: float, block: Problem, first: int, alpha: Floats) -> Floats:
    return np.where(np.abs(alpha) < negligible, 0.0, alpha)

"""What it costs D that alpha meets the dual's constraints only to within rounding.

Free directions bring the equalities N'(v - mu) = 0, and a free b brings sum s alpha = 0. An alpha
that misses them need not give a lower bound. But there is an alpha - delta that meets them exactly,
with delta_i = |alpha_i| (Q t)_i. With theta as the largest |Q t|, (1 - theta) (alpha - delta) lies
between 0 and alpha, so it is in the domain. Its dual value is a true bound. Since D is concave and
D(0) >= 0, scaling by 1 - theta costs at most theta |D|.

The same scaling brings v into the box of the lasso columns.
"""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical import CanonicalForm
from erm_dual.canonical.metric import Semidefinite
from erm_dual.canonical.penalty import WeightPenalty
from erm_dual.canonical.separable import Separable
from erm_dual.certificate.certificate import DualPoint
from erm_dual.compiled import loss_calls
from erm_dual.sources import products
from erm_dual.sources.compensated import exact_combination, exact_scores, exact_sum
from erm_dual.sources.source import Largest

#: mu counts as being at an end of its domain within this share of the size of v's terms.
_NO_ROOM = 1e-14


class Equalities(NamedTuple):
    """How far alpha is from meeting them, at a primal point w."""

    residuals: Floats  #: N'(v - mu) and then, if there is an intercept, (1/S) sum s alpha
    errors: Floats  #: about the rounding error of each
    worst: float  #: the largest of the N'(v - mu), over the size of its terms
    size: float  #: (1/S) sum s |alpha|
    terms: Floats  #: (1/S) sum s |alpha x|
    mu: Floats
    tight: NDArray[np.bool_]  #: the entries of v in which mu cannot take up a small change
    move: Floats  #: w(alpha) - w

    @classmethod
    def at(cls, problem: CanonicalForm[Any], alpha: Floats, w: Floats) -> Equalities:
        g, free, total = problem.penalty, problem.free, problem.total_weight
        combination, signed, terms, size = problem.add_up(_sums, alpha)
        v, mean, terms = combination.value / total, signed.value / total, terms / total
        (_, recovered, mu, rest, _), H, h = g.conjugate(v, w), g.metric, g.separable
        assert rest is not None
        assert isinstance(H, Semidefinite)
        mu, tight = np.zeros(len(w)) if mu is None else mu, np.full(len(w), True)
        if h is not None:  # off a kink |mu| is l1, and at an end of its domain it has no room
            room = np.minimum(mu - h.domain[0], h.domain[1] - mu)
            tight = (np.abs(mu) == h.l1) | (room <= _NO_ROOM * terms)
            tight &= True if g.lasso_columns is None else ~g.lasso_columns
        residuals = H.null_products(rest)
        worst = (np.abs(residuals) / np.maximum(H.null_sizes(terms + np.abs(mu)), 1e-300)).max()
        errors = EPS * free.appended(H.null_sizes(np.abs(v) + np.abs(mu) + np.abs(rest)), abs(mean))
        residuals = free.appended(residuals, mean)
        return cls(residuals, errors, worst, size / total, terms, mu, tight, recovered - w)


def _sums(block: CanonicalForm, first: int, alpha: Floats) -> tuple[Any, ...]:
    design, s = block.design, block.sample_weight
    terms = reduce(np.add, design.map(products.absolute_combination, s * alpha))
    return exact_combination(design, alpha, s), exact_sum(s, alpha), terms, s.dot(np.abs(alpha))


def cost_of_box(g: WeightPenalty, w: Floats, dual: DualPoint, errors: Floats | float) -> float:
    """How far below D the true bound may be because of the lasso columns, if v has these errors."""
    columns, h, mu = g.lasso_columns, g.separable, dual.mu
    if columns is None or h is None or mu is None:
        return 0.0
    errors = errors + 2 * EPS * np.abs(mu)
    rise = np.maximum(*(h.rise_of_slackness(w, mu, side) for side in (errors, -errors)))
    return float(rise.sum(where=columns)) + g.excess_over_box(mu, w, errors) * abs(dual.value)


def cost_of_imbalance(
    problem: CanonicalForm[Any], w: Floats, b: float, dual: DualPoint
) -> tuple[float, float]:
    """How far below D the true bound may be under free directions. Also the worst residual."""
    g, free, alpha, value = problem.penalty, problem.free, dual.alpha, dual.value
    H, now = g.metric, Equalities.at(problem, alpha, w)
    assert isinstance(H, Semidefinite)
    basis = free.basis(problem, ~now.tight)
    U = basis.whitening(problem, _magnitudes, alpha)
    theta, pairing, e, unmet = 0.0, 0.0, np.zeros(len(w)), now.residuals
    # e is the change that delta makes to v. Where columns have large means, one solve for delta
    # gets e wrong by rounding, so it is refined.
    for _ in range(1 if basis.cancellation < 1e6 else 3):
        shift = basis.Q.point(U @ (basis.coordinates(unmet) @ U), len(w))
        ratio, paired, change_of_v, mean = problem.add_up(partial(_correction, shift, w, b), alpha)
        theta, pairing, e = theta + ratio.value, pairing + paired, e + change_of_v
        unmet = unmet - free.appended(H.null_products(change_of_v), mean)
    errors = now.errors @ abs(basis.to_equalities) @ np.abs(basis.T @ U)
    unseen = np.linalg.norm(errors) / np.sqrt(now.size or 1.0)
    # The Lagrangian at w's own free coordinates differs from D by `at_w`. Taking delta away
    # changes it by `change`, which is doubled because delta is itself rounded.
    coordinates = free.appended(w[H.pins], b)
    at_w = abs(now.residuals.dot(coordinates)) + now.errors.dot(np.abs(coordinates))
    # mu takes up e wherever it has room. It also makes up for what the rest of e does to the
    # equalities that involve those entries.
    taken = e * ~now.tight
    if not (H.is_diagonal or now.tight.all()):
        taken += H.null_share(e - taken, ~now.tight)
    left = e - taken
    change = abs(pairing) + abs(left.dot(now.move)) + left.dot(H.solve(left)) / (2 * g.lam)
    change += (theta + unseen) * abs(value) + cost_of_box(g, w, dual, (theta + unseen) * now.terms)
    if (h := g.separable) is not None:
        taken *= True if g.lasso_columns is None else ~g.lasso_columns
        change += _cost_of_moving(h, w, now.mu, -taken)
        change += _unmet_share(basis.flat, now.mu[basis.Q.columns]) * (abs(value) + h.value(w))
    return at_w + 2 * change, now.worst


def _cost_of_moving(h: Separable, w: Floats, mu: Floats, change: Floats) -> float:
    """How much h*(mu) - mu'w can grow with this change of mu."""
    moved, (low, high) = mu + change, h.domain
    leaves_domain = ((moved < low) | (moved > high))[change != 0].any()
    return math.inf if leaves_domain else float(h.rise_of_slackness(w, mu, change).sum())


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


def _magnitudes(block: CanonicalForm, alpha: Floats) -> Floats:
    return np.abs(alpha)


def _correction(
    shift: tuple[Floats, float],
    w: Floats,
    b: float,
    block: CanonicalForm,
    first: int,
    alpha: Floats,
) -> tuple[Largest, float, Floats, float]:
    """theta, and the means of delta (z + phi*(-alpha) / alpha), of delta x and of delta."""
    design, shares = block.design, block.rows.shares
    ratios = np.where(shares > 0, np.sign(alpha) * exact_scores(design, *shift)[0], 0.0)
    terms = loss_calls.conjugates(block.code, alpha, block.y) + alpha * block.scores(w, b)
    shares = shares * ratios
    delta = shares * alpha
    return Largest(np.abs(ratios).max()), shares.dot(terms), design.combine(delta), delta.sum()

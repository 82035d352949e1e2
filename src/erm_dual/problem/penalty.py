"""The conjugate of the whole penalty g(w) = (lam/2) w'Hw + h(w), at v = (1/S) sum s_i alpha_i x_i.

    g*(v) = min over mu of  (v - mu)' H^+ (v - mu) / (2 lam) + h*(mu),   with N'(v - mu) = 0,

where N spans H's null space. Any mu that meets the equality gives a valid dual value.
"""

from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.problem.metric import Metric, Semidefinite
from erm_dual.problem.separable import Separable

_FAR = 1e4


class Conjugate(NamedTuple):
    value: float
    w: Floats  #: recovered from lam H w = v - mu
    mu: Floats | None
    #: What is left of v - mu at the given w. Its part along N breaks the equality.
    unexplained: Floats | None = None


def conjugate(lam: float, H: Metric, h: Separable | None, v: Floats, near: Floats) -> Conjugate:
    """`near` is a primal point. With a definite diagonal H the result does not depend on it.

    Otherwise mu is the best for each coordinate alone, given that point, and w keeps its null part.
    """
    if H.is_diagonal and H.null is None:
        w, mu = (H.solve(v) / lam, None) if h is None else h.split(v, lam * H.diagonal)
        return Conjugate(0.5 * lam * H.square_norm(w) + _separable_part(h, mu), w, mu)
    # Expanded about `near`, so that an ill-conditioned H^+ acts only on a small remainder.
    rest, mu = v - lam * H.precisely(near), None
    if h is not None:
        mu, rest = _best_mu(lam, H, h, rest, near)
    move = H.solve(rest) / lam
    penalized = near if not isinstance(H, Semidefinite) else near - H.null_part(near)
    value = 0.5 * lam * H.square_norm(near) + float((penalized + 0.5 * move).dot(rest))
    return Conjugate(value + _separable_part(h, mu), near + move, mu, rest)


def _best_mu(
    lam: float, H: Metric, h: Separable, rest: Floats, near: Floats
) -> tuple[Floats, Floats]:
    """Splits rest = v - lam H near into mu and a remainder, first for each entry on its own."""
    curvature = lam * H.diagonal
    point, mu = h.split(rest + curvature * near, curvature)
    # On a free coordinate a far bound would magnify v's rounding error, so it is left out.
    reach = _FAR * np.maximum(np.abs(near), 1.0)
    low = np.where(near - h.lower < reach, -np.inf, -h.l1)
    high = np.where(h.upper - near < reach, np.inf, h.l1)
    mu = np.where(curvature > 0, mu, np.clip(rest, low, high))
    # Off a kink mu is exact, and on one the point is. The other follows, without cancellation.
    on_kink, to_kink = (curvature > 0) & (np.abs(mu) != h.l1), curvature * (point - near)
    mu = np.where(on_kink, np.clip(rest - to_kink, *h.domain), mu)
    rest = np.where(on_kink, to_kink, rest - mu)
    # On a kink mu has room to move, so it can meet the equalities that `near`'s error breaks.
    while isinstance(H, Semidefinite) and not H.is_diagonal and on_kink.any():
        change = H.null_share(rest, on_kink)
        moved = np.where(on_kink, np.clip(mu + change, *h.slopes(point)), mu)
        has_room = moved == mu + change
        mu, rest = moved, rest - np.where(has_room, change, moved - mu)
        on_kink &= has_room & ~has_room.all()
    return mu, rest


def _separable_part(h: Separable | None, mu: Floats | None) -> float:
    return 0.0 if h is None or mu is None else float(np.sum(h.conjugates(mu)))

"""The penalty g(w) = (lam/2) w'Hw + h(w), where h holds l1 and the bounds, and its conjugate.

At v = (1/S) sum s_i alpha_i x_i,

    g*(v) = min over mu of  (v - mu)' H^+ (v - mu) / (2 lam) + h*(mu),   with N'(v - mu) = 0,

where N spans H's null space. Any mu that meets the equality gives a valid dual value.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices
from erm_dual.canonical.metric import KernelNorm, Metric, Norm, Semidefinite, diagonal_metric
from erm_dual.canonical.row_data import RowData
from erm_dual.canonical.separable import Separable
from erm_dual.sources.gram import Gram
from erm_dual.sources.source import RowSource

#: A bound counts as absent if it is this many times further from w_j than w_j is from 0.
_FAR = 1e4


class Conjugate(NamedTuple):
    value: float
    w: Floats  #: recovered from lam H w = v - mu
    mu: Floats | None
    #: What is left of v - mu at the given w. Its part along N breaks the equality.
    unexplained: Floats | None = None
    #: The quadratic penalty at the given w, where that is a term of `value`. It can be far larger
    #: than `value`, and its rounding error then counts too.
    quadratic: float = 0.0


@dataclass(frozen=True, eq=False)
class Penalty(ABC):
    #: Always positive. A problem that was stated with lam = 0 has H = 0 here.
    lam: float
    metric: Norm
    separable: Separable | None = None  #: h

    def __call__(self, w: Floats) -> float:
        return self.quadratic(w) + self.piecewise_linear(w)

    def piecewise_linear(self, w: Floats) -> float:
        """h(w)."""
        return 0.0 if self.separable is None else self.separable.value(w)

    def quadratic(self, w: Floats) -> float:
        """(lam/2) w'Hw."""
        return 0.5 * self.lam * self.metric.square_norm(w)

    def given_products(self, w: Floats, products: Callable[[], Floats]) -> float:
        """g(w). `products` returns X w without a pass over X, which saves a kernel its K w."""
        return self(w)

    def rounding(self, w: Floats, bound: float) -> float:
        """The rounding error of g(w), apart from its last digits. `bound` is at least g(w)."""
        return self.lam / 2 * self.metric.square_norm_error(w, 2 * bound / self.lam)

    @abstractmethod
    def recover(self, design: RowSource, rows: RowData, alpha: Floats, near: Any) -> Floats:
        """w(alpha)."""

    @property
    def is_strongly_convex(self) -> bool:
        return self.metric.null is None

    @property
    def is_definite_quadratic(self) -> bool:
        return self.separable is None and self.is_strongly_convex

    @property
    def lasso_columns(self) -> NDArray[np.bool_] | None:
        """The columns that have l1 but no quadratic term, or None if there are none.

        g* is finite only where |v_j| <= l1_j on these columns. Any alpha meets that condition once
        it is scaled down enough, so the columns need not count as free variables.
        """
        return None

    @property
    def has_quadratic(self) -> bool:
        return bool(self.metric.diagonal.any())

    @property
    def is_zero(self) -> bool:
        return self.separable is None and not self.has_quadratic

    @property
    def acts_on(self) -> NDArray[np.bool_]:
        """Whether each w_j has l1 or a bound."""
        h = self.separable
        return np.full(len(self.metric.diagonal), False) if h is None else h.acts_on

    @property
    def allows_scaling(self) -> bool:
        """Whether every positive multiple of a w within the bounds is within them too."""
        return self.separable is None or self.separable.is_conic

    def keeps_bounds(self, w: Floats, t: float) -> bool:
        """Whether t w is still on every bound that w is on."""
        if (h := self.separable) is None or h.is_conic:
            return True
        return not (((w == h.lower) | (w == h.upper)) & (t * w != w)).any()

    def keeping_kinks(self, w: Floats, like: Floats) -> Floats:
        """w, but with those entries of `like` that are on a kink of h."""
        h = self.separable
        return w if h is None else np.where(np.not_equal(*h.slopes(like)), like, w)

    def clip(self, w: Floats) -> Floats:
        """The nearest point within the bounds."""
        return w if self.separable is None else self.separable.clip(w)

    def snapped(self, w: Floats, reach: Floats) -> Floats:
        """With each w_j moved onto any kink of h that is within its reach."""
        return w if self.separable is None else self.separable.snapped(w, reach)

    def rescaled(self, unit: float, factor: float) -> Self:
        """The function u -> factor * g(unit * u)."""
        h = self.separable and self.separable.rescaled(unit, factor)
        return replace(self, lam=self.lam * unit**2 * factor, separable=h)


@dataclass(frozen=True, eq=False)
class KernelPenalty(Penalty):
    """(lam/2) coef' K coef. Since X = H = K here, w(alpha) needs no inverse."""

    metric: KernelNorm

    @classmethod
    def of(cls, lam: float, gram: Gram) -> Self:
        return cls(lam, KernelNorm(gram))

    def given_products(self, w: Floats, products: Callable[[], Floats]) -> float:
        return 0.5 * self.lam * max(float(w.dot(products())), 0.0)

    def recover(self, design: RowSource, rows: RowData, alpha: Floats, near: Any) -> Floats:
        return 1.0 / (self.lam * rows.total_weight) * rows.weights * alpha


@dataclass(frozen=True, eq=False)
class WeightPenalty(Penalty):
    metric: Metric
    #: If False, there are no `lasso_columns`. Each then adds an equality to the dual wherever its
    #: inequality binds, which takes far longer but loses fewer digits.
    scales_alpha: bool = True

    @cached_property
    def lasso_columns(self) -> NDArray[np.bool_] | None:
        H, h = self.metric, self.separable
        if H.null is None or h is None or not (H.is_diagonal and self.scales_alpha):
            return None
        columns = (H.diagonal == 0) & (h.l1 > 0)
        return columns if columns.any() else None

    def take(self, columns: Indices) -> WeightPenalty:
        """On some entries of w, if H is diagonal."""
        metric = diagonal_metric(self.metric.diagonal[columns])
        return WeightPenalty(self.lam, metric, self.separable and self.separable.take(columns))

    def shrunk(self, u: Floats) -> Floats:
        """The w that minimizes (lam/2) |w - u|_H^2 + h(w), if H is diagonal or there is no h."""
        if self.separable is None:
            return u
        curvature = self.lam * self.metric.diagonal
        return self.separable.split(curvature * u, curvature)[0]

    def recover(self, design: RowSource, rows: RowData, alpha: Floats, near: Any) -> Floats:
        v = design.combine(rows.weights * alpha) / rows.total_weight
        return self.conjugate(v, np.zeros(len(v)) if near is None else near).w

    def conjugate(self, v: Floats, near: Floats) -> Conjugate:
        """`near` is a primal point. With a definite diagonal H the result does not depend on it.

        Otherwise mu is the best for each entry alone, given that point, and w keeps its null part.
        On the lasso columns mu is v even outside the box, which `excess_over_box` measures.
        """
        lam, H, h = self.lam, self.metric, self.separable
        if H.is_diagonal and H.null is None:
            w, mu = (H.solve(v) / lam, None) if h is None else h.split(v, lam * H.diagonal)
            return Conjugate(self.quadratic(w) + self._separable_conjugate(mu), w, mu)
        # Expanded about `near`, so that an ill-conditioned H^+ acts only on a small remainder.
        rest, mu = v - lam * H.precisely(near), None
        if h is not None:
            mu, rest = self._best_mu(h, rest, near)
        move = H.solve(rest) / lam
        penalized = near if not isinstance(H, Semidefinite) else near - H.null_part(near)
        quadratic = self.quadratic(near)
        value = quadratic + float((penalized + 0.5 * move).dot(rest))
        return Conjugate(value + self._separable_conjugate(mu), near + move, mu, rest, quadratic)

    def excess_over_box(self, v: Floats, near: Floats, errors: Floats | float = 0.0) -> float:
        """The least share of v to take away so that it lies in the box of the lasso columns, even
        if each entry is off by its error.
        """
        if self.separable is None or (columns := self.lasso_columns) is None:
            return 0.0
        low, high = _box(self.separable, near)
        ratios = np.maximum(
            (v + errors)[columns] / high[columns], (v - errors)[columns] / low[columns]
        )
        return float(1 - 1 / max(ratios.max(), 1.0))

    def _separable_conjugate(self, mu: Floats | None) -> float:
        h = self.separable
        return 0.0 if h is None or mu is None else float(np.sum(h.conjugates(mu)))

    def _best_mu(self, h: Separable, rest: Floats, near: Floats) -> tuple[Floats, Floats]:
        """Splits rest = v - lam H near into mu and a remainder, first for each entry on its own."""
        H, curvature = self.metric, self.lam * self.metric.diagonal
        point, mu = h.split(rest + curvature * near, curvature)
        mu = np.where(curvature > 0, mu, np.clip(rest, *_box(h, near)))
        mu = mu if self.lasso_columns is None else np.where(self.lasso_columns, rest, mu)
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


def _box(h: Separable, near: Floats) -> tuple[Floats, Floats]:
    """The domain of h*, but as if far bounds were absent: they would magnify v's rounding error."""
    reach = _FAR * np.maximum(np.abs(near), 1.0)
    low = np.where(near - h.lower < reach, -np.inf, -h.l1)
    return low, np.where(h.upper - near < reach, np.inf, h.l1)

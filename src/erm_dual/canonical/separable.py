"""The part of the penalty that acts on each w_j alone: h(w) = sum l1_j |w_j|, within a box."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erm_dual import checks
from erm_dual.arrays import Floats, Indices
from erm_dual.errors import InputError


@dataclass(frozen=True, eq=False)
class Separable:
    """Each h_j is piecewise linear, with kinks at its bounds and, if l1_j > 0, at 0."""

    l1: Floats
    lower: Floats
    upper: Floats

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    @cached_property
    def has_bounds(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @property
    def acts_on(self) -> NDArray[np.bool_]:
        """Whether each w_j has l1 or a bound."""
        return (self.l1 > 0) | np.isfinite(self.lower) | np.isfinite(self.upper)

    @cached_property
    def is_conic(self) -> bool:
        """Whether every positive multiple of a w within the bounds is within them too."""
        return not any((np.isfinite(end) & (end != 0)).any() for end in (self.lower, self.upper))

    @cached_property
    def knots(self) -> tuple[Floats, Floats, Floats]:
        """The minimizer of h between its two bounds. It stands in for one that is infinite."""
        least = self.clip(np.zeros(len(self.l1)))
        low, high = (np.where(np.isfinite(end), end, least) for end in (self.lower, self.upper))
        return low, least, high

    @cached_property
    def domain(self) -> tuple[Floats, Floats]:
        """The interval of each mu_j on which h* is finite."""
        low = np.where(np.isfinite(self.lower), -math.inf, -self.l1)
        return low, np.where(np.isfinite(self.upper), math.inf, self.l1)

    def values(self, w: Floats) -> Floats:
        """l1_j |w_j|, whatever the bounds."""
        return self.l1 * np.abs(w)

    def value(self, w: Floats) -> float:
        is_inside = not self.has_bounds or (self.clip(w) == w).all()
        return float(self.l1.dot(np.abs(w))) if is_inside else math.inf

    def conjugates(self, mu: Floats) -> Floats:
        """h_j*(mu_j), the largest mu_j w - h_j(w). Beyond the domain it goes on linearly."""
        if self.is_conic:
            return np.zeros(len(mu))
        return np.asarray(np.max([mu * knot - self.values(knot) for knot in self.knots], axis=0))

    def rise_of_slackness(self, w: Floats, mu: Floats, change: Floats | float) -> Floats:
        """Bounds on how much each h_j*(mu_j) - mu_j w_j can grow with this change of mu."""
        if self.is_conic:
            return np.maximum(-w * change, 0.0)
        gains = [(mu + change) * knot - self.values(knot) for knot in self.knots]
        slopes = np.choose(np.argmax(gains, axis=0), self.knots) - w  # which convexity bounds it by
        return np.asarray(np.maximum(slopes * change, 0.0))

    def clip(self, w: Floats) -> Floats:
        return np.clip(w, self.lower, self.upper) if self.has_bounds else w

    def split(self, v: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        """v = curvature * w + mu, with mu a subgradient of h at w. So w is a proximal point.

        Where the curvature is 0, mu is the nearest point of its domain, and w is h's minimizer.
        """
        mu = np.clip(v, -self.l1, self.l1)
        free = np.divide(v - mu, curvature, out=np.zeros(len(v)), where=curvature > 0)
        if not self.has_bounds:
            return free, mu
        w = self.clip(free)
        at_a_bound = (w != free) | (curvature == 0)
        return w, np.where(at_a_bound, np.clip(v - curvature * w, *self.domain), mu)

    def slopes(self, w: Floats) -> tuple[Floats, Floats]:
        """Of h_j, just left and just right of w_j. They differ at a kink."""
        left, right = np.where(w > 0, self.l1, -self.l1), np.where(w < 0, -self.l1, self.l1)
        left[w <= self.lower], right[w >= self.upper] = -math.inf, math.inf
        return left, right

    def piece(self, w: Floats, rising: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """The ends of the linear piece that holds w_j or, from a kink, that it would move into."""
        kinked, is_positive = self.l1 > 0, np.where(w == 0, rising, w > 0)
        low = np.where(kinked & is_positive, np.maximum(self.lower, 0.0), self.lower)
        return low, np.where(kinked & ~is_positive, np.minimum(self.upper, 0.0), self.upper)

    def snapped(self, w: Floats, reach: Floats) -> Floats:
        """With each w_j moved onto any kink that is within its reach."""
        w = self.clip(w)
        for kink in (np.where(self.l1 > 0, self.knots[1], math.inf), self.lower, self.upper):
            w = np.where(np.abs(w - kink) <= reach, kink, w)
        return w

    def with_free_entries(self, count: int) -> Separable:
        """For a longer w, whose further entries have neither l1 nor bounds."""
        fields = (self.l1, 0.0), (self.lower, -math.inf), (self.upper, math.inf)
        return Separable(*(np.append(old, np.full(count, new)) for old, new in fields))

    def take(self, columns: Indices) -> Separable:
        return Separable(self.l1[columns], self.lower[columns], self.upper[columns])

    def rescaled(self, unit: Floats | float, factor: float = 1.0) -> Separable:
        """u -> factor * h(unit * u)."""
        return Separable(self.l1 * unit * factor, self.lower / unit, self.upper / unit)


def as_separable(l1: Any, bounds: Any, d: int) -> Separable | None:
    """Check both. None if they add nothing."""
    if bounds is None and type(l1) is float and l1 == 0:
        return None
    weights = _per_column("l1", 0.0 if l1 is None else l1, d)
    if not (usable := (weights >= 0) & (weights < checks.LARGEST)).all():
        j = int(usable.argmin())
        cause = f"negative ({weights[j]:g})" if weights[j] < 0 else checks.describe_bad(weights[j])
        raise InputError(f"l1{f'[{j}]' if np.ndim(l1) else ''} is {cause}")
    if bounds is None:
        bounds = None, None
    if not (
        isinstance(bounds, tuple | list | np.ndarray) and np.iterable(bounds) and len(bounds) == 2
    ):
        raise InputError("bounds must be a pair (lower, upper), each a number or one per column")
    lower, upper = _bound("lower", bounds[0], -math.inf, d), _bound("upper", bounds[1], math.inf, d)
    if (crossed := lower > upper).any():
        j = int(crossed.argmax())
        raise InputError(
            f"bounds are crossed: lower[{j}] is {lower[j]:g}, above upper[{j}] = {upper[j]:g}"
        )
    separable = Separable(weights, lower, upper)
    return separable if separable.has_l1 or separable.has_bounds else None


def _per_column(name: str, value: Any, d: int) -> Floats:
    array = checks.real_array(name, value)
    return checks.shaped(name, np.full(d, array) if array.ndim == 0 else array, d, "columns")


def _bound(side: str, value: Any, absent: float, d: int) -> Floats:
    """None stands for no bound, in a list too."""
    if isinstance(value, list | tuple):
        value = [absent if entry is None else entry for entry in value]
    ends = _per_column(f"bounds: {side}", absent if value is None else value, d)
    if not (usable := (np.abs(ends) < checks.LARGEST) | (ends == absent)).all():
        j = int(usable.argmin())
        cause = f"{ends[j]:+g}" if math.isinf(ends[j]) else checks.describe_bad(ends[j])
        raise InputError(f"bounds: {side}[{j}] is {cause}")
    return ends

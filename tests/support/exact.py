"""An exact judge: P in fractions, with 60-digit exp and log. It shares no code with the library.

The exact P at any point is an upper bound on P*. So one good point is enough to refute a dual value
that is too high, and a verdict of "optimal" or "pass" for a point that is worse.
"""

import decimal
import math
import warnings
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import cvxpy as cp
import numpy as np
from reference import DELTA, EPSILON, GAMMA, QUANTILE

_DIGITS = decimal.Context(prec=60)


def exactly(array):
    """As an array of fractions."""
    return np.vectorize(Fraction, otypes=[object])(np.asarray(array))


def _decimal(x):
    return _DIGITS.divide(decimal.Decimal(x.numerator), decimal.Decimal(x.denominator))


def exp(x):
    """Beyond the range of float64 it is 0 or infinite."""
    return Fraction(0) if x < -800 else math.inf if x > 700 else Fraction(_DIGITS.exp(_decimal(x)))


def log(x):
    return Fraction(_DIGITS.ln(_decimal(x)))


def _log1p(x):
    return x - x * x / 2 if x < 1e-25 else log(1 + x)


def _huber(u, delta):
    return u * u / 2 if u <= delta else delta * (u - delta / 2)


_GAMMA, _DELTA, _QUANTILE, _EPSILON = map(Fraction, (GAMMA, DELTA, QUANTILE, EPSILON))
VALUE = {
    "hinge": lambda z, y: max(1 - y * z, 0),
    "squared_hinge": lambda z, y: max(1 - y * z, 0) ** 2,
    "smoothed_hinge": lambda z, y: _huber(max(1 - y * z, Fraction(0)), _GAMMA) / _GAMMA,
    "logistic": lambda z, y: max(-y * z, 0) + _log1p(exp(-abs(z))),
    "exponential": lambda z, y: exp(-y * z),
    # A margin counts as met if it rounds to 1. Scaling w up by as much costs nothing visible.
    "hard_margin": lambda z, y: 0 if float(y * z) >= 1 else math.inf,
    "squared": lambda z, y: (z - y) ** 2 / 2,
    "absolute": lambda z, y: abs(z - y),
    "huber": lambda z, y: _huber(abs(z - y), _DELTA),
    "quantile": lambda z, y: max(_QUANTILE * (y - z), (1 - _QUANTILE) * (z - y)),
    "epsilon_insensitive": lambda z, y: max(abs(z - y) - _EPSILON, 0),
    "squared_epsilon_insensitive": lambda z, y: max(abs(z - y) - _EPSILON, 0) ** 2,
    "poisson": lambda z, y: exp(z) - y * z + (y * log(y) if y else 0) - y,
}

BY_HAND = {
    "hinge": lambda z, y: cp.pos(1 - cp.multiply(y, z)),
    "squared_hinge": lambda z, y: cp.pos(1 - cp.multiply(y, z)) ** 2,
    "smoothed_hinge": lambda z, y: cp.huber(cp.pos(1 - cp.multiply(y, z)), GAMMA) / (2 * GAMMA),
    "logistic": lambda z, y: cp.logistic(-cp.multiply(y, z)),
    "exponential": lambda z, y: cp.exp(-cp.multiply(y, z)),
    "hard_margin": lambda z, y: 0 * z,
    "squared": lambda z, y: (z - y) ** 2 / 2,
    "absolute": lambda z, y: cp.abs(z - y),
    "huber": lambda z, y: cp.huber(z - y, DELTA) / 2,
    "quantile": lambda z, y: cp.maximum(QUANTILE * (y - z), (1 - QUANTILE) * (z - y)),
    "epsilon_insensitive": lambda z, y: cp.pos(cp.abs(z - y) - EPSILON),
    "squared_epsilon_insensitive": lambda z, y: cp.pos(cp.abs(z - y) - EPSILON) ** 2,
    "poisson": lambda z, y: cp.exp(z) - cp.multiply(y, z) + y * np.log(np.maximum(y, 1)) - y,
}


@dataclass
class ExactProblem:
    """A linear problem with H = root' root. A point is w with b appended, which may be 0."""

    X: np.ndarray
    y: np.ndarray  #: -1 and +1 for a classification loss
    loss: str
    lam: float
    intercept: bool
    s: np.ndarray
    root: np.ndarray
    l1: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    offset: np.ndarray | None = None

    @cached_property
    def _rows(self):
        """X and the intercept's column, y, and the weights' shares, for the rows that count."""
        used, ones = self.s > 0, np.full((len(self.y), 1), float(self.intercept))
        s = exactly(self.s[used])
        return exactly(np.hstack([self.X, ones])[used]), exactly(self.y[used]), s / s.sum()

    @cached_property
    def _offset(self):
        return (0 * self.y if self.offset is None else self.offset)[self.s > 0]

    def scores(self, point):
        return self._rows[0] @ exactly(point) + exactly(self._offset)

    def penalty(self, point):
        w = exactly(point)[:-1]
        if (w < self.lower).any() or (w > self.upper).any():
            return math.inf
        squares = sum((exactly(self.root) @ w) ** 2)
        return Fraction(self.lam) / 2 * squares + exactly(self.l1) @ abs(w)

    def value(self, point):
        """P, rounded once."""
        _, y, shares = self._rows
        losses = list(map(VALUE[self.loss], self.scores(point), y, strict=True))
        if math.inf in (*losses, penalty := self.penalty(point)):
            return math.inf
        return float(min(max(shares @ losses + penalty, 0), 1e308))

    def fits_perfectly(self, point):
        """Whether every score is within 1e-14 of the targets' size from a minimum of its loss."""
        _, y, _ = self._rows
        phi, size = VALUE[self.loss], max(abs(y))
        if self.loss == "poisson":
            size = max(1, *(abs(log(count)) for count in y if count))
        reach = size / 10**14
        for z, target in zip(self.scores(point), y, strict=True):
            losses = [phi(z + reach * k / 100, target) for k in (-101, -100, 100, 101)]
            is_near_minimum = math.inf > losses[2] <= losses[3] and losses[0] >= losses[1]
            if not is_near_minimum:
                return False
        return self.penalty(point) <= 1e-13 * max(1, size**2)

    def good_point(self, cutoff=1e-15):
        """From Clarabel, in coordinates that make the problem well conditioned, or else None.

        The change of coordinates is exact, so the point need not be one that float64 can hold. It
        makes no use of directions whose relative singular value is below the cutoff.
        """
        A, _, shares = self._rows
        y, shares, d = self.y[self.s > 0], shares.astype(float), self.X.shape[1]
        unit = 1.0 if self.loss == "poisson" else np.abs(y).mean() or 1.0
        root = np.hstack([self.root, np.zeros((len(self.root), 1))])
        both = np.vstack([A * exactly(np.sqrt(shares))[:, None], exactly(self.lam**0.5 * root)])
        T = _whitening(both, cutoff) * Fraction(unit)
        u = cp.Variable(d + 1)
        z, w = (A @ T).astype(float) @ u + self._offset, T[:d].astype(float) @ u
        limits = [w[j] >= self.lower[j] for j in np.flatnonzero(self.lower > -np.inf)]
        limits += [w[j] <= self.upper[j] for j in np.flatnonzero(self.upper < np.inf)]
        limits += [cp.multiply(y, z) >= 1 + 1e-9] * (self.loss == "hard_margin")
        value = shares @ BY_HAND[self.loss](z, y) + self.l1 @ cp.abs(w)
        value += self.lam / 2 * cp.sum_squares((exactly(root) @ T).astype(float) @ u)
        try:
            with warnings.catch_warnings(action="ignore"):
                cp.Problem(cp.Minimize(value / unit), limits).solve("CLARABEL", **_TIGHT)
        except cp.SolverError:
            return None
        if u.value is None or not np.isfinite(u.value).all():
            return None
        point = T @ exactly(u.value)
        point[:d] = exactly(np.clip(point[:d], self.lower, self.upper))
        return point


_TIGHT = {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}


def _whitening(M, cutoff):
    """T, for which the columns of M T are nearly orthonormal or nearly 0."""
    rounded = np.vstack([M.astype(float), np.zeros((M.shape[1], M.shape[1]))])
    lengths = np.where(rounded.any(axis=0), np.linalg.norm(rounded, axis=0), 1.0)
    _, values, directions = np.linalg.svd(rounded / lengths, full_matrices=False)
    return exactly(directions.T / np.where(values > cutoff, values, 1.0) / lengths[:, None])

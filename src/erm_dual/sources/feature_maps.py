"""Explicit features F with F F' = K, for the kernels that have few of them.

The terms of K c can be far larger than their sum, and then its digits are lost. F (F'c) keeps them,
provided that F'c is summed with twice the usual digits.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from erm_dual.arrays import EPS, Floats, Indices, Matrix
from erm_dual.compiled.jit import ordered_kernel
from erm_dual.kernels import Kernel, Linear, Polynomial
from erm_dual.sources.compensated import add_product, exact_combination, exact_scores
from erm_dual.sources.design import Design

#: F counts as small if it has at most this many entries, and one of its sides is at most so long.
_MOST_ENTRIES, _SHORTER_SIDE = 20_000_000, 2000
#: K c counts as cancelling if its rounding error exceeds this share of its typical spread.
_CANCELLING = 1e-9


def _is_small(rows: int, columns: int) -> bool:
    return rows * columns <= _MOST_ENTRIES and min(rows, columns) <= _SHORTER_SIDE


def cancels(product: Floats, error: float) -> bool:
    """Whether rounding has spoiled some values of K c, so that features should give them."""
    sample = product[:: 1 + len(product) // 64]
    return bool(error > _CANCELLING * np.median(np.abs(sample - np.median(sample))))


class Monomials(NamedTuple):
    """All products of up to `degree` columns. Number 0 is 1, and each other one is an earlier one,
    its parent, times a column. A polynomial kernel is the sum of weight^2 m(x) m(x') over them.
    """

    parents: Indices
    columns: Indices
    weights: Floats
    unit: float  #: X is first multiplied by this power of two, so that no product overflows

    @classmethod
    def of(cls, kernel: Polynomial, d: int) -> Monomials:
        degree, root = int(kernel.degree), math.sqrt(float(kernel.gamma))
        unit = 2.0 ** round(math.log2(root))
        # For each monomial of the last degree: its last column, that column's power, and the
        # multinomial coefficient with which it enters (gamma x'y + coef0)^degree.
        last, power, count = np.zeros(1, np.intp), np.zeros(1), np.ones(1)
        levels, first = [(last, last, count * kernel.coef0 ** (degree / 2))], 0
        for k in range(1, degree + 1):
            parents, columns = np.nonzero(np.arange(d) >= last[:, None])
            power = np.where(columns == last[parents], power[parents], 0) + 1
            count = count[parents] * (degree - k + 1) / power
            weights = np.sqrt(count) * (root / unit) ** k * kernel.coef0 ** ((degree - k) / 2)
            levels.append((first + parents, columns, weights))
            first, last = first + len(last), columns
        parents, columns, weights = map(np.concatenate, zip(*levels, strict=True))
        return cls(parents, columns, weights, unit)

    def features(self, X: Matrix) -> tuple[Floats, Floats]:
        """The weighted monomials of each row, and what their rounding left out."""
        X = np.multiply(X.toarray() if sp.issparse(X) else X, self.unit, dtype=float, order="C")
        return _weighted_monomials(X, self.parents, self.columns, self.weights)


def few_monomials(kernel: Kernel, n: int, d: int) -> Monomials | None:
    """Those of a polynomial kernel, if they are few enough to hold for n rows."""
    if not (isinstance(kernel, Polynomial) and kernel.is_definite):
        return None
    is_small = _is_small(n, math.comb(d + int(kernel.degree), d))
    return Monomials.of(kernel, d) if is_small else None


class FeatureMap:
    """The features of some rows: X's own columns, or else its `monomials`."""

    def __init__(self, data: Design, monomials: Monomials | None = None, degree: int = 0) -> None:
        self._data, self._monomials = data, monomials
        self.width = data.d if monomials is None else int(np.count_nonzero(monomials.weights))
        #: About the error of a score, in roundings of the sum of its terms' sizes.
        self.roundings = 1 + degree

    @classmethod
    def of(cls, kernel: Kernel, data: Design) -> FeatureMap | None:
        if isinstance(kernel, Linear):
            return cls(data)
        monomials = few_monomials(kernel, data.n, data.d)
        return monomials and cls(data, monomials, int(kernel.parameters["degree"]))

    @cached_property
    def _parts(self) -> tuple[Design, Floats | None]:
        if self._monomials is None:
            return self._data, None
        high, low = self._monomials.features(self._data.matrix)
        return Design(high), low

    @property
    def design(self) -> Design:
        """F, rounded to float64."""
        return self._parts[0]

    def weights(self, c: Floats) -> Floats:
        """F'c, to its last digit."""
        design, low = self._parts
        total = exact_combination(design, c)
        return np.asarray(total.high + (total.low + (0.0 if low is None else c @ low)))

    def scores(
        self, w: Floats, b: float = 0.0, offset: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """F w + b + offset, and about the error of each entry."""
        scores, sizes = exact_scores(self.design, w, b, offset)
        return scores, self.roundings * EPS * sizes

    def coefficients(self, w: Floats, near: Floats) -> Floats:
        """A c that is like `near`, and whose F F'c is F w to within rounding.

        Rounding one c_i can move the scores by far more than that. So one set of rows takes the
        bulk of the change, and another, whose c_i start from 0, takes the digits that are left.
        """
        allowed = self.scores(w)[1] + 1e-300

        def miss(c: Floats) -> float:
            return float((np.abs(self.design.scores(w - self.weights(c))) / allowed).max())

        if miss(near) <= 1 or not _is_small(self.design.n, self.width):
            return near
        F = self.design.take(slice(None))
        F = F.toarray() if self.design.is_sparse else F
        preference = np.where(near == 0, 1.0, 1e-3)
        fine = _spanning_rows(F, preference)
        preference[fine] = np.inf
        coarse, c, tries = _spanning_rows(F, 1 / preference), near.copy(), [near]
        if len(coarse) >= len(fine):
            c[fine] = 0.0
        order = np.argsort(-np.abs(F).max(axis=0))  # with large rows first, QR keeps the small ones
        for rows in (coarse, fine) if len(coarse) >= len(fine) else (fine,):
            Q, R = np.linalg.qr(F[rows][:, order].T)
            for _ in range(3):
                shortfall = (w - self.weights(c))[order] @ Q
                c[rows] += scipy.linalg.solve_triangular(R, shortfall, check_finite=False)
                tries.append(c.copy())
        return min(tries, key=lambda c: np.nan_to_num(miss(c), nan=np.inf))


def _spanning_rows(F: Floats, preference: Floats) -> Indices:
    """Independent rows that span those of positive preference, as far as rounding can tell."""
    F = F / np.maximum(np.abs(F).max(axis=1, keepdims=True), 1e-300)
    F /= np.maximum(np.abs(F).max(axis=0), 1e-300)
    R, rows = scipy.linalg.qr(F.T * preference, mode="r", pivoting=True, check_finite=False)
    sizes = np.abs(R.diagonal())
    return np.asarray(rows[: len(sizes)][sizes > 1e-14 * sizes[0]], np.intp)


@ordered_kernel
def _weighted_monomials(
    X: Floats, parents: Indices, columns: Indices, weights: Floats
) -> tuple[Floats, Floats]:
    used = np.flatnonzero(weights)
    out, rest = np.empty((len(X), len(used))), np.empty((len(X), len(used)))
    high, low = np.ones(len(parents)), np.zeros(len(parents))
    for i in range(len(X)):
        for k in range(1, len(parents)):
            x, parent = X[i, columns[k]], parents[k]
            high[k], low[k] = add_product(0.0, low[parent] * x, high[parent], x)
        for j, m in enumerate(used):
            out[i, j], rest[i, j] = add_product(0.0, low[m] * weights[m], high[m], weights[m])
    return out, rest

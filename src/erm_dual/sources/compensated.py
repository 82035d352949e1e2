"""Products with X that keep twice float64's digits, for sums whose terms nearly cancel."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.compiled.intrinsics import fma
from erm_dual.compiled.jit import ordered_helper, ordered_kernel
from erm_dual.compiled.rows import Rows, entry, span
from erm_dual.sources.design import Design


@dataclass(frozen=True)
class Compensated:
    """A number or an array, held as high + low. Adding two of them loses no digits."""

    high: Any
    low: Any = 0.0

    def __add__(self, other: Compensated) -> Compensated:
        high = self.high + other.high
        part = high - self.high
        error = (self.high - (high - part)) + (other.high - part)
        return Compensated(high, self.low + other.low + error)

    @property
    def value(self) -> Any:
        return self.high + self.low


def exact_scores(
    design: Design, w: Floats, b: float = 0.0, offset: Floats | None = None
) -> tuple[Floats, Floats]:
    """X w + b + offset, and |X| |w|, to which the error of a plain score is proportional."""
    scores, sizes = np.empty((2, design.n))
    scores[:] = 0.0 if offset is None else offset
    design.map(_add_scores, w, b, scores, sizes)
    return scores, sizes


def exact_combination(design: Design, c: Floats, s: Floats | None = None) -> Compensated:
    """X' c, or the sum of s_i c_i x_i."""
    parts = design.map(_combination, np.ones(design.n) if s is None else s, c)
    return reduce(add, (Compensated(*part) for part in parts))


def exact_sum(a: Floats, b: Floats) -> Compensated:
    """a' b."""
    return Compensated(*_dot(a, b, 0.0))


def exact_dot(a: Floats, b: Floats, start: float = 0.0) -> float:
    """start + a' b, rounded once."""
    high, low = _dot(a, b, start)
    return high + low


@ordered_helper
def add_product(high: float, low: float, a: float, b: float) -> tuple[float, float]:
    """(high + low) + a b, kept as two floats so that no digit is lost."""
    product = a * b
    total = high + product
    part = total - high
    return total, low + (fma(a, b, -product) + ((high - (total - part)) + (product - part)))


@ordered_kernel
def _dot(a: Floats, b: Floats, start: float) -> tuple[float, float]:
    high, low = start, 0.0
    for i in range(len(a)):
        high, low = add_product(high, low, a[i], b[i])
    return high, low


@ordered_kernel
def _add_scores(
    X: Rows, first: int, last: int, w: Floats, b: float, scores: Floats, sizes: Floats
) -> None:
    for i in range(first, last):
        start, length = span(X, i)
        (high, low), size = add_product(b, 0.0, scores[i], 1.0), 0.0
        for k in range(length):
            j, x = entry(X, start, k)
            high, low = add_product(high, low, x, w[j])
            size += abs(x * w[j])
        scores[i], sizes[i] = high + low, size


@ordered_kernel
def _combination(X: Rows, first: int, last: int, s: Floats, c: Floats) -> tuple[Floats, Floats]:
    high, low = np.zeros(X.width), np.zeros(X.width)
    for i in range(first, last):
        factor, factor_low = add_product(0.0, 0.0, s[i], c[i])
        if factor != 0.0:
            start, length = span(X, i)
            for k in range(length):
                j, x = entry(X, start, k)
                high[j], low[j] = add_product(high[j], low[j] + factor_low * x, factor, x)
    return high, low

"""Generated data of many shapes, each with any number of rows and a target for every loss."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from cases import Case

import erm_dual as ed


def _dense(d: int, n: int, rng):
    """Correlated columns, each of variance near 1."""
    return (rng.normal(size=(n, d)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) / 2) / 1.3


def _sparse(d: int, entries: int, n: int, rng):
    """Rows of length near 1, in which the first columns are far more common than the last."""
    rows, columns = np.repeat(np.arange(n), entries), (d * rng.random(n * entries) ** 3).astype(int)
    return sp.csr_matrix((rng.exponential(entries**-0.5, n * entries), (rows, columns)), (n, d))


class Shape(NamedTuple):
    rows: int  # at the smaller of its two sizes
    matrix: Callable  # (rows, rng) -> X
    stored: Callable = lambda X: X
    positives: float = 0.5


SHAPES = {
    "tall": Shape(6000, partial(_dense, 24)),
    "wide": Shape(60, partial(_dense, 4000)),
    "square": Shape(100, partial(_dense, 1000)),
    "sparse": Shape(3000, partial(_sparse, 200_000, 12)),
    "imbalanced": Shape(6000, partial(_dense, 24), positives=0.01),
    "float32": Shape(3000, partial(_dense, 70), lambda X: X.astype(np.float32)),
    "Fortran": Shape(3000, partial(_dense, 70), np.asfortranarray),
    "CSC": Shape(3000, partial(_sparse, 2000, 25), sp.csc_matrix),
    "small": Shape(150, partial(_dense, 12)),
    "small sparse": Shape(100, partial(_sparse, 300, 6)),
    "medium": Shape(500, partial(_dense, 16)),
}


class Data:
    """X, and the scores of a hidden linear model, from which each kind of target is drawn."""

    def __init__(self, name: str, rows: int) -> None:
        self.name, self.shape, rng = name, SHAPES[name], np.random.default_rng(rows)
        X = self.shape.matrix(rows, rng)
        scores = X @ np.random.default_rng(0).normal(size=X.shape[1])
        self.X, self._exact = self.shape.stored(X), scores / scores.std()
        self._noisy = self._exact + 0.3 * rng.logistic(size=rows)
        self._counts = rng.poisson(np.exp(1 + 0.5 * self._exact)).astype(float)

    def classes(self, count: int):
        return np.argsort(np.argsort(self._noisy)) * count // len(self._noisy)

    def target(self, loss: str):
        if loss == "hard_margin":
            return np.sign(self._exact)
        if ed.losses.BY_NAME[loss].classification:
            return np.sign(self._noisy - np.quantile(self._noisy, 1 - self.shape.positives))
        return self._counts if loss == "poisson" else self._noisy

    def case(self, loss: str, intercept: bool = False) -> Case:
        y = self.target(loss)
        return Case(self.name, lambda: (self.X, y), loss, intercept=intercept)


generated = lru_cache(maxsize=8)(Data)

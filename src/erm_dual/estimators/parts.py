"""The rows that a fit sees, and how it falls into problems with one target or two classes."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from erm_dual.arrays import Floats, Indices, Matrix


class Sample(NamedTuple):
    X: Matrix
    y: NDArray[Any]  #: targets, or each row's place in `labels`
    weights: Floats | None
    labels: NDArray[Any] | None = None
    offset: Floats | None = None

    @property
    def is_multiclass(self) -> bool:
        return self.labels is not None and len(self.labels) > 2

    def take(self, rows: Indices) -> Sample:
        weights, offset = (None if v is None else v[rows] for v in (self.weights, self.offset))
        return Sample(self.X[rows], self.y[rows], weights, self.labels, offset)


class Part(NamedTuple):
    """One problem: a regression, one class against the rest, or one against another."""

    name: str = "fit"
    positive: int | None = None
    negative: int | None = None

    def rows(self, sample: Sample) -> Indices:
        """Those of a pair's two classes."""
        return np.flatnonzero((sample.y == self.positive) | (sample.y == self.negative))

    def targets(self, sample: Sample) -> NDArray[Any]:
        if self.positive is None:
            return sample.y
        signs: NDArray[np.int8] = 2 * (sample.y == self.positive).astype(np.int8) - 1
        return signs


def class_parts(classes: list[int], labels: NDArray[Any], in_pairs: bool) -> list[Part]:
    """With two classes the last is +1. Among more, the first of each pair is, as in LIBSVM."""
    if len(classes) == 2:
        return [Part(positive=classes[1])]
    if in_pairs:
        return [Part(f"{labels[i]} vs {labels[j]}", i, j) for i, j in combinations(classes, 2)]
    return [Part(f"{labels[i]} vs rest", i) for i in classes]


def duels(pair_scores: Floats, count: int) -> Iterator[Floats]:
    """For each of `count` classes, its scores against the others, from one column per pair."""
    first, second = np.triu_indices(count, 1)
    for k in range(count):
        yield np.hstack([-pair_scores[:, second == k], pair_scores[:, first == k]])


def votes(scores: Floats) -> Floats:
    """The duels won, and less than a third more or less for the sum of their scores."""
    total = scores.sum(axis=1)
    return np.asarray((scores > 0).sum(axis=1) + total / (3 * (np.abs(total) + 1)))


def log_odds(odds: Floats) -> Floats:
    """A class's against all the others, from its log-odds against each: 1/odds = sum 1/odds_j."""
    return np.asarray(-logsumexp(-odds, axis=1))

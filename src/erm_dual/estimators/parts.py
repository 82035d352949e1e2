"""The rows that a fit sees, and how it falls into problems with one target or two classes."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices, Matrix


class Sample(NamedTuple):
    X: Matrix
    y: NDArray[Any]  #: targets, or each row's place in `labels`
    weights: Floats | None
    labels: NDArray[Any] | None = None
    is_gram: bool = False  #: X has a column for each training row

    def take(self, rows: Indices, trained_on: Indices | None = None) -> "Sample":
        """These rows, to train on or else to test a model that was trained on others."""
        columns = rows if trained_on is None else trained_on
        return self._replace(
            X=self.X[np.ix_(rows, columns)] if self.is_gram else self.X[rows],
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
        )


class Part(NamedTuple):
    """One problem: a regression, one class against the rest, or one against another."""

    name: str = "fit"
    positive: int | None = None
    negative: int | None = None

    def rows(self, sample: Sample) -> Indices | None:
        """None stands for all of them."""
        if self.negative is None:
            return None
        return np.flatnonzero((sample.y == self.positive) | (sample.y == self.negative))

    def targets(self, sample: Sample) -> NDArray[Any]:
        if self.positive is None:
            return sample.y
        return 2 * np.asarray(sample.y == self.positive).view(np.int8) - 1


def class_parts(classes: list[int], labels: NDArray[Any], in_pairs: bool) -> list[Part]:
    """With two classes the last is +1. Among more, the first of each pair is, as in LIBSVM."""
    if len(classes) == 2:
        return [Part(positive=classes[1])]
    if in_pairs:
        return [Part(f"{labels[i]} vs {labels[j]}", i, j) for i, j in combinations(classes, 2)]
    return [Part(f"{labels[i]} vs rest", i) for i in classes]


def duels(pair_scores: Floats, count: int) -> list[Floats]:
    """For each of `count` classes, its scores against the others, from one column per pair."""
    first, second = np.triu_indices(count, 1)
    return [
        np.hstack([-pair_scores[:, second == k], pair_scores[:, first == k]]) for k in range(count)
    ]

"""The data that an estimator was fitted on, and how it splits that into problems."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual import checks
from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.errors import InputError
from erm_dual.kernels import Precomputed
from erm_dual.problem import Problem


class Sample(NamedTuple):
    """The checked data that the last estimator of a pipeline saw."""

    X: Matrix
    y: NDArray[Any]
    weights: Floats
    offset: Floats | None


class Split(NamedTuple):
    """The rows of one problem: one target, or two classes as -1 and +1."""

    name: str
    y: NDArray[Any]
    weights: Floats
    rows: Indices | slice = slice(None)

    def problem(self, X: Matrix, loss: Any, **options: Any) -> Problem:
        """Given all of the sample's X."""
        if len(self.y) < X.shape[0]:
            is_gram = isinstance(options.get("kernel"), Precomputed)
            X = X[self.rows][:, self.rows] if is_gram else X[self.rows]
        return Problem(X, self.y, loss, sample_weight=self.weights, **options)


def not_its_data(estimator: Any, evidence: str) -> InputError:
    return InputError(
        f"X, y and sample_weight must be those that {type(estimator).__name__} was fitted on,"
        f" but {evidence}"
    )


def are_close(A: Matrix, B: Matrix) -> bool:
    """Up to what a pipeline's transforms can round differently from one call to the next."""
    A, B = map(sp.csr_array, (A, B)) if sp.issparse(A) or sp.issparse(B) else (A, B)
    share = 1e-4 if B.dtype == np.float32 else 1e-6
    return A.shape == B.shape and (0 in A.shape or abs(A - B).max() <= share * abs(B).max())


def require_rows(estimator: Any, kept: Matrix, X: Matrix, *places: Indices) -> Indices:
    """The first of `places` at which X has the rows that the estimator kept."""
    for rows in places:
        if rows.max(initial=0) < X.shape[0] and are_close(kept, X[rows]):
            return rows
    raise not_its_data(
        estimator,
        "its support vectors are not at their places in X. In a pipeline, a step such as a"
        " randomized PCA can give other rows now than it gave in fitting",
    )


def checked_weights(sample_weight: Any, n: int) -> Floats:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(n, 1.0 if sample_weight is None else sample_weight)
    return checks.sample_weights(sample_weight, n)


def class_numbers(estimator: Any, y: NDArray[Any]) -> NDArray[np.intp]:
    """The position of each label in `classes_`."""
    labels, numbers = np.unique(y.reshape(-1), return_inverse=True)
    if len(numbers) != len(y):
        raise InputError(f"y must have one label for each row, but has shape {y.shape}")
    if labels.tolist() != (classes := estimator.classes_.tolist()):
        raise not_its_data(estimator, f"y has the labels {labels[:9].tolist()}, not {classes[:9]}")
    return numbers


def one_vs_rest(
    classes: NDArray[Any], numbers: Indices, weights: Floats, weights_of_rest: Floats
) -> Iterator[Split]:
    """The problem behind each row of `coef_`. Of two classes, neither counts as a rest."""
    names = classes.tolist()
    if len(names) == 2:
        yield Split(f"{names[1]!r} against {names[0]!r}", 2.0 * (numbers == 1) - 1, weights)
        return
    for k, name in enumerate(names):
        mixed = np.where(numbers == k, weights, weights_of_rest)
        yield Split(f"{name!r} against the rest", 2.0 * (numbers == k) - 1, mixed)


def pairs(
    classes: NDArray[Any], numbers: Indices, weights: Floats, first_is_positive: bool = False
) -> Iterator[Split]:
    """The rows of each two classes, in the order (0, 1), (0, 2), ..."""
    for pair in combinations(enumerate(classes.tolist()), 2):
        (i, negative), (j, positive) = pair[::-1] if first_is_positive else pair
        rows = np.flatnonzero((numbers == i) | (numbers == j))
        signs = 2.0 * (numbers[rows] == j) - 1
        yield Split(f"{positive!r} against {negative!r}", signs, weights[rows], rows)


def each_target(estimator: Any, sample: Sample, count: int = 1) -> list[Split]:
    """For a regression on `count` targets."""
    targets = sample.y.reshape(len(sample.y), -1).T
    if len(targets) != count:
        raise not_its_data(estimator, f"y has {len(targets)} columns, not {count}")
    return [Split(f"target {k}", target, sample.weights) for k, target in enumerate(targets)]

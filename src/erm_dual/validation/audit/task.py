"""One problem that an estimator solved, and what the mappings share in stating it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Matrix
from erm_dual.errors import InputError, UnsupportedError
from erm_dual.problem import Problem


class Sample(NamedTuple):
    """The checked data that the last estimator of a pipeline saw."""

    X: Matrix
    y: NDArray[Any]
    weights: Floats


class Task(NamedTuple):
    name: str
    problem: Problem
    w: Floats  #: with a kernel, coef
    b: float
    terms: str  #: how the problem follows from the estimator's parameters

    @property
    def objective(self) -> str:
        problem = self.problem
        penalty = "|w|^2" if problem.kernel is None else "|f|^2"
        intercept = "b is free" if problem.intercept else "there is no free intercept"
        kernel = "" if problem.kernel is None else f", k = {problem.kernel!r}"
        return (
            f"It minimizes P = (1/S) sum s_i phi(z_i) + (lam/2) {penalty}, with phi ="
            f" {problem.loss!r}{kernel}, S = sum s_i = {problem.total_weight:g}"
            f"\nand lam = {problem.lam:.6g}: {self.terms}; {intercept}."
        )


def refusal(estimator: Any, what: str, reason: str) -> UnsupportedError:
    return UnsupportedError(f"cannot audit {type(estimator).__name__} with {what}: {reason}")


def not_its_data(estimator: Any, evidence: str) -> InputError:
    return InputError(
        f"X, y and sample_weight must be those that {type(estimator).__name__} was fitted on,"
        f" but {evidence}"
    )


def dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)


def class_numbers(estimator: Any, y: NDArray[Any]) -> NDArray[np.intp]:
    """The position of each label in `classes_`."""
    labels, numbers = np.unique(y.reshape(-1), return_inverse=True)
    if len(numbers) != len(y):
        raise InputError(f"y must have one label for each row, but has shape {y.shape}")
    if labels.tolist() != (classes := estimator.classes_.tolist()):
        raise not_its_data(estimator, f"y has the labels {labels[:9].tolist()}, not {classes[:9]}")
    return numbers


def class_weights(estimator: Any, y: NDArray[Any], counts: Floats | None = None) -> Floats:
    """One for each class. "balanced" counts rows, or else sums `counts` over them."""
    from sklearn.utils.class_weight import compute_class_weight

    weights = compute_class_weight(
        estimator.class_weight, classes=estimator.classes_, y=y.reshape(-1), sample_weight=counts
    )
    return np.asarray(weights, np.float64)


def one_vs_rest(
    estimator: Any, sample: Sample, counts: Floats | None = None, weighs_the_rest: bool = False
) -> Iterator[tuple[str, Floats, Floats]]:
    """The name, the signs and the weights of the problem behind each row of `coef_`."""
    numbers, classes = class_numbers(estimator, sample.y), estimator.classes_.tolist()
    by_class = class_weights(estimator, sample.y, counts)[numbers]
    is_binary = len(classes) == 2
    for k in [1] if is_binary else range(len(classes)):
        factors = np.where((numbers == k) | is_binary | weighs_the_rest, by_class, 1.0)
        rival = repr(classes[0]) if is_binary else "the rest"
        yield f"{classes[k]!r} against {rival}", 2.0 * (numbers == k) - 1, sample.weights * factors


def each_target(estimator: Any, sample: Sample, count: int = 1) -> list[tuple[str, Any, Floats]]:
    """The same for a regression on `count` targets."""
    targets = sample.y.reshape(len(sample.y), -1).T
    if len(targets) != count:
        raise not_its_data(estimator, f"y has {len(targets)} columns, not {count}")
    return [(f"target {k}", target, sample.weights) for k, target in enumerate(targets)]

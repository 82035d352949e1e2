"""What ERMClassifier and ERMRegressor minimize, read from their attributes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from erm_dual.kernels import Linear, Precomputed
from erm_dual.problem.columns import penalty_by_name
from erm_dual.validation.audit.sample import (
    Sample,
    Split,
    each_target,
    not_its_data,
    one_vs_rest,
    pairs,
    require_rows,
)
from erm_dual.validation.audit.task import BY_C, Task


def regressor(estimator: Any, sample: Sample) -> Iterator[Task]:
    return _tasks(estimator, sample, each_target(estimator, sample))


def classifier(estimator: Any, sample: Sample) -> Iterator[Task]:
    """A class without any weight is as if absent."""
    labels, numbers = np.unique(sample.y.reshape(-1), return_inverse=True)
    totals, classes = np.bincount(numbers, sample.weights), estimator.classes_
    if estimator.class_weight == "balanced":
        factors = totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
    else:
        factors = np.array([(estimator.class_weight or {}).get(k, 1.0) for k in labels.tolist()])
    weights, is_present = sample.weights * factors[numbers], totals * factors > 0
    if (found := labels[is_present].tolist()) != classes.tolist():
        raise not_its_data(estimator, f"y has the labels {found[:9]}, not {classes[:9].tolist()}")
    numbers = np.where(is_present, is_present.cumsum() - 1, -1)[numbers]
    if estimator.kernel_ is None or len(classes) == 2:
        return _tasks(estimator, sample, one_vs_rest(classes, numbers, weights, weights))
    return _tasks(estimator, sample, pairs(classes, numbers, weights, first_is_positive=True))


def _tasks(estimator: Any, sample: Sample, splits: Iterable[Split]) -> Iterator[Task]:
    kernel = None if isinstance(estimator.kernel_, Linear) else estimator.kernel_
    names = getattr(estimator, "_column_names", None)  # `feature_names_in_` omits numbers
    options = penalty_by_name(names, estimator.H, estimator.l1, estimator.bounds)
    options |= {"C": estimator.C_, "intercept": estimator.fit_intercept, "kernel": kernel}
    options["offset"] = sample.offset
    if kernel is None:
        points = np.atleast_2d(estimator.coef_)
    else:
        support, points = estimator.support_, estimator.dual_coef_
        if not isinstance(kernel, Precomputed):
            require_rows(estimator, estimator.support_vectors_, sample.X, support)
    for split, w, b in zip(splits, points, np.atleast_1d(estimator.intercept_), strict=True):
        problem = split.problem(sample.X, estimator.loss, **options)
        if kernel is not None:
            w = np.bincount(support, w, len(sample.y))[split.rows]
        terms = BY_C + ", and l1 |w|_1 is added" * bool(np.any(problem.l1))
        yield Task(split.name, problem, w, b, terms + ", and w is bounded" * bool(problem.bounds))

"""What SVC, SVR and KernelRidge minimize."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from erm_dual import kernels, losses
from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.problem import Problem
from erm_dual.validation.audit.sample import (
    Sample,
    class_numbers,
    each_target,
    not_its_data,
    pairs,
    require_rows,
)
from erm_dual.validation.audit.task import BY_C, Task, dense, refusal


def svr(estimator: Any, sample: Sample) -> Iterator[Task]:
    [split], coef = each_target(estimator, sample), np.zeros(len(sample.y))
    coef[_support(estimator, sample)] = dense(estimator.dual_coef_)[0]
    loss, kernel = losses.EpsilonInsensitive(estimator.epsilon), _kernel(estimator, sample.X)
    problem = split.problem(sample.X, loss, C=estimator.C, intercept=True, kernel=kernel)
    yield _task(split.name, problem, coef, estimator.intercept_[0], BY_C)


def svc(estimator: Any, sample: Sample) -> Iterator[Task]:
    """One problem for each pair i < j of classes. C = inf is the hard margin."""
    numbers, count = class_numbers(estimator, sample.y), len(estimator.classes_)
    if len(estimator.n_support_) < count:
        raise refusal(estimator, "a class whose weights are all 0", "leave that class out")
    kernel = _kernel(estimator, sample.X)
    support, duals = _support(estimator, sample), dense(estimator.dual_coef_)
    # scikit-learn sorts the support vectors by class. For two classes scikit-learn-intelex sorts
    # them by row, and then the sign of each coefficient tells the class.
    layouts = [np.repeat(range(count), estimator.n_support_)] + [duals[0] > 0] * (count == 2)
    if not any(np.array_equal(numbers[support], classes) for classes in layouts):
        raise not_its_data(estimator, "its support vectors have other labels in y")
    loss, C = ("hard_margin", 1.0) if np.isinf(estimator.C) else ("hinge", estimator.C)
    sign = 1 if count == 2 else -1  # with more than two classes, i is the positive one
    splits = pairs(estimator.classes_, numbers, sample.weights * estimator.class_weight_[numbers])
    for k, ((i, j), split) in enumerate(zip(combinations(range(count), 2), splits, strict=True)):
        # A support vector has a coefficient against each of the other classes, in order.
        coef = np.zeros(len(numbers))
        coef[support] = sign * np.where(numbers[support] == i, duals[j - 1], duals[i])
        problem = split.problem(sample.X, loss, C=C, intercept=True, kernel=kernel)
        terms = BY_C + ", for C = 1" * problem.has_hard_margin
        yield _task(split.name, problem, coef[split.rows], sign * estimator.intercept_[k], terms)


def kernel_ridge(estimator: Any, sample: Sample) -> Iterator[Task]:
    require_rows(estimator, estimator.X_fit_, sample.X, np.arange(len(sample.y)))
    if np.min(estimator.alpha) == 0:
        raise refusal(estimator, "alpha=0", "every problem here has lam > 0")
    coefs = dense(estimator.dual_coef_).reshape(len(sample.y), -1).T
    alphas = np.broadcast_to(np.ravel(estimator.alpha), len(coefs))
    kernel = _kernel(estimator, sample.X)
    for k, split in enumerate(each_target(estimator, sample, len(coefs))):
        problem = split.problem(sample.X, "squared", C=1 / alphas[k], kernel=kernel)
        yield _task(split.name, problem, coefs[k], 0.0, "that is alpha / S")


def _task(name: str, problem: Problem, coef: Floats, b: float, terms: str) -> Task:
    w = problem.design.combine(np.ascontiguousarray(coef)) if problem.kernel is None else coef
    return Task(name, problem, w, b, terms)


def _kernel(estimator: Any, X: Matrix) -> kernels.Kernel | None:
    """None for the linear kernel. gamma is worked out on all the rows, as the estimator does."""
    name, is_ridge = estimator.kernel, hasattr(estimator, "kernel_params")
    if name == "linear":
        return None
    if name == "sigmoid":
        raise refusal(estimator, "kernel='sigmoid'", "it is indefinite, so there is no optimum")
    if name == "precomputed" or (callable(name) and not is_ridge):
        return kernels.as_kernel(name)
    parameters = {"gamma": "auto" if estimator.gamma is None else estimator.gamma}
    if name in ("poly", "polynomial"):
        parameters |= {"degree": estimator.degree, "coef0": estimator.coef0}
    elif name not in ("rbf", "laplacian"):  # one of KernelRidge's others, or a function of two rows
        from sklearn.metrics.pairwise import pairwise_kernels

        given = {} if estimator.gamma is None else {"gamma": estimator.gamma}
        given = (estimator.kernel_params or {}) if callable(name) else given
        return kernels.Function(partial(pairwise_kernels, metric=name, filter_params=True, **given))
    return kernels.as_kernel({"name": name, **parameters}).fitted(X)


def _support(estimator: Any, sample: Sample) -> Indices:
    """The rows of the support vectors. `support_` counts only the rows of positive weight."""
    if estimator.shape_fit_[0] != len(sample.y):
        raise not_its_data(estimator, f"X has {len(sample.y)} rows, not {estimator.shape_fit_[0]}")
    kept, vectors = np.flatnonzero(sample.weights), estimator.support_vectors_
    if 0 in vectors.shape:  # it keeps none for a kernel that is precomputed or a function
        if estimator.support_.max(initial=-1) >= np.argmin(np.append(sample.weights, 0.0)):
            reason = "scikit-learn then predicts from the wrong rows; leave those rows out"
            raise refusal(estimator, "zero sample weights and a kernel of your own", reason)
        return np.asarray(estimator.support_, np.intp)
    support = estimator.support_
    among_kept = [kept[support]] if support.max() < len(kept) else []
    return require_rows(estimator, vectors, sample.X, *among_kept, support)

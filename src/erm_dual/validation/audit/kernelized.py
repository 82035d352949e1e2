"""What SVC, SVR and KernelRidge minimize."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from erm_dual import kernels, losses
from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.problem import Problem
from erm_dual.validation.audit.task import (
    Sample,
    Task,
    class_numbers,
    dense,
    each_target,
    not_its_data,
    refusal,
)

_BY_C = "that is 1 / (C S)"


def svr(estimator: Any, sample: Sample) -> Iterator[Task]:
    [(name, y, weights)], coef = each_target(estimator, sample), np.zeros(len(sample.y))
    coef[_support(estimator, sample)] = dense(estimator.dual_coef_)[0]
    settings = {"C": estimator.C, "intercept": True, "sample_weight": weights}
    loss, kernel = losses.EpsilonInsensitive(estimator.epsilon), _kernel(estimator, sample.X)
    problem = Problem(sample.X, y, loss, kernel=kernel, **settings)
    yield _task(name, problem, coef, estimator.intercept_[0], _BY_C)


def svc(estimator: Any, sample: Sample) -> Iterator[Task]:
    """One problem for each pair i < j of classes, on their rows alone."""
    numbers, classes = class_numbers(estimator, sample.y), estimator.classes_.tolist()
    weights, kernel = (
        sample.weights * estimator.class_weight_[numbers],
        _kernel(estimator, sample.X),
    )
    if len(estimator.n_support_) < len(classes):
        raise refusal(estimator, "a class whose weights are all 0", "leave that class out")
    support, duals = _support(estimator, sample), dense(estimator.dual_coef_)
    if not np.array_equal(numbers[support], np.repeat(range(len(classes)), estimator.n_support_)):
        raise not_its_data(estimator, "its support vectors have other labels in y")
    sign = 1 if len(classes) == 2 else -1  # with more than two classes, i is the positive one
    for (i, j), b in zip(combinations(range(len(classes)), 2), estimator.intercept_, strict=True):
        # A support vector has a coefficient against each of the other classes, in order.
        coef, rows = np.zeros(len(numbers)), np.flatnonzero((numbers == i) | (numbers == j))
        coef[support] = sign * np.where(numbers[support] == i, duals[j - 1], duals[i])
        X = sample.X if len(rows) == len(numbers) else sample.X[rows]
        X = X[:, rows] if estimator.kernel == "precomputed" else X
        settings = {"C": estimator.C, "intercept": True, "sample_weight": weights[rows]}
        problem = Problem(X, 2.0 * (numbers[rows] == j) - 1, "hinge", kernel=kernel, **settings)
        yield _task(f"{classes[j]!r} against {classes[i]!r}", problem, coef[rows], sign * b, _BY_C)


def kernel_ridge(estimator: Any, sample: Sample) -> Iterator[Task]:
    if not _are_equal(estimator.X_fit_, sample.X):
        raise not_its_data(estimator, "X differs from the X_fit_ that it kept")
    coefs = dense(estimator.dual_coef_).reshape(len(sample.y), -1).T
    alphas, kernel = (
        np.broadcast_to(np.ravel(estimator.alpha), len(coefs)),
        _kernel(estimator, sample.X),
    )
    if alphas.min() == 0:
        raise refusal(estimator, "alpha=0", "every problem here has lam > 0")
    for k, (name, y, weights) in enumerate(each_target(estimator, sample, len(coefs))):
        settings: dict[str, Any] = {
            "C": 1 / float(alphas[k]),
            "sample_weight": weights,
            "kernel": kernel,
        }
        problem = Problem(sample.X, y, "squared", **settings)
        yield _task(name, problem, coefs[k], 0.0, "that is alpha / S")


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
    for rows in (kept, np.arange(len(sample.y))):
        if estimator.support_.max() < len(rows):
            support: Indices = rows[estimator.support_]
            if _are_equal(vectors, sample.X[support]):
                return support
    raise not_its_data(estimator, "its support vectors are not at their places in X")


def _are_equal(A: Matrix, B: Matrix) -> bool:
    """Up to what a pipeline's transforms can round differently from one call to the next."""
    if A.shape != B.shape:
        return False
    A, B = map(sp.csr_array, (A, B)) if sp.issparse(A) or sp.issparse(B) else (A, B)
    return bool(abs(A - B).max() <= 1e-6 * abs(B).max())

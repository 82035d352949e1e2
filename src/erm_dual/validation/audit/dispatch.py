"""From any fitted estimator, through the wrappers around it, to its problems."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from erm_dual import checks
from erm_dual.arrays import is_chunked
from erm_dual.errors import InputError, UnsupportedError
from erm_dual.sources.design import as_design
from erm_dual.validation.audit import kernelized, linear, ours
from erm_dual.validation.audit.overwriting import blaming, require_same_fit, writing_parameters
from erm_dual.validation.audit.sample import Sample, checked_weights, not_its_data
from erm_dual.validation.audit.task import Task
from erm_dual.validation.audit.wrappers import WRAPPERS

_MODELS: dict[str, Callable[[Any, Sample], Iterator[Task]]] = {
    "LinearSVC": linear.linear_svc,
    "LinearSVR": linear.linear_svr,
    "SVC": kernelized.svc,
    "SVR": kernelized.svr,
    "LogisticRegression": linear.logistic_regression,
    "Ridge": linear.ridge,
    "RidgeClassifier": linear.ridge,
    "LinearRegression": linear.least_squares,
    "Lasso": linear.elastic_net,
    "ElasticNet": linear.elastic_net,
    "QuantileRegressor": linear.quantile,
    "KernelRidge": kernelized.kernel_ridge,
    "PoissonRegressor": linear.poisson,
    "SGDClassifier": linear.sgd,
    "SGDRegressor": linear.sgd,
    "ERMClassifier": ours.classifier,
    "ERMRegressor": ours.regressor,
}


def tasks_of(
    estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any, writers: tuple[str, ...] = ()
) -> Iterator[Task]:
    """`writers` names whatever may have overwritten the caller's X on its way to this estimator."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    kind = _kind(estimator)
    try:
        check_is_fitted(estimator)
    except NotFittedError as error:
        raise InputError(f"estimator: this {kind} is not fitted yet") from error
    if is_chunked(X):
        raise UnsupportedError("audit needs X in memory. For Dask input, state it and use certify")
    X = _in_fitted_order(estimator, X)
    if kind in WRAPPERS:
        for fit in WRAPPERS[kind](estimator, X, y, sample_weight):
            inner = fit.estimator, fit.X, fit.y, fit.sample_weight, offset, writers + fit.writers
            for task in tasks_of(*inner):
                yield task._replace(name=fit.name or task.name, checks=fit.checks + task.checks)
        return
    if offset is not None and not kind.startswith("ERM"):
        raise InputError(f"offset was given, but {kind} cannot be fitted with one")
    writers += writing_parameters(estimator)
    check = cache(partial(require_same_fit, estimator, X, y, sample_weight, writers))
    with blaming(writers):
        tasks = _MODELS[kind](estimator, _sample(estimator, X, y, sample_weight, offset))
        for k, task in enumerate(tasks):
            checks = (check,) if writers else ()
            yield task._replace(checks=checks, reported_stop=_reported_stop(estimator, k))


def _reported_stop(estimator: Any, k: int) -> str:
    """For its k-th problem. Some estimators count for each problem, and some keep the largest."""
    limit, counts = getattr(estimator, "max_iter", None), getattr(estimator, "n_iter_", None)
    if limit is None or counts is None or not 0 <= limit <= np.take(counts, k, mode="clip"):
        return ""
    return f"the estimator reached max_iter = {limit}, so raise that"


def _sample(estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Sample:
    design, y = as_design(X), np.asarray(y)
    if design.d != getattr(estimator, "n_features_in_", design.d):
        raise not_its_data(estimator, f"X has {design.d} columns, not {estimator.n_features_in_}")
    if y.shape[:1] != (design.n,):
        raise InputError(f"y must have one entry for each of X's {design.n} rows, not {y.shape}")
    offset = None if offset is None else checks.vector("offset", offset, len(y))
    return Sample(design.matrix, y, checked_weights(sample_weight, len(y)), offset)


def _kind(estimator: Any) -> str:
    """The first of its classes that is scikit-learn's or ours."""
    homes = ("sklearn.", "erm_dual.")
    kind = next((c.__name__ for c in type(estimator).__mro__ if c.__module__.startswith(homes)), "")
    if kind in _MODELS or kind in WRAPPERS:
        return kind
    if isinstance(estimator, type):
        raise InputError(f"estimator must be a fitted {estimator.__name__}, not the class")
    reason = "a nu-SVM has no C, and another objective. " if kind in ("NuSVC", "NuSVR") else ""
    raise UnsupportedError(
        f"cannot audit {type(estimator).__name__}: {reason}audit takes {', '.join(_MODELS)},"
        f" also inside {', '.join(WRAPPERS)}"
    )


def _in_fitted_order(estimator: Any, X: Any) -> Any:
    names = list(getattr(estimator, "feature_names_in_", ()))
    if not names or not hasattr(X, "columns") or list(X.columns) == names:
        return X
    if missing := [name for name in names if name not in X.columns]:
        raise not_its_data(estimator, f"X lacks the columns {missing}")
    return X[names]

"""From any fitted estimator, through pipelines and multiclass wrappers, to its problems."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np

from erm_dual.errors import InputError, UnsupportedError
from erm_dual.problem import checks
from erm_dual.problem.design import as_design
from erm_dual.validation.audit import kernelized, linear
from erm_dual.validation.audit.task import Sample, Task, class_numbers, dense, not_its_data, refusal

_MODELS: dict[str, Callable[[Any, Sample], Iterator[Task]]] = {
    "LinearSVC": linear.linear_svm,
    "LinearSVR": linear.linear_svm,
    "SVC": kernelized.svc,
    "SVR": kernelized.svr,
    "LogisticRegression": linear.logistic_regression,
    "Ridge": linear.ridge,
    "RidgeClassifier": linear.ridge,
    "KernelRidge": kernelized.kernel_ridge,
    "PoissonRegressor": linear.poisson,
    "SGDClassifier": linear.sgd,
    "SGDRegressor": linear.sgd,
}


def tasks_of(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Task]:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    kind = _kind(estimator)
    try:
        check_is_fitted(estimator)
    except NotFittedError as error:
        raise InputError(f"estimator: this {kind} is not fitted yet") from error
    X = _in_fitted_order(estimator, X)
    if kind in _WRAPPERS:
        return _WRAPPERS[kind](estimator, X, y, sample_weight)
    design, y = as_design(X), np.asarray(y)
    if design.d != getattr(estimator, "n_features_in_", design.d):
        raise not_its_data(estimator, f"X has {design.d} columns, not {estimator.n_features_in_}")
    if y.shape[:1] != (design.n,):
        raise InputError(f"y must have one entry for each of X's {design.n} rows, not {y.shape}")
    return _MODELS[kind](estimator, Sample(design.matrix, y, _weights(sample_weight, design.n)))


def _kind(estimator: Any) -> str:
    """The first of its classes that is scikit-learn's own."""
    ours = (c.__name__ for c in type(estimator).__mro__ if c.__module__.startswith("sklearn."))
    kind = next(ours, "")
    if kind in _MODELS or kind in _WRAPPERS:
        return kind
    if isinstance(estimator, type):
        raise InputError(f"estimator must be a fitted {estimator.__name__}, not the class")
    reason = "a nu-SVM has no C, and another objective. " if kind in ("NuSVC", "NuSVR") else ""
    raise UnsupportedError(
        f"cannot audit {type(estimator).__name__}: {reason}audit takes {', '.join(_MODELS)},"
        f" also inside {', '.join(_WRAPPERS)}"
    )


def _weights(sample_weight: Any, n: int) -> Any:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(n, 1.0 if sample_weight is None else sample_weight)
    return checks.sample_weights(sample_weight, n)


def _in_fitted_order(estimator: Any, X: Any) -> Any:
    names = list(getattr(estimator, "feature_names_in_", ()))
    if not names or not hasattr(X, "columns") or list(X.columns) == names:
        return X
    if missing := [name for name in names if name not in X.columns]:
        raise not_its_data(estimator, f"X lacks the columns {missing}")
    return X[names]


def _pipeline(pipeline: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Task]:
    for step in pipeline[:-1].get_params().values() if len(pipeline) > 1 else ():
        if type(step).__name__ == "TargetEncoder" or hasattr(step, "fit_resample"):
            reason = "in fitting, that step gave other rows than it gives now"
            raise refusal(pipeline, f"a {type(step).__name__}", reason)
    for _, step in pipeline.steps[:-1]:
        try:
            X = X if step in (None, "passthrough") else step.transform(X)
        except ValueError as error:
            raise InputError(
                f"X: the pipeline's {type(step).__name__} refuses it: {error}"
            ) from error
    return tasks_of(pipeline[-1], X, y, sample_weight)


def _search(search: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Task]:
    if not search.refit:
        raise refusal(search, "refit=False", "it keeps no fitted model")
    return tasks_of(search.best_estimator_, X, y, sample_weight)


def _one_vs_rest(wrapper: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Task]:
    if not wrapper.multilabel_:
        class_numbers(wrapper, np.asarray(y))
    columns = dense(wrapper.label_binarizer_.transform(y)).T.astype(int)
    labels = wrapper.classes_.tolist()[-len(columns) :]
    for label, member, estimator in zip(labels, columns, wrapper.estimators_, strict=True):
        for task in tasks_of(estimator, X, member, sample_weight):
            yield task._replace(name=f"{label!r} against the rest")


def _one_vs_one(wrapper: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Task]:
    from sklearn.utils import _safe_indexing  # public, despite its name

    numbers, classes = class_numbers(wrapper, np.asarray(y)), wrapper.classes_.tolist()
    X = X if hasattr(X, "columns") else as_design(X).matrix
    if X.shape[0] != len(numbers):
        raise InputError(f"y must have one entry for each of X's {X.shape[0]} rows")
    weights, pairs = _weights(sample_weight, len(numbers)), combinations(range(len(classes)), 2)
    for (i, j), estimator in zip(pairs, wrapper.estimators_, strict=True):
        rows = np.flatnonzero((numbers == i) | (numbers == j))
        part = _safe_indexing(X, rows)
        part = part if wrapper.pairwise_indices_ is None else _safe_indexing(part, rows, axis=1)
        for task in tasks_of(estimator, part, 1 * (numbers[rows] == j), weights[rows]):
            yield task._replace(name=f"{classes[j]!r} against {classes[i]!r}")


_WRAPPERS = {
    "Pipeline": _pipeline,
    "OneVsRestClassifier": _one_vs_rest,
    "OneVsOneClassifier": _one_vs_one,
    "GridSearchCV": _search,
    "RandomizedSearchCV": _search,
}

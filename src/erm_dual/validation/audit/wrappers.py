"""What pipelines, searches and multiclass wrappers pass on to the estimators inside them."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from erm_dual.errors import InputError
from erm_dual.problem.design import as_design
from erm_dual.validation.audit.sample import checked_weights, class_numbers, pairs
from erm_dual.validation.audit.task import dense, refusal


class Fit(NamedTuple):
    """An inner estimator, and the arguments of its `fit`."""

    name: str  #: of its problem; empty where it names its own
    estimator: Any
    X: Any
    y: Any
    sample_weight: Any


def _pipeline(pipeline: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Fit]:
    for step in pipeline[:-1].get_params().values() if len(pipeline) > 1 else ():
        if type(step).__name__ == "TargetEncoder" or hasattr(step, "fit_resample"):
            reason = "in fitting, that step gave other rows than it gives now"
            raise refusal(pipeline, f"a {type(step).__name__}", reason)
    X = copy.deepcopy(X)  # a step with copy=False writes to it
    for _, step in pipeline.steps[:-1]:
        try:
            X = X if step in (None, "passthrough") else step.transform(X)
        except ValueError as error:
            name = type(step).__name__
            raise InputError(f"X: the pipeline's {name} refuses it: {error}") from error
    yield Fit("", pipeline[-1], X, y, sample_weight)


def _search(search: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Fit]:
    if not search.refit:
        raise refusal(search, "refit=False", "it keeps no fitted model")
    yield Fit("", search.best_estimator_, X, y, sample_weight)


def _one_vs_rest(wrapper: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Fit]:
    if not wrapper.multilabel_:
        class_numbers(wrapper, np.asarray(y))
    columns = dense(wrapper.label_binarizer_.transform(y)).T.astype(int)
    labels = wrapper.classes_.tolist()[-len(columns) :]
    for label, member, estimator in zip(labels, columns, wrapper.estimators_, strict=True):
        yield Fit(f"{label!r} against the rest", estimator, X, member, sample_weight)


def _one_vs_one(wrapper: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Fit]:
    from sklearn.utils import _safe_indexing  # public, despite its name

    X, y = X if hasattr(X, "columns") else as_design(X).matrix, np.asarray(y)
    if X.shape[:1] != y.shape[:1]:
        raise InputError(f"y must have one entry for each of X's {X.shape[0]} rows")
    weights = checked_weights(sample_weight, len(y))
    splits = pairs(wrapper.classes_, class_numbers(wrapper, y), weights)
    for (name, signs, weights, rows), estimator in zip(splits, wrapper.estimators_, strict=True):
        part = _safe_indexing(X, rows)
        part = part if wrapper.pairwise_indices_ is None else _safe_indexing(part, rows, axis=1)
        yield Fit(name, estimator, part, 1 * (signs > 0), weights)


WRAPPERS = {
    "Pipeline": _pipeline,
    "OneVsRestClassifier": _one_vs_rest,
    "OneVsOneClassifier": _one_vs_one,
    "GridSearchCV": _search,
    "RandomizedSearchCV": _search,
}

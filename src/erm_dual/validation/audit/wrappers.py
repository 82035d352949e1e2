"""What pipelines, searches and multiclass wrappers pass on to the estimators inside them."""

import copy
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from erm_dual.errors import InputError
from erm_dual.sources.design import as_design
from erm_dual.validation.audit.overwriting import blaming, digest, writing_parameters
from erm_dual.validation.audit.sample import are_close, checked_weights, class_numbers, pairs
from erm_dual.validation.audit.task import Checks, dense, refusal

_OTHER_ROWS = "in fitting, that step gave other rows than it gives now"


class Fit(NamedTuple):
    """An inner estimator, and the arguments of its `fit`."""

    name: str  #: of its problem; empty where it names its own
    estimator: Any
    X: Any
    y: Any
    sample_weight: Any
    checks: Checks = ()
    writers: tuple[str, ...] = ()  #: what may have overwritten the wrapper's X in fitting


def _pipeline(pipeline: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Fit]:
    steps = [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    rows, writers = _transformed(pipeline, steps, X)
    check = cache(lambda: _require_repeatable(pipeline, steps, X, y))
    yield Fit("", pipeline[-1], rows, y, sample_weight, (check,), writers)


def _transformed(pipeline: Any, steps: list[Any], X: Any) -> tuple[Any, tuple[str, ...]]:
    """What the steps make of a copy of X, and the names of what may write to their input."""
    writers = tuple(name for step in steps for name in writing_parameters(step))
    rows = spare = copy.deepcopy(X)
    before, names = digest(spare), [type(step).__name__ for step in steps]
    with blaming(writers):
        for name, step in zip(names, steps, strict=True):
            if hasattr(step, "fit_resample"):
                raise refusal(pipeline, name, _OTHER_ROWS)
            try:
                rows = step.transform(rows)
            except ValueError as error:
                raise InputError(f"X: the pipeline's {name} refuses it: {error}") from error
    if not writers and digest(spare) != before:  # a FunctionTransformer's function can do that
        writers = (f"{' or '.join(names)}, which works in place",)
    return rows, writers


def _require_repeatable(pipeline: Any, steps: list[Any], X: Any, y: Any) -> None:
    """A step's own `fit_transform` may differ from its `transform`. Fitting a copy shows that."""
    from sklearn.base import TransformerMixin, clone

    plain = TransformerMixin.fit_transform
    own = [type(s).__name__ for s in steps if getattr(type(s), "fit_transform", plain) is not plain]
    if own:
        twin = clone(pipeline[:-1])
        then = twin.fit_transform(copy.deepcopy(X), y)
        now = twin.transform(copy.deepcopy(X))
        if not are_close(as_design(then).matrix, as_design(now).matrix):
            raise refusal(pipeline, " or ".join(own), _OTHER_ROWS)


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

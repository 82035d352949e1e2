"""Chooses C by cross-validation, along one warm-started path for each fold."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.errors import InputError
from erm_dual.estimators.chunks import unnamed
from erm_dual.estimators.cores import Cores
from erm_dual.estimators.fitted import Fitted
from erm_dual.estimators.inputs import as_input_errors
from erm_dual.estimators.parts import Sample
from erm_dual.estimators.training import InfeasibleError, Trainer
from erm_dual.kernels import Kernel, Precomputed
from erm_dual.sources.design import Design


class _UnscorableError(InputError):
    """The scorer refused a fold."""


class Given(NamedTuple):
    """The caller's own X and kernel. Training may use stand-ins, but a scorer must get these."""

    X: Matrix
    kernel: Kernel | None

    def restored(
        self, models: list[Fitted], train: Indices, test: Indices
    ) -> tuple[list[Fitted], Matrix]:
        """A fold's models, and the X of its test rows."""
        X, kernel = self
        if isinstance(kernel, Precomputed):
            return [model.with_kernel(kernel, None) for model in models], X[np.ix_(test, train)]
        rows = None if kernel is None else X[train]
        return [model.with_kernel(kernel, rows) for model in models], X[test]


def cross_validate(
    estimator: Any,
    trainer: Trainer,
    sample: Sample,
    Cs: Sequence[float],
    cores: Cores,
    given: Given,
) -> Floats:
    """The score of each C (rows) on each fold (columns)."""
    with as_input_errors():
        scorer = None if estimator.scoring is None else get_scorer(estimator.scoring)
        splitter = check_cv(estimator.cv, sample.y, classifier=is_classifier(estimator))
        folds = list(splitter.split(sample.X, sample.y))
    if (s := sample.weights) is not None:  # rows of weight 0 are as if absent
        folds = [(train, test) for train, test in folds if s[train].any() and s[test].any()]
    if not folds:
        raise InputError("cv gives no fold with rows of positive weight on both sides")

    def scores_of(train: Indices, test: Indices, values: list[float], cores: Cores) -> Floats:
        models = estimator._train(trainer, sample.take(train), values, cores)
        held_out = sample.take(test)
        if scorer is not None:
            models, X = given.restored(models, train, test)
            held_out = held_out._replace(X=X)
        return np.array([_score(estimator, model, held_out, scorer) for model in models])

    def scored(share: Iterator[tuple[int, Indices]], cores: Cores) -> Iterator[Floats | float]:
        for fold, points in share:
            score = partial(scores_of, values=[Cs[k] for k in points], cores=cores)
            train, test = folds[fold]
            try:
                yield _despite_rare_classes(estimator, sample, train, test, score)
            except InfeasibleError:
                if Cs[points[0]] < np.inf:
                    raise
                yield -np.inf

    size = 0 if sample.is_multiclass else trainer.size(sample)  # the classes fill the cores
    finite, infinite = np.flatnonzero(np.isfinite(Cs)), np.flatnonzero(np.isinf(Cs))
    shared = _jobs(len(folds), len(finite), cores.workers(size)) if len(finite) else []
    jobs = [(fold, finite[points]) for fold, points in shared]
    jobs += [(fold, point) for fold in range(len(folds)) for point in infinite[:, None]]
    scores = np.empty((len(Cs), len(folds)))
    for (fold, points), found in zip(jobs, cores.side_by_side(scored, jobs, size), strict=True):
        scores[points, fold] = found
    if scorer is not None and is_classifier(estimator) and not np.isfinite(scores).any():
        warnings.warn(
            f"scoring={estimator.scoring!r} is undefined on every fold, as it can be when a class"
            " has only one row. C is chosen by accuracy instead",
            stacklevel=4,
        )
        by_accuracy = copy.copy(estimator).set_params(scoring=None, cv=folds)
        return cross_validate(by_accuracy, trainer, sample, Cs, cores, given)
    return scores


def _despite_rare_classes(
    estimator: Any,
    sample: Sample,
    train: Indices,
    test: Indices,
    score: Callable[[Indices, Indices], Floats],
) -> Floats | float:
    """A fold's scores. Many scorers fail if one side lacks a class that the other has.

    The fold is then cut down to the classes on both sides. With fewer than two, its score is NaN.
    """
    if sample.labels is None:
        return score(train, test)
    row_free = sample._replace(X=sample.y)  # counting the classes needs no copy of X
    trained, tested = (estimator._classes_in(row_free.take(rows)) for rows in (train, test))
    if len(trained) < 2 <= len(estimator._classes_in(sample)):
        return np.nan
    common = np.intersect1d(trained, tested)
    if len(common) == len(sample.labels):
        return score(train, test)
    with suppress(_UnscorableError):
        if not np.isnan(scores := score(train, test)).all():
            return scores
    if len(common) < 2:
        return np.nan
    return score(*(np.asarray(rows)[np.isin(sample.y[rows], common)] for rows in (train, test)))


def _jobs(folds: int, values: int, workers: int) -> list[tuple[int, slice]]:
    """Each is a fold and some values of C. A fold that would leave cores idle is split."""
    even = folds - folds % workers
    ways = min(workers // max(folds - even, 1), values)
    whole = [(fold, slice(None)) for fold in range(even)]
    return whole + [(f, slice(k, None, ways)) for f in range(even, folds) for k in range(ways)]


def _score(estimator: Any, model: Fitted, sample: Sample, scorer: Any) -> float:
    if scorer is None:
        scores = estimator._decision(model, Design(sample.X))
        scores += 0.0 if sample.offset is None else sample.offset[:, None]
        return float(estimator._merit(scores, sample, model))
    stand_in = unnamed(estimator)
    if sample.offset is not None:  # a scorer passes only X, and every prediction goes through this
        stand_in._scores = lambda X, _: type(estimator)._scores(stand_in, X, sample.offset)
    stand_in._fitted, stand_in.n_features_in_ = model, sample.X.shape[1]
    y = sample.y if sample.labels is None else sample.labels[sample.y]
    weighted = {} if sample.weights is None else {"sample_weight": sample.weights}
    try:
        return float(scorer(stand_in, sample.X, y, **weighted))
    except ValueError as error:
        raise _UnscorableError(f"scoring failed: {error}") from error
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
        raise InputError(f"scoring must take sample_weight, as fit does: {error}") from error


def best_C(Cs: Sequence[float], scores: Floats) -> float:
    """The smallest C with the highest mean score, over the folds that have any score."""
    scored = scores[:, np.isfinite(scores).any(axis=0)]
    if not scored.size or np.isnan(means := scored.mean(axis=1)).all():
        raise InputError("cv: every C has a fold whose score is NaN; try fewer folds")
    return min(C for C, mean in zip(Cs, means, strict=True) if mean == np.nanmax(means))

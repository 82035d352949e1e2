"""Chooses C by cross-validation, along one warm-started path for each fold."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.errors import InputError
from erm_dual.estimators.cores import Cores
from erm_dual.estimators.fitted import Fitted
from erm_dual.estimators.inputs import as_input_errors
from erm_dual.estimators.parts import Sample
from erm_dual.estimators.training import Trainer
from erm_dual.kernels import Kernel, Precomputed
from erm_dual.problem.design import Design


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

    def scored(share: Iterator[tuple[int, slice]], cores: Cores) -> Iterator[list[float]]:
        for fold, points in share:
            train, test = folds[fold]
            models = estimator._train(trainer, sample.take(train), Cs[points], cores)
            held_out = sample.take(test)
            if scorer is not None:
                models, X = given.restored(models, train, test)
                held_out = held_out._replace(X=X)
            yield [_score(estimator, model, held_out, scorer) for model in models]

    size = 0 if sample.is_multiclass else trainer.size(sample)  # the classes fill the cores
    jobs, scores = _jobs(len(folds), len(Cs), cores.workers(size)), np.empty((len(Cs), len(folds)))
    for (fold, points), found in zip(jobs, cores.side_by_side(scored, jobs, size), strict=True):
        scores[points, fold] = found
    return scores


def _jobs(folds: int, values: int, workers: int) -> list[tuple[int, slice]]:
    """Each is a fold and some values of C. A fold that would leave cores idle is split."""
    even = folds - folds % workers
    ways = min(workers // max(folds - even, 1), values)
    whole = [(fold, slice(None)) for fold in range(even)]
    return whole + [(f, slice(k, None, ways)) for f in range(even, folds) for k in range(ways)]


def _score(estimator: Any, model: Fitted, sample: Sample, scorer: Any) -> float:
    if scorer is None:
        return float(estimator._merit(estimator._decision(model, Design(sample.X)), sample, model))
    stand_in = copy.copy(estimator)
    vars(stand_in).pop("feature_names_in_", None)
    stand_in._fitted, stand_in.n_features_in_ = model, sample.X.shape[1]
    y = sample.y if sample.labels is None else sample.labels[sample.y]
    weighted = {} if sample.weights is None else {"sample_weight": sample.weights}
    try:
        return float(scorer(stand_in, sample.X, y, **weighted))
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
        raise InputError(f"scoring must take sample_weight, as fit does: {error}") from error


def best_C(Cs: Sequence[float], scores: Floats) -> float:
    """The smallest C with the highest mean score."""
    means = scores.mean(axis=1)
    if np.isnan(means).all():
        raise InputError("cv: every C has a fold whose score is NaN; try fewer folds")
    return min(C for C, mean in zip(Cs, means, strict=True) if mean == np.nanmax(means))

"""What the classifier and the regressor share: `fit`, and the attributes that it leaves."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted

from erm_dual.arrays import Floats, Indices
from erm_dual.errors import InputError
from erm_dual.estimators import inputs
from erm_dual.estimators.fitted import Fitted
from erm_dual.estimators.parts import Sample
from erm_dual.estimators.proof import Proof
from erm_dual.estimators.training import Trainer, side_by_side
from erm_dual.problem import checks
from erm_dual.problem.design import as_design


class ERMEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """Minimizes w'Hw / 2 + C sum s_i phi(z_i). The subclasses declare the parameters."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @abstractmethod
    def _sample(self, X: Any, y: Any, weights: Floats | None) -> Sample:
        """The checked arrays, with y in the form that `_train` takes."""

    @abstractmethod
    def _train(
        self, trainer: Trainer, sample: Sample, Cs: Sequence[float], threads: int
    ) -> list[Fitted]:
        """A model for each C."""

    @abstractmethod
    def _merit(self, scores: Floats, sample: Sample, model: Fitted) -> float:
        """What `score` gives, from the parts' scores and without checking the input again."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify. If it fails, the estimator stays as it was."""
        draft = copy.copy(self)
        draft._fit(X, y, sample_weight)
        self.__dict__ = draft.__dict__
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        Cs, threads = inputs.values_of_C(self.C), inputs.threads(self.threads)
        X, y = inputs.arrays(self, X, y, y_numeric=not is_classifier(self))
        weights = None if sample_weight is None else checks.sample_weights(sample_weight, len(y))
        sample = self._sample(X, y, weights)
        statement, options = inputs.statement(self), inputs.options(self)
        self.__dict__.pop("cv_scores_", None)
        if len(Cs) > 1:
            sample = sample._replace(X=as_design(X).matrix)  # so that errors name the caller's rows
            self.cv_scores_ = self._cross_validate(Trainer(statement, options), sample, Cs, threads)
            Cs = [_best(Cs, self.cv_scores_)]
        warm = checks.flag("warm_start", self.warm_start)
        trainer = Trainer(statement, options, getattr(self, "_fitted", None) if warm else None)
        (self._fitted,) = self._train(trainer, sample, Cs, threads)

    def _cross_validate(
        self, trainer: Trainer, sample: Sample, Cs: Sequence[float], threads: int
    ) -> Floats:
        """The score of each C (rows) on each fold (columns), along one path for each fold."""
        with inputs.as_input_errors():
            scorer = None if self.scoring is None else get_scorer(self.scoring)
            splitter = check_cv(self.cv, sample.y, classifier=is_classifier(self))
            folds = list(splitter.split(sample.X, sample.y))

        def scored(share: Iterator[tuple[Indices, Indices]], threads: int) -> Iterator[list[float]]:
            for train, test in share:
                models = self._train(trainer, sample.take(train), Cs, threads)
                held_out = sample.take(test, trained_on=train)
                yield [self._test(model, held_out, scorer) for model in models]

        if sample.labels is not None and len(sample.labels) > 2:  # the classes fill the cores
            return np.array(list(scored(iter(folds), threads))).T
        return np.array(side_by_side(scored, folds, threads, sample.X.size)).T

    def _test(self, model: Fitted, sample: Sample, scorer: Any) -> float:
        if scorer is None:
            return self._merit(model.scores(sample.X, 1), sample, model)
        stand_in = copy.copy(self)
        stand_in.__dict__.pop("feature_names_in_", None)
        stand_in._fitted, stand_in.n_features_in_ = model, sample.X.shape[1]
        y = sample.y if sample.labels is None else sample.labels[sample.y]
        weighted = {} if sample.weights is None else {"sample_weight": sample.weights}
        return float(scorer(stand_in, sample.X, y, **weighted))

    def _scores(self, X: Any) -> Floats:
        """A column for each part."""
        model = self._model
        return model.scores(inputs.arrays(self, X, reset=False), inputs.threads(self.threads))

    @property
    def _model(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    @property
    def C_(self) -> float:
        """The C that was given, or chosen."""
        return self._model.C

    @property
    def support_(self) -> Indices:
        """The rows of X, in increasing order, that are in the support of any part."""
        return self._model.support

    @property
    def dual_coef_(self) -> Floats:
        """C s_i alpha_i, with a column for each row in `support_`."""
        return self._model.dual_coef()

    @property
    def certificate_(self) -> Proof:
        """The status, P, D and the gap; in `.parts`, those of each problem of a multiclass fit."""
        return self._model.proof

    @property
    def n_iter_(self) -> int:
        return self._model.proof.iterations

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _best(Cs: Sequence[float], scores: Floats) -> float:
    """The smallest C with the highest mean score."""
    means = scores.mean(axis=1)
    if np.isnan(means).all():
        raise InputError("cv: every C has a fold whose score is NaN; try fewer folds")
    return min(C for C, mean in zip(Cs, means, strict=True) if mean == np.nanmax(means))

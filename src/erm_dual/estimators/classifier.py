"""`ERMClassifier`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import gen_batches
from sklearn.utils.metaestimators import available_if

from erm_dual.arrays import Floats, Indices, is_chunked
from erm_dual.errors import InputError
from erm_dual.estimators import chunks, labels
from erm_dual.estimators.base import ERMEstimator
from erm_dual.estimators.cores import Cores
from erm_dual.estimators.fitted import Fitted
from erm_dual.estimators.parts import Sample, class_parts, duels, log_odds, votes
from erm_dual.estimators.training import Trainer
from erm_dual.losses import Loss
from erm_dual.problem.reading import paired
from erm_dual.solving.row_cache import DEFAULT_CACHE_SIZE
from erm_dual.sources.design import Design

#: Where the expected loss is least, the log-odds are this multiple of the score.
_ODDS_FACTOR = {"logistic": 1.0, "exponential": 2.0}
#: The scores of all the pairs of classes are held for so few rows that they are at most this many.
_MOST_SCORES = 10_000_000


def _odds_factor(model: Any) -> float:
    name = getattr(model.loss, "name", model.loss)
    if name not in _ODDS_FACTOR:
        raise AttributeError(f"only these losses give probabilities: {', '.join(_ODDS_FACTOR)}")
    return _ODDS_FACTOR[name]


def _winners(scores: Floats) -> NDArray[Any]:
    return scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)


class ERMClassifier(ClassifierMixin, ERMEstimator):  # type: ignore[misc]
    """A classifier whose fit is proved optimal. It minimizes w'Hw / 2 + C sum s_i phi(z_i).

    More than two classes are fitted one against the rest, or with a kernel one against one.

    Args:
        loss: a name such as "hinge" or "logistic", or an object from `erm_dual.losses`. A
            regression loss is fitted to the targets -1 and +1.
        C: the weight of the loss, or a list of values to choose from by cross-validation.
            With a hinge loss, infinity means the hard margin.
        kernel: None, a name such as "rbf", an object from `erm_dual.kernels`, a function of two
            blocks of rows, or "precomputed".
        fit_intercept: whether there is an intercept. It is never penalized.
        tol: the relative duality gap to prove.
        gamma, degree, coef0: as in SVC, for a kernel that has them. None leaves the kernel's own,
            which by default are "scale", 3 and 0. Without a kernel, any other value is an error.
        H, l1, bounds: as in `Problem`. So l1 weighs |w|_1 against the mean loss.
        class_weight: "balanced", or a dict from labels to factors of their rows' weights.
        cv, scoring: as in GridSearchCV, for a list of C.
        warm_start: start from the last fit.
        backend, max_iter, time_limit: as in `solve`, for each problem.
        random_state: the seed of SDCA's order of rows.
        threads: the most cores to use; by default all of them, up to 8.
        cache_size: the most megabytes to spend on a kernel's values.
        pickle_multipliers: whether the pickle of a linear model keeps `dual_coef_` and `support_`,
            which reveal the training labels or residuals.
    """

    def __init__(
        self,
        loss: str | Loss = "hinge",
        C: float | Sequence[float] = 1.0,
        kernel: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        *,
        gamma: float | str | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        H: Any = None,
        l1: Any = 0.0,
        bounds: Any = None,
        class_weight: str | Mapping[Any, float] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        warm_start: bool = False,
        backend: Any = "auto",
        max_iter: int | None = None,
        time_limit: float | None = None,
        random_state: Any = 0,
        threads: int | None = None,
        cache_size: float = DEFAULT_CACHE_SIZE,
        pickle_multipliers: bool = False,
    ) -> None:
        self._keep(locals())

    def _sample(self, X: Any, y: Any, weights: Floats | None) -> Sample:
        found, places = labels.encoded(y)
        labels.check_class_weight(self.class_weight, found)
        return Sample(X, places, weights, found)

    def _classes_in(self, sample: Sample) -> Indices:
        return labels.weighted(sample, self.class_weight)[1]

    def _train(
        self, trainer: Trainer, sample: Sample, Cs: Sequence[float], cores: Cores
    ) -> list[Fitted]:
        assert sample.labels is not None
        found, (weights, present) = sample.labels, labels.weighted(sample, self.class_weight)
        if len(present) < 2:
            where = "" if len(found) < 2 else " with positive weight among the training rows"
            raise InputError(f"y has only one class{where}, and a classifier needs two")
        parts = class_parts(present.tolist(), found, in_pairs=self.kernel is not None)
        return trainer.fits(sample._replace(weights=weights), parts, Cs, cores, found[present])

    def _decision(self, model: Fitted, design: Design) -> Floats:
        if not model.in_pairs:
            return model.scores(design)
        assert model.classes is not None
        factor, blocks = _ODDS_FACTOR.get(model.loss.name), []
        for rows in gen_batches(design.n, _MOST_SCORES // len(model.pieces) + 1):
            scores = model.scores(Design(design.matrix[rows]))
            by_class = [
                votes(each) if factor is None else log_odds(factor * each) / factor
                for each in duels(scores, len(model.classes))
            ]
            blocks.append(np.column_stack(by_class))
        return np.vstack(blocks)

    def _merit(self, scores: Floats, sample: Sample, model: Fitted) -> float:
        assert sample.labels is not None
        assert model.classes is not None
        places = sample.labels.searchsorted(model.classes).take(_winners(scores))
        return float(np.average(places == sample.y, weights=sample.weights))

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted labels. One whose rows all have weight 0 is left out."""
        assert self._model.classes is not None
        return self._model.classes

    @property
    def coef_(self) -> Floats:
        """A row w for each part. It needs no kernel, or the linear one."""
        return self._model.coef

    @coef_.setter
    def coef_(self, value: Any) -> None:
        self._assign("coef", value)

    @property
    def intercept_(self) -> Floats:
        """b for each part."""
        return self._model.intercept

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._assign("intercept", value)

    @chunks.by_blocks
    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The score of `classes_[1]`; among more than two classes, a column for each."""
        scores = self._scores(X, offset)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @chunks.by_blocks
    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """The label with the largest `decision_function`, for each row."""
        winners = _winners(self._scores(X, offset))
        return self.classes_.take(winners)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of the rows, by weight, whose label is predicted."""
        X, y, sample_weight, offset = paired(X, y=y, sample_weight=sample_weight, offset=offset)
        if is_chunked(X):
            X, y, weights, offset = chunks.arrays(self, X, y, sample_weight, offset, reset=False)
            return float(np.average(chunks.unnamed(self).predict(X, offset) == y, weights=weights))
        y = labels.checked(y)
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))

    @available_if(_odds_factor)  # type: ignore[untyped-decorator]
    @chunks.by_blocks
    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """The logarithm of `predict_proba`, without its underflow."""
        return np.asarray(log_softmax(log_expit(self._log_odds(X, offset)), axis=1))

    @available_if(_odds_factor)  # type: ignore[untyped-decorator]
    @chunks.by_blocks
    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Each class's probability against the others, scaled so that they sum to 1.

        It exists for the logistic and the exponential loss.
        """
        odds = self._log_odds(X, offset)
        shares = expit(odds, out=odds)
        totals = np.einsum("ij->i", shares)
        if totals.min() < 1e-290:  # every class is ruled out, but some less firmly
            return np.asarray(np.exp(self.predict_log_proba(X, offset)))
        return np.asarray(np.divide(shares, totals[:, None], out=shares))

    def _log_odds(self, X: Any, offset: Any = None) -> Floats:
        """Of each class against the others."""
        odds = _odds_factor(self._model) * self._scores(X, offset)
        return np.hstack([-odds, odds]) if odds.shape[1] == 1 else odds

"""`ERMRegressor`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from erm_dual import checks
from erm_dual.arrays import Floats, is_chunked
from erm_dual.errors import InputError
from erm_dual.estimators import chunks
from erm_dual.estimators.base import ERMEstimator
from erm_dual.estimators.cores import Cores
from erm_dual.estimators.fitted import Fitted
from erm_dual.estimators.parts import Part, Sample
from erm_dual.estimators.training import Trainer
from erm_dual.losses import Loss, as_loss
from erm_dual.problem.reading import paired
from erm_dual.solving.row_cache import DEFAULT_CACHE_SIZE


def _r2(y: Floats, predicted: Floats, weights: Floats | None) -> float:
    """scikit-learn's r2_score, for Dask arrays too. Its checks take as long as a small solve."""
    mean = partial(np.average, weights=weights)
    error, spread = np.asarray(np.stack([mean((y - predicted) ** 2), mean((y - mean(y)) ** 2)]))
    return float(1 - error / spread if spread else error == 0) if len(y) > 1 else np.nan


class ERMRegressor(RegressorMixin, ERMEstimator):  # type: ignore[misc]
    """A regressor whose fit is proved optimal. It minimizes w'Hw / 2 + C sum s_i phi(z_i).

    Args:
        loss: a name such as "squared", "huber" or "poisson", or an object such as
            `erm_dual.losses.Quantile(0.9)`. The squared loss is Ridge with alpha = 1 / C.

    The other parameters are those of `ERMClassifier`.
    """

    def __init__(
        self,
        loss: str | Loss = "squared",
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
        if (loss := as_loss(self.loss)).classification:
            raise InputError(f"loss={loss.name!r} is for classification; use ERMClassifier")
        y = y if is_chunked(y) else checks.shaped("y", y, len(y), "rows", copy=None)
        return Sample(X, y, weights)

    def _train(
        self, trainer: Trainer, sample: Sample, Cs: Sequence[float], cores: Cores
    ) -> list[Fitted]:
        return trainer.fits(sample, [Part()], Cs, cores)

    def _merit(self, scores: Floats, sample: Sample, model: Fitted) -> float:
        return _r2(sample.y, model.loss.prediction(scores[:, 0]), sample.weights)

    @property
    def coef_(self) -> Floats:
        """w. It needs no kernel, or the linear one."""
        w: Floats = self._model.coef[0]
        return w

    @coef_.setter
    def coef_(self, value: Any) -> None:
        self._assign("coef", value)

    @property
    def intercept_(self) -> float:
        """b, which is 0 without `fit_intercept`."""
        return float(self._model.intercept[0])

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._assign("intercept", value)

    @chunks.by_blocks
    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The scores, with any offsets added; for the Poisson loss, the mean counts."""
        scores = self._scores(X, offset)[:, 0]
        return self._model.loss.prediction(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R^2 of the predictions, whatever the loss."""
        X, y, sample_weight, offset = paired(X, y=y, sample_weight=sample_weight, offset=offset)
        if is_chunked(X):
            X, y, weights, offset = chunks.arrays(self, X, y, sample_weight, offset, reset=False)
            return _r2(y, chunks.unnamed(self).predict(X, offset), weights)
        return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = getattr(self.loss, "name", self.loss) == "poisson"
        return tags

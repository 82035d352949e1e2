"""What the classifier and the regressor share: `fit`, and the attributes that it leaves."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from erm_dual import checks
from erm_dual.arrays import Floats, Indices, Matrix, is_chunked
from erm_dual.errors import InputError
from erm_dual.estimators import chunks, inputs, labels, pickling
from erm_dual.estimators.cores import Cores
from erm_dual.estimators.fitted import Fitted
from erm_dual.estimators.parts import Sample
from erm_dual.estimators.proof import Proof
from erm_dual.estimators.selection import Given, best_C, cross_validate
from erm_dual.estimators.sharing import classes_share, share
from erm_dual.estimators.training import Trainer
from erm_dual.kernels import Kernel
from erm_dual.model import finite_scores, plus_offset
from erm_dual.problem.columns import by_name, column_names
from erm_dual.problem.reading import paired
from erm_dual.runtime.threads import using_threads
from erm_dual.sources.design import Design, as_rows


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
        self, trainer: Trainer, sample: Sample, Cs: Sequence[float], cores: Cores
    ) -> list[Fitted]:
        """A model for each C."""

    @abstractmethod
    def _merit(self, scores: Floats, sample: Sample, model: Fitted) -> float:
        """What `score` gives, from `_decision`'s scores and without checking the input again."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Solve and certify. If it fails, the estimator stays as it was.

        Args:
            X: rows by columns: dense, sparse, a data frame or Dask input. For
                `kernel="precomputed"`, the Gram matrix. A kernel function may take a list of texts.
            y: a label or a target for each row.
            sample_weight: a weight >= 0 for each row, or one for all. 0 leaves a row out.
            offset: a known number that is added to each row's score, such as a log exposure.
                A classifier takes it only for two classes.
        """
        draft = copy.copy(self)
        draft._fit(X, y, sample_weight, offset)
        self.__dict__ = draft.__dict__
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> None:
        Cs, cores = inputs.values_of_C(self.C), inputs.cores(self)
        kernel, self._column_names = inputs.kernel(self), column_names(X)
        statement = inputs.statement(self, Cs, self._column_names)
        checks.flag("pickle_multipliers", self.pickle_multipliers)
        X, y, sample_weight, offset = paired(X, y=y, sample_weight=sample_weight, offset=offset)
        if is_chunked(X):
            if len(Cs) > 1:
                raise InputError("a list of C cannot go with Dask input: folds pick rows in memory")
            X, y, weights, offset = chunks.arrays(self, X, y, sample_weight, offset)
        else:
            y = labels.checked(y) if is_classifier(self) else y
            X, y = inputs.arrays(self, X, y, y_numeric=not is_classifier(self))
            weights = inputs.weights(sample_weight, len(y))
            offset = None if offset is None else checks.vector("offset", offset, len(y))
        sample = self._sample(X, y, weights)._replace(offset=offset)
        _require_one_score(offset, sample.is_multiclass)
        trainer = Trainer(statement, inputs.options(self), kernel)
        if not is_chunked(X) and (kernel is not None or len(Cs) > 1 or sample.is_multiclass):
            with using_threads(cores.threads):
                data = as_rows(X, kernel)  # checked whole, so that errors name the caller's rows
                X, kernel = data.matrix, kernel and kernel.fitted(data.matrix, weights)
                pays = len(Cs) > 1 or classes_share(sample, kernel)
                shared = share(data, kernel, pays and self.H is None, cores.cache_size)
            trainer, sample = replace(trainer, kernel=shared.kernel), sample._replace(X=shared.X)
            cores = cores._replace(cache_size=shared.cache_size)
        self.__dict__.pop("cv_scores_", None)
        if len(Cs) > 1:
            self.cv_scores_ = cross_validate(self, trainer, sample, Cs, cores, Given(X, kernel))
            Cs = [best_C(Cs, self.cv_scores_)]
        if checks.flag("warm_start", self.warm_start):
            trainer = replace(trainer, previous=getattr(self, "_fitted", None))
        self._fitted = self._train(trainer, sample, Cs, cores)[0].with_kernel(kernel, X)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `loss__delta` or `kernel__gamma` makes a new loss or kernel."""
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        by_part: dict[str, dict[str, Any]] = {}
        for key in filter(lambda key: "__" in key, params):
            part, _, name = key.partition("__")
            if part in ("loss", "kernel") and not hasattr(getattr(self, part), "set_params"):
                by_part.setdefault(part, {})[name] = params[key]
            else:
                super().set_params(**{key: params[key]})
        for part, changes in by_part.items():
            super().set_params(**inputs.nested(self, part, changes))
        return self

    def _assign(self, name: str, value: Any) -> None:
        """Replace `coef_` or `intercept_`. Copies of the estimator keep theirs."""
        model, argument = copy.copy(self._model), f"{name}_"
        shape = getattr(model, name).shape
        if name == "coef":
            value = by_name(argument, value, getattr(self, "_column_names", None))
        array = checks.real_array(argument, value).astype(np.float64)
        if array.shape != shape and not (shape[0] == 1 and array.shape == shape[1:]):
            expected = np.shape(getattr(self, argument))
            raise InputError(f"{argument} must have the shape {expected}, not {array.shape}")
        checks.require_finite(argument, array := array.reshape(shape))
        vars(model)[name] = array
        self._fitted = model

    def _decision(self, model: Fitted, design: Design) -> Floats:
        """A column for each class, or else one."""
        return model.scores(design)

    def _scores(self, X: Any, offset: Any) -> Floats:
        model, X = self._model, inputs.arrays(self, X, reset=False)
        with using_threads(inputs.cores(self).threads), np.errstate(all="ignore"):
            scores = finite_scores(self._decision(model, as_rows(X, model.kernel)), X)
        _require_one_score(offset, scores.shape[1] > 1)
        return scores if offset is None else plus_offset(scores[:, 0], offset)[:, None]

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
        return cast(Indices, _read_only(self._model.support))

    @property
    def dual_coef_(self) -> Floats:
        """C s_i alpha_i, with a column for each row in `support_`."""
        dual = self._model.dual_coef
        return cast(Floats, _read_only(dual if is_chunked(dual) else dual.toarray()))

    @property
    def support_vectors_(self) -> Matrix:
        """X[support_], which only a kernel model keeps."""
        if self._model.support_vectors is None:
            raise AttributeError("support_vectors_ exists only with a kernel that needs the rows")
        return _read_only(self._model.support_vectors)

    @property
    def kernel_(self) -> Kernel | None:
        """The kernel, with gamma worked out."""
        return self._model.kernel

    @property
    def certificate_(self) -> Proof:
        """The status, P, D and the gap; in `.parts`, those of each problem of a multiclass fit.

        After a write to `coef_` or `intercept_` the status is "modified", and P is NaN.
        """
        return self._model.proof

    @property
    def n_iter_(self) -> int:
        """The passes or steps of the part that took the most, and at least 1."""
        return self._model.proof.iterations

    @property
    def penalty(self) -> str:
        """Either "l1" or "l2". It tells SelectFromModel to keep the coefficients that l1 kept."""
        return "l1" if np.any(self.l1) else "l2"

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self.__dict__, self.pickle_multipliers)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(pickling.attributes_of(state))

    def __copy__(self) -> Self:
        """Unlike a pickle, a copy keeps everything."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = memo[id(self)] = object.__new__(type(self))
        other.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return other

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = inputs.is_precomputed(self)
        return tags


def _require_one_score(offset: Any, is_multiclass: bool) -> None:
    if offset is not None and is_multiclass:
        raise InputError(
            "offset needs a model with one score for each row, and among more than two classes"
            " there is a score for each class"
        )


def _read_only(array: Any) -> Any:
    """A view on which a write fails, since it would be lost or would escape the certificate."""
    if sp.issparse(array):
        parts = tuple(map(_read_only, (array.data, array.indices, array.indptr)))
        return type(array)(parts, array.shape)
    if not is_chunked(array):
        array = array.view()
        array.setflags(write=False)
    return array

"""The estimators on Dask input, whose rows stay in their blocks. Dask is imported only for that."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from erm_dual.arrays import is_chunked
from erm_dual.estimators import labels
from erm_dual.estimators.inputs import as_input_errors
from erm_dual.model import lazily
from erm_dual.problem.reading import paired
from erm_dual.sources.design import require_matrix


def _design(estimator: Any, X: Any, reset: bool) -> Any:
    """X chunked by rows, with its columns' names and count noted or checked."""
    from erm_dual.chunked.design import ChunkedDesign, known_shape, resident

    rows = known_shape(X)
    require_matrix("X", rows.shape)
    heading = X._meta if hasattr(X, "columns") else np.empty((0, rows.shape[1]))
    with as_input_errors():
        validate_data(estimator, heading, reset=reset, skip_check_array=True)
    return ChunkedDesign(resident(rows.rechunk({1: -1})))


def arrays(
    estimator: Any, X: Any, y: Any, weights: Any, offset: Any, reset: bool = True
) -> tuple[Any, ...]:
    """X, y and any weights and offsets, with the same chunks. `Problem` checks their values."""
    design = _design(estimator, X, reset)
    y = design.chunked(labels.checked(y) if is_classifier(estimator) else y, "y")
    weights = None if weights is None else design.aligned(weights, "sample_weight")
    return design.matrix, y, weights, None if offset is None else design.aligned(offset, "offset")


def unnamed(estimator: Any) -> Any:
    """A copy for predicting from arrays whose columns have been checked."""
    plain = copy.copy(estimator)
    vars(plain).pop("feature_names_in_", None)
    plain.pickle_multipliers = False  # workers have no use for them
    return plain


def by_blocks[Method: Callable[..., Any]](method: Method) -> Method:
    """Given Dask input, the method returns a lazy Dask array."""

    @wraps(method)
    def either(estimator: Any, X: Any, offset: Any = None) -> Any:
        if not is_chunked(X):
            return method(estimator, X, offset)
        estimator._model  # noqa: B018  (it must be fitted)
        X, offset = (X, None) if offset is None else paired(X, offset=offset)
        design, plain = _design(estimator, X, reset=False), unnamed(estimator)
        nothing = method(plain, np.zeros((1, design.d)), None if offset is None else [0.0])[:0]
        return lazily(getattr(plain, method.__name__), nothing, design.matrix, offset)

    return cast(Method, either)

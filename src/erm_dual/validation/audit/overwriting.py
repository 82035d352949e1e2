"""A fit that works in place overwrites X, so `audit` may get other rows than the fit saw.

A "writer" here is the name of a parameter, or of a step, that lets the fit do that.
"""

import copy
import hashlib
import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp

from erm_dual.errors import InputError, UnsupportedError


def writing_parameters(estimator: Any) -> tuple[str, ...]:
    """scikit-learn calls them copy, copy_X, copy_x and copy_X_train. They may be at any depth."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return tuple(
        f"{name}=False in {type(estimator).__name__}"
        for name, value in parameters.items()
        if name.rpartition("__")[2].startswith("copy") and (value is False or value is np.False_)
    )


def digest(X: Any) -> bytes:
    """It changes when a value in X does, but not when a sparse X has its indices sorted."""
    values = X.tocsr().sorted_indices().data if sp.issparse(X) else X
    return hashlib.sha256(pickle.dumps(values, pickle.HIGHEST_PROTOCOL)).digest()


@contextmanager
def blaming(writers: Sequence[str]) -> Iterator[None]:
    """Add the writers, as a likely cause, to an error about the data."""
    try:
        yield
    except InputError as error:
        if not writers or isinstance(error, UnsupportedError):
            raise
        raise InputError(f"{error}. {_explanation(writers)}") from error


def require_same_fit(estimator: Any, X: Any, y: Any, weights: Any, writers: Sequence[str]) -> None:
    """If fitting on these rows gives the same model again, then its failure on them is its own."""
    from sklearn.base import clone

    with warnings.catch_warnings(action="ignore"):  # the caller has seen them once already
        twin = clone(estimator).fit(copy.deepcopy(X), y, sample_weight=weights)
    method = "decision_function" if hasattr(estimator, "decision_function") else "predict"
    scores, again = (getattr(model, method)(X) for model in (estimator, twin))
    if not (np.abs(scores - again) <= 1e-9 * np.ptp(scores, axis=0)).all():
        raise InputError(
            f"{type(estimator).__name__} is not proved optimal on this X, but fitting it again"
            f" gives another model. {_explanation(writers)}"
        )


def _explanation(writers: Sequence[str]) -> str:
    return (
        f"The fit may have overwritten X, because of {' and '.join(writers)}."
        " Fit the model on the original X so that it copies its input, and audit that model"
    )

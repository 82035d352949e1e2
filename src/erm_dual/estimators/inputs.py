"""From an estimator's parameters and arrays to what `Problem` and `solve` take."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from inspect import signature
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_random_state, validate_data

from erm_dual import checks
from erm_dual.arrays import Floats, is_sparse_frame
from erm_dual.errors import InputError, unknown_name
from erm_dual.estimators.cores import Cores
from erm_dual.kernels import Kernel, Precomputed, as_kernel
from erm_dual.losses import as_loss
from erm_dual.problem.columns import penalty_by_name
from erm_dual.problem.problem import loss_at_infinite_C
from erm_dual.runtime.threads import default_threads
from erm_dual.sources.design import as_design

_FLOATS = [np.float64, np.float32]
_KERNEL_PARAMETERS = ("gamma", "degree", "coef0")


@contextmanager
def as_input_errors() -> Iterator[None]:
    """scikit-learn's complaints about input become ours."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


def arrays(estimator: Any, *data: Any, **options: Any) -> Any:
    """X, or X and y, with the columns' names and count noted or checked."""
    for name, array in zip("Xy", data, strict=False):  # scikit-learn would read under a mask
        if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
            raise InputError(f"{name} has masked (missing) entries")
    if (texts := _texts(estimator, data[0])) is not None:  # scikit-learn checks a stand-in
        checked = arrays(estimator, np.zeros(texts.shape), *data[1:], **options)
        return (texts, checked[1]) if data[1:] else texts
    if is_sparse_frame(data[0]):  # scikit-learn would ignore its fill values, or make it dense
        with as_input_errors():
            validate_data(estimator, *data, skip_check_array=True, reset=options.get("reset", True))
            X = as_design(data[0]).matrix
            return arrays(copy.copy(estimator), X, *data[1:], **options | {"reset": True})
    # Whether X is finite is left to the pass that wraps it. But scikit-learn's checks expect NaN
    # to be named before a Gram matrix's wrong shape.
    is_gram = is_precomputed(estimator) and len(data) == 1
    options |= {
        "accept_sparse": "csr",
        "dtype": _FLOATS,
        "order": "C",
        "ensure_all_finite": is_gram,
    }
    with as_input_errors():
        skip = not is_gram and _are_ready(*data)
        return validate_data(estimator, *data, skip_check_array=skip, **options)


def _texts(estimator: Any, X: Any) -> Any:
    return as_kernel(estimator.kernel).texts(X) if callable(estimator.kernel) else None


def is_precomputed(estimator: Any) -> bool:
    """It raises nothing, since scikit-learn asks before the parameters are checked."""
    kernel = estimator.kernel
    name = kernel.get("name") if isinstance(kernel, Mapping) else getattr(kernel, "name", kernel)
    return isinstance(name, str) and name == Precomputed.name


def _are_ready(X: Any, *y: Any) -> bool:
    """Whether scikit-learn's checks, which take half a millisecond, would pass them unchanged."""
    is_plain = type(X) is np.ndarray or isinstance(X, sp.csr_array | sp.csr_matrix)
    return (
        is_plain
        and X.ndim == 2
        and 0 not in X.shape
        and X.dtype in _FLOATS
        and all(type(v) is np.ndarray and v.shape == X.shape[:1] for v in y)
        and all(v.dtype.kind in "fiub" and np.isfinite(v).all() for v in y)
    )


def weights(sample_weight: Any, n: int) -> Floats | None:
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n, sample_weight)
    return None if sample_weight is None else checks.sample_weights(sample_weight, n)


def values_of_C(C: Any) -> list[float]:
    listed = np.array(C, dtype=object, ndmin=1)
    if values := [checks.weight_of_loss(value) for value in listed]:
        return values
    raise InputError("C is an empty list")


def cores(estimator: Any) -> Cores:
    threads = default_threads() if estimator.threads is None else estimator.threads
    return Cores(
        checks.whole_number("threads", threads, 1),
        checks.positive_number("cache_size", estimator.cache_size),
    )


def kernel(estimator: Any) -> Kernel | None:
    """With whichever of gamma, degree and coef0 it has and the estimator sets."""
    values = {name: getattr(estimator, name) for name in _KERNEL_PARAMETERS}
    values = {name: value for name, value in values.items() if value is not None}
    if estimator.kernel is None:
        for name, value in values.items():
            raise InputError(
                f"{name}={value!r} needs a kernel, and without one the model is linear."
                f" Give kernel={'rbf' if name == 'gamma' else 'poly'!r}, or leave {name} out"
            )
        return None
    given = as_kernel(estimator.kernel)
    changes = {name: value for name, value in values.items() if name in given.parameters}
    return _changed("kernel", given, changes) if changes else given


def nested(estimator: Any, part: str, changes: dict[str, Any]) -> dict[str, Any]:
    """The parameters that change when the estimator's loss or kernel gets these of its own."""
    if (given := getattr(estimator, part)) is None:
        raise InputError(f"{part}__{next(iter(changes))} cannot be set, since {part} is None")
    if part == "loss":
        return {part: _changed(part, as_loss(given), changes)}
    overruled = changes.keys() & _KERNEL_PARAMETERS  # the estimator's own would otherwise win
    return {part: _changed(part, as_kernel(given), changes)} | dict.fromkeys(overruled)


def _changed(argument: str, part: Any, changes: dict[str, Any]) -> Any:
    """A new loss or kernel, since others may share this one."""
    known = [name for name in signature(type(part)).parameters if hasattr(part, name)]
    for name in changes.keys() - known:
        raise unknown_name(
            f"the {part.name} {argument}'s parameter", name, known or ["it has none"]
        )
    return type(part)(**{name: getattr(part, name) for name in known} | changes)


def statement(estimator: Any, Cs: list[float], names: list[Any] | None) -> dict[str, Any]:
    loss = as_loss(estimator.loss)
    if np.inf in Cs:  # it is refused now, and not in some fold
        loss_at_infinite_C(loss, estimator.l1)
    return {
        "loss": loss,
        "intercept": checks.flag("fit_intercept", estimator.fit_intercept),
        **penalty_by_name(names, estimator.H, estimator.l1, estimator.bounds),
    }


def options(estimator: Any) -> dict[str, Any]:
    seed = estimator.random_state
    with as_input_errors():
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
    names = ("backend", "tol", "max_iter", "time_limit")
    return {name: getattr(estimator, name) for name in names} | {
        "seed": checks.whole_number("random_state", seed, 0)
    }

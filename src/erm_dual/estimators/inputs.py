"""From an estimator's parameters and arrays to what `Problem` and `solve` take."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_random_state, validate_data

from erm_dual.arrays import Floats
from erm_dual.compiled.threads import default_threads
from erm_dual.errors import InputError
from erm_dual.estimators.cores import Cores
from erm_dual.kernels import Kernel, Precomputed, as_kernel
from erm_dual.losses import as_loss
from erm_dual.problem import checks

_FLOATS = [np.float64, np.float32]
_KERNEL_DEFAULTS = {"gamma": "scale", "degree": 3, "coef0": 0.0}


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
    if values := [checks.positive_number("C", value) for value in listed]:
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
    if estimator.kernel is None:
        return None
    given = as_kernel(estimator.kernel)
    changes = {
        name: value
        for name, default in _KERNEL_DEFAULTS.items()
        if name in given.parameters and (value := getattr(estimator, name)) != default
    }
    return type(given)(**given.parameters | changes) if changes else given


def statement(estimator: Any) -> dict[str, Any]:
    return {
        "loss": as_loss(estimator.loss),
        "intercept": checks.flag("fit_intercept", estimator.fit_intercept),
        **{name: getattr(estimator, name) for name in ("H", "l1", "bounds")},
    }


def options(estimator: Any) -> dict[str, Any]:
    seed = estimator.random_state
    with as_input_errors():
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
    names = ("backend", "tol", "max_iter", "time_limit")
    return {name: getattr(estimator, name) for name in names} | {
        "seed": checks.whole_number("random_state", seed, 0)
    }

"""Turns what a caller passes into clean numbers and arrays, or says what is wrong with it."""

import math
import sys
from collections.abc import Mapping, Set
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.arrays import Floats
from erm_dual.compiled.jit import kernel
from erm_dual.errors import InputError

#: Squares and products of larger numbers would overflow float64.
LARGEST = 1e150


def positive_number(name: str, value: Any) -> float:
    is_number = isinstance(value, float | Real) and not isinstance(value, bool)
    if not (is_number and 0 < value <= sys.float_info.max):
        raise InputError(f"{name} must be a positive finite number, not {value!r}")
    return float(value)


def nonnegative_number(name: str, value: Any) -> float:
    is_number = isinstance(value, float | Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= sys.float_info.max):
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value) + 0.0  # adding 0 clears the sign of -0


def weight_of_loss(C: Any) -> float:
    """C, which may be infinite."""
    return math.inf if isinstance(C, Real) and math.inf == C else positive_number("C", C)


def tolerance(tol: Any) -> float:
    if not positive_number("tol", tol) < 1:
        raise InputError(f"tol is a relative gap, and must be below 1, not {tol!r}")
    return float(tol)


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _as_array(name: str, value: Any) -> NDArray[Any]:
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InputError(f"{name} has masked (missing) entries")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not rectangular: its rows differ in length") from error


def real_array(name: str, value: Any) -> NDArray[Any]:
    """An array of a real numeric type; it is the caller's own where that already is one."""
    array = _as_array(name, value)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind != "O":
        raise InputError(f"{name} must hold real numbers, not values of type {array.dtype}")
    for position, item in np.ndenumerate(array):
        if not isinstance(item, float | int | np.bool_) and not hasattr(item, "__float__"):
            raise InputError(f"{name}{list(position) or ''} is {item!r}, which is not a number")
        if isinstance(item, int) and abs(item) > sys.float_info.max:
            raise InputError(f"{name}{list(position) or ''} is an integer too large for float64")
    return array.astype(np.float64)


def describe_bad(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    return "infinite" if math.isinf(value) else f"{value:g}, beyond the limit of {LARGEST:g}"


def require_finite(name: str, array: NDArray[Any], first_row: int = 0) -> None:
    if not np.vdot(array, array) < LARGEST**2 and not np.abs(array).max() < LARGEST:
        position = [int(i) for i in np.argwhere(~(np.abs(array) < LARGEST))[0]]
        shown = [first_row + position[0], *position[1:]]
        raise InputError(f"{name}{shown} is {describe_bad(array[tuple(position)])}")


def require_not_tiny(name: str, array: Floats) -> None:
    if array.dot(array) < LARGEST**-2 and array.any():
        raise InputError(
            f"{name} is below {1 / LARGEST:g} throughout, where squares vanish; scale it"
        )


def one_each(name: str, array: NDArray[Any], size: int, of: str) -> NDArray[Any]:
    if array.shape == (size,):
        return array
    if array.shape != (size, 1):
        raise InputError(
            f"{name} must have one entry for each of X's {size} {of}, but has shape {array.shape}"
        )
    return array.reshape(size)


def shaped(name: str, value: Any, size: int, of: str, copy: bool | None = True) -> Floats:
    """A float64 array with one entry for each of X's rows or columns."""
    return np.array(
        one_each(name, real_array(name, value), size, of), np.float64, copy=copy, order="C"
    )


def vector(name: str, value: Any, size: int, of: str = "rows") -> Floats:
    """`shaped`, and finite."""
    copy = shaped(name, value, size, of)
    require_finite(name, copy)
    return copy


def sample_weights(value: Any, n: int) -> Floats:
    weights = shaped("sample_weight", value, n, "rows")
    require_weights(weights)
    require_some_weight(weights.max())
    return weights


def require_weights(weights: Floats, first_row: int = 0) -> None:
    require_finite("sample_weight", weights, first_row)
    if weights.min() < 0:
        row = int(weights.argmin())
        raise InputError(f"sample_weight[{first_row + row}] is negative ({weights[row]:g})")


def require_some_weight(total: float) -> None:
    if total == 0:
        raise InputError("sample_weight is all zero, which leaves no rows")


def label_array(y: Any) -> NDArray[Any]:
    """One label for each row, with all of its digits."""
    try:
        labels = _as_array("y", y)
    except InputError:
        _require_single_labels(y)
        raise
    if sp.issparse(y) or (labels.ndim == 2 and labels.shape[1] > 1):
        raise _multilabel(f"it has the shape {np.shape(y)}")
    if labels.dtype == object:
        _require_single_labels(labels.ravel())
    elif labels.dtype.kind == "f" and isinstance(y, list | tuple) and (abs(labels) >= 2**53).any():
        return np.array(y, dtype=object)  # NumPy rounds integers that no one integer type holds
    return labels


def _require_single_labels(labels: Any) -> None:
    for kind in set(map(type, labels)):
        if issubclass(kind, list | tuple | Set | Mapping | np.ndarray):
            raise _multilabel(f"it holds a {kind.__name__} in place of a label")


def _multilabel(evidence: str) -> InputError:
    return InputError(
        f"y must have one label for each row, but {evidence}. A multilabel target is not"
        " supported: fit one model for each label, as OneVsRestClassifier does"
    )


def signs(y: Any, n: int) -> tuple[Floats, NDArray[Any]]:
    """Labels as -1 and +1, and the two classes in that order. The one that sorts last is +1."""
    labels = one_each("y", label_array(y), n, "rows")
    if labels.dtype.kind in "fiub" and labels.itemsize <= 8:
        targets = labels.astype(np.float64)
        lowest, highest = _encode_two_numbers(targets)
        if lowest != highest:
            return targets, labels.take((lowest, highest))
        require_finite("y", labels.astype(np.float64))
    if labels.dtype.kind in "US" and not isinstance(y, np.ndarray):
        sorted_labels(np.array(y, dtype=object))  # NumPy has made text of any NaN or number
    found = sorted_labels(labels)
    if len(found) > 2:
        shown = ", ".join(map(repr, found[:5].tolist())) + (", ..." if len(found) > 5 else "")
        raise InputError(f"y has {len(found)} labels ({shown}), but this loss takes two")
    if len(found) == 1 and found[0] in (-1, 1) and labels.dtype.kind != "b":
        return labels.astype(np.float64), np.array([-1, 1])
    return (labels == found[-1]) * 2.0 - 1.0, found[[0, -1]]


@kernel
def _encode_two_numbers(y: Floats) -> tuple[int, int]:
    """Overwrite y with -1 and +1, and return a row of each; (0, 0) unless it holds two numbers."""
    other = 0
    while other < len(y) - 1 and y[other] == y[0]:
        other += 1
    low, high, strays = min(y[0], y[other]), max(y[0], y[other]), 0
    rows = (0, other) if y[0] == low else (other, 0)
    for i in range(len(y)):
        strays += (y[i] != low) & (y[i] != high)
        y[i] = 1.0 if y[i] == high else -1.0
    return rows if strays == 0 and -(2.0**53) < low < high < 2.0**53 else (0, 0)


def sorted_labels(labels: NDArray[Any]) -> NDArray[Any]:
    try:
        found = np.unique(labels)
        if labels.dtype.kind != "c" and all(x is not None and x == x for x in found):
            return found
    except TypeError:
        pass
    raise InputError("y has missing labels, or labels that cannot be sorted together")

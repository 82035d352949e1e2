"""A classifier's labels, and the weights of its classes."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erm_dual import checks
from erm_dual.arrays import Floats, Indices, is_chunked
from erm_dual.errors import InputError
from erm_dual.estimators.parts import Sample

_UNSORTABLE = "Unknown label type: y has NaN or missing labels, or some that cannot be sorted"


def checked(y: Any) -> Any:
    """Before NumPy makes text of a NaN among text, or scikit-learn floats of nullable integers."""
    if y is None or is_chunked(y):
        return y
    if hasattr(y, "isna") and np.any(y.isna()):
        raise InputError(_UNSORTABLE)
    array = checks.label_array(y)
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        raise InputError(_UNSORTABLE)
    return array


def encoded(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.integer]]:
    """The sorted labels, and each row's place among them."""
    if is_chunked(y):
        return _encoded_by_blocks(y)
    if y.dtype == object:  # hashing is far quicker than sorting these
        try:
            places = {label: k for k, label in enumerate(sorted(set(y)))}
        except TypeError as error:
            raise InputError(_UNSORTABLE) from error
        are_numbers = all(isinstance(label, Real | np.bool_) for label in places)
        if not (are_numbers and _fit_an_array(list(places))):
            found = np.fromiter(places, object)
            return found, np.fromiter(map(places.__getitem__, y), np.intp, len(y))
        y = np.array(y.tolist())
    if y.dtype.kind in "fiub":  # two numbers are found without sorting
        ends = y[[y.argmin(), y.argmax()]]
        is_high = y == ends[1]
        if np.count_nonzero(y == ends[0]) + np.count_nonzero(is_high) == len(y):
            return ends, is_high.view(np.int8)
    found = np.unique(y)
    if len(found) > 2 and y.dtype.kind == "f" and (found != np.round(found)).any():
        raise InputError("Unknown label type: y is continuous, which suits ERMRegressor")
    return found, found.searchsorted(y)


def _fit_an_array(numbers: list[Any]) -> bool:
    """Whether an array of NumPy's own numbers holds them without rounding."""
    return bool(np.array(numbers).tolist() == numbers)


def _encoded_by_blocks(y: Any) -> tuple[NDArray[Any], Any]:
    distinct = y.map_blocks(_distinct, chunks=((np.nan,) * y.numblocks[0],), meta=y._meta)
    found, _ = encoded(distinct.compute())
    return found, y.map_blocks(found.searchsorted, meta=np.empty(0, np.intp))


def _distinct(y: NDArray[Any]) -> NDArray[Any]:
    if (y != y).any():
        raise InputError(_UNSORTABLE)
    return encoded(checks.label_array(y))[0] if len(y) else y


def check_class_weight(class_weight: Any, found: NDArray[Any]) -> None:
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    for label, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise InputError(f"class_weight[{label!r}] must be a number >= 0, not {weight!r}")
    known = found.tolist()
    strays = [label for label in class_weight if label not in known]
    if strays and not all(label in class_weight for label in known):  # else y merely lacks them
        raise InputError(f"class_weight names {strays}, but the labels in y are {known}")


def weighted(sample: Sample, class_weight: Any) -> tuple[Floats | None, Indices]:
    """Each row's weight times its class's, and the classes that then have any weight."""
    assert sample.labels is not None
    y: Any = sample.y
    if is_chunked(y):
        s = 1 if sample.weights is None else sample.weights
        totals = np.asarray(np.stack([(s * (y == k)).sum() for k in range(len(sample.labels))]))
    elif sample.weights is None and len(sample.labels) == 2:  # ten times quicker than bincount
        totals = np.array([len(sample.y) - (ones := np.count_nonzero(sample.y)), ones])
    else:
        totals = np.bincount(sample.y, sample.weights, len(sample.labels))
    if class_weight is None:
        return sample.weights, np.flatnonzero(totals)
    if class_weight == "balanced":  # every class gets an equal share of the total weight
        factors = totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
    else:
        factors = np.array([class_weight.get(label, 1) for label in sample.labels.tolist()], float)
    by_row = y.map_blocks(factors.take, meta=factors[:0]) if is_chunked(y) else factors[y]
    weights = by_row * (1.0 if sample.weights is None else sample.weights)
    return weights, np.flatnonzero(factors * totals)

"""Reads X and the data of its rows together, from memory or from Dask arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from erm_dual import checks
from erm_dual.arrays import Floats, is_chunked
from erm_dual.canonical.row_data import RowData
from erm_dual.errors import InputError
from erm_dual.kernels import Kernel
from erm_dual.losses import Loss
from erm_dual.sources.design import as_rows


def paired(X: Any, **vectors: Any) -> list[Any]:
    """X and the vectors, with rows that correspond by position, as rows in memory always do."""
    if not (is_chunked(X) or any(map(is_chunked, vectors.values()))):
        return [X, *vectors.values()]
    from erm_dual.chunked import pairing  # Dask is an extra

    return pairing.paired(X, vectors)


def read_data(
    X: Any, y: Any, weights: Any, offset: Any, loss: Loss, intercept: bool, kernel: Kernel | None
) -> tuple[Any, RowData, NDArray[Any] | None]:
    """The source of rows, their data, and the two classes if the loss takes labels."""
    X, y, weights, offset = paired(X, y=y, sample_weight=weights, offset=offset)
    design: Any
    if is_chunked(X):
        from erm_dual.chunked.reading import read_chunks  # Dask is an extra

        design, rows, classes, seen, counted = read_chunks(X, y, weights, offset, loss)
    else:
        design = as_rows(X, kernel)
        rows, classes = _row_data(design.n, y, weights, offset, loss)
        seen, counted = rows.y, rows.y if weights is None else rows.y[rows.weights > 0]
    _check_targets(seen, counted, loss, intercept)
    return design, rows, classes


def _row_data(
    n: int, y: Any, weights: Any, offset: Any, loss: Loss
) -> tuple[RowData, NDArray[Any] | None]:
    y, classes = checks.signs(y, n) if loss.classification else (checks.vector("y", y, n), None)
    offset = None if offset is None else checks.vector("offset", offset, n)
    if weights is None:
        return RowData(y, np.ones(n), offset, float(n)), classes
    weights = checks.sample_weights(weights, n)
    return RowData(y, weights, offset, float(weights.sum())), classes


def _check_targets(seen: Floats, counted: Floats, loss: Loss, intercept: bool) -> None:
    """Given the targets or their extremes: of all rows, and of those with positive weight."""
    if not loss.classification:
        checks.require_not_tiny("y", counted)
    elif intercept and abs(counted.sum()) == len(counted):
        cause = "y has only one class"
        if abs(seen.sum()) < len(seen):
            cause = "sample_weight: only one class has positive sample weight"
        raise InputError(f"{cause}, so an intercept would run off to infinity")
    loss.check_targets(counted, intercept)

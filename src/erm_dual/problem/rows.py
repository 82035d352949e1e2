"""Reads X, y and the weights together, from memory or from Dask arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, is_chunked
from erm_dual.kernels import Kernel
from erm_dual.problem import checks
from erm_dual.problem.design import Design, as_rows


class Data(NamedTuple):
    design: Design
    y: Floats
    classes: NDArray[Any] | None
    weights: Floats
    total_weight: float
    seen: Floats  #: the targets, or at least their extremes
    counted: Floats  #: likewise, of the rows of positive weight


def paired(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """The three, with rows that correspond by position. In memory they are taken to do so."""
    if not any(map(is_chunked, (X, y, sample_weight))):
        return [X, y, sample_weight]
    from erm_dual.chunked import reading  # Dask is an extra

    return reading.paired(X, {"y": y, "sample_weight": sample_weight})


def read_data(
    X: Any, y: Any, sample_weight: Any, classification: bool, kernel: Kernel | None
) -> Data:
    X, y, sample_weight = paired(X, y, sample_weight)
    if is_chunked(X):
        from erm_dual.chunked.reading import read_chunks  # Dask is an extra

        return read_chunks(X, y, sample_weight, classification)
    design = as_rows(X, kernel)
    n = design.n
    targets, classes = checks.signs(y, n) if classification else (checks.vector("y", y, n), None)
    if sample_weight is None:
        return Data(design, targets, classes, np.ones(n), float(n), targets, targets)
    weights = checks.sample_weights(sample_weight, n)
    total, counted = float(weights.sum()), targets[weights > 0]
    return Data(design, targets, classes, weights, total, targets, counted)

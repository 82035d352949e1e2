"""Checks every block of X, y and the weights, in one round."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Matrix, is_chunked
from erm_dual.chunked.design import ChunkedDesign, known_shape, resident
from erm_dual.chunked.pairing import paired
from erm_dual.chunked.rounds import add_up
from erm_dual.errors import InputError
from erm_dual.problem import checks
from erm_dual.problem.blocks import Largest
from erm_dual.problem.design import as_design, require_matrix
from erm_dual.problem.rows import Data

__all__ = ["paired", "read_chunks"]

#: More distinct labels than this are not kept: two is all that a loss takes.
_MOST_LABELS = 6


@dataclass(frozen=True)
class _Targets:
    """Distinct labels, or the two extremes of a regression's targets."""

    values: NDArray[Any]
    are_labels: bool

    @classmethod
    def of(cls, y: NDArray[Any], are_labels: bool) -> _Targets:
        if are_labels:
            return cls(checks.sorted_labels(checks.label_array(y))[:_MOST_LABELS], True)
        return cls(np.array([y.min(), y.max()]) if len(y) else y, False)

    def __add__(self, other: _Targets) -> _Targets:
        return self.of(np.concatenate([self.values, other.values]), self.are_labels)


def read_chunks(X: Any, y: Any, sample_weight: Any, classification: bool) -> Data:
    X = known_shape(X)
    require_matrix("X", X.shape)
    design = ChunkedDesign(resident(X.rechunk({1: -1})))
    if classification:
        y = design.chunked(y if is_chunked(y) else checks.label_array(y), "y")
    else:
        y = design.aligned(y, "y")
    arrays = [design.matrix, y]
    if sample_weight is None:
        weights = da.ones(design.n, chunks=design.matrix.chunks[:1])
        design.recipes[weights.name] = y, _ones
    else:
        arrays.append(weights := design.aligned(sample_weight, "sample_weight"))
    found = add_up(partial(_inspect, classification), arrays)
    total, column_sums, target_sum, squares, longest, sparse_blocks, seen, counted = found
    checks.require_some_weight(total)
    vars(design).update(is_sparse=sparse_blocks > 0, magnitudes=(squares, longest.value))
    design.mean, design.mean_target = column_sums / total, target_sum / total
    if not classification:
        design.target_range = tuple(counted.values)
        return Data(design, y, None, weights, total, seen.values, counted.values)
    signs, classes = checks.signs(seen.values, len(seen.values))
    encode = partial(_signs, seen.values[signs > 0])
    design.target_range = (-1.0, 1.0)
    targets = y.map_blocks(encode, meta=np.empty(0))
    design.recipes[targets.name] = y, encode
    return Data(design, targets, classes, weights, total, signs, encode(counted.values))


def _ones(y: NDArray[Any]) -> Floats:
    return np.ones(len(y))


def _signs(positive: NDArray[Any], labels: NDArray[Any]) -> Floats:
    return np.where(labels == positive[0], 1.0, -1.0) if len(positive) else -np.ones(len(labels))


def _inspect(
    classification: bool, first: int, X: Matrix, y: NDArray[Any], given: Floats | None = None
) -> tuple[Any, ...]:
    design, weights = as_design(X, first_row=first), _ones(y) if given is None else np.array(given)
    if not len(y) == len(weights) == design.n:
        raise InputError(f"the block of X from row {first} is not as long as its chunks say")
    if y.dtype.kind == "f":
        checks.require_finite("y", y, first)
    checks.require_weights(weights, first)
    squares, longest = design.magnitudes
    seen = _Targets.of(y, classification)
    return (
        float(weights.sum()),
        design.combine(weights),
        0.0 if classification else float(weights.dot(y)),
        squares,
        Largest(longest),
        int(design.is_sparse),
        seen,
        seen if weights.all() else _Targets.of(y[weights > 0], classification),
    )

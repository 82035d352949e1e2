"""Checks every block of X and of its row data, in one round."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from erm_dual import checks
from erm_dual.arrays import Floats, Matrix, is_chunked
from erm_dual.canonical.row_data import RowData
from erm_dual.chunked.design import ChunkedDesign, known_shape, resident
from erm_dual.chunked.rounds import add_up
from erm_dual.errors import InputError
from erm_dual.losses import Loss
from erm_dual.sources.design import as_design, require_matrix
from erm_dual.sources.source import Largest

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


def read_chunks(
    X: Any, y: Any, sample_weight: Any, offset: Any, loss: Loss
) -> tuple[ChunkedDesign, RowData, NDArray[Any] | None, Floats, Floats]:
    """The source, the row data and the classes. Then the distinct labels or the extreme targets,
    first of all rows and then of those with positive weight.
    """
    X = known_shape(X)
    require_matrix("X", X.shape)
    design = ChunkedDesign(resident(X.rechunk({1: -1})))
    if loss.classification:
        y = design.chunked(y if is_chunked(y) else checks.label_array(y), "y")
    else:
        y = design.aligned(y, "y")
    given = {"sample_weight": sample_weight, "offset": offset}
    given = {name: design.aligned(v, name) for name, v in given.items() if v is not None}
    job = partial(_inspect, loss.classification, list(given))
    total, sums, squares, longest, sparse_blocks, seen, counted = add_up(
        job, [design.matrix, y, *given.values()]
    )
    checks.require_some_weight(total)
    design.is_sparse, design.magnitudes = sparse_blocks > 0, (squares, longest.value)
    design.mean, (design.mean_target, design.mean_offset) = np.split(sums / total, [design.d])
    if (weights := given.get("sample_weight")) is None:
        weights = da.ones(design.n, chunks=design.matrix.chunks[:1])
        design.recipes[weights.name] = y, _ones
    rows = RowData(y, weights, given.get("offset"), total)
    if not loss.classification:
        return design, rows, None, seen.values, counted.values
    signs, classes = checks.signs(seen.values, len(seen.values))
    encode = partial(_signs, seen.values[signs > 0])
    targets = y.map_blocks(encode, meta=np.empty(0))
    design.recipes[targets.name] = y, encode
    return design, rows._replace(y=targets), classes, signs, encode(counted.values)


def _ones(y: NDArray[Any]) -> Floats:
    return np.ones(len(y))


def _signs(positive: NDArray[Any], labels: NDArray[Any]) -> Floats:
    return np.where(labels == positive[0], 1.0, -1.0) if len(positive) else -np.ones(len(labels))


def _inspect(
    classification: bool, names: list[str], first: int, X: Matrix, y: NDArray[Any], *given: Floats
) -> tuple[Any, ...]:
    design, named = as_design(X, first_row=first), dict(zip(names, given, strict=True))
    weights, offset = (
        np.array(named.get("sample_weight", _ones(y))),
        named.get("offset", 0 * _ones(y)),
    )
    if not len(y) == len(weights) == len(offset) == design.n:
        raise InputError(f"the block of X from row {first} is not as long as its chunks say")
    checks.require_finite("offset", offset, first)
    if y.dtype.kind == "f":
        checks.require_finite("y", y, first)
    checks.require_weights(weights, first)
    squares, longest = design.magnitudes
    seen = _Targets.of(y, classification)
    return (
        float(weights.sum()),
        np.append(
            design.combine(weights), [0 if classification else weights @ y, weights @ offset]
        ),
        squares,
        Largest(longest),
        int(design.is_sparse),
        seen,
        seen if weights.all() else _Targets.of(y[weights > 0], classification),
    )

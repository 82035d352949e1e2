"""The storage interface of every kernel: the entries of one row, dense or CSR."""

from typing import Any, NamedTuple

import numpy as np
from numba import types, uint64

from erm_dual.arrays import Floats
from erm_dual.compiled.intrinsics import prefetch
from erm_dual.compiled.jit import compiled_form_of, helper


class Rows(NamedTuple):
    """The matrix with entries (x_ij - centre_j) * scale_j, over the caller's own memory.

    A field that is None costs nothing: Numba compiles each combination apart. Positions are
    unsigned, because Numba tests every signed index for a negative value.
    """

    values: Any  # flat, float32 or float64
    indices: Any  # CSR columns, or None for dense rows
    indptr: Any
    width: int
    centre: Floats | None = None  # dense rows only
    scale: Floats | None = None


def span(X: Rows, i: int) -> tuple[int, int]:
    """Where row i starts in X.values, and how many entries it has."""
    raise NotImplementedError("only compiled code can call this")


def column(X: Rows, start: int, k: int) -> int:
    """The column of entry k of the row that begins at `start`."""
    raise NotImplementedError("only compiled code can call this")


def pick(vector: Floats | float | None, j: int, default: float) -> float:
    """Entry j of a vector, a number that stands for all of its entries, or the default."""
    raise NotImplementedError("only compiled code can call this")


def _prefetch_optional(array: Any, position: int) -> None:
    raise NotImplementedError("only compiled code can call this")


def _is_dense(X: Any) -> bool:
    return isinstance(X.types[Rows._fields.index("indices")], types.NoneType)


@compiled_form_of(span)
def _span(X: Any, i: Any) -> Any:
    if _is_dense(X):
        return lambda X, i: (uint64(i) * uint64(X.width), uint64(X.width))

    def sparse(X: Rows, i: int) -> tuple[int, int]:
        start = uint64(X.indptr[uint64(i)])
        return start, uint64(X.indptr[uint64(i) + uint64(1)]) - start

    return sparse


@compiled_form_of(column)
def _column(X: Any, start: Any, k: Any) -> Any:
    if _is_dense(X):
        return lambda X, start, k: uint64(k)
    return lambda X, start, k: uint64(X.indices[start + uint64(k)])


@compiled_form_of(pick)
def _pick_by_type(vector: Any, j: Any, default: Any) -> Any:
    if isinstance(vector, types.NoneType):
        return lambda vector, j, default: default
    if isinstance(vector, types.Float):
        return lambda vector, j, default: vector
    return lambda vector, j, default: vector[j]


@compiled_form_of(_prefetch_optional)
def _prefetch_by_type(array: Any, position: Any) -> Any:
    if isinstance(array, types.NoneType):
        return lambda array, position: None
    return lambda array, position: prefetch(array, position)


@helper
def entry(X: Rows, start: int, k: int) -> tuple[int, float]:
    """The column and the float64 value of entry k of the row that begins at `start`."""
    j = column(X, start, k)
    value = np.float64(X.values[start + uint64(k)])
    return j, (value - pick(X.centre, j, 0.0)) * pick(X.scale, j, 1.0)


@helper
def row_dot(X: Rows, i: int, w: Floats) -> float:
    """x_i' w."""
    start, length = span(X, i)
    total = 0.0
    for k in range(length):
        j, x = entry(X, start, k)
        total += x * w[j]
    return total


@helper
def row_add(X: Rows, i: int, factor: float, w: Floats) -> None:
    """w += factor * x_i, in the precision of w."""
    (start, length), rounded = span(X, i), w.dtype.type
    for k in range(length):
        j, x = entry(X, start, k)
        w[j] += rounded(factor) * rounded(x)


@helper
def prefetch_row(X: Rows, i: int) -> None:
    """Start loading the head of row i; the hardware follows on from there."""
    start, length = span(X, i)
    for k in range(0, min(length, uint64(128)), 16):
        prefetch(X.values, start + uint64(k))
        prefetch(X.values, start + uint64(k + 8))
        _prefetch_optional(X.indices, start + uint64(k))

"""X as a Dask array, and each of its blocks as an ordinary problem."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import get_scheduler

from erm_dual.arrays import Floats, Indices, Matrix, is_chunked
from erm_dual.chunked.rounds import add_up
from erm_dual.errors import InputError
from erm_dual.problem import Problem, checks
from erm_dual.problem.design import Design, as_design
from erm_dual.problem.metric import Identity


class ChunkedDesign(Design):
    """Scores and other vectors over its rows are lazy Dask arrays, with its chunks."""

    def __init__(self, X: Any) -> None:
        self.matrix, (self.n, self.d) = X, X.shape
        self.work = self.entries = self.n * self.d
        # What reading the blocks found:
        self.is_sparse, self.mean = False, np.zeros(self.d)
        self.mean_target, self.target_range = 0.0, (0.0, 0.0)

    def __reduce__(self) -> tuple[Any, ...]:
        return ChunkedDesign, (self.matrix,), vars(self)

    def aligned(self, vector: Any, name: str = "alpha") -> Floats:
        array = self.chunked(
            vector if is_chunked(vector) else checks.real_array(name, vector), name
        )
        if array.dtype.kind not in "fiub":
            raise InputError(f"{name} must hold real numbers, not values of type {array.dtype}")
        aligned: Floats = array.astype(np.float64)
        return aligned

    def chunked(self, vector: Any, name: str) -> Any:
        """With X's chunks, whatever it holds."""
        array: Any = known_shape(vector) if is_chunked(vector) else np.asarray(vector)
        array = checks.one_each(name, array, self.n, "rows")
        chunks = self.matrix.chunks[:1]
        return resident(
            array.rechunk(chunks) if is_chunked(array) else da.from_array(array, chunks)
        )

    def scores(self, w: Floats, b: float = 0.0) -> Floats:
        lazy: Floats = self.matrix.map_blocks(_scores, w, b, drop_axis=1, meta=np.empty(0))
        return lazy

    def combine(self, c: Floats) -> Floats:
        total: Floats = add_up(_combination, [self.matrix, self.aligned(c)])[0]
        return total

    def take(self, rows: Indices | slice) -> Matrix:
        raise InputError("this needs the rows in memory, and they are Dask input")


def known_shape(collection: Any) -> Any:
    """A Dask array that knows its chunks' sizes, from any array or data frame of Dask's."""
    if hasattr(collection, "to_dask_array"):
        return collection.to_dask_array(lengths=True)
    return collection.copy().compute_chunk_sizes() if np.isnan(collection.size) else collection


def resident(array: Any) -> Any:
    """Data that `from_array` put in the graph itself would travel to a cluster in every round."""
    is_embedded = any(name.startswith("array-") for name in array.dask.layers)
    has_client = hasattr(get_scheduler(), "__self__")  # the local schedulers are plain functions
    return array.persist() if is_embedded and has_client else array


def _scores(X: Matrix, w: Floats, b: float) -> Floats:
    return as_design(X, checked=False).scores(w, b) if X.shape[0] else np.empty(0)


def _combination(first: int, X: Matrix, c: Floats) -> tuple[Floats]:
    return (as_design(X, checked=False).combine(_plain(c)),)


def _plain(vector: Floats) -> Floats:
    """As compiled code wants it. What comes over a network is read-only."""
    return np.require(vector, np.float64, ["C", "W"])


def over_blocks(problem: Problem, job: Callable[..., tuple[Any, ...]], *vectors: Any) -> Any:
    """One round: the sum of job(block, first row, *the vectors' blocks)."""
    arrays = [problem.X, problem.y, problem.sample_weight, *vectors]
    return add_up(partial(_run, job, _shared_fields(problem)), arrays)


def by_rows(problem: Problem, job: Callable[..., Floats], *vectors: Any) -> Floats:
    """The lazy vector whose blocks are job(block, 0, *the vectors' blocks)."""
    pairs = [part for v in (problem.y, problem.sample_weight, *vectors) for part in (v, "i")]
    task = partial(_run, job, _shared_fields(problem), 0)
    lazy: Floats = da.blockwise(
        task, "i", problem.X, "ij", *pairs, concatenate=True, align_arrays=False, meta=np.empty(0)
    )
    return lazy


def _shared_fields(problem: Problem) -> dict[str, Any]:
    """What a block needs to know. Of H that is only its null space."""
    names = ("loss", "intercept", "has_hard_margin", "total_weight", "kernel")
    return {name: getattr(problem, name) for name in names} | {"null": problem.metric.null}


def _run(
    job: Callable[..., Any], fields: dict[str, Any], first: int, X: Matrix, *vectors: Floats
) -> Any:
    """A block's weights are shares of the whole problem's total, so its risks add up."""
    if X.shape[0] == 0:
        return np.empty(0)
    y, s, *others = map(_plain, vectors)
    block, metric = object.__new__(Problem), Identity(X.shape[1])
    metric.null = fields["null"]
    vars(block).update(
        fields, design=as_design(X, checked=False), metric=metric, y=y, sample_weight=s
    )
    with np.errstate(all="ignore"):
        return job(block, first, *others)

"""X as a Dask array, and each of its blocks as an ordinary problem."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.base import get_scheduler

from erm_dual.arrays import Floats, Indices, Matrix, is_chunked, lazy_array
from erm_dual.chunked.rounds import add_up
from erm_dual.errors import InputError
from erm_dual.problem import Problem, blocks, checks
from erm_dual.problem.design import Design, as_design
from erm_dual.problem.metric import Identity


class ChunkedDesign(Design):
    """Scores and other vectors over its rows are lazy Dask arrays, with its chunks."""

    def __init__(self, X: Any) -> None:
        self.matrix, (self.n, self.d) = X, X.shape
        self.work = self.entries = self.n * self.d
        #: By a vector's name: another array, and the function that makes it from that one's blocks.
        self.recipes: dict[str, tuple[Any, Callable[[Any], Floats]]] = {}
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
        return _lazily(partial(_scores, w, b), self.matrix)

    def combine(self, c: Floats) -> Floats:
        total: Floats = add_up(_combination, [self.matrix, self.aligned(c)])[0]
        return total

    def take(self, rows: Indices | slice) -> Matrix:
        raise InputError("this needs the rows in memory, and they are Dask input")


def chunks_of(problem: Problem) -> ChunkedDesign:
    assert isinstance(problem.design, ChunkedDesign)
    return problem.design


def known_shape(collection: Any) -> Any:
    """`lazy_array`, with the sizes of its chunks."""
    array = lazy_array(collection)
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def resident(array: Any) -> Any:
    """Data that `from_array` put in the graph itself would travel to a cluster in every round.

    A NumPy operand, such as the columns' means, is in the graph too, but is far smaller than X.
    """
    if not hasattr(get_scheduler(), "__self__"):  # the local schedulers are plain functions
        return array
    held = (getattr(node, "value", node) for node in array.__dask_graph__().values())
    entries = sum(math.prod(x.shape) for x in held if isinstance(x, np.ndarray) or sp.issparse(x))
    return array.persist() if 2 * entries >= array.size else array


def _scores(w: Floats, b: float, X: Matrix) -> Floats:
    return as_design(X, checked=False).scores(w, b)


def _combination(first: int, X: Matrix, c: Floats) -> tuple[Floats]:
    return (as_design(X, checked=False).combine(_plain(c)),)


def _plain(vector: Floats) -> Floats:
    """As compiled code wants it. What comes over a network is read-only."""
    return np.require(vector, np.float64, ["C", "W"])


@blocks.over_blocks.register(ChunkedDesign)
def over_blocks(problem: Problem, job: Callable[..., tuple[Any, ...]], *vectors: Any) -> Any:
    """One round: the sum of job(block, first row, *the vectors' blocks)."""
    task, arrays = _task(problem, job)
    return add_up(task, [*arrays, *vectors])


@blocks.by_rows.register(ChunkedDesign)
def by_rows(problem: Problem, job: Callable[..., Floats], *vectors: Any) -> Floats:
    """The lazy vector whose blocks are job(block, 0, *the vectors' blocks)."""
    task, arrays = _task(problem, job)
    return _lazily(partial(task, 0), *arrays, *vectors)


def _task(problem: Problem, job: Callable[..., Any]) -> tuple[Callable[..., Any], list[Any]]:
    """A task that states its block's problem for the job, and the arrays that it needs for that.

    It encodes the labels and makes unit weights itself, which saves two tasks in three.
    """
    recipes = chunks_of(problem).recipes
    given: list[Any] = [problem.y, problem.sample_weight]
    (y, encode), (s, weigh) = (recipes.get(vector.name, (vector, None)) for vector in given)
    return partial(_run, job, _shared_fields(problem), (encode, weigh)), [problem.X, y, s]


def _lazily(task: Callable[..., Floats], X: Any, *vectors: Any) -> Floats:
    """A block of X arrives in a list of one. Letting Dask concatenate that would copy it."""
    pairs = [part for vector in vectors for part in (vector, "i")]
    unwrapped = partial(_unwrapped, task)
    lazy: Floats = da.blockwise(
        unwrapped, "i", X, "ij", *pairs, align_arrays=False, meta=np.empty(0)
    )
    return lazy


def _unwrapped(task: Callable[..., Floats], X: list[Matrix], *vectors: Floats) -> Floats:
    return task(X[0], *vectors) if X[0].shape[0] else np.empty(0)


def _shared_fields(problem: Problem) -> dict[str, Any]:
    """What a block needs to know. Of H that is only its null space."""
    names = ("loss", "intercept", "has_hard_margin", "total_weight", "kernel")
    return {name: getattr(problem, name) for name in names} | {"null": problem.metric.null}


def _run(
    job: Callable[..., Any],
    fields: dict[str, Any],
    makers: Sequence[Any],
    first: int,
    X: Matrix,
    *vectors: Floats,
) -> Any:
    """A block's weights are shares of the whole problem's total, so its risks add up."""
    y, s, *others = (_plain(make(v) if make else v) for v, make in zip_longest(vectors, makers))
    block, metric = object.__new__(Problem), Identity(X.shape[1])
    metric.null = fields["null"]
    vars(block).update(
        fields, design=as_design(X, checked=False), metric=metric, y=y, sample_weight=s
    )
    with np.errstate(all="ignore"):
        return job(block, first, *others)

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

from erm_dual import checks
from erm_dual.arrays import Floats, Matrix, is_chunked, lazy_array
from erm_dual.canonical import AnyForm, CanonicalForm
from erm_dual.canonical.metric import Identity
from erm_dual.canonical.penalty import WeightPenalty
from erm_dual.canonical.row_data import RowData
from erm_dual.chunked.rounds import add_up
from erm_dual.errors import InputError
from erm_dual.losses import Loss
from erm_dual.sources.design import as_design
from erm_dual.sources.source import Job, RowSource


class ChunkedDesign(RowSource):
    """Scores and other vectors over its rows are lazy Dask arrays, with its chunks."""

    in_memory = False

    def __init__(self, X: Any) -> None:
        self.matrix, (self.n, self.d) = X, X.shape
        self.work = self.entries = self.n * self.d
        #: By a vector's name: another array, and the function that makes it from that one's blocks.
        self.recipes: dict[str, tuple[Any, Callable[[Any], Floats]]] = {}
        # What reading the blocks found:
        self.is_sparse, self.mean = False, np.zeros(self.d)
        self.mean_target = self.mean_offset = 0.0
        self.magnitudes = 0.0, 0.0  # as in `Design`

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

    def add_up(self, problem: AnyForm, job: Job[tuple[Any, ...]], *vectors: Floats) -> Any:
        """It takes one round of tasks."""
        task, arrays = self._task(problem, job, vectors)
        return add_up(task, arrays)

    def by_rows(self, problem: AnyForm, job: Job[Floats], *vectors: Floats) -> Floats:
        """The vector is lazy, and its job is told that every block starts at row 0."""
        task, arrays = self._task(problem, job, vectors)
        return _lazily(partial(task, 0), *arrays)

    def by_rows_with_sums(
        self, problem: AnyForm, job: Job[tuple[Floats, tuple[Any, ...]]], *vectors: Floats
    ) -> tuple[Floats, Any]:
        vector = self.by_rows(problem, partial(_result, 0, job), *vectors)
        return vector, self.add_up(problem, partial(_result, 1, job), *vectors)

    def _task(
        self, problem: AnyForm, job: Job[Any], vectors: Sequence[Any]
    ) -> tuple[Callable[..., Any], list[Any]]:
        """A task that states its block's problem for the job, and the arrays that it needs.

        It encodes the labels and makes unit weights itself, which saves two tasks in three.
        """
        given: list[Any] = [vector for vector in problem.rows[:3] if vector is not None]
        arrays, makers = zip(*(self.recipes.get(v.name, (v, None)) for v in given), strict=True)
        state = partial(_block, problem.loss, problem.total_weight, problem.intercept)
        vectors = [vector if is_chunked(vector) else self.aligned(vector) for vector in vectors]
        return partial(_run, job, state, makers), [self.matrix, *arrays, *vectors]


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


def _result(which: int, job: Job[Any], *arguments: Any) -> Any:
    return job(*arguments)[which]


def _block(
    loss: Loss,
    total_weight: float,
    intercept: bool,
    X: Matrix,
    y: Floats,
    weights: Floats,
    offset: Floats | None = None,
) -> CanonicalForm:
    """Its weights are shares of the whole problem's total, so that the blocks' risks add up.

    A job concerns only the rows, so the penalty stays with the driver, and the block's is plain.
    """
    design, rows = as_design(X, checked=False), RowData(y, weights, offset, total_weight)
    return CanonicalForm(loss, design, rows, WeightPenalty(1.0, Identity(design.d)), intercept)


def _run(
    job: Job[Any],
    state: Callable[..., CanonicalForm],
    makers: Sequence[Any],
    first: int,
    X: Matrix,
    *vectors: Floats,
) -> Any:
    """The first vectors are the row data, one for each of the `makers`."""
    made = [_plain(make(v) if make else v) for v, make in zip_longest(vectors, makers)]
    with np.errstate(all="ignore"):
        return job(state(X, *made[: len(makers)]), first, *made[len(makers) :])

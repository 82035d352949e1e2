"""What prediction needs of a solution, and no more."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual import checks
from erm_dual.arrays import Floats, Matrix, is_chunked, lazy_array, sparse_if_stored_so
from erm_dual.errors import InputError
from erm_dual.kernels import Kernel, Linear, Precomputed
from erm_dual.losses import Loss
from erm_dual.problem import Problem
from erm_dual.problem.reading import paired
from erm_dual.runtime.threads import default_threads, using_threads
from erm_dual.sources.design import as_design, as_rows, require_matrix
from erm_dual.sources.expansion import Expansion
from erm_dual.sources.feature_maps import FeatureMap
from erm_dual.sources.gram import Gram


@dataclass(frozen=True, eq=False)
class Model:
    """f(x) = weights'x + intercept or, given `rows`, sum weights_i k(rows_i, x) + intercept.

    The linear and the precomputed kernel make models of the first kind.
    """

    weights: Floats
    intercept: float
    loss: Loss
    classes: NDArray[Any] | None = None  #: the labels that stand for -1 and +1
    feature_names: list[Any] | None = None
    kernel: Kernel | None = None
    rows: Matrix = None  #: the training rows whose coefficient is not 0, dense or CSR

    @classmethod
    def of(cls, problem: Problem, w: Floats, intercept: float) -> Model:
        """The model at a primal point, whose `w` is coef if the problem has a kernel."""
        kernel, rows, names = problem.kernel, None, problem.feature_names
        if isinstance(kernel, Precomputed):
            names = None
        elif isinstance(problem.design, Gram) and isinstance(kernel, Linear):
            w = FeatureMap(problem.design.data).weights(w)
        elif kernel is not None:
            used = np.flatnonzero(w) if w.any() else np.zeros(1, np.intp)
            w, rows = w[used], problem.X[used] * bool(w.any())  # w = 0 needs no real row
        return cls(w, intercept, problem.loss, problem.classes, names, kernel, rows)

    @property
    def columns(self) -> int:
        """How many a new row must have."""
        return len(self.weights) if self.rows is None else int(self.rows.shape[1])

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The scores f(x) + offset. A data frame's columns are matched by name."""
        if is_chunked(X):
            return self._by_blocks(self.decision_function, X, offset, np.dtype(float))
        X = sparse_if_stored_so(self._by_name(X))
        if self.kernel is not None and (texts := self.kernel.texts(X)) is not None:
            X = texts
        elif not sp.issparse(X):
            X = checks.real_array("X", X)
        require_matrix("X", X.shape)
        if X.shape[1] != self.columns:
            hint = ": one for each training row" * isinstance(self.kernel, Precomputed)
            raise InputError(
                f"X has {X.shape[1]} columns, but the problem had {self.columns}{hint}"
            )
        threads = using_threads(default_threads(), X.size if self.rows is None else math.inf)
        with threads, np.errstate(all="ignore"):
            return plus_offset(finite_scores(self._scores(X), X), offset)

    def _by_name(self, X: Any) -> Any:
        names = self.feature_names
        if names is None or not hasattr(X, "columns") or list(X.columns) == names:
            return X
        if missing := [name for name in names if name not in X.columns]:
            raise InputError(f"X lacks columns that the problem had: {missing}")
        return X[names]

    def _scores(self, X: Matrix) -> Floats:
        if self.kernel is not None and self.rows is not None:
            values = self._expansion.values(as_rows(X, self.kernel).matrix)
            return np.asarray(values[0] + self.intercept)
        if isinstance(X, np.ndarray) and X.flags.f_contiguous and X.dtype == np.float64:
            return np.asarray(X @ self.weights + self.intercept)  # as data frames are: no copy
        return as_design(X, checked=False).scores(self.weights, self.intercept)

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        if is_chunked(X):
            kind = np.dtype(float) if self.classes is None else self.classes.dtype
            return self._by_blocks(self.predict, X, offset, kind)
        return self.prediction(self.decision_function(X, offset))

    def _by_blocks(
        self, method: Callable[..., Any], X: Any, offset: Any, kind: np.dtype[Any]
    ) -> NDArray[Any]:
        """A lazy Dask array, for a Dask array of rows."""
        X, offset = (X, None) if offset is None else paired(X, offset=offset)
        X = lazy_array(self._by_name(X))
        if X.ndim != 2 or X.shape[1] != self.columns:
            raise InputError(f"X has shape {X.shape}, but the problem had {self.columns} columns")
        return lazily(method, np.empty(0, kind), X.rechunk({1: -1}), offset)

    def prediction(self, scores: Floats) -> NDArray[Any]:
        """Labels for a classification loss, the mean count for Poisson, else the scores."""
        if self.classes is None:
            return self.loss.prediction(scores)
        return self.classes[(scores > 0).astype(np.intp)]

    @cached_property
    def _expansion(self) -> Expansion:
        assert self.kernel is not None
        return Expansion(self.kernel, self.rows, self.weights[None])


def finite_scores(scores: Floats, X: Matrix) -> Floats:
    """A bad entry of X shows in its row's score, so only then need it be sought."""
    if not np.isfinite(scores).all():
        as_design(X)
        row = int(np.argwhere(~np.isfinite(scores))[0, 0])
        raise InputError(f"the score of X[{row}] overflows: that row is too large for this model")
    return scores


def plus_offset(scores: Floats, offset: Any) -> Floats:
    return scores if offset is None else scores + checks.vector("offset", offset, len(scores))


def lazily(method: Callable[..., Any], nothing: Any, X: Any, offset: Any) -> NDArray[Any]:
    """method(rows, offset) on each block of a Dask array. `nothing` is its result for no rows."""
    from erm_dual.chunked.design import ChunkedDesign, known_shape  # Dask is an extra

    offsets = []
    if offset is not None:
        X = known_shape(X)
        offsets = [ChunkedDesign(X).aligned(offset, "offset")[:, None]]
    shape = {"drop_axis": 1} if nothing.ndim == 1 else {"chunks": (X.chunks[0], nothing.shape[1])}
    task = partial(_on_block, method, nothing)
    lazy: NDArray[Any] = X.map_blocks(task, *offsets, meta=nothing, **shape)
    return lazy


def _on_block(
    method: Callable[..., Any], nothing: Any, rows: Any, offset: Any = None, block_id: Any = None
) -> Any:
    """A Dask task. Blocks may not know their lengths, so an error's row counts from its block's."""
    try:
        return method(rows, offset) if rows.shape[0] else nothing
    except InputError as error:
        raise InputError(f"within block {block_id[0]} of X: {error}") from None

"""What prediction needs of a solution, and no more."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Matrix, is_chunked
from erm_dual.compiled.threads import default_threads, using_threads
from erm_dual.errors import InputError
from erm_dual.kernels import Kernel, Linear, Precomputed
from erm_dual.kernels.matrix import KernelMatrix
from erm_dual.kernels.points import Points
from erm_dual.losses import Loss
from erm_dual.problem import Problem
from erm_dual.problem.design import as_design
from erm_dual.problem.gram import Gram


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
    def of(cls, problem: Problem, w: Floats, intercept: float) -> "Model":
        """The model at a primal point, whose `w` is coef if the problem has a kernel."""
        kernel, rows, names = problem.kernel, None, problem.feature_names
        if isinstance(kernel, Precomputed):
            names = None
        elif isinstance(problem.design, Gram) and isinstance(kernel, Linear):
            w = problem.design.data.exact_combination(w)
        elif kernel is not None:
            used = np.flatnonzero(w) if w.any() else np.zeros(1, np.intp)
            w, rows = w[used], problem.X[used]
        return cls(w, intercept, problem.loss, problem.classes, names, kernel, rows)

    @property
    def columns(self) -> int:
        """How many a new row must have."""
        return len(self.weights) if self.rows is None else int(self.rows.shape[1])

    def decision_function(self, X: Any) -> Floats:
        """The scores f(x). A data frame's columns are matched by name."""
        if is_chunked(X):
            return self._by_blocks(self.decision_function, X, np.dtype(float))
        names = self.feature_names
        if names is not None and hasattr(X, "columns") and list(X.columns) != names:
            if missing := [name for name in names if name not in X.columns]:
                raise InputError(f"X lacks columns that the problem had: {missing}")
            X = X[names]
        with using_threads(default_threads()):
            design = as_design(X)
            if design.d != self.columns:
                hint = ": one for each training row" * isinstance(self.kernel, Precomputed)
                raise InputError(
                    f"X has {design.d} columns, but the problem had {self.columns}{hint}"
                )
            if self.kernel is None or self.rows is None:
                return design.scores(self.weights, self.intercept)
            new = self.kernel.points(design.matrix, self._points)
            values = KernelMatrix(self.kernel, self._points, new)
            return values.combine(self.weights) + self.intercept

    def predict(self, X: Any) -> NDArray[Any]:
        if is_chunked(X):
            kind = np.dtype(float) if self.classes is None else self.classes.dtype
            return self._by_blocks(self.predict, X, kind)
        return self.prediction(self.decision_function(X))

    def _by_blocks(self, method: Callable[[Any], Any], X: Any, kind: np.dtype[Any]) -> NDArray[Any]:
        """A lazy Dask array, for a Dask array of rows."""
        X = X.to_dask_array() if hasattr(X, "to_dask_array") else X
        if X.ndim != 2 or X.shape[1] != self.columns:
            raise InputError(f"X has shape {X.shape}, but the problem had {self.columns} columns")
        nothing = np.empty(0, kind)
        lazy: NDArray[Any] = X.rechunk({1: -1}).map_blocks(
            lambda rows: method(rows) if rows.shape[0] else nothing, drop_axis=1, meta=nothing
        )
        return lazy

    def prediction(self, scores: Floats) -> NDArray[Any]:
        """Labels for a classification loss, the mean count for Poisson, else the scores."""
        if self.classes is None:
            return self.loss.prediction(scores)
        return self.classes[(scores > 0).astype(np.intp)]

    @cached_property
    def _points(self) -> Points:
        assert self.kernel is not None
        return self.kernel.points(self.rows)

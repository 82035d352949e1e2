"""The design matrix X: checked once, wrapped once, and not copied if it is C-ordered or CSR."""

import math
from bisect import bisect
from collections.abc import Callable
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual import checks, costs
from erm_dual.arrays import Floats, Indices, Matrix, sparse_if_stored_so
from erm_dual.compiled.rows import Rows
from erm_dual.errors import InputError
from erm_dual.kernels import Kernel
from erm_dual.runtime.threads import run_all, shares
from erm_dual.sources import products
from erm_dual.sources.source import RowSource


class Design(RowSource):
    """The rows x_i - centre of a C-ordered or CSR matrix, and their products with vectors."""

    def __init__(self, matrix: Matrix, centre: Floats | None = None) -> None:
        self.matrix = matrix
        self.n, self.d = matrix.shape
        self.is_sparse = not isinstance(matrix, np.ndarray)
        if self.is_sparse:
            values, indices, indptr = map(_read_only, (matrix.data, matrix.indices, matrix.indptr))
            self.rows = Rows(values, indices, indptr, self.d)
        else:
            self.rows = Rows(_read_only(matrix.reshape(-1)), None, None, self.d, centre)
        self.entries = len(self.rows.values)
        # SIMD makes a dense entry cheaper to read than a sparse one.
        self.work = self.entries // (1 if self.is_sparse else 3) + costs.ROW * self.n

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.matrix, self.rows.centre)

    def split(self, work: float | None = None) -> list[tuple[int, int]]:
        """Ranges of rows with equal work, one for each thread that a job is worth."""
        count = shares(self.work if work is None else work)
        if count == 1:
            return [(0, self.n)]
        cuts = [self.n * k // count for k in range(count + 1)]
        if self.is_sparse:
            indptr = self.rows.indptr
            for k in range(1, count):
                share = self.work * k // count
                cuts[k] = bisect(range(self.n), share, key=lambda i: int(indptr[i]) + costs.ROW * i)
        return list(pairwise(cuts))

    def map[R](self, kernel: Callable[..., R], *arguments: Any) -> list[R]:
        """kernel(rows, first, last, *arguments) over all the rows, in parallel."""
        parts = self.split()
        if len(parts) == 1:
            return [kernel(self.rows, 0, self.n, *arguments)]
        return run_all(lambda part: kernel(self.rows, *part, *arguments), parts)

    def scores(self, w: Floats, b: float = 0.0) -> Floats:
        out = np.empty(self.n)
        self.map(products.fill_scores, w, b, out)
        return out

    def combine(self, c: Floats) -> Floats:
        return reduce(np.add, self.map(products.combination, c))

    @cached_property
    def magnitudes(self) -> tuple[float, float]:
        """sum |x_i|^2, and a bound on each |x_i|^2, before any centring."""
        return products.magnitudes(self.rows)

    @property
    def mean_square_norm(self) -> float:
        if self.rows.centre is None:
            return self.magnitudes[0] / self.n
        return float(self.square_norms.sum()) / self.n

    @cached_property
    def square_norms(self) -> Floats:
        out = np.empty(self.n)
        self.map(products.fill_square_norms, out)
        return out

    def column_squares(self, weights: Floats) -> Floats:
        """sum weight_i x_ij^2, for each column."""
        return reduce(np.add, self.map(products.column_squares, weights))

    def subset(self, rows: Indices) -> Design:
        """These rows, in increasing order, packed together."""
        if len(rows) == self.n:
            return self
        return Design(
            self.matrix[rows] if self.is_sparse else self.matrix.take(rows, 0), self.rows.centre
        )

    def columns(self, columns: Indices) -> Design:
        """These columns, in increasing order, packed together."""
        if len(columns) == self.d:
            return self
        centre = None if self.rows.centre is None else self.rows.centre[columns]
        return Design(
            self.matrix[:, columns] if self.is_sparse else self.matrix.take(columns, 1), centre
        )

    def take(self, rows: Indices | slice) -> Matrix:
        """Some rows as a new float64 matrix, sparse if X is."""
        if self.is_sparse:
            return sp.csr_array(self.matrix[rows], dtype=np.float64, copy=True)
        centre = 0.0 if self.rows.centre is None else self.rows.centre
        return np.subtract(self.matrix[rows], centre, dtype=np.float64)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Kernels then cannot write to the caller's data, and compile once whoever owns it."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def _storage_type(dtype: np.dtype[Any]) -> type:
    return np.float32 if dtype == np.float32 else np.float64


def require_matrix(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        if shape[:1] == (0,) or len(shape) == 2:
            raise InputError(f"{name} has no {'columns' if shape[0] else 'rows'}")
        raise InputError(f"{name} must have two dimensions, rows by columns, not shape {shape}")


def as_design(X: Any, name: str = "X", first_row: int = 0, checked: bool = True) -> Design:
    """Check a dense or sparse matrix, a list of rows or a data frame, and wrap it.

    Its values need not be `checked` again if they have been before.
    """
    X = sparse_if_stored_so(X)
    sparse = type(X) is not np.ndarray and sp.issparse(X)
    matrix: Matrix = X if sparse else checks.real_array(name, X)
    require_matrix(name, matrix.shape)
    if sparse:
        design = _sparse_design(X, name)
    else:
        # Blocks that Dask receives start at any address. x86-64 and ARM64 read those as they are.
        design = Design(np.ascontiguousarray(matrix, _storage_type(matrix.dtype)))
    if checked and not design.magnitudes[0] < checks.LARGEST**2:
        row = int(np.argmax(np.nan_to_num(design.square_norms, nan=math.inf)))
        values = sp.csr_array(design.take(slice(row, row + 1))).toarray()[0]
        column = int(np.argmax(np.nan_to_num(np.abs(values), nan=math.inf)))
        raise InputError(
            f"{name}[{first_row + row}, {column}] is {checks.describe_bad(values[column])}"
        )
    return design


def as_rows(X: Any, kernel: Kernel | None, name: str = "X") -> Design:
    """`as_design`, or a column of texts if the kernel takes those. Only it can read them."""
    texts = None if kernel is None else kernel.texts(X)
    return as_design(X, name) if texts is None else Design(texts)


def _sparse_design(X: Any, name: str) -> Design:
    if X.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not values of type {X.dtype}")
    X = X.tocsr()
    if X.dtype != _storage_type(X.dtype):
        X = sp.csr_array((X.data.astype(np.float64), X.indices, X.indptr), X.shape)
    design = Design(X)
    structure = products.csr_structure(design.rows, design.n)
    if structure == products.MALFORMED:
        raise InputError(f"{name} is a damaged sparse matrix: its indices point outside it")
    if structure == products.DUPLICATES:
        X = X.copy()
        X.sum_duplicates()
        return Design(X)
    return design

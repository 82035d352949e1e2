"""The values of functions sum c_i k(x_i, .) at new rows."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import EPS, Floats, Indices, Matrix
from erm_dual.compiled.jit import kernel
from erm_dual.kernels import Kernel, Polynomial
from erm_dual.kernels.matrix import KernelMatrix
from erm_dual.kernels.points import Points
from erm_dual.sources.design import Design
from erm_dual.sources.feature_maps import FeatureMap, Monomials, cancels, few_monomials

#: The monomials of new rows are formed in blocks of about this many entries.
_BLOCK_ENTRIES = 2**18


class Expansion:
    """One function for each row of `coef`, which has a column for each of the `rows`."""

    def __init__(self, kernel: Kernel, rows: Matrix, coef: Matrix) -> None:
        self._kernel, self._rows, self._coef = kernel, rows, sp.csc_array(coef)

    def values(self, X: Matrix) -> Floats:
        """A row for each function, and a column for each row of X."""
        if self._explicit is None:
            return self._by_kernel(X)
        monomials, weights = self._explicit
        step = 1 + _BLOCK_ENTRIES // len(monomials.weights)
        blocks = (X[first : first + step] for first in range(0, X.shape[0], step))
        return np.hstack([weights @ monomials.features(block)[0].T for block in blocks])

    def _by_kernel(self, X: Matrix) -> Floats:
        """Each kernel value is computed once for all the functions."""
        coef, out = self._coef, np.zeros((self._coef.shape[0], X.shape[0]))
        starts, functions = (np.asarray(x, np.intp) for x in (coef.indptr, coef.indices))
        if coef.nnz:
            KernelMatrix(self._kernel, self._points, self._kernel.points(X, self._points)).compute(
                np.arange(coef.shape[1]),
                lambda tile, i, j: _add_tile(tile, starts[i:], functions, coef.data, j, out),
            )
        return out

    @cached_property
    def _points(self) -> Points:
        return self._kernel.points(self._rows)

    @cached_property
    def _explicit(self) -> tuple[Monomials, Floats] | None:
        """The monomials and each function's weights, if sums of kernel values would lose digits."""
        kernel, rows, coef = self._kernel, self._rows, self._coef.tocsr()
        if not (isinstance(kernel, Polynomial) and kernel.is_definite and coef.nnz):
            return None
        lengths = np.sqrt(kernel.diagonal(self._points))
        errors = EPS * kernel.degree * lengths.max() * (abs(coef) @ lengths)
        sample = self._by_kernel(rows[:: 1 + len(lengths) // 32])
        if not any(map(cancels, sample, errors, strict=True)):
            return None
        monomials = few_monomials(kernel, int(np.diff(coef.indptr).max()), rows.shape[1])
        if monomials is None:
            return None
        functions = (coef[[k]] for k in range(coef.shape[0]))
        weights = [
            FeatureMap(Design(rows[c.indices]), monomials).weights(c.data) for c in functions
        ]
        return monomials, np.array(weights)


@kernel
def _add_tile(
    tile: Floats, starts: Indices, functions: Indices, factors: Floats, first: int, out: Floats
) -> None:
    """Adds each row of the tile to the values, from `first` on, of the functions that use it."""
    for i in range(len(tile)):
        row = tile[i]
        for k in range(starts[i], starts[i + 1]):
            total, factor = out[functions[k], first:], factors[k]
            for j in range(len(row)):
                total[j] += factor * row[j]

"""Work on X that pays when many classes or folds share it: a sparse copy, or the Gram matrix."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Matrix
from erm_dual.estimators.parts import Sample
from erm_dual.estimators.table import Table
from erm_dual.kernels import Kernel, Linear, Polynomial, Precomputed
from erm_dual.sources.design import Design
from erm_dual.sources.gram import Gram

#: Rows are quicker to read as CSR if they are this long, and less than this share is nonzero.
_LONG, _SPARSE = 100, 0.25
#: A value that costs less than this, in entries read, is as quick to compute as to look up.
_LOOKUP_COST = 6
#: Polynomial values above this may need the kernel's explicit features, which a table lacks.
_LARGE = 1e6
#: The solve of a larger pair of classes computes little more than the rows of its support.
_SMALL_PAIR = 1600


class Shared(NamedTuple):
    """The X and kernel to train with, and the megabytes of cache that are left for the solves."""

    X: Matrix
    kernel: Kernel | None
    cache_size: float


def classes_share(sample: Sample, kernel: Kernel | None) -> bool:
    """Whether several problems read all of X or, being small, nearly all of their Gram matrices."""
    if sample.labels is None or not sample.is_multiclass:
        return False
    is_linear = kernel is None or isinstance(kernel, Linear)
    return is_linear or 2 * len(sample.y) / len(sample.labels) <= _SMALL_PAIR


def share(data: Design, kernel: Kernel | None, is_reused: bool, cache_size: float) -> Shared:
    """A precomputed kernel always becomes a `Table`, and any other if that pays and fits."""
    if kernel is None or isinstance(kernel, Linear):  # its problems are solved for w
        return Shared(_compressed(data.matrix) if is_reused else data.matrix, None, cache_size)
    if isinstance(kernel, Precomputed):
        gram = Gram.checked(data, kernel)
        table = Table(gram.matrix, gram.deficit)
        return Shared(table.row_numbers, table, cache_size)
    megabytes = 8e-6 * data.n**2
    if is_reused and megabytes <= 0.75 * cache_size:
        gram = Gram.checked(data, kernel)
        values = gram.values
        is_dear = (
            values.entry_cost >= _LOOKUP_COST or not kernel.thread_safe
        )  # as a function's calls are
        if is_dear and not (isinstance(kernel, Polynomial) and gram.diagonal.max() > _LARGE):
            table = Table(
                values.square(np.arange(data.n)), gram.deficit, kernel.precision(values.A)
            )
            return Shared(table.row_numbers, table, cache_size - megabytes)
    return Shared(data.matrix, kernel, cache_size)


def _compressed(X: Matrix) -> Matrix:
    """X, as CSR if it is mostly zeros. SciPy's own conversion takes three times as long."""
    n, d = X.shape
    if sp.issparse(X) or d < _LONG or (X[:: 1 + n // 200] != 0).mean() > _SPARSE:
        return X
    places = np.flatnonzero(X != 0)
    starts = places.searchsorted(d * np.arange(n + 1))
    index = np.int32 if max(len(places), d) < 2**31 else np.int64
    return sp.csr_array((X.take(places), (places % d).astype(index), starts.astype(index)), (n, d))

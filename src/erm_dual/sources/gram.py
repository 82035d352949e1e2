"""A kernel problem is the linear one with X := K, H := K and w := coef. This is that K."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from erm_dual import checks
from erm_dual.arrays import EPS, Floats, Indices, Matrix
from erm_dual.errors import InputError
from erm_dual.kernels import Kernel, Linear, Precomputed
from erm_dual.kernels.definiteness import check_definite, check_symmetric, rounded_sizes
from erm_dual.kernels.given import Function, Lookup
from erm_dual.kernels.matrix import KernelMatrix
from erm_dual.sources.design import Design
from erm_dual.sources.feature_maps import FeatureMap, cancels
from erm_dual.sources.source import RowSource

#: Products are recomputed once their updates have gathered this many times a fresh one's error.
_MOST_DRIFT = 30.0


class Gram(RowSource):
    """The matrix whose row i is k(x_i, x_1), ..., k(x_i, x_n). `matrix` is still X."""

    def __init__(self, data: Design, kernel: Kernel, deficit: float = 0.0) -> None:
        """`deficit` is that of `check_definite`, if rounding has made K indefinite."""
        self.deficit = deficit or kernel.deficit
        self.data, self.matrix, self.is_sparse = data, data.matrix, False
        self.n = self.d = data.n
        self.entries = self.work = data.n**2
        self.kernel = source = kernel.fitted(data.matrix)
        if isinstance(kernel, Precomputed):
            if data.n != data.d:
                raise InputError(
                    f"X must be the square Gram matrix for kernel='precomputed', not {data.n} x"
                    f" {data.d}"
                )
            source = Lookup(data.matrix.toarray() if data.is_sparse else data.matrix)
        points = source.points(data.matrix)
        self.values = KernelMatrix(source, points, points)
        self.diagonal = np.maximum(source.diagonal(points), 0.0)  # rounding can take it below
        if not self.diagonal.max() < checks.LARGEST:
            raise InputError(f"kernel: {self.kernel!r} overflows on X; scale X, or lower gamma")
        self._last: tuple[Floats, Floats, float] | None = None  # c, K c, and the sum of its terms

    @classmethod
    def checked(cls, data: Design, kernel: Kernel) -> Gram:
        """A proof needs one symmetric K, so mirror entries that differ give way to their mean."""
        if not isinstance(kernel, Precomputed):  # models take their rows from it, perhaps later
            data = Design(data.matrix.copy())
        gram = cls(data, kernel)
        source = gram.values.kernel
        if isinstance(source, Lookup) and not check_symmetric(source.K, np.arange(gram.n)):
            mean = np.add(source.K, source.K.T, dtype=np.float64, order="C")
            gram = cls(Design(np.multiply(mean, 0.5, out=mean)), kernel)
        if source.is_definite:
            return gram
        is_symmetric, gram.deficit = check_definite(gram.values)
        if isinstance(kernel, Function) and not is_symmetric:
            return cls(data, replace(kernel, both_ways=True), gram.deficit)
        return gram

    def __reduce__(self) -> tuple[type, tuple[Design, Kernel, float]]:
        return Gram, (self.data, self.kernel, self.deficit)

    @cached_property
    def deficits(self) -> Floats:
        """What each K_ii lacks for K to be definite."""
        return self.deficit * rounded_sizes(self.diagonal)

    def remembering(self, budget: float) -> Gram:
        """A copy for one solve. It caches rows, and gets each product by updating the last one.

        Solver and certificate share it, but only its own arithmetic ever writes to it.
        """
        other, K = copy.copy(self), self.values
        other.values = KernelMatrix(K.kernel, K.A, K.B, budget)
        other._last = np.zeros(self.n), np.zeros(self.n), 0.0
        return other

    @property
    def remembers(self) -> bool:
        return self._last is not None

    def forget(self) -> None:
        K = self.values
        self.values, self._last = KernelMatrix(K.kernel, K.A, K.B), None

    @cached_property
    def features(self) -> FeatureMap | None:
        """The kernel's explicit features, if they are few."""
        return FeatureMap.of(self.kernel, self.data)

    @cached_property
    def lengths(self) -> Floats:
        """sqrt(K_ii), so that |K_ij| <= lengths_i * lengths_j."""
        return np.sqrt(self.diagonal)

    @cached_property
    def _precision(self) -> float:
        return EPS * self.values.kernel.precision(self.values.A)

    def product(self, c: Floats) -> tuple[Floats, float]:
        """K c, and an e such that the rounding error of its entry i is about e * lengths_i."""
        if not isinstance(self.kernel, Linear):
            product, error = self._sum_of_rows(c)
            if self.features is None or not cancels(product, error * self.lengths.max()):
                return product, error
        assert self.features is not None
        w = self.features.weights(c)
        return self.features.design.scores(w), 2 * self._precision * float(np.linalg.norm(w))

    def _sum_of_rows(self, c: Floats) -> tuple[Floats, float]:
        size = float(np.abs(c).dot(self.lengths))
        if self._last is None:
            return self.values.combine(c), self._precision * size
        before, product, terms = self._last
        change = c - before
        terms += np.abs(change).dot(self.lengths)
        if np.count_nonzero(change) < np.count_nonzero(c) and terms <= _MOST_DRIFT * size:
            product = product + self.values.combine(change)
        else:
            product, terms = self.values.combine(c), size
        self._last = c.copy(), product, terms
        return product, self._precision * float(np.sqrt(size * terms))

    def finer_product(self, c: Floats) -> tuple[Floats, float]:
        """`product` afresh, and with the error that K |c| bounds, for a kernel that `decays`."""
        product, size = self.values.combine(c), float(np.abs(c).sum())
        reach = 10 * float(self.values.combine(np.abs(c)).max())  # exp(-x) is off by x roundings
        return product, self._precision * min(size, reach)

    def square_norm(self, c: Floats) -> float:
        """c'K c, for a c that is unlike the others, and so is not remembered."""
        if not isinstance(self.kernel, Linear):
            square = float(c.dot(self.values.combine(c)))
            error = self._precision * np.abs(c).dot(self.lengths) ** 2
            if self.features is None or error < 1e-6 * square:
                return square
        assert self.features is not None
        return float(np.sum(self.features.weights(c) ** 2))

    def scores(self, w: Floats, b: float = 0.0) -> Floats:
        return self.product(w)[0] + b

    def combine(self, c: Floats) -> Floats:
        return self.scores(c)

    def take(self, rows: Indices | slice) -> Matrix:
        K = self.values
        return KernelMatrix(K.kernel, K.A.take(rows), K.B).toarray()

    def subset(self, rows: Indices) -> Gram:
        """K over these rows and the same columns."""
        if isinstance(self.kernel, Precomputed):
            return Gram(Design(self.values.square(rows)), self.kernel, self.deficit)
        return Gram(self.data.subset(rows), self.kernel, self.deficit)

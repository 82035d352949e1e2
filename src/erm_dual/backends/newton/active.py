"""The Newton system through its active rows, for when d is too large to factor.

With c = s h on the rows where that is positive, eliminating b centres those rows at their
c-weighted mean m. For B = diag(sqrt(c)) (X - m) there remain two forms of one system:

    in w:         (ridge H + B'B) dw = -g
    in the rows:  (ridge I + B H^-1 B') u = -B H^-1 g,   dw = -H^-1 (g + B'u) / ridge
"""

from collections.abc import Callable

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.backends.linear_algebra import cholesky_solver, conjugate_gradients, descend
from erm_dual.canonical import CanonicalForm
from erm_dual.canonical.geometry import gram
from erm_dual.canonical.metric import Diagonal
from erm_dual.sources.design import Design


class ActiveSystem:
    def __init__(
        self,
        problem: CanonicalForm,
        design: Design,
        c: Floats,
        ridge: float,
        gradient: Floats,
        idle: float,
    ) -> None:
        self.metric, self.ridge = problem.metric, ridge
        rows = np.flatnonzero(c)
        self.design, c = design.subset(rows), c[rows]
        self.root, self.mass = np.sqrt(c), float(c.sum()) or idle
        self.g, self.g_b, self.mean = gradient[: design.d], 0.0, None
        if problem.intercept:
            self.g_b, self.mean = float(gradient[-1]), self.design.combine(c) / self.mass
            self.g = self.g - self.g_b * self.mean

    def times(self, w: Floats) -> Floats:
        """B w."""
        return self.root * self.design.scores(w, 0.0 if self.mean is None else -self.mean.dot(w))

    def transposed_times(self, u: Floats) -> Floats:
        """B'u."""
        product = self.design.combine(self.root * u)
        return product if self.mean is None else product - self.root.dot(u) * self.mean

    def direction(self, dw: Floats) -> Floats:
        if self.mean is None:
            return dw
        return np.append(dw, -self.g_b / self.mass - self.mean.dot(dw))

    def from_rows(self, u: Floats) -> Floats:
        return self.direction(self.metric.solve(self.g + self.transposed_times(u)) / -self.ridge)

    def solve_in_rows(self) -> Floats:
        """By Cholesky."""
        u = -self.times(self.metric.solve(self.g))
        if len(u) == 0:
            return self.from_rows(u)
        K = gram(self.design, self.metric)
        if self.mean is not None:
            means = K @ self.root**2 / self.mass
            K -= means[:, None]
            K -= means - means.dot(self.root**2) / self.mass
        K *= self.root
        K *= self.root[:, None]
        K.flat[:: len(K) + 1] += self.ridge
        return self.from_rows(cholesky_solver(K.copy)(u))

    def iterate(
        self, precision: float, floor: float, proceed: Callable[[int], bool]
    ) -> tuple[Floats, int]:
        """By CG, until the model's error is `precision` times its decrease, or below `floor`."""
        if self.design.n < self.design.d:
            return self._iterate_in_rows(precision, floor, proceed)
        diagonal = self.design.column_squares(self.root**2)
        if self.mean is not None:
            diagonal = np.maximum(diagonal - self.mass * self.mean**2, 0.0)
        diagonal += self.ridge * self.metric.diagonal
        # A stiff H preconditions better than any diagonal.
        stiff = (
            not isinstance(self.metric, Diagonal)
            and np.median(diagonal / self.metric.diagonal) < 10 * self.ridge
        )

        def apply(w: Floats) -> Floats:
            return self.ridge * self.metric.apply(w) + self.transposed_times(self.times(w))

        dw = np.zeros(self.design.d)
        steps = conjugate_gradients(
            apply, self.metric.solve if stiff else lambda r: r / diagonal, -self.g, dw
        )
        count = descend(
            steps,
            lambda r: r.dot(self.metric.solve(r)) / (2 * self.ridge),
            precision,
            floor,
            proceed,
        )
        return self.direction(dw), count

    def _iterate_in_rows(
        self, precision: float, floor: float, proceed: Callable[[int], bool]
    ) -> tuple[Floats, int]:
        norms = self.design.square_norms / self.metric.diagonal.mean()
        diagonal = self.ridge + self.root**2 * norms

        def apply(u: Floats) -> Floats:
            return self.ridge * u + self.times(self.metric.solve(self.transposed_times(u)))

        count = 0
        u, solved = np.zeros(self.design.n), self.metric.solve(self.g)
        decrease = self.g.dot(solved) / (2 * self.ridge)  # a bound, which falls to the true one
        steps = conjugate_gradients(apply, lambda r: r / diagonal, -self.times(solved), u)
        for count, (residual, gain) in enumerate(steps, 1):
            decrease -= gain / self.ridge
            error = residual.dot(residual) / (2 * self.ridge**2)
            if error < precision * abs(decrease) or not proceed(count):
                break
        return self.from_rows(u), count

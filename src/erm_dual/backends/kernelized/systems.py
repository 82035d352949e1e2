"""Solves (I + D (K + rho) D) u = v over the active rows, by Cholesky or preconditioned CG.

D is diagonal, and the constant rho stands for the intercept. Costs are in entries read.
"""

import math
from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np

from erm_dual import costs
from erm_dual.arrays import Floats, Indices
from erm_dual.backends.kernelized.part import Part, largest_dense
from erm_dual.backends.linear_algebra import Operator, cholesky_solver, conjugate_gradients
from erm_dual.backends.protocol import Run
from erm_dual.compiled.jit import kernel
from erm_dual.kernels.matrix import KernelMatrix
from erm_dual.runtime.threads import run_all, shares

_MOST_ITERATIONS = 1000
#: The low-rank factor grows in this many rounds.
_ROUNDS, _RANK = 5, 4


class Systems:
    def __init__(self, part: Part, run: Run) -> None:
        self.part, self.run = part, run
        self._largest = largest_dense(run.budget)
        self._iterations = 6.0  # that CG is expected to need

    def solve(self, rows: Indices, D: Floats, rho: float, v: Floats, error: float) -> Floats:
        """`error` is the squared residual at which CG may stop."""
        m, n = len(rows), len(self.part)
        direct = costs.factoring(m) if m <= self._largest else math.inf
        iteration = 0.6 * m * n + 2e5
        if (self._iterations + 10) * iteration < direct:  # with the preconditioner's cost
            limit = min(_MOST_ITERATIONS, direct / iteration)
            u, used = self._iterate(rows, D, rho, v, lambda k, left: k >= limit or left <= error)
            self._iterations = 1.5 * used
            if used < limit or direct == math.inf:
                return u

        def form() -> Floats:
            matrix: Floats = np.asarray(self.part.K.square(rows))
            _scale(matrix, D, rho)
            return matrix

        return cholesky_solver(form)(v) if m else v

    def _iterate(
        self, rows: Indices, D: Floats, rho: float, v: Floats, done: Callable[[int, float], bool]
    ) -> tuple[Floats, int]:
        def apply(u: Floats) -> Floats:
            c = np.zeros(len(self.part))
            c[rows] = D * u
            return np.asarray(u + D * (self.part.K.combine(c)[rows] + rho * c.sum()))

        u, count = np.zeros(len(rows)), 0
        steps = conjugate_gradients(apply, self._preconditioner(rows, D, rho), v, u)
        for count, (residual, _) in enumerate(steps, 1):
            if done(count, residual.dot(residual)) or self.run.time_left() <= 0:
                break
        return u, count

    def _preconditioner(self, rows: Indices, D: Floats, rho: float) -> Operator:
        """The inverse with F F' + diag(rest) in place of K, by Woodbury's identity."""
        F, rest = self._low_rank
        F = F if len(rows) == len(F) else F[rows]
        F[:, 0] = math.sqrt(rho)
        inverse = 1 / (1 + D * D * rest[rows])
        weights = D * np.sqrt(inverse)

        def share(part: Indices) -> Floats:
            total = np.zeros((F.shape[1], F.shape[1]))
            for chunk in np.array_split(part, 1 + len(part) // 1024):
                scaled = F[chunk] * weights[chunk, None]
                total += scaled.T @ scaled
            return total

        parts = np.array_split(np.arange(len(F)), shares(F.size * F.shape[1] / 25))
        core = reduce(np.add, run_all(share, parts)) + np.eye(F.shape[1])
        solve = cholesky_solver(core.copy)
        return lambda r: inverse * (r - D * (F @ solve((D * inverse * r) @ F)))

    @cached_property
    def _low_rank(self) -> tuple[Floats, Floats]:
        """F with F F' near K, and the diagonal that is left. Column 0 is spare, for rho.

        Cholesky with pivots drawn in proportion to that diagonal (Chen, Epperly, Tropp and Webber).
        """
        K, rest, n = self.part.K, self.part.diagonal * (self.part.s > 0), len(self.part)
        width = int(min(_RANK * math.sqrt(n), self._largest**2 / n) / _ROUNDS) + 1
        F, rank, rng = np.zeros((n, 1 + _ROUNDS * width)), 1, np.random.default_rng(0)
        floor = 1e-10 * rest.max()
        for _ in range(_ROUNDS):
            if not rest.max() > floor:
                break
            pivots = np.unique(rng.choice(n, width, p=rest / rest.sum()))
            known = F[pivots, :rank]
            values, vectors = np.linalg.eigh(K.square(pivots) - known @ known.T)
            kept = values > max(floor, 1e-6 * values[-1])
            _extend(F, rank, K, pivots, vectors[:, kept] / np.sqrt(values[kept]))
            new = F[:, rank : rank + kept.sum()]
            rest, rank = np.maximum(rest - np.einsum("ij,ij->i", new, new), 0), rank + new.shape[1]
        return F[:, :rank], rest


def _extend(F: Floats, rank: int, K: KernelMatrix, pivots: Indices, whitening: Floats) -> None:
    """Append to F what K's pivot columns have beyond F F', whitened."""
    new, known = F[:, rank : rank + whitening.shape[1]], F[pivots, :rank].T @ whitening

    def add(tile: Floats, i: int, j: int) -> None:
        columns = slice(j, j + tile.shape[1])
        new[columns] += tile.T @ whitening[i : i + len(tile)]
        if i == 0:
            new[columns] -= F[columns, :rank] @ known

    K.compute(pivots, add)


@kernel
def _scale(K: Floats, D: Floats, rho: float) -> None:
    """Overwrites K with I + D (K + rho) D."""
    for i in range(len(D)):
        row, factor = K[i], D[i]
        for j in range(len(D)):
            row[j] = factor * D[j] * (row[j] + rho)
        row[i] += 1.0

"""SDCA's own passes, on a block of rows whose Gram matrix K is at hand.

In the change of the scores, w = K dc, the block is a linear problem with X = I and H^-1 = K. One
more column of X holds the scores at the start, so that w needs no more digits than K has.

With an intercept, sum dc is fixed in the end, so K may be centred: K = K~ + m 1' + 1 m' - mu, where
m holds the means of its rows and mu is their mean. K~ has a smaller diagonal, which allows longer
steps. Then K dc = K~ dc + (m - mu) sum dc + m'dc, and the passes count the last term into b.
"""

import math

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.backends.kernelized.part import Part
from erm_dual.backends.sdca.passes import RELAXATION, run_passes
from erm_dual.backends.sdca.state import PERMUTATION, Sweep, fresh_progress, row_arrays
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.rows import Rows
from erm_dual.kernels.definiteness import typical

#: The square of the intercept's virtual column, over a typical K_ii, without and with centring.
_COLUMN, _CENTRED_COLUMN = 0.06, 0.15
#: The means are over every so many rows.
_STRIDE = 4


class Passes:
    """Moves the block's point. A float32 K is taken to be a scratch copy, and may be centred."""

    def __init__(self, block: Part, K: Matrix, seed: int) -> None:
        problem, n = block.problem, len(block)
        self._block, self._first_coef = block, block.coef
        self._means, diagonal, share = np.zeros(n), block.diagonal, _COLUMN
        if problem.intercept and K.dtype == np.float32:
            self._means, share = _centre(K), _CENTRED_COLUMN
            diagonal = np.maximum(K.diagonal(), 1e-4 * diagonal)
        elif K.dtype == np.float32:  # denormal entries would slow some processors tenfold
            K += np.float32(1e-20 * diagonal.max())
        column = share * typical(diagonal) or problem.penalty.lam if problem.intercept else 0.0
        arrays = row_arrays(block.s, diagonal, problem.loss_weight / RELAXATION, column)
        self._sweep = Sweep(
            block.y, block.s, problem.loss_weight, column, PERMUTATION, True, True, *arrays
        )
        self._progress = fresh_progress(block.b, seed)
        self._state = self._progress[0]
        self._state["balance"] = balance = problem.loss_weight * block.imbalance
        self._spread = self._means - self._means[::_STRIDE].mean()
        self._start = block.f - self._spread * balance
        values, columns = np.ones(2 * n), np.full(2 * n, n)
        values[1::2], columns[::2] = self._start, np.arange(n)
        self._X = Rows(values, columns, np.arange(0, 2 * n + 1, 2), n + 1)
        self._U, self._w = Rows(K.reshape(-1), None, None, n), np.zeros(n + 1, K.dtype)
        self._w[n] = 1.0

    @property
    def done(self) -> int:
        return int(self._state["passes"])

    @property
    def visits(self) -> int:
        return int(self._state["visits"])

    @property
    def moved(self) -> int:
        """How many multipliers the last pass changed."""
        return int(self._state["moved"])

    def advance(self, count: int) -> None:
        block, state = self._block, self._state
        rows = self._X, self._U, block.problem.code, self._sweep
        run_passes(*rows, self._progress, self._w, block.alpha, 0.0, self.done + count, math.inf)
        shift = float(self._means.dot(block.coef - self._first_coef))
        block.f = self._start + self._w[:-1] + self._spread * state["balance"] + shift
        block.b = float(state["b"]) - shift


@kernel
def _centre(K: Matrix) -> Floats:
    """Overwrites K with K~, and returns m."""
    n, count = len(K), len(range(0, len(K), _STRIDE))
    means, mean = np.zeros(n), 0.0
    for i in range(0, n, _STRIDE):
        row = K[i]
        for j in range(n):
            means[j] += row[j] * (1 / count)
    for i in range(0, n, _STRIDE):
        mean += means[i] / count
    offsets = np.empty(n, K.dtype)
    for j in range(n):
        offsets[j] = means[j] - mean / 2
    for i in range(n):
        row, offset = K[i], offsets[i]
        for j in range(n):
            row[j] -= offset + offsets[j]
    return means

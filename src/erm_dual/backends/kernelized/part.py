"""The dual over some of the rows, with the other multipliers held fixed.

Objective values here are S times those of P.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices
from erm_dual.canonical import KernelForm
from erm_dual.canonical.row_data import RowData
from erm_dual.compiled import loss_calls
from erm_dual.kernels.definiteness import typical
from erm_dual.kernels.matrix import KernelMatrix

#: The shares of the memory budget for whole rows of K, for rows cut down to those still in play,
#: and for each of the two dense matrices that a Newton step may hold.
ROW_SHARE, SHRUNK_SHARE, DENSE_SHARE = 0.7, 0.15, 0.07


def largest_dense(budget: float) -> int:
    """The side of a square matrix that the budget has room for."""
    return int(min(max(math.sqrt(DENSE_SHARE * budget / 8), 256), 4096))


@dataclass
class Part:
    problem: KernelForm
    K: KernelMatrix
    rows: RowData
    diagonal: Floats
    alpha: Floats
    f: Floats  #: the scores less b, from all the multipliers, the fixed ones too
    b: float
    fixed_sum: float = 0.0  #: of s alpha, over the other rows
    is_whole: bool = False

    @classmethod
    def whole(cls, problem: KernelForm, alpha: Floats, b: float) -> Part:
        gram = problem.design
        f = problem.scores(problem.recover(alpha))
        return cls(problem, gram.values, problem.rows, gram.diagonal, alpha, f, b, is_whole=True)

    def restricted(self, rows: Indices, budget: float = 0.0) -> Part:
        """To these rows, with a cache of `budget` bytes."""
        data, alpha = self.rows.take(rows), self.alpha[rows]
        K, fixed_sum = self.K.subset(rows, budget), self.imbalance - float(data.weights.dot(alpha))
        return Part(
            self.problem, K, data, self.diagonal[rows], alpha, self.f[rows], self.b, fixed_sum
        )

    def absorb(self, rows: Indices, part: Part) -> None:
        """Take over the point of a part that was restricted to these rows."""
        alpha = self.alpha.copy()
        alpha[rows] = part.alpha
        self.move_to(alpha, part.b)

    def move_to(self, alpha: Floats, b: float) -> None:
        before, self.alpha, self.b = self.coef, alpha, b
        if self.is_whole:  # K remembers this product, so the certificate need not repeat it
            self.f = self.problem.scores(self.coef)
        else:
            self.f = self.f + self.K.combine(self.coef - before)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def y(self) -> Floats:
        return self.rows.y

    @property
    def s(self) -> Floats:
        return self.rows.weights

    @cached_property
    def domain(self) -> tuple[Floats, Floats]:
        return loss_calls.bounds(self.problem.code, self.y)

    @cached_property
    def q(self) -> Floats:
        """Of each row's SDCA step."""
        return np.maximum(self.problem.loss_weight * self.s * self.diagonal, 1e-100)

    @cached_property
    def typical_square(self) -> float:
        return typical(self.diagonal)

    @property
    def typical_q(self) -> float:
        return max(self.problem.loss_weight * float(self.s.mean()) * self.typical_square, 1e-100)

    @property
    def coef(self) -> Floats:
        return self.problem.loss_weight * self.s * self.alpha

    @property
    def imbalance(self) -> float:
        return float(self.s.dot(self.alpha)) + self.fixed_sum if self.problem.intercept else 0.0

    @property
    def is_free(self) -> NDArray[np.bool_]:
        """Whether each multiplier is off its bounds and kinks. So large a q leaves it in place."""
        h = loss_calls.steps(self.problem.code, self.alpha, self.f + self.b, 1e100, self.y)[1]
        free: NDArray[np.bool_] = (h > 0) & (self.alpha != 0) & (self.s > 0)
        return free & (self.domain[0] < self.alpha) & (self.alpha < self.domain[1])

    def values(self) -> tuple[float, float]:
        """These rows' shares of P and of the gap."""
        return self.values_at(self.f + self.b, self.alpha, self.coef)

    def values_at(self, z: Floats, alpha: Floats, c: Floats) -> tuple[float, float]:
        problem = self.problem
        risk, gap = loss_calls.risk_and_gap(problem.code, z, alpha, self.y, self.s)
        penalty = 0.5 * float(c.dot(self.rows.minus_offset(z))) / problem.loss_weight
        if problem.has_hard_margin:  # the certificate will scale the point up to be feasible
            size = self.s.dot(np.abs(alpha)) or 1 / self.typical_q
            risk, gap = 0.0, gap + size * np.max((1 - self.y * z)[self.s > 0], initial=0.0)
        if problem.intercept:  # restoring the balance will cost up to this
            imbalance = float(self.s.dot(alpha)) + self.fixed_sum
            gap += 0.5 * problem.loss_weight * self.typical_square * imbalance**2
        return risk + penalty, gap

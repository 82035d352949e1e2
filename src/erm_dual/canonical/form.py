"""The canonical form, and the one place where its signs and scales are defined."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from erm_dual.arrays import Floats, Indices
from erm_dual.canonical.free_variables import FreeVariables
from erm_dual.canonical.metric import Metric
from erm_dual.canonical.penalty import KernelPenalty, Penalty, WeightPenalty
from erm_dual.canonical.row_data import RowData
from erm_dual.canonical.separable import Separable
from erm_dual.compiled import loss_calls
from erm_dual.losses import HardMargin, Loss
from erm_dual.losses.code import compile_loss
from erm_dual.runtime.threads import run_all, shares
from erm_dual.sources.compensated import exact_dot
from erm_dual.sources.design import Design
from erm_dual.sources.gram import Gram
from erm_dual.sources.source import Job, RowSource

#: The cached properties. A copy with other parts, or in another process, must derive them again.
_DERIVED = frozenset({"code", "domain", "free", "has_hard_margin"})


class Candidate(NamedTuple):
    """A point that a solver offers. It need not be feasible, and either half may be missing."""

    w: Floats | None = None  #: one for each column; with a kernel, coef
    intercept: float = 0.0  #: b
    alpha: Floats | None = None  #: one for each row


@dataclass(frozen=True, eq=False, repr=False)
class CanonicalForm[Source: RowSource = Design, G: Penalty = WeightPenalty]:
    """A loss, a source of rows x_i, their data (y_i, s_i, o_i), a penalty g, and perhaps b.

        P(w, b)  =  (1/S) sum s_i phi_i(x_i'w + b + o_i) + g(w)
        D(alpha) = -(1/S) sum s_i (phi_i*(-alpha_i) + alpha_i o_i) - g*((1/S) sum s_i alpha_i x_i)

    Each free variable adds an equality to the dual. The bare type `CanonicalForm` means a linear
    problem whose rows are a matrix in memory.
    """

    loss: Loss
    design: Source
    rows: RowData
    penalty: G  #: g, as a function of w: (lam/2) w'Hw + sum l1_j |w_j|, infinite outside the bounds
    intercept: bool

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def _replace(self, **parts: Any) -> Self:
        """A problem that shares everything but these parts, which are taken unchecked."""
        other = object.__new__(type(self))
        vars(other).update(self.__getstate__(), **parts)
        return other

    def with_metric(self, metric: Metric, **parts: Any) -> Self:
        return self._replace(penalty=replace(self.penalty, metric=metric), **parts)

    def with_separable(self, h: Separable | None) -> Self:
        return self._replace(penalty=replace(self.penalty, separable=h))

    def take(self: CanonicalForm, rows: Indices) -> CanonicalForm:
        """The problem on some of its rows, which must be in increasing order."""
        return self._replace(design=self.design.subset(rows), rows=self.rows.take(rows))

    @property
    def y(self) -> Floats:
        """The targets, with labels as -1 and +1."""
        return self.rows.y

    @property
    def sample_weight(self) -> Floats:
        return self.rows.weights

    @property
    def total_weight(self) -> float:
        return self.rows.total_weight

    @property
    def metric(self: CanonicalForm[Any]) -> Metric:
        return self.penalty.metric

    @property
    def loss_weight(self) -> float:
        """1 / (lam S), the factor of sum s_i phi_i when the objective is divided by lam."""
        return 1.0 / (self.penalty.lam * self.rows.total_weight)

    @cached_property
    def has_hard_margin(self) -> bool:
        return isinstance(self.loss, HardMargin)

    @cached_property
    def free(self) -> FreeVariables:
        return FreeVariables(self.intercept, self.penalty)

    @cached_property
    def code(self) -> loss_calls.LossCode:
        return compile_loss(self.loss)

    @cached_property
    def domain(self) -> tuple[Floats, Floats]:
        """The lower and upper bound of each alpha_i."""
        return loss_calls.bounds(self.code, self.y)

    def add_up(self, job: Job[tuple[Any, ...]], *vectors: Floats) -> Any:
        return self.design.add_up(self, job, *vectors)

    def by_rows(self, job: Job[Floats], *vectors: Floats) -> Floats:
        return self.design.by_rows(self, job, *vectors)

    def by_rows_with_sums(
        self, job: Job[tuple[Floats, tuple[Any, ...]]], *vectors: Floats
    ) -> tuple[Floats, Any]:
        return self.design.by_rows_with_sums(self, job, *vectors)

    def scores(self, w: Floats, b: float = 0.0) -> Floats:
        """X w + b + o."""
        return self.rows.plus_offset(self.design.scores(w, b))

    def risk(self, scores: Floats) -> float:
        """(1/S) sum s_i phi_i(z_i)."""
        return float(self.add_up(_risk, scores)[0])

    def conjugate_risk(self, alpha: Floats) -> float:
        """(1/S) sum s_i (phi_i*(-alpha_i) + alpha_i o_i)."""
        return float(self.add_up(_conjugate_risk, alpha)[0])

    def mean(self, weighted_sum: Callable[..., float], x: Floats) -> float:
        """For one block: a compiled sum over its rows, divided by S."""
        code, (y, s, _, total), count = self.code, self.rows, shares(5 * len(x))
        if count == 1:
            return weighted_sum(code, x, y, s) / total
        parts = list(zip(*(np.array_split(vector, count) for vector in (x, y, s)), strict=True))
        return sum(run_all(lambda part: weighted_sum(code, *part), parts)) / total

    def conjugate_mean(self, alpha: Floats) -> float:
        """`conjugate_risk`, for one block."""
        mean, offset = self.mean(loss_calls.conjugate_risk, alpha), self.rows.offset
        if offset is None or not mean < np.inf:
            return mean
        return exact_dot(self.rows.shares * alpha, offset, mean)

    def penalty_at(self, w: Floats, b: float, scores: Floats) -> float:
        """g(w), where the scores at (w, b) are known."""
        return self.penalty.given_products(w, lambda: self.rows.minus_offset(scores) - b)

    def value(self, w: Floats, b: float = 0.0) -> float:
        """P(w, b), with no allowance for rounding."""
        scores = self.scores(w, b)
        return self.risk(scores) + self.penalty_at(w, b, scores)

    def recover(self, alpha: Floats, near: Floats | None = None) -> Floats:
        """w(alpha), or with a kernel coef(alpha).

        What alpha leaves open is taken from the point `near`: the part along free directions, and
        mu where l1 or bounds meet an H that is not diagonal.
        """
        return self.penalty.recover(self.design, self.rows, alpha, near)


type KernelForm = CanonicalForm[Gram, KernelPenalty]
type AnyForm = CanonicalForm[Any, Any]


def _risk(block: CanonicalForm, first: int, scores: Floats) -> tuple[float]:
    return (block.mean(loss_calls.risk, scores),)


def _conjugate_risk(block: CanonicalForm, first: int, alpha: Floats) -> tuple[float]:
    return (block.conjugate_mean(alpha),)

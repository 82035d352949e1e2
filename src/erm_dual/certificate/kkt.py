"""The KKT conditions as named residuals, none of which depends on the units of the data.

For a feasible point stationarity and slackness are shares of the gap, which splits exactly as

    P - D = (lam/2) |w - w(alpha)|_H^2 + (1/S) sum s_i [phi_i(z_i) + phi_i*(-alpha_i) + alpha_i z_i]

plus h(w) + h*(mu) - mu'w, where h holds l1 and the bounds.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical import AnyForm
from erm_dual.certificate.certificate import BALANCE_TOLERANCE, Certificate
from erm_dual.compiled import loss_calls
from erm_dual.sources.gram import Gram
from erm_dual.text import Printable, table

_SHOWN, _LARGE_KERNEL = 5, 5000


@dataclass(frozen=True)
class Residual:
    """How far one condition is from holding, and the rows (columns, for w) most to blame."""

    value: float
    tolerance: float
    worst: tuple[int, ...] = ()

    @property
    def ok(self) -> bool:
        return self.value <= self.tolerance


@dataclass(frozen=True, repr=False)
class KKT(Printable, Mapping[str, Residual]):
    """The residuals, as attributes and by name."""

    primal_feasibility: Residual  #: the largest excess over a bound, or shortfall of a hard margin
    dual_feasibility: Residual  #: alpha's distance from its domain, over the largest |alpha|
    intercept_balance: Residual  #: |sum s alpha| / sum s |alpha|, if there is an intercept
    stationarity: Residual  #: (lam/2) |w - w(alpha)|_H^2 / P
    complementary_slackness: Residual  #: the mean Fenchel-Young gap of the rows, over P
    #: With lam = 0 or a singular H, the largest |N'(v - mu)| over the size of its terms. For a
    #: column that has l1 alone, it is the share by which |v_j| exceeds l1_j.
    free_direction_balance: Residual | None = None
    #: With l1 or bounds, (h(w) + h*(mu) - mu'w) / P, which is 0 if mu is a subgradient of h.
    penalty_slackness: Residual | None = None

    def __getitem__(self, name: str) -> Residual:
        residual: Residual | None = vars(self)[name]
        if residual is None:
            raise KeyError(name)
        return residual

    def __iter__(self) -> Iterator[str]:
        return (name for name, residual in vars(self).items() if residual)

    def __len__(self) -> int:
        return len(list(iter(self)))

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> list[str]:
        return [name for name, residual in self.items() if not residual.ok]

    def __str__(self) -> str:
        rows = [
            [
                name,
                f"{r.value:.1e}",
                f"{r.tolerance:.0e}",
                "ok" if r.ok else "FAILS",
                " ".join(map(str, r.worst)),
            ]
            for name, r in self.items()
        ]
        return table(["condition", "residual", "tolerance", "", "worst"], rows)


class Blame(NamedTuple):
    """The largest few entries of a vector, as (entry, index). Blocks of it can be added."""

    top: tuple[tuple[float, int], ...]

    @classmethod
    def of(cls, blame: Floats, first: int = 0) -> Blame:
        top = np.argpartition(-blame, min(_SHOWN, len(blame)) - 1)[:_SHOWN]
        return cls(()) + cls(tuple((float(blame[i]), first + int(i)) for i in top if blame[i] > 0))

    def __add__(self, other: Any) -> Blame:
        return Blame(tuple(sorted(self.top + other.top, key=lambda x: (-x[0], x[1]))[:_SHOWN]))

    @property
    def most(self) -> float:
        return self.top[0][0] if self.top else 0.0

    def residual(self, amount: float, scale: float, tolerance: float) -> Residual:
        return Residual(_ratio(amount, scale), tolerance, tuple(index for _, index in self.top))


class RowResiduals(NamedTuple):
    shortfall: Blame
    outside: Blame
    alpha: Blame
    young: Blame
    young_sum: float
    risk: float


def row_residuals(problem: AnyForm, scores: Floats, alpha: Floats) -> RowResiduals:
    return RowResiduals(*problem.add_up(_row_residuals, scores, alpha))


@np.errstate(all="ignore")
def _row_residuals(problem: AnyForm, first: int, scores: Floats, given: Floats) -> RowResiduals:
    weights = problem.rows.shares
    counted, alpha = weights > 0, np.clip(given, *problem.domain)
    losses, shortfall = loss_calls.values(problem.code, scores, problem.y), np.zeros(len(alpha))
    if problem.has_hard_margin:  # an infeasible row is reported once, here, not as an infinite loss
        shortfall, losses = np.maximum(1 - problem.y * scores, 0), shortfall
    young = weights * (
        losses + loss_calls.conjugates(problem.code, alpha, problem.y) + alpha * scores
    )
    faults = [np.where(counted, x, 0.0) for x in (shortfall, abs(given - alpha), abs(given), young)]
    shortfalls, outside, sizes, slack = (Blame.of(fault, first) for fault in faults)
    risk = float(weights[counted] @ losses[counted])
    return RowResiduals(shortfalls, outside, sizes, slack, float(faults[-1].sum()), risk)


@np.errstate(all="ignore")
def kkt_residuals(certificate: Certificate, tol: float) -> KKT:
    problem, primal, dual = certificate
    rows, error = row_residuals(problem, primal.scores, dual.alpha), primal.w - dual.w
    drift = _drift(certificate, error, tol)
    h, penalty, infeasible, slack = (
        problem.penalty.separable,
        certificate.penalty,
        rows.shortfall,
        None,
    )
    if h is not None and dual.mu is not None:
        slack = h.values(primal.w) + h.conjugates(dual.mu) - dual.mu * primal.w
        if (excess := np.abs(primal.w - h.clip(primal.w))).any():
            infeasible, penalty = Blame.of(excess), problem.penalty(h.clip(primal.w))
    objective = math.inf if certificate.is_perfect_fit else rows.risk + penalty
    return KKT(
        infeasible.residual(infeasible.most, 1.0, 0.0),
        rows.outside.residual(rows.outside.most, rows.alpha.most, 0.0),
        Residual(_ratio(abs(dual.imbalance), dual.size), BALANCE_TOLERANCE),
        Blame.of(drift).residual(drift.sum(), objective, tol),
        rows.young.residual(rows.young_sum, objective, tol),
        None
        if problem.penalty.is_strongly_convex
        else Residual(dual.free_imbalance, BALANCE_TOLERANCE),
        None if slack is None else Blame.of(slack).residual(slack.sum(), objective, tol),
    )


def _drift(certificate: Certificate, error: Floats, tol: float) -> Floats:
    """The terms of (lam/2) |error|_H^2. A negligible bound on them spares a pass over a large K."""
    problem, g = certificate.problem, certificate.problem.penalty
    if isinstance(problem.design, Gram) and len(error) > _LARGE_KERNEL:
        reach = np.abs(error) * np.sqrt(g.metric.diagonal)
        bound = g.lam / 2 * reach * reach.sum()
        if bound.sum() < 0.01 * tol * certificate.penalty:
            return np.asarray(bound)
    return np.asarray(g.lam / 2 * error * g.metric.apply(error))


def _ratio(amount: float, scale: float) -> float:
    if amount <= 0:
        return 0.0
    return float(amount / scale) if scale > 0 and amount < math.inf else math.inf

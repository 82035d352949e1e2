"""The KKT conditions as named residuals, none of which depends on the units of the data.

For a feasible point the last two are shares of the gap, which splits exactly as

    P - D = (lam/2) |w - w(alpha)|_H^2 + (1/S) sum s_i [phi_i(z_i) + phi_i*(-alpha_i) + alpha_i z_i]
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.certificate.certificate import BALANCE_TOLERANCE, Certificate
from erm_dual.compiled import loss_calls
from erm_dual.text import Printable, table

_SHOWN = 5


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

    primal_feasibility: Residual  #: the largest shortfall of a hard margin
    dual_feasibility: Residual  #: alpha's distance from its domain, over the largest |alpha|
    intercept_balance: Residual  #: |sum s alpha| / sum s |alpha|, if there is an intercept
    stationarity: Residual  #: (lam/2) |w - w(alpha)|_H^2 / P
    complementary_slackness: Residual  #: the mean Fenchel-Young gap of the rows, over P

    def __getitem__(self, name: str) -> Residual:
        residual: Residual = vars(self)[name]
        return residual

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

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


@np.errstate(all="ignore")
def kkt_residuals(certificate: Certificate, tol: float) -> KKT:
    problem, primal, dual = certificate
    weights = problem.sample_weight / problem.total_weight
    counted = weights > 0
    alpha = np.clip(dual.alpha, *problem.domain)
    losses = loss_calls.values(problem.code, primal.scores, problem.y)

    shortfall = np.zeros(len(alpha))
    if problem.has_hard_margin:  # an infeasible row is reported once, here, not as an infinite loss
        shortfall, losses = np.maximum(1 - problem.y * primal.scores, 0) * counted, shortfall
    outside = np.abs(dual.alpha - alpha) * counted
    young = losses + loss_calls.conjugates(problem.code, alpha, problem.y) + alpha * primal.scores
    young = np.where(counted, weights * young, 0.0)
    error = primal.w - dual.w
    drift = problem.lam / 2 * error * problem.metric.apply(error)

    objective = float(weights[counted] @ losses[counted]) + certificate.penalty
    if certificate.is_perfect_fit:
        objective = math.inf
    return KKT(
        _residual(shortfall.max(), 1.0, 0.0, shortfall),
        _residual(outside.max(), np.abs(dual.alpha[counted]).max(), 0.0, outside),
        Residual(_ratio(abs(dual.imbalance), dual.size), BALANCE_TOLERANCE),
        _residual(drift.sum(), objective, tol, drift),
        _residual(young.sum(), objective, tol, young),
    )


def _ratio(amount: float, scale: float) -> float:
    if amount <= 0:
        return 0.0
    return float(amount / scale) if scale > 0 and amount < math.inf else math.inf


def _residual(amount: float, scale: float, tolerance: float, blame: Floats) -> Residual:
    top = np.argpartition(-blame, min(_SHOWN, len(blame)) - 1)[:_SHOWN]
    worst = sorted((int(i) for i in top if blame[i] > 0), key=lambda i: (-blame[i], i))
    return Residual(_ratio(amount, scale), tolerance, tuple(worst))

"""The KKT conditions as named residuals, none of which depends on the units of the data.

For a feasible point stationarity and slackness are shares of the gap, which splits exactly as

    P - D = (lam/2) |w - w(alpha)|_H^2 + (1/S) sum s_i [phi_i(z_i) + phi_i*(-alpha_i) + alpha_i z_i]

plus h(w) + h*(mu) - mu'w, where h holds l1 and the bounds.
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

    primal_feasibility: Residual  #: the largest excess over a bound, or shortfall of a hard margin
    dual_feasibility: Residual  #: alpha's distance from its domain, over the largest |alpha|
    intercept_balance: Residual  #: |sum s alpha| / sum s |alpha|, if there is an intercept
    stationarity: Residual  #: (lam/2) |w - w(alpha)|_H^2 / P
    complementary_slackness: Residual  #: the mean Fenchel-Young gap of the rows, over P
    #: With a singular H, the largest |N'(v - mu)| over the size of its terms.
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

    h, penalty, slack = problem.separable, certificate.penalty, None
    feasibility = _residual(shortfall.max(), 1.0, 0.0, shortfall)
    if h is not None and dual.mu is not None:
        slack = h.values(primal.w) + h.conjugates(dual.mu) - dual.mu * primal.w
        if (excess := np.abs(primal.w - h.clip(primal.w))).any():
            feasibility = _residual(excess.max(), 1.0, 0.0, excess)
            penalty = problem.penalty(h.clip(primal.w))

    objective = float(weights[counted] @ losses[counted]) + penalty
    if certificate.is_perfect_fit:
        objective = math.inf
    return KKT(
        feasibility,
        _residual(outside.max(), np.abs(dual.alpha[counted]).max(), 0.0, outside),
        Residual(_ratio(abs(dual.imbalance), dual.size), BALANCE_TOLERANCE),
        _residual(drift.sum(), objective, tol, drift),
        _residual(young.sum(), objective, tol, young),
        None if problem.metric.null is None else Residual(dual.free_imbalance, BALANCE_TOLERANCE),
        None if slack is None else _residual(slack.sum(), objective, tol, slack),
    )


def _ratio(amount: float, scale: float) -> float:
    if amount <= 0:
        return 0.0
    return float(amount / scale) if scale > 0 and amount < math.inf else math.inf


def _residual(amount: float, scale: float, tolerance: float, blame: Floats) -> Residual:
    top = np.argpartition(-blame, min(_SHOWN, len(blame)) - 1)[:_SHOWN]
    worst = sorted((int(i) for i in top if blame[i] > 0), key=lambda i: (-blame[i], i))
    return Residual(_ratio(amount, scale), tolerance, tuple(worst))

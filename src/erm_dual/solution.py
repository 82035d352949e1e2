"""What a solve returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices
from erm_dual.certificate.certificate import Certificate
from erm_dual.certificate.kkt import KKT, kkt_residuals
from erm_dual.certificate.witness import Witness
from erm_dual.errors import Error
from erm_dual.files.saved import SavedSolution
from erm_dual.files.streams import FilePath
from erm_dual.model import Model
from erm_dual.problem import Problem
from erm_dual.runtime.threads import default_threads, using_threads
from erm_dual.text import Printable, table

Status = Literal["optimal", "infeasible", "not_converged"]


class Record(NamedTuple):
    """One point of a solve's history. An estimate is never given as a primal or dual value."""

    backend: str
    iteration: int  #: passes of SDCA, steps of Newton, or attempts of a conic solver
    seconds: float
    primal_value: float | None  #: at least P*, or None if the point was not evaluated
    dual_value: float | None  #: at most P*, or None if the point was not evaluated
    certified: bool  #: whether the certificate evaluated the point
    relative_gap: float  #: (P - D) / P if it did, and otherwise the backend's estimate of that
    passes: float  #: the rows that the native solvers have visited so far, over n


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Printable):
    """The best point found, and what the certificate proved about it.

    Objective values are on the scale of P, or on the textbook scale for an SVM constraint form.
    """

    status: Status  #: "optimal" or "infeasible" if that is proved, else "not_converged"
    problem: Problem
    certificate: Certificate
    tol: float  #: the relative gap that was asked for
    backend: str  #: the backend that produced the last point
    #: The backend's variants and fallbacks that were in use for that point, or "" for none.
    method: str
    iterations: int  #: how many that backend had made by then
    history: list[Record]  #: the backend's estimates and each certified point, in order
    witness: Witness | None  #: the proof, if the status is "infeasible"
    _screened: Indices  # rows whose optimal multiplier is proved to be 0

    @property
    def w(self) -> Floats | None:
        """None with a kernel."""
        return self.certificate.primal.w if self.problem.kernel is None else None

    @property
    def coef(self) -> Floats | None:
        """With a kernel, one per input row: f(x) = sum coef_i k(x_i, x) + b. Otherwise None."""
        return None if self.problem.kernel is None else self.certificate.primal.w

    @property
    def intercept(self) -> float:
        """b: 0 without an intercept, and the midpoint of its interval where it is not unique."""
        return self.certificate.primal.intercept

    @property
    def intercept_interval(self) -> tuple[float, float]:
        """The ends of the interval of b that is optimal with this w."""
        return self.certificate.primal.intercept_interval

    @property
    def alpha(self) -> Floats:
        """One dual-feasible multiplier per input row."""
        return self.certificate.dual.alpha

    @property
    def primal_value(self) -> float:
        """P at (w, b), rounded up by all that rounding could hide. It is at least P*."""
        return self.certificate.upper * self.problem.scale

    @property
    def dual_value(self) -> float:
        """D at alpha, rounded down by all that rounding could hide. It is at most P*."""
        return self.certificate.lower * self.problem.scale

    @property
    def gap(self) -> float:
        """P - D."""
        return self.primal_value - self.dual_value

    @property
    def relative_gap(self) -> float:
        """(P - D) / P, or 0 for a perfect fit."""
        return self.certificate.relative_gap

    @cached_property
    def kkt(self) -> KKT:
        """The residuals of the optimality conditions."""
        with using_threads(default_threads(), self.problem.design.work):
            return kkt_residuals(self.certificate, self.tol)

    @cached_property
    def support(self) -> Indices:
        """The rows with alpha != 0, less those whose multiplier the gap proves to be 0."""
        nonzero = self.alpha != 0
        if self.problem.is_chunked:  # a Dask array too, which must learn its length
            return np.flatnonzero(nonzero).compute_chunk_sizes()  # type: ignore[attr-defined, no-any-return]
        nonzero[self._screened] = False
        return np.flatnonzero(nonzero)

    @cached_property
    def dependent_columns(self) -> Indices:
        """The unpenalized columns that are dependent to within rounding, and were treated so."""
        with using_threads(default_threads(), self.problem.design.work):
            return self.problem.free.dependent_columns(self.problem)

    @cached_property
    def multipliers(self) -> dict[str, Floats]:
        """By name: "scores", or "margin" and "slack"; and with l1 or bounds, mu as "penalty"."""
        mu = self.certificate.dual.mu
        return self.problem.multipliers(self.alpha) | ({} if mu is None else {"penalty": mu})

    @cached_property
    def model(self) -> Model:
        """All that prediction needs."""
        if self.status == "infeasible":
            raise Error("the problem is infeasible, so there is no model; see the witness")
        return Model.of(self.problem, self.certificate.primal.w, self.intercept)

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The scores of new rows, plus any offsets. A data frame's columns are matched by name."""
        return self.model.decision_function(X, offset)

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """Labels for a classification loss, the mean count for Poisson, else the scores."""
        return self.model.predict(X, offset)

    def save(self, path: FilePath) -> None:
        """Write this solution, without its training data, to a file that `load` reads."""
        SavedSolution.of(self).save(path)

    @property
    def caveat(self) -> str:
        """A remark on the gap, if rounding alone rules out a proof."""
        hidden = self.certificate.rounding / (self.certificate.upper or 1.0)
        is_to_blame = self.status == "not_converged" and hidden > self.tol / 2
        return f", of which rounding accounts for {hidden:.1e}" * is_to_blame

    def __str__(self) -> str:
        headline = f"{self.status}: {self.problem!r}, by {self.backend}"
        if self.witness is not None:
            return f"{headline}\n{self.witness}"
        rows = [
            ["primal value", f"{self.primal_value:.10g}"],
            ["dual value", f"{self.dual_value:.10g}"],
            ["relative gap", f"{self.relative_gap:.1e} (tol {self.tol:g}){self.caveat}"],
            ["KKT conditions", "hold" if self.kkt.ok else "fail: " + ", ".join(self.kkt.failures)],
            ["support", f"{len(self.support)} of {len(self.alpha)} rows"],
        ]
        if self.problem.intercept:
            low, high = (f"{end:.4g}" for end in self.intercept_interval)
            interval = f", the midpoint of [{low}, {high}]" if low != high else ""
            rows.append(["intercept", f"{self.intercept:.6g}{interval}"])
        if len(columns := self.dependent_columns):
            listed = ", ".join(map(str, columns[:10])) + ", ..." * (len(columns) > 10)
            rows.append(["columns", f"{listed} are unpenalized, and were treated as dependent"])
        return f"{headline}\n{table([], rows)}"

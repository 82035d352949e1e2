"""What `certify` returns."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from erm_dual.arrays import Floats, is_chunked
from erm_dual.certificate.certificate import Certificate
from erm_dual.certificate.judge import Candidate
from erm_dual.certificate.kkt import KKT, Residual, kkt_residuals
from erm_dual.problem import Problem
from erm_dual.text import Printable, table
from erm_dual.validation.bracket import FINEST, Bracket, find_optimum, with_row_cache
from erm_dual.validation.diagnosis.digits import note_on_digits
from erm_dual.validation.diagnosis.inquiry import Diagnosis, diagnose
from erm_dual.validation.diagnosis.other_lam import implied_lam
from erm_dual.validation.verdict import VERDICTS, Bounds, Judgement, Verdict


@dataclass(frozen=True, repr=False, eq=False)
class Certification(Printable):
    """The verdict on an answer. All that the verdict does not need is found on first use."""

    answer: Candidate
    tol: float
    primal: Judgement | None  #: of (w, b), if w was given
    dual: Judgement | None  #: of alpha, if it was given
    bracket: Bracket  #: of P*, only as close as the verdict needed
    time_limit: float | None

    @property
    def problem(self) -> Problem:
        return self.bracket.problem

    @cached_property
    def reference(self) -> Bracket:
        """Our optimum, to tol / 20 or better."""
        known, accuracy = self.bracket, self.tol / 20
        if known.is_infeasible or not known.is_reached or known.accuracy <= max(accuracy, FINEST):
            return known
        return find_optimum(self.problem, accuracy, known.point, self.time_limit)

    @property
    def _judgements(self) -> dict[str, Judgement]:
        halves = {"w": self.primal, "alpha": self.dual}
        return {name: half for name, half in halves.items() if half is not None}

    @property
    def verdict(self) -> Verdict:
        """The worse of the verdicts on w and on alpha."""
        return max((half.verdict for half in self._judgements.values()), key=VERDICTS.index)

    @property
    def suboptimality(self) -> Bounds:
        """Bounds on (P(w, b) - P*) / P*; from alpha alone, on (P* - D(alpha)) / P*."""
        return next(iter(self._judgements.values())).suboptimality

    @property
    def absolute_suboptimality(self) -> Bounds:
        return next(iter(self._judgements.values())).absolute_suboptimality

    @property
    def optimal_value(self) -> Bounds:
        best, scale = self.reference, self.problem.scale
        return Bounds(float(scale * best.low), float(scale * best.high))

    @cached_property
    def kkt(self) -> KKT:
        """The residuals of the answer, with our optimum standing in for a half that it lacks."""
        _, primal, dual = self.reference.certificate
        primal = self.primal.certificate.primal if self.primal else primal
        dual = self.dual.certificate.dual if self.dual else dual
        # Their shares of the gap add up, and each half may use all of tol.
        tol = len(self._judgements) * self.tol
        return kkt_residuals(Certificate(self.problem, primal, dual), tol)

    @property
    def consistency(self) -> Residual | None:
        """How far w is from w(alpha), if both were given. It holds whenever both pass."""
        return self.kkt.stationarity if self.primal and self.dual else None

    @property
    def _w(self) -> Floats:
        if self.primal is not None:
            return self.primal.certificate.primal.w
        return self._judgements["alpha"].certificate.dual.w

    def _norm(self, w: Floats) -> float:
        return math.sqrt(max(self.problem.metric.square_norm(w), 0.0))

    @cached_property
    def distance(self) -> Bounds:
        """Bounds on |w - w*| in the norm of H or of the kernel; from alpha alone, for w(alpha)."""
        best = self.reference
        # By strong convexity, (lam/2) |w - w*|^2 <= P(w) - P* for our own w.
        radius = math.sqrt(2 * (best.high - best.low) / self.problem.lam)
        apart = self._norm(self._w - best.certificate.primal.w)
        return Bounds(max(apart - radius, 0.0), apart + radius)

    @cached_property
    def changed_predictions(self) -> int | None:
        """On how many rows of positive weight (w, b) and our optimum give different labels."""
        has_labels = bool((np.abs(self.problem.y) == 1).all())  # least squares on signs has too
        if self.primal is None or not has_labels or self.reference.high == math.inf:
            return None
        theirs, ours = self.primal.certificate.primal, self.reference.certificate.primal
        differs = (theirs.scores > 0) != (ours.scores > 0)
        return int(np.count_nonzero(differs & (self.problem.sample_weight > 0)))

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """Why a failing answer fails. It takes a few more solves."""
        if self.verdict != "fail" or self.reference.is_infeasible:
            return None
        return diagnose(self.reference, [*self._judgements.values()], self.tol, self.time_limit)

    @cached_property
    def lam_ratio(self) -> float:
        """An estimate, not a proof: the lam that suits the answer best, over the problem's."""
        cached = self.reference.of(with_row_cache(self.problem))
        return implied_lam(cached, self.answer, self.time_limit) / self.problem.lam

    @cached_property
    def notes(self) -> list[str]:
        notes = [half.remark for half in self._judgements.values() if half.remark]
        if self.verdict == "pass" or self.reference.is_infeasible:
            return notes
        if self.verdict == "undecided" and not self.reference.is_reached:
            low, high = self.optimal_value
            notes.append(f"P* could be bracketed no closer than [{low:.15g}, {high:.15g}]")
        elif self.verdict == "undecided":
            notes.append("the suboptimality is too close to tol to tell on which side it lies")
        for half in self._judgements.values():
            if half.verdict != "pass" and not is_chunked(half.given.alpha):
                notes += note_on_digits(self.reference, half.given, self.tol)
        return notes

    def as_dict(self) -> dict[str, Any]:
        """The attributes as plain numbers, text, lists and dictionaries."""
        names = ["verdict", "tol", "suboptimality", "absolute_suboptimality", "optimal_value"]
        plain = {name: getattr(self, name) for name in names}
        for name, half in (("primal", self.primal), ("dual", self.dual)):
            shown = ("verdict", "suboptimality", "absolute_suboptimality", "value")
            plain[name] = half and {key: getattr(half, key) for key in shown}
        residuals = {name: asdict(r) | {"ok": r.ok} for name, r in self.kkt.items()}
        plain |= {
            "distance": self.distance,
            "changed_predictions": self.changed_predictions,
            "consistency": self.consistency and residuals["stationarity"],
            "kkt": {"ok": self.kkt.ok} | residuals,
            "diagnosis": self.diagnosis and self.diagnosis.as_dict(),
            "notes": self.notes,
        }
        return with_plain_bounds(plain)

    def __str__(self) -> str:
        return f"{self.verdict} at tol={self.tol:g}: {self.problem!r}\n{self._details()}"

    def _details(self) -> str:
        rows = []
        for name, half in self._judgements.items():
            figure = "(P - P*) / P*" if name == "w" else "(P* - D) / P*"
            bounds = f"{half.suboptimality} (absolute: {half.absolute_suboptimality})"
            rows.append([name, f"{half.verdict}; {figure} is {bounds}"])
        if self.consistency:
            rows.append(["w, w(alpha)", "consistent" if self.consistency.ok else "inconsistent"])
        if self.reference.high < math.inf:
            size = self._norm(self.reference.certificate.primal.w)
            rows.append(["P*", f"{self.optimal_value.upper:.10g}"])
            rows.append(["|w - w*|", f"{self.distance}, where |w*| is {size:.3g}"])
        if self.changed_predictions is not None:
            counted = int(np.count_nonzero(self.problem.sample_weight))
            rows.append(["predictions", f"{self.changed_predictions} of {counted} differ"])
        lines = [table([], rows), *(f"Note: {note}." for note in self.notes)]
        lines += [f"Diagnosis: {self.diagnosis}"] if self.diagnosis else []
        return "\n".join([*lines, "", str(self.kkt)])


def with_plain_bounds(fields: dict[str, Any]) -> dict[str, Any]:
    """Each `Bounds`, at any depth, as the list [lower, upper]."""
    plain = {k: with_plain_bounds(v) if isinstance(v, dict) else v for k, v in fields.items()}
    return {name: list(v) if isinstance(v, Bounds) else v for name, v in plain.items()}

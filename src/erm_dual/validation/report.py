"""What `certify` returns."""

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical import Candidate
from erm_dual.certificate.certificate import Certificate, PrimalPoint
from erm_dual.certificate.kkt import KKT, Residual, kkt_residuals
from erm_dual.problem import Problem
from erm_dual.solving.row_cache import with_row_cache
from erm_dual.text import Printable, table
from erm_dual.validation.bracket import Bracket
from erm_dual.validation.diagnosis.digits import note_on_digits
from erm_dual.validation.diagnosis.hypothesis import Diagnosis
from erm_dual.validation.diagnosis.inquiry import diagnose
from erm_dual.validation.diagnosis.other_lam import implied_lam
from erm_dual.validation.verdict import VERDICTS, Bounds, Judgement, Verdict


@dataclass(frozen=True, repr=False, eq=False)
class Certification(Printable):
    """The verdict on an answer. All that the verdict does not need is found on first use."""

    answer: Candidate
    tol: float
    judgements: dict[str, Judgement]  #: of "w" with b, and of "alpha", whichever were given
    bracket: Bracket  #: of P*, only as close as the verdict needed
    #: The solver's own word that it did not finish, as a clause, if it gave one.
    reported_stop: str = field(default="", kw_only=True)

    @property
    def problem(self) -> Problem:
        return self.bracket.problem

    @cached_property
    def _best(self) -> Bracket:
        return self.bracket.narrowed(self.tol / 20)

    @property
    def primal(self) -> Judgement | None:
        """The judgement of (w, b), if w was given."""
        return self.judgements.get("w")

    @property
    def dual(self) -> Judgement | None:
        """The judgement of alpha, if it was given."""
        return self.judgements.get("alpha")

    @property
    def _first(self) -> Judgement:
        return next(iter(self.judgements.values()))

    def __bool__(self) -> bool:
        return self.verdict == "pass"  # so that `assert ed.certify(...)` checks something

    @property
    def verdict(self) -> Verdict:
        """The worse of the verdicts on w and on alpha."""
        return max((half.verdict for half in self.judgements.values()), key=VERDICTS.index)

    @property
    def suboptimality(self) -> Bounds:
        """Bounds on (P(w, b) - P*) / P*; from alpha alone, on (P* - D(alpha)) / P*."""
        return self._first.suboptimality

    @property
    def absolute_suboptimality(self) -> Bounds:
        """Bounds on the difference itself, on the scale that the problem reports."""
        return self._first.absolute_suboptimality

    @property
    def optimal_value(self) -> Bounds:
        """Bounds on P*, on the scale that the problem reports."""
        best, scale = self._best, self.problem.scale
        return Bounds(float(scale * best.low), float(scale * best.high))

    @cached_property
    def kkt(self) -> KKT:
        """The residuals of the answer, with our optimum standing in for a half that it lacks."""
        _, primal, dual = self._best.certificate
        for point in (half.point for half in self.judgements.values()):
            primal, dual = (point, dual) if isinstance(point, PrimalPoint) else (primal, point)
        # Their shares of the gap add up, and each half may use all of tol.
        tol = len(self.judgements) * self.tol
        return kkt_residuals(Certificate(self.problem, primal, dual), tol)

    @property
    def consistency(self) -> Residual | None:
        """How far w is from w(alpha), if both were given and lam > 0. It holds if both pass."""
        return self.kkt.stationarity if self.primal and self.dual and self.problem.lam else None

    def _norm(self, w: Floats) -> float:
        return math.sqrt(max(self.problem.penalty.metric.square_norm(w), 0.0))

    @cached_property
    def distance(self) -> Bounds:
        """Bounds on |w - w*| in the norm of H or of the kernel; from alpha alone, for w(alpha)."""
        best = self._best
        if self.problem.lam == 0:  # P is then not strongly convex, so its value does not locate w*
            return Bounds(0.0, math.inf)
        # By strong convexity, (lam/2) |w - w*|^2 <= P(w) - P* for our own w.
        radius = math.sqrt(2 * (best.high - best.low) / self.problem.lam)
        apart = self._norm(self._first.point.w - best.certificate.primal.w)
        return Bounds(max(apart - radius, 0.0), apart + radius)

    @cached_property
    def changed_predictions(self) -> int | None:
        """On how many rows of positive weight (w, b) and our optimum give different labels."""
        theirs, ours = self._first.point, self._best.certificate.primal
        has_labels = bool((np.abs(self.problem.y) == 1).all())  # least squares on signs has too
        if not (isinstance(theirs, PrimalPoint) and has_labels and ours.value < math.inf):
            return None
        differs = (theirs.scores > 0) != (ours.scores > 0)
        return int(np.count_nonzero(differs & (self.problem.sample_weight > 0)))

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """Why a failing answer fails. It takes a few more solves."""
        if self.verdict != "fail" or self._best.is_infeasible:
            return None
        return diagnose(self._best, [*self.judgements.values()], self.tol, self.reported_stop)

    @cached_property
    def lam_ratio(self) -> float:
        """An estimate, not a proof: the lam that suits the answer best, over the problem's."""
        with with_row_cache(self.problem) as cached:
            return implied_lam(self._best.of(cached), self.answer) / (self.problem.lam or 1.0)

    @cached_property
    def notes(self) -> list[str]:
        """Remarks on a constraint that is missed, on too few digits, or on being undecided."""
        notes = [half.remark for half in self.judgements.values() if half.remark]
        if self.verdict == "pass" or self._best.is_infeasible:
            return notes
        if self.verdict == "undecided" and not self._best.is_reached:
            low, high = self.optimal_value
            notes.append(f"P* could be bracketed no closer than [{low:.15g}, {high:.15g}]")
        elif self.verdict == "undecided":
            notes.append("the suboptimality is too close to tol to tell on which side it lies")
        for half in self.judgements.values():
            if half.verdict != "pass":
                notes += note_on_digits(self._best, half.given, self.tol)
        return notes

    def as_dict(self) -> dict[str, Any]:
        """The attributes as plain numbers, text, lists and dictionaries."""
        names = ["verdict", "tol", "suboptimality", "absolute_suboptimality", "optimal_value"]
        plain = {name: getattr(self, name) for name in names}
        shown = ("verdict", "suboptimality", "absolute_suboptimality", "value")
        for name, half in (("primal", self.primal), ("dual", self.dual)):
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
        for name, half in self.judgements.items():
            figure = "(P - P*) / P*" if name == "w" else "(P* - D) / P*"
            bounds = f"{half.suboptimality} (absolute: {half.absolute_suboptimality})"
            rows.append([name, f"{half.verdict}; {figure} is {bounds}"])
        if self.consistency:
            rows.append(["w, w(alpha)", "consistent" if self.consistency.ok else "inconsistent"])
        if self._best.high < math.inf:
            size = self._norm(self._best.certificate.primal.w)
            rows.append(["P*", f"{self.optimal_value.upper:.10g}"])
            if self.problem.lam:
                rows.append(["|w - w*|", f"{self.distance}, where |w*| is {size:.3g}"])
        if self.changed_predictions is not None:
            counted = int(np.count_nonzero(self.problem.sample_weight))
            rows.append(["predictions", f"{self.changed_predictions} of {counted} differ"])
        return "\n".join([table([], rows), *self.explanation(), "", str(self.kkt)])

    def explanation(self) -> list[str]:
        """The notes and the diagnosis as sentences, without a note that the diagnosis repeats."""
        diagnosis = f"Diagnosis: {self.diagnosis}" if self.diagnosis else ""
        notes = [f"Note: {note}." for note in self.notes if note not in diagnosis]
        return [*notes, diagnosis] if diagnosis else notes


def with_plain_bounds(fields: dict[str, Any]) -> dict[str, Any]:
    """Each `Bounds`, at any depth, as the list [lower, upper]."""
    plain = {k: with_plain_bounds(v) if isinstance(v, dict) else v for k, v in fields.items()}
    return {name: list(v) if isinstance(v, Bounds) else v for name, v in plain.items()}

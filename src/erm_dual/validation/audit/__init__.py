"""`audit`: certify a fitted estimator against the objective that it minimizes."""

from dataclasses import dataclass, replace
from typing import Any

from erm_dual import checks
from erm_dual.text import table
from erm_dual.validation.audit.dispatch import tasks_of
from erm_dual.validation.certify import certify
from erm_dual.validation.report import Certification, with_plain_bounds
from erm_dual.validation.verdict import VERDICTS


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Certification):
    """The certification of the estimator's problem; if it has several, of the worst."""

    estimator: str  #: the name of its class
    objective: str  #: what the estimator minimizes
    parts: dict[str, Certification]  #: for each class, pair of classes or target
    worst: str  #: the name of the worst part

    def as_dict(self) -> dict[str, Any]:
        names = ("verdict", "suboptimality", "changed_predictions")
        parts = {key: {n: getattr(part, n) for n in names} for key, part in self.parts.items()}
        return super().as_dict() | {"objective": self.objective, "parts": with_plain_bounds(parts)}

    def __str__(self) -> str:
        lines = [f"{self.verdict} at tol={self.tol:g}: {self.estimator}", self.objective]
        if len(self.parts) > 1:
            rows = [[name, p.verdict, str(p.suboptimality)] for name, p in self.parts.items()]
            lines.insert(1, table(["problem", "verdict", "(P - P*) / P*"], rows))
            lines.insert(2, f"\nThe worst is {self.worst}.")
        return "\n".join([*lines, self._details()])


def audit(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    tol: float = 1e-3,
    *,
    offset: Any = None,
    time_limit: float | None = None,
) -> Audit:
    """Prove a fitted estimator, scikit-learn's or ours, within `tol` of its optimum or beyond it.

    X, y, sample_weight and offset must be those that it was fitted on. `time_limit` is as in
    `certify`.
    """
    tol, parts, objectives = checks.tolerance(tol), {}, {}
    for task in tasks_of(estimator, X, y, sample_weight, offset):
        result = certify(task.problem, task.w, task.b, tol=tol, time_limit=time_limit)
        parts[task.name] = replace(result, reported_stop=task.reported_stop)
        objectives[task.name] = task.objective
        for check in () if parts[task.name] else task.checks:
            check()
    worst = max(parts, key=lambda n: (VERDICTS.index(parts[n].verdict), parts[n].suboptimality))
    return Audit(
        **vars(parts[worst]),
        estimator=type(estimator).__name__,
        objective=objectives[worst],
        parts=parts,
        worst=worst,
    )

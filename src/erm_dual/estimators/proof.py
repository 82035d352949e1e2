"""What was proved about a fit, without the training rows that a `Solution` holds on to."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from erm_dual.solution import Solution, Status
from erm_dual.text import Printable, table


@dataclass(frozen=True, repr=False)
class Proof(Printable):
    """The certificate's figures for one problem, or for the sum of a multiclass fit's problems."""

    #: "modified" if any part was changed after the fit, else "optimal" if every part is proved so,
    #: and else "not_converged"
    status: Status | Literal["modified"]
    primal_value: float  #: P
    dual_value: float  #: D
    relative_gap: float  #: the largest of the parts', if there are any
    backend: str  #: the names of those that gave the points
    iterations: int  #: passes or steps, of the part that took the most
    parts: dict[str, Proof] = field(default_factory=dict)  #: by name, such as "cat vs dog"

    @classmethod
    def of(cls, solution: Solution) -> Proof:
        return cls(
            solution.status,
            solution.primal_value,
            solution.dual_value,
            solution.relative_gap,
            solution.backend,
            max(1, solution.iterations),
        )

    @classmethod
    def of_all(cls, parts: dict[str, Proof]) -> Proof:
        proofs = list(parts.values())
        if len(proofs) == 1:
            return proofs[0]
        whole = cls(
            "optimal" if all(p.status == "optimal" for p in proofs) else "not_converged",
            sum(p.primal_value for p in proofs),
            sum(p.dual_value for p in proofs),
            max((p.relative_gap for p in proofs), key=abs),
            ", ".join(sorted({p.backend for p in proofs})),
            max(p.iterations for p in proofs),
            parts,
        )
        return whole.withdrawn() if any(p.status == "modified" for p in proofs) else whole

    def withdrawn(self) -> Proof:
        """For a model that was changed. Its P is unknown, but D is still a bound on P*."""
        return replace(self, status="modified", primal_value=math.nan, relative_gap=math.nan)

    @property
    def gap(self) -> float:
        """P - D."""
        return self.primal_value - self.dual_value

    def __str__(self) -> str:
        rows = [
            [
                name,
                p.status,
                f"{p.primal_value:.9g}",
                f"{p.dual_value:.9g}",
                f"{p.relative_gap:.1e}",
                p.backend,
            ]
            for name, p in [*self.parts.items(), ("in all" if self.parts else "fit", self)]
        ]
        return table(["problem", "status", "primal", "dual", "relative gap", "backend"], rows)

"""A guess at the mistake behind an answer, and the diagnosis that it becomes once it is proved."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from erm_dual.canonical import Candidate
from erm_dual.problem import Problem
from erm_dual.text import Printable


class Hypothesis(NamedTuple):
    """`answer` is optimal for `problem`. If so, `claim` says what went wrong."""

    cause: str
    claim: str
    problem: Problem
    answer: Candidate


@dataclass(frozen=True, repr=False)
class Diagnosis(Printable):
    """Why an answer fails."""

    cause: str  #: such as "other_lam" or "penalized_intercept"; docs/validating.md lists them
    message: str
    problem: Problem | None = None  #: the problem that the answer was proved to solve
    suboptimality: float | None = None  #: the upper bound that was proved for that problem
    lam_ratio: float | None = None  #: for "other_lam": that problem's lam over the stated one

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "problem"}

    def __str__(self) -> str:
        proof = "" if self.suboptimality is None else f" (verified to {self.suboptimality:.0e})"
        return f"{self.message}{proof}."

"""One case: its problem as a solver sees it, and the outcome of an answer to it."""

import copy
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from erm_dual import checks
from erm_dual.canonical import Candidate
from erm_dual.errors import InputError
from erm_dual.losses import as_loss
from erm_dual.problem import Problem
from erm_dual.text import Printable
from erm_dual.validation.bracket import Bracket, bracket_optimum
from erm_dual.validation.certify import certify
from erm_dual.validation.report import Certification

#: From the mildest to the harshest. The last is run only on request.
GRADES = ("basic", "degenerate", "badly_scaled")
#: What a case may ask of a solver besides its loss.
FEATURES = ("intercept", "sample_weight", "H", "kernel", "l1", "bounds")

Status = Literal["pass", "fail", "undecided", "skipped"]


def as_problem(statement: Mapping[str, Any]) -> Problem:
    """The problem that a case's statement, or the contents of its file, stands for."""
    options = {name: statement[name] for name in ("lam", *FEATURES) if name in statement}
    if "bounds" in options:
        options["bounds"] = _with_infinities(options["bounds"])
    loss = type(as_loss(statement["loss"]))(**statement.get("loss_params", {}))
    return Problem(statement["X"], statement["y"], loss, **options)


def _with_infinities(bounds: Any) -> tuple[Any, ...]:
    ends = (np.array(end, float) for end in bounds)  # null becomes NaN
    return tuple(
        np.where(np.isnan(end), infinity, end)
        for end, infinity in zip(ends, (-math.inf, math.inf), strict=True)
    )


@dataclass(frozen=True, repr=False, eq=False)
class Outcome(Printable):
    """How a solver fared on one case."""

    case: Case
    status: Status
    reason: str = ""
    result: Certification | None = None  #: if there was an answer to certify
    seconds: float = 0.0  #: that the solver took

    def __str__(self) -> str:
        return f"{self.status:9} {self.case.name}{': ' if self.reason else ''}{self.reason}"

    @property
    def details(self) -> str:
        """The reason, what the case is there to catch, and the full certification."""
        parts = [self, f"About this case: {self.case.about}", self.result]
        return "\n\n".join(str(part) for part in parts if part is not None)


@dataclass(frozen=True, eq=False)
class Case:
    """A named problem. `data` is the JSON object that a program gets, and holds no answer."""

    name: str
    grade: str
    about: str = field(repr=False)  #: what it is there to catch
    data: dict[str, Any] = field(repr=False)

    @property
    def loss(self) -> str:
        return str(self.data["loss"])

    @property
    def features(self) -> frozenset[str]:
        return frozenset(name for name in FEATURES if self.data.get(name))

    @cached_property
    def problem(self) -> Problem:
        return as_problem(self.data)

    def statement(self) -> dict[str, Any]:
        """A new copy of `data` for a Python solver, with arrays for lists and inf for null."""
        statement = {
            name: np.array(value, float) if isinstance(value, list) else copy.copy(value)
            for name, value in self.data.items()
        }
        if "bounds" in statement:
            statement["bounds"] = _with_infinities(statement["bounds"])
        return statement

    def to_json(self, **more: Any) -> str:
        """One key to a line. Every number has the digits that give it back exactly."""
        items = (self.data | more).items()
        lines = (f'  "{name}": {json.dumps(value, allow_nan=False)}' for name, value in items)
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @cached_property
    def _bracket(self) -> Bracket:
        return bracket_optimum(self.problem, Candidate(), 1e-12).retried()

    @property
    def expect(self) -> dict[str, Any]:
        """A right answer, with its P as "objective" and a proved bound on P - P* as "gap"."""
        best = self._bracket
        if best.is_infeasible:
            return {"status": "infeasible"}
        _, primal, dual = best.certificate
        return {
            "objective": primal.value,
            "gap": best.high - best.low,
            self.point_name: primal.w.tolist(),
            "intercept": primal.intercept,
            "alpha": dual.alpha.tolist(),
        }

    @property
    def point_name(self) -> str:
        return "coef" if "kernel" in self.data else "w"

    def judge(self, answer: Mapping[str, Any], tol: float = 1e-8) -> Outcome:
        """The outcome of an answer, given as the object that a program writes."""
        status, name, tol = str(answer.get("status")), self.point_name, checks.tolerance(tol)
        if status == "unsupported":
            return Outcome(self, "skipped", "the solver does not support it")
        if status == "infeasible":
            if self._bracket.is_infeasible:
                return Outcome(self, "pass")
            return Outcome(self, "fail", "the answer is 'infeasible', but there is an optimum")
        if answer.get(name) is None:
            found = f"its status is {status[:200]!r}"
            found = found if "status" in answer else f"it has {list(answer)[:9]}"
            return Outcome(self, "fail", f"the answer has no {name!r}; {found}")
        try:
            parts = {key: answer.get(key) for key in (name, "intercept", "alpha")}
            result = certify(self.problem, tol=tol, **parts)
        except InputError as error:
            return Outcome(self, "fail", f"the answer is unusable: {error}")
        return Outcome(self, result.verdict, _reason(result), result)


def _reason(result: Certification) -> str:
    if result.verdict == "pass":
        return ""
    sentences = [
        f"{name} is off the optimum by {half.suboptimality}."
        for name, half in (("P(w, b)", result.primal), ("D(alpha)", result.dual))
        if half and half.verdict != "pass" and half.is_feasible
    ]
    return " ".join(sentences + result.explanation())

"""The rows that a Newton step works on: all of them, or only those near a kink of the loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from erm_dual.arrays import Floats, Indices
from erm_dual.backends.newton import sweeps
from erm_dual.backends.newton.systems import Systems
from erm_dual.compiled import line
from erm_dual.compiled.threads import run_all
from erm_dual.problem import Problem
from erm_dual.problem.design import Design


class RowSet:
    """Rows with their state (see `sweeps`), split among the threads."""

    def __init__(self, problem: Problem, design: Design, state: Floats, rows: Indices | None = None) -> None:
        self.problem, self.design, self.state = problem, design, state
        self.rows = rows  #: in the whole problem, unless this is all of it
        self.parts = design.split(design.work + 20 * design.n)
        self.systems = Systems(problem, design, state[line.S])

    def map(self, kernel: Callable[..., Any], *arguments: Any) -> list[Any]:
        X = self.design.rows
        if len(self.parts) == 1:
            return [kernel(X, 0, self.design.n, *arguments)]
        return run_all(lambda part: kernel(X, *part, *arguments), self.parts)

    def sum(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """The sums over all parts of a kernel's several results."""
        results = self.map(kernel, self.problem.code, self.state, *arguments)
        return results[0] if len(results) == 1 else [sum(terms) for terms in zip(*results, strict=True)]

    def near_kinks(self, radii: Floats, q: float) -> "RowSet | None":
        """The rows whose multiplier would change if their score moved by its radius, if few do."""
        self.state[line.DZ] = radii
        rows = line.changing_rows(self.problem.code, self.state, 0, self.design.n, q, -1.0, 1.0)[0]
        if not 0 < len(rows) < 0.35 * self.design.n:
            return None
        state = line.gather(self.state, sweeps.FIELDS, rows)
        return RowSet(self.problem, self.design.subset(rows), state, rows if self.rows is None else self.rows[rows])

"""What a solver must do to be a backend, and what it is given."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from erm_dual.certificate.judge import Candidate
from erm_dual.compiled.threads import stop_if_abandoned
from erm_dual.problem import Problem
from erm_dual.solution import Record


@dataclass
class Run:
    """The settings of one solve, its clock, and its history."""

    #: The relative gap to reach. It may change between records, so read it afresh.
    tol: float
    max_iter: int | None = None  #: in the backend's own iterations, or None for its default
    time_limit: float = math.inf
    seed: int = 0  #: for any random choice
    start: Candidate | None = None  #: a warm start
    scale: float = 1.0  #: of the reported values, relative to P
    clock: Callable[[], float] = time.perf_counter
    on_record: Callable[[Record], None] | None = None
    history: list[Record] = field(default_factory=list)
    #: Kept from one point of a path to the next, for whatever a backend can reuse.
    memory: dict[str, Any] = field(default_factory=dict)
    budget: float = math.inf  #: bytes for a kernel's values

    def __post_init__(self) -> None:
        self._started = self.clock()
        self._knows_a_feasible_point = False

    def seeks_witness(self, problem: Problem) -> bool:
        """Whether early points are worth offering: a hard margin's diverging multipliers point to
        its witness.
        """
        return problem.has_hard_margin and not self._knows_a_feasible_point

    def time_left(self) -> float:
        """Seconds. A backend offers its last point, and stops, once this is negative."""
        return self.time_limit - (self.clock() - self._started)

    def is_over(self, backend: str) -> bool:
        """Whether time is up, or this backend has just reported its last allowed iteration."""
        last = self.history[-1] if self.history else None
        done = last.iteration if last and last.backend == backend else 0
        return done >= (self.max_iter or math.inf) or self.time_left() <= 0

    def report(
        self, backend: str, iteration: int, primal: float, dual: float, certified: bool = False
    ) -> None:
        """Add estimates of P and D to the history and the progress display."""
        stop_if_abandoned()
        seconds = self.clock() - self._started
        record = Record(
            backend, iteration, seconds, primal * self.scale, dual * self.scale, certified
        )
        self.history.append(record)
        self._knows_a_feasible_point |= certified and primal < math.inf
        if self.on_record is not None:
            self.on_record(record)


@runtime_checkable
class Backend(Protocol):
    """A solver. It never says "optimal": the certificate judges each point that it offers."""

    @property
    def name(self) -> str: ...

    def refusal(self, problem: Problem) -> str | None:
        """Why this backend cannot take the problem, or None if it can."""

    def candidates(self, problem: Problem, run: Run) -> Iterable[Candidate]:
        """One point, or better and better ones. A generator resumes only if the last one failed."""

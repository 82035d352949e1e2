"""What a solver must do to be a backend, and what it is given."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from erm_dual.canonical import AnyForm, Candidate
from erm_dual.certificate.certificate import Certificate
from erm_dual.problem import Problem
from erm_dual.runtime.threads import stop_if_abandoned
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
    budget: float = math.inf  #: bytes for a kernel's values
    trace: bool = False  #: whether the point of every iteration is to be evaluated
    #: If it is given, `tol` follows this function of the latest P, which may be an estimate.
    tol_at: Callable[[float], float] | None = None

    def __post_init__(self) -> None:
        self._started = self.clock()
        self.best: Certificate | None = None  # of all the points that were offered so far
        self.offers = 0  # how many those are
        self._methods: list[str] = []  # that the point on its way has passed through
        self.method = ""  # the one that gave the latest point
        self.backend, self.iteration = "", 0  # as they were last reported
        self._counts_offers = True  # as iterations, for a backend that reports none of its own
        self.passes = 0.0  # the rows that were visited so far, over n
        self.is_tracing = False  # whether the point that was just yielded is only to be evaluated

    def seeks_witness(self, problem: AnyForm) -> bool:
        """Whether early points are worth offering: a hard margin's diverging multipliers point to
        its witness.
        """
        return problem.has_hard_margin and (self.best is None or self.best.upper == math.inf)

    def time_left(self) -> float:
        """Seconds. A backend offers its last point, and stops, once this is negative."""
        return self.time_limit - (self.clock() - self._started)

    def is_over(self, backend: str) -> bool:
        """Whether time is up, or this backend has just reported its last allowed iteration."""
        done = self.iteration if self.backend == backend else 0
        return done >= (self.max_iter or math.inf) or self.time_left() <= 0

    def report(self, backend: str, iteration: int, primal: float, dual: float) -> None:
        """Add to the history the relative gap between these estimates of P and D."""
        self.reach(backend, iteration)
        gap = abs(primal - dual) / primal if 0 < primal < math.inf else math.inf
        self._add(primal, None, None, float(gap))

    def iterated(
        self, backend: str, iteration: int, primal: float, dual: float, at: Callable[[], Candidate]
    ) -> Iterator[Candidate]:
        """`report`, for a backend that can be traced. It must yield from this.

        A traced run gets the point `at` which the backend is, and evaluates it off the clock.
        """
        if not self.trace:
            self.report(backend, iteration, primal, dual)
            return
        self.reach(backend, iteration)
        self.is_tracing, self._paused = True, self.clock()
        yield at()
        self._started += self.clock() - self._paused
        self.is_tracing = False

    def by(self, method: str, points: Iterable[Candidate]) -> Iterator[Candidate]:
        """These points, noted as coming from this method or fallback."""
        for point in points:
            self._methods.insert(0, method)
            yield point

    def hand_over(self, backend: str) -> None:
        """The points that follow are another backend's, each an iteration of its own."""
        self.backend, self.iteration, self._counts_offers = backend, 0, True

    def reach(self, backend: str, iteration: int) -> None:
        """The points that follow belong to this iteration."""
        self.backend, self.iteration, self._counts_offers = backend, iteration, False

    def record(self, certificate: Certificate) -> None:
        """Add true values to the history."""
        upper, lower, self._methods = certificate.upper, certificate.lower, []
        self._add(upper, upper * self.scale, lower * self.scale, certificate.relative_gap)

    def record_offer(self, best: Certificate) -> None:
        """`record` the best certificate so far. A trace keeps one record for each iteration."""
        self.best, self.offers, self.method = best, self.offers + 1, ", ".join(self._methods)
        self._methods = []
        self.iteration += self._counts_offers
        if self.trace and self.history and self.history[-1][:2] == (self.backend, self.iteration):
            if not best.proves(self.tol):
                return
            self.history.pop()
        self.record(best)

    def _add(self, value: float, primal: float | None, dual: float | None, gap: float) -> None:
        stop_if_abandoned()
        seconds = (self._paused if self.is_tracing else self.clock()) - self._started
        values = primal, dual, primal is not None, gap
        self.history.append(Record(self.backend, self.iteration, seconds, *values, self.passes))
        if self.tol_at is not None:
            self.tol = self.tol_at(value)
        if self.on_record is not None:
            self.on_record(self.history[-1])


class FormBackend(Protocol):
    """A built-in backend. It needs only the canonical form, so it also takes changed problems."""

    @property
    def name(self) -> str: ...

    def refusal(self, problem: AnyForm) -> str | None: ...

    def candidates(self, problem: AnyForm, run: Run) -> Iterable[Candidate]: ...


@runtime_checkable
class Backend(Protocol):
    """A solver. It never says "optimal": the certificate judges each point that it offers."""

    @property
    def name(self) -> str: ...

    def refusal(self, problem: Problem) -> str | None:
        """Why this backend cannot take the problem, or None if it can."""

    def candidates(self, problem: Problem, run: Run) -> Iterable[Candidate]:
        """One point, or better and better ones. A generator resumes only if the last one failed."""

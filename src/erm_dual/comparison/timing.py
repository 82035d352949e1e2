"""Times a solver to a point within each target, and a backend to its proof."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from erm_dual.backends.protocol import Backend, Run
from erm_dual.canonical import Candidate
from erm_dual.comparison.scoring import Referee
from erm_dual.problem import Problem
from erm_dual.solution import Solution
from erm_dual.solving.choice import able_backend
from erm_dual.solving.solve import solve_quietly

Clock = Callable[[], float]

TARGETS = (1e-3, 1e-6)
#: Equal `tol` is not equal accuracy, so a solver tries each of these in turn.
LADDER = tuple(10.0**-k for k in range(-1, 13))
#: After a fork OpenBLAS restarts its threads, which spin for a while. Everyone waits that out.
SETTLE = 0.15


class Point(NamedTuple):
    seconds: float
    suboptimality: float


def time_to(points: Iterable[Point], target: float) -> float:
    """The time of the fastest run that came within the target; infinite if none did."""
    return min((p.seconds for p in points if p.suboptimality <= target), default=math.inf)


def repeats(
    run: Callable[[], Any], clock: Clock = time.perf_counter
) -> Iterator[tuple[float, Any]]:
    """Runs it up to 15 times in about 0.3 s, and at least 3 times if one run is below 1 s.

    After each run it gives the median time so far, and the result.
    """
    times: list[float] = []
    while len(times) < 15 and (sum(times) < 0.3 or (len(times) < 3 and times[0] < 1)):
        started = clock()
        result = run()
        times.append(clock() - started)
        yield statistics.median(times), result


def median_seconds(run: Callable[[], Any]) -> float:
    return [seconds for seconds, _ in repeats(run)][-1]


def time_to_proof(
    state: Callable[[], Problem],
    backend: str | Backend,
    tol: float,
    time_limit: float,
    seed: int = 0,
) -> tuple[float, Solution]:
    """One call, from stating the problem to the certificate. Infinite unless it ends "optimal"."""

    def run() -> Solution:
        return solve_quietly(state(), backend, tol, time_limit=time_limit, seed=seed)

    solution = run()  # compiles, if this is the first such problem
    if solution.status != "optimal":
        return math.inf, solution
    time.sleep(SETTLE)
    for median, latest in repeats(run):
        seconds, solution = median, latest
    return seconds, solution


class Stopwatch:
    """A backend that runs another, and counts only the time that is spent inside that one.

    Each point is scored off the clock. It stops at the first that is within `tol` of the optimum.
    """

    def __init__(self, backend: Backend, referee: Referee) -> None:
        self.name, self._backend, self._referee = backend.name, backend, referee
        self.seconds, self.last = 0.0, Candidate()

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        backend, started = able_backend(problem, self._backend, None), time.perf_counter()
        for self.last in backend.candidates(problem, run):
            self.seconds += time.perf_counter() - started
            if self._referee.suboptimality(self.last) <= run.tol:
                return
            yield self.last
            started = time.perf_counter()
        self.seconds += time.perf_counter() - started


def climb(
    run: Callable[[float], Any],
    referee: Referee,
    targets: Sequence[float],
    time_limit: float,
    ladder: Sequence[float] = LADDER,
    clock: Clock = time.perf_counter,
) -> Iterator[Point | str | None]:
    """Tightens `tol` until run(tol) is within every target, and gives a Point for each tol.

    It gives None after every run, as a sign of life, and the message of any error, since a solver
    may well refuse some of the rungs.
    """
    left, excess = list(targets), math.inf

    def attempt(tol: float) -> Iterator[Point | str | None]:
        nonlocal excess
        excess = math.inf
        try:
            runs = repeats(partial(run, tol), clock)
            seconds, answer = next(runs)
            yield None
            excess = referee.suboptimality(answer)
            for median, _ in runs if excess <= max(left) else ():  # only these times count
                seconds = median
                yield None
            yield Point(seconds, excess)
        except Exception as error:
            yield f"{type(error).__name__}: {error}"

    deadline = time.perf_counter() + 2 * time_limit + 2
    for tol in ladder:
        yield from attempt(tol)
        if (reached := excess) <= max(left):
            if len(ladder) > 1:
                yield from attempt(tol * 10**0.5)  # half a rung back may do as well, and sooner
            left = [target for target in left if not reached <= target]
        if not left or time.perf_counter() > deadline:
            return

"""Times a backend, which proves its accuracy, and another solver, which must be scored."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from erm_dual.backends.protocol import Backend
from erm_dual.comparison.scoring import Referee
from erm_dual.problem import Problem
from erm_dual.solution import Solution
from erm_dual.solving.solve import solve_quietly

TARGETS = (1e-3, 1e-6)
#: Equal `tol` is not equal accuracy, so another solver tries each of these in turn.
LADDER = tuple(10.0**-k for k in range(-1, 13))
#: After a fork OpenBLAS restarts its threads, which spin for a while. Everyone waits that out.
SETTLE = 0.15


class Point(NamedTuple):
    seconds: float
    suboptimality: float


def time_to(points: Iterable[Point], target: float) -> float:
    """The time of the fastest run that came within the target; infinite if none did."""
    return min((p.seconds for p in points if p.suboptimality <= target), default=math.inf)


def repeats(run: Callable[[], Any]) -> Iterator[tuple[float, Any]]:
    """Runs it up to 15 times in about 0.3 s, and at least 3 times if one run is below 1 s.

    After each run it gives the median time so far, and the result.
    """
    times: list[float] = []
    while len(times) < 15 and (sum(times) < 0.3 or (len(times) < 3 and times[0] < 1)):
        started = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - started)
        yield statistics.median(times), result


def median_seconds(run: Callable[[], Any]) -> float:
    return [seconds for seconds, _ in repeats(run)][-1]


def time_backend(
    state: Callable[[], Problem], backend: str | Backend, tol: float, time_limit: float
) -> tuple[float, Solution]:
    """One call, from stating the problem to the certificate. Infinite unless it ends "optimal"."""

    def run() -> Solution:
        return solve_quietly(state(), backend, tol, time_limit=time_limit)

    solution = run()  # compiles, if this is the first such problem
    if solution.status != "optimal":
        return math.inf, solution
    time.sleep(SETTLE)
    for median, latest in repeats(run):
        seconds, solution = median, latest
    return seconds, solution


def gap_history(solution: Solution, seconds: float) -> list[Point]:
    """A solve's running gap. Its own clock starts after the input checks, so end at `seconds`."""
    history = solution.history
    checks = max(0.0, seconds - history[-1].seconds) if history and seconds < math.inf else 0.0
    return [Point(record.seconds + checks, record.relative_gap) for record in history]


def climb(
    run: Callable[[float], Any],
    referee: Referee,
    targets: Sequence[float],
    time_limit: float,
    ladder: Sequence[float] = LADDER,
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
            runs = repeats(partial(run, tol))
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

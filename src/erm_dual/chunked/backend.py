"""Newton's method on Dask input."""

from collections.abc import Iterator
from dataclasses import dataclass

from erm_dual.backends.newton.iteration import NAME, Iteration
from erm_dual.backends.protocol import Run
from erm_dual.certificate.judge import Candidate
from erm_dual.chunked.risk import ChunkedRisk
from erm_dual.problem import Problem

_MOST_STEPS = 1000


@dataclass(frozen=True)
class ChunkedNewton:
    name = NAME

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        """From a warm start's w, and then, if rounding stops it, afresh and more cautiously."""
        start = run.start
        start = None if start is None or start.w is None else start._replace(alpha=None)
        iteration = Iteration(ChunkedRisk(problem), run)
        for cautious in (False, True):
            iteration.begin(None if cautious else start, cautious)
            yield from iteration.candidates(run.max_iter or iteration.steps + _MOST_STEPS)
            if iteration.steps >= (run.max_iter or _MOST_STEPS) or run.time_left() <= 0:
                return

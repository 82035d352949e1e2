"""Newton's method on Dask input."""

from collections.abc import Iterator
from dataclasses import dataclass

from erm_dual.backends.chunked.risk import ChunkedRisk
from erm_dual.backends.newton.iteration import NAME, Iteration
from erm_dual.backends.protocol import Run
from erm_dual.canonical import AnyForm, Candidate

_MOST_STEPS = 1000


@dataclass(frozen=True)
class ChunkedNewton:
    name = NAME

    def refusal(self, problem: AnyForm) -> None:
        return None

    def candidates(self, problem: AnyForm, run: Run) -> Iterator[Candidate]:
        """From a warm start's w, and then, if rounding stops it, afresh and more cautiously."""
        start = run.start
        start = None if start is None or start.w is None else start._replace(alpha=None)
        iteration = Iteration(ChunkedRisk(problem), run)
        iteration.begin(start)
        yield from iteration.candidates(run.max_iter or _MOST_STEPS)
        if iteration.steps < _MOST_STEPS and not run.is_over(NAME):
            iteration.begin(None, cautious=True)
            points = iteration.candidates(run.max_iter or iteration.steps + _MOST_STEPS)
            yield from run.by("cautious restart", points)

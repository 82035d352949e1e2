"""The Newton backend."""

from collections.abc import Iterator
from dataclasses import dataclass

from erm_dual.backends.frame import Frame
from erm_dual.backends.newton.iteration import NAME, Iteration
from erm_dual.backends.protocol import Run
from erm_dual.certificate.judge import Candidate
from erm_dual.problem import Problem


@dataclass(frozen=True)
class Newton:
    name = NAME

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        yield from Iteration(Frame(problem), run, run.start).candidates(run.max_iter or 500)

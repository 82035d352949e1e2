"""Least squares without any penalty, which needs no iteration over the loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from erm_dual.backends.newton import Newton
from erm_dual.backends.protocol import FormBackend, Run
from erm_dual.canonical import AnyForm, Candidate
from erm_dual.losses import Squared
from erm_dual.refinement.least_squares import least_squares, residuals


def is_least_squares(problem: AnyForm) -> bool:
    return type(problem.loss) is Squared and problem.penalty.is_zero


@dataclass(frozen=True)
class LeastSquares:
    """One Newton step, refined until w has all the digits that the columns allow.

    Stopping at a small gap would not give those digits. If that point is not proved, the `fallback`
    solves the problem instead.
    """

    fallback: FormBackend

    @property
    def name(self) -> str:
        return self.fallback.name

    def refusal(self, problem: AnyForm) -> None:
        return None

    def candidates(self, problem: AnyForm, run: Run) -> Iterator[Candidate]:
        *_, (w, b) = least_squares(problem, np.zeros(problem.design.d), 0.0)
        run.reach(Newton.name, 1)
        point = Candidate(w, b, problem.by_rows(partial(residuals, w, b)))
        yield from run.by("least squares", [point])
        if not run.is_over(Newton.name):
            yield from self.fallback.candidates(problem, run)

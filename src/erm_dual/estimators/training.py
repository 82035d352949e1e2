"""Solves all the parts of a fit, for one C or along a path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from erm_dual.arrays import Indices, is_chunked
from erm_dual.backends.newton.state import SolverState
from erm_dual.canonical import Candidate
from erm_dual.errors import InputError
from erm_dual.estimators.cores import Cores
from erm_dual.estimators.fitted import Fitted, Piece
from erm_dual.estimators.parts import Part, Sample
from erm_dual.kernels import Kernel
from erm_dual.problem import Problem
from erm_dual.solution import Solution
from erm_dual.solving.advice import warn_unless_proved
from erm_dual.solving.choice import NATIVE
from erm_dual.solving.path import path_quietly
from erm_dual.solving.solve import solve_quietly

#: A problem of at most so many rows is solved to the last digits, which takes a few milliseconds.
_FEW_ROWS, _EXACT = 100, 1e-12


class InfeasibleError(InputError):
    """The rows admit no hard margin."""


@dataclass(frozen=True)
class Trainer:
    statement: dict[str, Any]  #: the arguments of `Problem`, but for the data, C and the kernel
    options: dict[str, Any]  #: those of `solve`, but for the start and what `Cores` holds
    kernel: Kernel | None = None
    previous: Fitted | None = None  #: to start from

    def size(self, sample: Sample) -> int:
        """The entries that a pass over a problem reads, or 0 if only one thread may read them."""
        if str(self.options["backend"]).lower() not in NATIVE or is_chunked(sample.X):
            return 0
        if self.kernel is None:
            return int(sample.X.size)
        return len(sample.y) ** 2 * self.kernel.thread_safe

    def fits(
        self,
        sample: Sample,
        parts: list[Part],
        Cs: Sequence[float],
        cores: Cores,
        classes: Any = None,
    ) -> list[Fitted]:
        """For each C, the solutions of all the parts. An infinite C must come alone."""
        in_pairs, count = parts[0].negative is not None, len(sample.y)
        whole = None if in_pairs else self._problem(sample, parts[0], Cs[0])

        def solved(share: Iterator[Part], cores: Cores) -> Iterator[list[Piece]]:
            state = SolverState()  # what one class leaves, such as X'X, serves the next
            for part in share:
                if whole is None:
                    rows = part.rows(sample)
                    problem, state = self._problem(sample.take(rows), part, Cs[0]), SolverState()
                else:
                    rows = None
                    problem = whole if part is parts[0] else self._relabelled(whole, sample, part)
                start = self._start(problem, part, rows, count)
                solutions = self._solve(problem, Cs, state, warm_start=start, **cores._asdict())
                for solution in solutions:
                    warn_unless_proved(solution, self.options, "a smaller C")
                yield [Piece.of(_feasible(s, part, rows), rows) for s in solutions]

        size = self.size(sample) * (2 / len(parts) if in_pairs else 1)
        by_part = cores.side_by_side(solved, parts, size)
        names, loss = [part.name for part in parts], self.statement["loss"]
        models = (
            Fitted(loss, C, dict(zip(names, pieces, strict=True)), count, classes, in_pairs)
            for C, pieces in zip(Cs, zip(*by_part, strict=True), strict=True)
        )
        return [model.with_kernel(self.kernel, sample.X) for model in models]

    def _problem(self, sample: Sample, part: Part, C: float) -> Problem:
        data: dict[str, Any] = {
            "sample_weight": sample.weights,
            "offset": sample.offset,
            "kernel": self.kernel,
        }
        return Problem(sample.X, part.targets(sample), C=C, **data, **self.statement)

    def _relabelled(self, problem: Problem, sample: Sample, part: Part) -> Problem:
        """Chunks keep facts about y, and with free directions y decides if there is a minimizer."""
        if problem.free.directions is not None or problem.is_chunked:
            return self._problem(sample, part, problem.C)
        return problem._replace(rows=problem.rows._replace(y=1.0 * part.targets(sample)))

    def _solve(
        self, problem: Problem, Cs: Sequence[float], state: SolverState, **options: Any
    ) -> list[Solution]:
        if len(Cs) > 1:
            lams = [1 / (C * problem.total_weight) for C in Cs]
            return path_quietly(problem, lams, **self.options, **options)
        is_small = problem.design.n <= _FEW_ROWS and not problem.is_chunked
        is_easy = is_small and self.options["backend"] == "auto"
        if is_easy and self.options["max_iter"] is None:  # a start could only change the rounding
            options["warm_start"] = None
        solution = solve_quietly(problem, state=state, **self.options, **options)
        return [_finished(solution) if is_easy and solution.status == "optimal" else solution]

    def _start(
        self, problem: Problem, part: Part, rows: Indices | None, count: int
    ) -> Candidate | None:
        """The last fit's w if the columns are as many, and its alpha if the rows are."""
        if (last := self.previous) is None or (piece := last.pieces.get(part.name)) is None:
            return None
        w, alpha = piece.w, None
        if last.rows == count and piece.support is not None and not problem.is_chunked:
            dual, s = np.zeros(count), problem.sample_weight
            dual[piece.support] = piece.dual
            dual = dual if rows is None else dual[rows]
            C = 1.0 if np.isinf(last.C) else last.C  # the hard margin is stated with C = 1
            alpha = np.divide(dual, C * s, out=np.zeros(len(s)), where=s > 0)
        if w is not None and (problem.kernel is not None or len(w) != problem.design.d):
            w = None
        return None if w is None and alpha is None else Candidate(w, piece.intercept, alpha)


def _finished(solution: Solution) -> Solution:
    """A gap g fixes w only to sqrt(g). Newton's steps from a tiny gap fix all of its digits."""
    for _ in range(2):
        finer = solve_quietly(solution.problem, "newton", _EXACT, max_iter=60, warm_start=solution)
        is_no_worse = abs(finer.relative_gap) <= max(abs(solution.relative_gap), _EXACT)
        if is_no_worse and finer.certificate.proves(solution.tol):
            solution = replace(solution, certificate=finer.certificate, _screened=finer._screened)
    return solution


def _feasible(solution: Solution, part: Part, rows: Indices | None) -> Solution:
    if (witness := solution.witness) is None:
        return solution
    named = (witness.rows if rows is None else rows[witness.rows]).tolist()
    which = "" if part.name == Part().name else f" of {part.name!r}"
    raise InfeasibleError(
        f"the hard margin{which} is infeasible: nothing separates the rows {named[:20]}"
        + ", and more" * (len(named) > 20)
        + " by that margin, given any bounds and offsets" * (witness.reach is not None)
        + ". The hinge loss with a finite C allows for that"
    )

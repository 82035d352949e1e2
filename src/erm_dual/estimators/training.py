"""Solves all the parts of a fit, for one C or along a path, side by side on the cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from erm_dual.arrays import Indices
from erm_dual.certificate.judge import Candidate
from erm_dual.compiled.threads import run_all, using_threads
from erm_dual.errors import InputError
from erm_dual.estimators.fitted import Fitted, Piece
from erm_dual.estimators.parts import Part, Sample
from erm_dual.problem import Problem
from erm_dual.solution import Solution
from erm_dual.solving.path import path
from erm_dual.solving.solve import solve_quietly, warn_unless_proved

T = TypeVar("T")
R = TypeVar("R")

#: With fewer entries than this a solve is mostly Python, and threads would only queue for the GIL.
_WORTH_A_THREAD = 100_000
#: A problem with at most this many rows is solved to the last digits, in about a millisecond.
_FEW_ROWS = 100


@dataclass(frozen=True)
class Trainer:
    statement: dict[str, Any]  #: the arguments of `Problem`, but for the data and C
    options: dict[str, Any]  #: those of `solve`, but for the threads and the start
    previous: Fitted | None = None  #: to start from

    def fits(
        self,
        sample: Sample,
        parts: list[Part],
        Cs: Sequence[float],
        threads: int,
        classes: Any = None,
    ) -> list[Fitted]:
        """For each C, the solutions of all the parts."""
        whole = self._state(sample, parts[0], Cs[0]) if parts[0].negative is None else None

        def solved(share: Iterator[Part], threads: int) -> Iterator[list[Piece]]:
            memory: dict[str, Any] = {}  # what one class leaves, such as X'X, serves the next
            for part in share:
                rows = part.rows(sample)
                if whole is None or rows is not None:
                    problem, memory = (
                        self._state(sample if rows is None else sample.take(rows), part, Cs[0]),
                        {},
                    )
                else:
                    problem = (
                        whole if part is parts[0] else whole._replace(y=1.0 * part.targets(sample))
                    )
                start = self._start(problem, part, rows, len(sample.y))
                solutions = self._solve(problem, Cs, memory, warm_start=start, threads=threads)
                yield [Piece.of(_feasible(s, part, rows), rows) for s in solutions]

        by_part = side_by_side(solved, parts, threads, sample.X.size)
        names = [part.name for part in parts]
        return [
            Fitted(
                self.statement["loss"],
                C,
                dict(zip(names, pieces, strict=True)),
                len(sample.y),
                classes,
            )
            for C, pieces in zip(Cs, zip(*by_part, strict=True), strict=True)
        ]

    def _state(self, sample: Sample, part: Part, C: float) -> Problem:
        y = part.targets(sample)
        return Problem(sample.X, y, C=C, sample_weight=sample.weights, **self.statement)

    def _solve(
        self, problem: Problem, Cs: Sequence[float], memory: dict[str, Any], **options: Any
    ) -> list[Solution]:
        if len(Cs) > 1:
            lams = [1 / (C * problem.total_weight) for C in Cs]
            return path(problem, lams, **self.options, **options)
        is_easy = problem.design.n <= _FEW_ROWS and self.options["backend"] == "auto"
        if is_easy and self.options["max_iter"] is None:  # a start could only change the rounding
            options["warm_start"] = None
        solution = solve_quietly(problem, memory=memory, **self.options, **options)
        warn_unless_proved(solution)
        return [_finished(solution) if is_easy and solution.status == "optimal" else solution]

    def _start(
        self, problem: Problem, part: Part, rows: Indices | None, count: int
    ) -> Candidate | None:
        """The last fit's w if the columns are as many, and its alpha if the rows are too."""
        last = self.previous
        piece = None if last is None else last.pieces.get(part.name)
        if last is None or piece is None or len(piece.w) != problem.design.d:
            return None
        if last.rows != count:
            return Candidate(piece.w, piece.intercept)
        dual, s = np.zeros(count), problem.sample_weight
        dual[piece.support] = piece.dual
        dual = dual if rows is None else dual[rows]
        alpha = np.divide(dual, last.C * s, out=np.zeros(len(s)), where=s > 0)
        return Candidate(piece.w, piece.intercept, alpha)


def _finished(solution: Solution) -> Solution:
    """A gap g fixes w only to sqrt(g). Newton's steps from a tiny gap fix all of its digits."""
    for _ in range(2):
        finer = solve_quietly(
            solution.problem, "newton", min(solution.tol, 1e-12), max_iter=60, warm_start=solution
        )
        if finer.status == "optimal":
            solution = replace(finer, backend=solution.backend, history=solution.history)
    return solution


def _feasible(solution: Solution, part: Part, rows: Indices | None) -> Solution:
    if (witness := solution.witness) is None:
        return solution
    named = (witness.rows if rows is None else rows[witness.rows]).tolist()
    raise InputError(
        f"the hard margin of {part.name!r} is infeasible: nothing separates the rows {named[:20]}"
        + ", and more" * (len(named) > 20)
        + ". The hinge loss allows for that"
    )


def side_by_side(
    worker: Callable[[Iterator[T], int], Iterator[R]], jobs: Sequence[T], threads: int, entries: int
) -> list[R]:
    """worker(jobs, threads) gives a result for each job. Here each core runs it on a fixed share.

    Whole solves keep the cores busier than a split solve does. Fixed shares keep it reproducible.
    """
    count = min(threads, len(jobs)) if entries >= _WORTH_A_THREAD else 1
    if count == 1:
        return list(worker(iter(jobs), threads))
    failed = threading.Event()

    def run(first: int) -> list[R]:
        share = (job for job in jobs[first::count] if not failed.is_set())
        try:
            return list(worker(share, threads // count))
        except BaseException:  # after an error or Ctrl-C the others start nothing more
            failed.set()
            raise

    with using_threads(threads):
        shares = run_all(run, range(count))
    return [shares[k % count][k // count] for k in range(len(jobs))]

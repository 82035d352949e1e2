"""What drives SDCA's passes in any metric: slices of work, and a candidate when the gap closes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from numpy.typing import NDArray

from erm_dual.backends.frame import Frame
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca.state import IMPORTANCE, UNIFORM
from erm_dual.canonical import Candidate

NAME = "sdca"
#: Compiled code returns to Python, and so notices Ctrl-C, after reading this many entries.
_SLICE = 2e7


class Ascent(ABC):
    """The state of one SDCA solve. Work is counted in entries read."""

    pass_work: float  #: of one pass over all rows

    def __init__(self, frame: Frame, run: Run, progress: NDArray[Any], sampling: int) -> None:
        self.frame, self.run, self.progress, self.state = frame, run, progress, progress[0]
        self.relative_gap, self.finished = math.inf, False  # the gap is an estimate
        self._goal = 1.0  # as a share of tol; it falls whenever the certificate disagrees
        self.sampling = sampling
        self._next_offer = 0.0  # the work at which a search for a witness gets its next point
        self._closed_passes = 0  # in a row

    @property
    def work(self) -> float:
        return float(self.state["work"])

    @abstractmethod
    def candidate(self) -> Candidate:
        """The present point."""

    @abstractmethod
    def _advance(self, last_pass: int, last_work: float) -> bool:
        """Go on until either limit, or until the gap seems closed, which it returns."""

    def _after_rejection(self) -> None:
        self._goal *= 0.5

    def _is_believed(self, closed: bool, passes: int) -> bool:
        """Whether to offer a point whose gap seems closed, after this many more passes.

        A pass that samples with replacement can miss the rows that hold the gap. So each rejection
        raises the number of consecutive passes in which the gap must seem closed.
        """
        if self.sampling not in (UNIFORM, IMPORTANCE) or passes == 0:
            return closed
        self._closed_passes = closed * (1 + self._closed_passes * (passes == 1))
        return self._closed_passes > -math.log2(self._goal)

    def candidates(self, budget: float, in_detail: bool = False) -> Iterator[Candidate]:
        """Ascend until `work` reaches the budget, offering each point whose gap seems closed.

        `in_detail` records passes 1, 2, 3, 4, 6, 8, ... in the history, at 10 microseconds each.
        """
        run, state, problem = self.run, self.state, self.frame.problem
        last_pass, total = run.max_iter or 2**62, problem.total_weight
        self._next_offer = self._next_offer or self.work + 8 * self.pass_work
        while self.work < budget and not self.finished:
            next_offer = self._next_offer if run.seeks_witness(problem) else math.inf
            before, visits = int(state["passes"]), int(state["visits"])
            next_record = 1 + 5 * before // 4 if in_detail else last_pass
            closed = self._advance(
                min(before + 1 if run.trace else next_record, last_pass),
                min(budget, self.work + _SLICE, next_offer),
            )
            passes = int(state["passes"])
            closed = self._is_believed(closed, passes - before)
            run.passes += (int(state["visits"]) - visits) / problem.design.n
            value, gap = float(state["value"]) / total, float(state["gap"]) / total
            self.relative_gap = gap / value if value > 0 else math.inf
            if passes > before or not run.trace:
                yield from run.iterated(NAME, passes, value, value - gap, self.candidate)
            if closed or self.work >= next_offer:
                yield self.candidate()
                self._next_offer = 2 * self.work
            if closed:
                self._after_rejection()
            self.finished = passes >= last_pass or self._goal < 1e-9 or run.time_left() <= 0

    def candidates_while_ahead(
        self, first: float, rival: Callable[[], float], in_detail: bool = False
    ) -> Iterator[Candidate]:
        """Spend the work given as `first`. Then continue for as long as the rate of progress
        promises to reach tol with less work than `rival()`, the cost of another method.
        """
        budget, before = first, (0.0, 1.0)
        while True:
            yield from self.candidates(budget, in_detail)
            work, gap, other = self.work, min(self.relative_gap, 1.0), rival()
            rate = math.log(before[1] / gap) / (work - before[0]) if 0 < gap < before[1] else 0.0
            is_ahead = math.log(max(gap / self.run.tol, 2.0)) < rate * other
            if self.finished or work > 3 * other or (work > other / 7 and not is_ahead):
                return
            budget, before = 1.6 * work, (work, gap)

"""The SDCA backend: plain passes, and passes in the data's own metric where those would stall."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from erm_dual import checks
from erm_dual.backends.frame import Frame, native_refusal
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca.ascent import NAME, Ascent
from erm_dual.backends.sdca.data_metric import DataMetricAscent, is_affordable, period_work
from erm_dual.backends.sdca.plain import PlainAscent
from erm_dual.backends.sdca.state import SAMPLINGS
from erm_dual.backends.substitutions import RowSpace, Substitution, suits_row_space
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.errors import unknown_name

#: Without max_iter it gives up after the work of this many full passes, or this many entries.
_DEFAULT_PASSES, _DEFAULT_WORK = 2000, 2e9
#: A solve in the data's metric typically renews that metric this many times.
_TYPICAL_PERIODS = 4


@dataclass(frozen=True)
class SDCA:
    """Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, JMLR 14, 2013).

    Args:
        sampling: "permutation" shuffles the rows for each pass, and "cyclic" keeps their order.
            "uniform" draws them with replacement, and "importance" favours those of large norm.
        shrinking: set aside the rows that rest on a bound, and turn to the data's own metric
            where the passes stall. Without it, this is the method of the paper.
    """

    sampling: str = "permutation"
    shrinking: bool = True

    name = NAME

    def __post_init__(self) -> None:
        if self.sampling not in SAMPLINGS:
            raise unknown_name("sampling", self.sampling, SAMPLINGS)
        checks.flag("shrinking", self.shrinking)

    def refusal(self, problem: CanonicalForm) -> str | None:
        if not problem.design.in_memory:
            return "it visits the rows one by one, which Dask input does not allow"
        return native_refusal(problem)

    def candidates(self, problem: CanonicalForm, run: Run) -> Iterator[Candidate]:
        frame, sampling = Frame(problem), SAMPLINGS.index(self.sampling)
        plain = PlainAscent(frame, run, run.start, sampling, bool(self.shrinking))
        is_wide = suits_row_space(problem)
        if not self.shrinking or not (is_wide or is_affordable(problem)):
            yield from _to_the_end(plain)
            return
        n, d = problem.design.n, problem.design.d
        rival = _TYPICAL_PERIODS * period_work(n, min(n, d)) + is_wide * n * n * d / 30
        yield from plain.candidates_while_ahead(rival / 8, lambda: rival, in_detail=True)
        start = plain.candidate()
        if plain.finished:
            yield start
            return
        change = Substitution(problem)
        if is_wide:
            change = RowSpace(frame).substitution(problem)
            frame, start = Frame(change.problem), Candidate()
        elif plain.relative_gap > 0.5:  # the plain passes' w is then no better than no start
            start = run.start or Candidate()
        ascent = DataMetricAscent(frame, run, start, sampling, plain.progress)
        yield from run.by("in the data's metric", map(change.restore, _to_the_end(ascent)))


def _to_the_end(ascent: Ascent) -> Iterator[Candidate]:
    budget = ascent.work + max(_DEFAULT_PASSES * ascent.pass_work, _DEFAULT_WORK)
    yield from ascent.candidates(budget if ascent.run.max_iter is None else math.inf, True)
    yield ascent.candidate()

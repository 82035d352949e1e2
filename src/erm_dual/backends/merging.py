"""A kinked problem with few rows, which has the same optimum if a guess at the scores is good.

Rows on the same linear piece of the loss can be replaced by their mean, with their total weight.
By Jensen's inequality that can only lower P, and it leaves P as it was wherever they all stay on
that piece. So a solver that is slow to find the few rows on a kink need only search the nearest.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import EPS, Floats, Indices
from erm_dual.backends.substitutions import Substitution
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.canonical.row_data import RowData
from erm_dual.compiled import loss_calls
from erm_dual.losses.base import ResidualLoss
from erm_dual.sources.design import Design

Solves = Callable[[CanonicalForm], Iterable[Candidate]]

#: At first this many rows for each unknown stay single. About one for each ends on a kink.
_SINGLES = 4
_MOST_ROUNDS = 20
#: Once each way has stalled this often, a tight solve of the whole problem is the better hope.
_STALLS_PER_WAY = 3
#: Fewer are solved sooner than a second program is compiled.
_FEWEST_ROWS = 400


def refinements(
    problem: CanonicalForm, rough: Candidate, ways: Sequence[Solves]
) -> Iterator[Candidate]:
    """Better and better points, from solving the problem with its rows merged around the best.

    Whenever the solver stalls on a merged problem, it gets the next of its ways to solve one.
    """
    design, together = problem.design, np.zeros(problem.design.n, np.intp)
    step = singles = _SINGLES * (design.d + 1)
    if problem.loss.smooth or design.n < _FEWEST_ROWS:
        return
    latest, merged, groups, stalls = rough, None, together, 0
    least, best = np.inf, None
    for _ in range(_MOST_ROUNDS):
        if latest.w is None or 2 * singles > design.n:
            return
        scores = problem.scores(latest.w, latest.intercept)
        value = _value(problem, latest)
        misled = merged is None or _value(merged.problem, latest) < value * (1 - 1e-7)
        stalls += not misled
        if stalls > _STALLS_PER_WAY * len(ways):
            return
        if best is None or value < least:
            least, best, groups = value, scores, together
        elif misled:
            singles, groups = singles + step, split(problem, groups, scores, 0)
        else:
            singles, groups = step * (1 + stalls // len(ways)), together
        groups = split(problem, groups, best, singles)
        merged = with_rows_merged(groups, problem)
        for latest in map(merged.restore, ways[stalls % len(ways)](merged.problem)):
            yield latest


def _value(problem: CanonicalForm, point: Candidate) -> float:
    assert point.w is not None
    return problem.value(point.w, point.intercept)


def split(problem: CanonicalForm, groups: Indices, scores: Floats, singles: int) -> Indices:
    """Each row's new group: the rows of one share their old group, and their piece at `scores`.

    About `singles` rows, those nearest to a kink, are each a group of their own.
    """

    def slopes(shift: float) -> Floats:
        """Minus phi's, since a step with so small a q goes as far as the piece allows."""
        return loss_calls.steps(problem.code, 0 * scores, scores + shift, EPS, problem.y)[0]

    for reach in 2.0 ** -np.arange(30):
        is_near = slopes(-reach) != slopes(reach)
        if is_near.sum() <= singles:
            break
    keys = [groups, slopes(0.0), is_near * np.arange(1, len(scores) + 1)]
    keys += [] if isinstance(problem.loss, ResidualLoss) else [problem.y]  # else y has a mean too
    new: Indices = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
    return new


def with_rows_merged(groups: Indices, problem: CanonicalForm) -> Substitution:
    """One row for each group, whose members all get its multiplier."""
    weights = np.bincount(groups, problem.sample_weight)
    shares = problem.sample_weight / weights[groups]
    means = sp.csr_array((shares, (groups, np.arange(len(groups)))))
    y = np.empty(len(weights))
    y[groups] = problem.y
    y += means @ (problem.y - y[groups])  # exact where a group shares its target

    def restore(point: Candidate) -> Candidate:
        return point if point.alpha is None else point._replace(alpha=point.alpha[groups])

    design = Design(means @ problem.design.take(slice(None)))
    offset = None if problem.rows.offset is None else means @ problem.rows.offset
    rows = RowData(y, weights, offset, problem.total_weight)
    return Substitution(problem._replace(design=design, rows=rows), restore)

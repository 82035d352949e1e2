"""A kinked problem with few rows, which has the same optimum if a guess at the scores is good.

Rows on the same linear piece of the loss can be replaced by their mean, with their total weight.
By Jensen's inequality that can only lower P, and it leaves P as it was wherever they all stay on
that piece. So a solver that is slow to find the few rows on a kink need only search the nearest.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import EPS, Floats, Indices
from erm_dual.backends.substitutions import Substitution
from erm_dual.certificate.judge import Candidate
from erm_dual.compiled import loss_calls
from erm_dual.losses.base import ResidualLoss
from erm_dual.problem import Problem
from erm_dual.problem.design import Design

#: At first this many rows for each unknown stay single. About one for each ends on a kink.
_SINGLES = 3
_MOST_ROUNDS = 12
#: Fewer are solved sooner than a second program is compiled.
_FEWEST_ROWS = 400


def refinements(
    problem: Problem, rough: Candidate, solves: Callable[[Problem], Iterable[Candidate]]
) -> Iterator[Candidate]:
    """Better and better points, from solving the problem with its rows merged around the best."""
    if problem.loss.smooth or rough.w is None:
        return
    design, singles = problem.design, _SINGLES * (problem.design.d + 1)
    together = np.zeros(design.n, np.intp)
    latest, least, best, groups = rough, np.inf, None, together
    for _ in range(_MOST_ROUNDS):
        if latest.w is None or max(2 * singles, _FEWEST_ROWS) > design.n:
            return
        scores = design.scores(latest.w, latest.intercept)
        value = problem.risk(scores) + problem.penalty(latest.w)
        if best is None or value < least:
            least, best, groups = value, scores, together
        else:  # the merged rows misled it
            singles, groups = 2 * singles, split(problem, groups, scores, 0)
        groups = split(problem, groups, best, singles)
        merged = with_rows_merged(groups, problem)
        for latest in map(merged.restore, solves(merged.problem)):
            yield latest


def split(problem: Problem, groups: Indices, scores: Floats, singles: int) -> Indices:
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


def with_rows_merged(groups: Indices, problem: Problem) -> Substitution:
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
    return Substitution(problem._replace(design=design, y=y, sample_weight=weights), restore)

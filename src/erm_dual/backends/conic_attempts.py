"""The programs that a conic solver is given, one after another, until a point is proved."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from erm_dual.arrays import EPS
from erm_dual.backends import merging, substitutions
from erm_dual.backends.conic_solvers import Settings, climb, solver_named
from erm_dual.backends.protocol import Run
from erm_dual.backends.substitutions import Substitution
from erm_dual.certificate.judge import Candidate
from erm_dual.modeling.formulations import FORMULATIONS
from erm_dual.modeling.phrasing import Phrasing
from erm_dual.problem import Problem

#: Whitening makes X dense, so a sparse X gets it only up to this many cells.
_MOST_CELLS = 100_000


class Attempts:
    """A quick one at the tolerance asked for, which nearly always suffices, then thorough ones."""

    def __init__(self, name: str, form: str, options: Mapping[str, Any], run: Run) -> None:
        self.options = options
        self.name, self.form, self.run, self.solver = name, form, run, solver_named(name)

    def points(self, problem: Problem) -> Iterator[Candidate]:
        for position, variant in enumerate(_variants(problem)):
            quick = self._quick(variant.problem) if position == 0 else ()
            for point in chain(quick, self._thorough(variant)):
                yield _on_bounds(problem, variant.restore(point))

    def _quick(self, problem: Problem) -> Iterator[Candidate]:
        scale = self._first_scale(problem)
        points = self._solves(problem, scale, self.solver.quick(self.run.tol))
        if self.solver.merged and (rough := next(points, None)):
            yield rough
            ladders = self.solver.merged[self.form]
            ways = [partial(self._solves, scale=scale, ladder=ladder) for ladder in ladders]
            # Merging can stall, so the whole problem has its turn once that has cost as much.
            merged = merging.refinements(problem, rough, ways)
            yield from islice(merged, 4 + problem.design.n // (8 * (problem.design.d + 1)))
            points = chain(points, merged)
        yield from points

    def _thorough(self, variant: Substitution) -> Iterator[Candidate]:
        """At tight tolerances. Once the objective's size is known, it is scaled to 1 and to n."""
        problem, solver = variant.problem, self.solver
        yield from self._solves(problem, self._first_scale(problem), solver.tight, is_tight=True)
        for size in (1.0, problem.design.n):
            scale = size * variant.unit / self._objective_size()
            yield from self._solves(problem, scale, solver.steady or solver.tight, is_tight=True)

    def _first_scale(self, problem: Problem) -> float:
        """That of the summed loss, but the mean suits an interior-point dual better."""
        return 1.0 if self.form == "dual" and self.name != "osqp" else float(problem.design.n)

    def _objective_size(self) -> float:
        """The best guess at P* from the points judged so far. With none, it is probably huge."""
        known = [record for record in self.run.history if record.certified]
        values = (known[-1].primal_value, known[-1].dual_value) if known else ()
        sizes = (value / self.run.scale for value in values if value and 0 < value < math.inf)
        return next(sizes, 1e6 ** len(known[:2]))

    def _solves(
        self, problem: Problem, scale: float, ladder: Sequence[Settings], is_tight: bool = False
    ) -> Iterator[Candidate]:
        """The points of one program, whose objective is `scale` times P or D."""
        change = Substitution(problem)
        if problem.has_hard_margin:
            change, scale = substitutions.with_lam_times(scale, problem), 1.0
        # In the primal, one cone costs ECOS more iterations than it saves in each.
        one_cone = self.form == "dual" and not self.solver.takes_squares
        # Bounds that an exponential cone implies make ECOS stall. A user's loss may need them.
        phrasing = Phrasing(one_cone, heavy_multipliers=True, lean=problem.loss.is_built_in)
        formulation = FORMULATIONS[self.form](change.problem, scale, phrasing)
        for point in climb(self.name, formulation, ladder, self.options, self.run):
            yield from map(change.restore, _on_kinks(change.problem, point, is_tight))


def _variants(problem: Problem) -> Iterator[Substitution]:
    """The problem on centred rows with targets of size 1, and with rescaled columns too."""
    plain = (
        substitutions.without_kernel(problem)
        .then(substitutions.without_unweighted_rows)
        .then(substitutions.with_centred_rows)
        .then(substitutions.with_unit_targets)
    )
    design = plain.problem.design
    if not problem.has_definite_quadratic_penalty:
        yield from (plain.then(substitutions.with_unit_columns), plain)
    elif design.n * min(design.n, design.d) <= 2 * design.entries:  # whitening fills in little
        yield from (plain.then(substitutions.whitened), plain)
    else:
        yield plain
        if design.n * design.d <= _MOST_CELLS:
            yield plain.then(substitutions.whitened)


def _on_kinks(problem: Problem, point: Candidate, is_tight: bool) -> Iterator[Candidate]:
    """A conic solver's zeros are only tiny. Make exact those that mu confirms, and then fewer."""
    h, (w, _, alpha) = problem.separable, point
    if h is None or w is None or alpha is None:
        yield point
        return
    mu = problem.conjugate_penalty(problem.design.combine(problem.sample_weight * alpha), w).mu
    assert mu is not None
    size = np.full(len(w), max(np.abs(w).max(), 1.0))
    near, far = h.snapped(w, 1e-6 * size), h.snapped(w, 1e-2 * size)
    left, right = h.slopes(far)
    yield point._replace(w=np.where((left < mu) & (mu < right), far, near))
    yield point._replace(w=near)
    if is_tight:  # otherwise a tighter solve may yet make the zeros exact
        yield point


def _on_bounds(problem: Problem, point: Candidate) -> Candidate:
    """A change of units may leave w_j a rounding away from its bound."""
    if problem.separable is None or point.w is None:
        return point
    return point._replace(w=problem.separable.snapped(point.w, 4 * EPS * np.abs(point.w)))

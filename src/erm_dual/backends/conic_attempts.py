"""The programs that a conic solver is given, one after another, until a point is proved."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.backends import merging, substitutions
from erm_dual.backends.conic_solvers import Settings, climb, solver_named
from erm_dual.backends.protocol import Run
from erm_dual.backends.substitutions import Substitution
from erm_dual.canonical import AnyForm, Candidate, CanonicalForm
from erm_dual.canonical.metric import Identity
from erm_dual.canonical.penalty import WeightPenalty
from erm_dual.modeling.formulations import FORMULATIONS
from erm_dual.modeling.phrasing import Phrasing

#: For each proximal step, lam is chosen so that lam |w|^2 is this share of P. A small share lets w
#: move far, and a large one makes the step easy to solve, so they take turns.
_PROXIMAL_SHARES = (0.2, 0.03, 0.2, 1.0, 0.01, 0.2) * 4


class Attempts:
    """A quick one at the tolerance asked for, which nearly always suffices, then thorough ones."""

    def __init__(self, name: str, form: str, options: Mapping[str, Any], run: Run) -> None:
        self.options = options
        self.name, self.form, self.run, self.solver = name, form, run, solver_named(name)

    def points(self, problem: CanonicalForm) -> Iterator[Candidate]:
        for position, (name, variant) in enumerate(_variants(problem)):
            quick = self._quick(variant.problem) if position == 0 else ()
            for point in self.run.by(name, chain(quick, self._thorough(variant))):
                yield _on_bounds(problem, variant.restore(point))

    def _quick(self, problem: CanonicalForm) -> Iterator[Candidate]:
        scale = self._first_scale(problem)
        points = self._solves(problem, scale, self.solver.quick(self.run.tol))
        if self.solver.merged and (rough := next(points, None)):
            yield rough
            ladders = self.solver.merged[self.form]
            ways = [partial(self._solves, scale=scale, ladder=ladder) for ladder in ladders]
            # Merging can stall, so the whole problem has its turn once that has cost as much.
            merged = self.run.by("merged rows", merging.refinements(problem, rough, ways))
            yield from islice(merged, 4 + problem.design.n // (8 * (problem.design.d + 1)))
            points = chain(points, merged)
        w = np.zeros(problem.design.d)
        for point in points:
            w = w if point.w is None else point.w
            yield point
        if self.solver.proximal and is_linear_program(problem):
            yield from self.run.by("proximal steps", self._proximal_steps(problem, scale, w))

    def _proximal_steps(
        self, problem: CanonicalForm, scale: float, w: Floats
    ) -> Iterator[Candidate]:
        """A linear program as a few strongly convex ones, which a first-order solver prefers.

        Each adds (lam/2) |w - centre|^2, with the last solution as its centre. On a linear program
        these steps reach the optimum exactly, after finitely many.
        """
        for share in _PROXIMAL_SHARES:
            lam = share * min(self._objective_size(), 1.0) / max(w.dot(w), 1.0)
            penalty = WeightPenalty(lam, Identity(len(w)), problem.penalty.separable)
            step = problem._replace(penalty=penalty)
            for point in self._solves(step, scale, self.solver.proximal, centre=w):
                w = w if point.w is None else point.w
                yield point

    def _thorough(self, variant: Substitution) -> Iterator[Candidate]:
        """At tight tolerances. Once the objective's size is known, it is scaled to 1 and to n."""
        problem, solver = variant.problem, self.solver
        points = self._solves(problem, self._first_scale(problem), solver.tight, is_tight=True)
        yield from self.run.by("tight tolerances", points)
        for name, size in (("1", 1.0), ("n", problem.design.n)):
            scale = size * variant.unit / self._objective_size()
            points = self._solves(problem, scale, solver.steady or solver.tight, is_tight=True)
            yield from self.run.by(f"objective scaled to {name}", points)

    def _first_scale(self, problem: CanonicalForm) -> float:
        """That of the summed loss, but the mean suits an interior-point dual better."""
        return 1.0 if self.form == "dual" and self.name != "osqp" else float(problem.design.n)

    def _objective_size(self) -> float:
        """The best guess at P* from the points judged so far. With none, it is probably huge."""
        best = self.run.best
        values = () if best is None else (best.upper, best.lower)
        return next((v for v in values if 0 < v < math.inf), 1e6 ** min(self.run.offers, 2))

    def _solves(
        self,
        problem: CanonicalForm,
        scale: float,
        ladder: Sequence[Settings],
        is_tight: bool = False,
        centre: Floats | None = None,
    ) -> Iterator[Candidate]:
        """The points of one program, whose objective is `scale` times P or D."""
        change = Substitution(problem)
        if problem.has_hard_margin:
            change, scale = substitutions.with_lam_times(scale, problem), 1.0
        # In the primal, one cone costs ECOS more iterations than it saves in each.
        one_cone = self.form == "dual" and not self.solver.takes_squares
        # Bounds that an exponential cone implies make ECOS stall. A user's loss may need them.
        phrasing = Phrasing(
            one_cone, heavy_multipliers=True, lean=problem.loss.is_built_in, centre=centre
        )
        formulation = FORMULATIONS[self.form](change.problem, scale, phrasing)
        for point in climb(self.name, formulation, ladder, self.options, self.run):
            yield from map(change.restore, _on_kinks(change.problem, point, is_tight))


def is_linear_program(problem: AnyForm) -> bool:
    return not (problem.loss.smooth or problem.penalty.has_quadratic)


def _variants(problem: AnyForm) -> Iterator[tuple[str, Substitution]]:
    """The problem on centred rows with targets of size 1, in the forms that are tried in turn."""
    plain = (
        substitutions.without_kernel(problem)
        .then(substitutions.without_unweighted_rows)
        .then(substitutions.with_centred_rows)
        .then(substitutions.with_unit_targets)
    )
    design = plain.problem.design
    if not problem.penalty.is_definite_quadratic:
        yield "columns of unit size", plain.then(substitutions.with_unit_columns)
        yield "columns as given", plain
    elif design.n * min(design.n, design.d) <= 2 * design.entries:  # whitening fills in little
        yield "whitened columns", plain.then(substitutions.whitened)
    else:
        yield "sparse columns", plain


def _on_kinks(problem: CanonicalForm, point: Candidate, is_tight: bool) -> Iterator[Candidate]:
    """A conic solver's zeros are only tiny. Make exact those that mu confirms, and then fewer."""
    h, (w, _, alpha) = problem.penalty.separable, point
    if h is None or w is None or alpha is None:
        yield point
        return
    mu = problem.penalty.conjugate(problem.design.combine(problem.rows.shares * alpha), w).mu
    assert mu is not None
    size = np.full(len(w), max(np.abs(w).max(), 1.0))
    near, far = h.snapped(w, 1e-6 * size), h.snapped(w, 1e-2 * size)
    left, right = h.slopes(far)
    yield point._replace(w=np.where((left < mu) & (mu < right), far, near))
    yield point._replace(w=near)
    if is_tight:  # otherwise a tighter solve may yet make the zeros exact
        yield point


def _on_bounds(problem: CanonicalForm, point: Candidate) -> Candidate:
    """A change of units may leave w_j a rounding away from its bound."""
    if point.w is None:
        return point
    return point._replace(w=problem.penalty.snapped(point.w, 4 * EPS * np.abs(point.w)))

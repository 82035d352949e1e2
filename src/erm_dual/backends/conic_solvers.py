"""What each cvxpy solver needs to be told, and how to get its points without its verdicts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from erm_dual.backends.conic_limits import limit_settings
from erm_dual.backends.exclusive import alone, pass_ctrl_c_on
from erm_dual.backends.protocol import Run
from erm_dual.canonical import Candidate
from erm_dual.errors import InputError
from erm_dual.modeling.formulations import Formulation

Settings = dict[str, Any]
_TIGHT_RUNGS = ((1e-4, 4_000), (1e-6, 10_000), (1e-9, 30_000))
_RHOS = (100.0, 10.0, 1000.0)


class Solver(NamedTuple):
    """A ladder is the settings of successive solves, each warm from the last if the solver can."""

    quick: Callable[[float], Sequence[Settings]] = lambda tol: []  #: a ladder that aims at tol
    tight: Sequence[Settings] = ({},)  #: one that aims at every digit
    steady: Sequence[Settings] = ()  #: one to take its place once it has failed
    #: By form, those to try in turn on merged rows, if the solver gains by merging.
    merged: Mapping[str, Sequence[Sequence[Settings]]] = {}
    #: For each proximal step on a linear program, if the solver needs such steps.
    proximal: Sequence[Settings] = ()
    takes_squares: bool = True  #: in the objective; otherwise they become cones
    #: For a solver that catches Ctrl-C itself: whether a raw result says that it did.
    was_interrupted: Callable[[Any], bool] | None = None


def _osqp(*rungs: tuple[float, int], **settings: Any) -> list[Settings]:
    """Polishing makes the answer exact, as soon as the rows on kinks have been told apart."""
    settings |= {"polishing": True, "polish_refine_iter": 10}
    settings |= {"eps_prim_inf": 1e-12, "eps_dual_inf": 1e-12}
    return [settings | {"eps_abs": eps, "eps_rel": eps, "max_iter": most} for eps, most in rungs]


def _ecos(tol: float, iterations: int) -> list[Settings]:
    return [{"abstol": tol / 100, "reltol": tol, "feastol": tol, "max_iters": iterations}]


def _clarabel(tol: float, **settings: Any) -> list[Settings]:
    """`accept_unknown` has cvxpy return the point at which Clarabel stalled."""
    settings |= {"tol_gap_abs": tol / 100, "tol_gap_rel": tol, "tol_feas": tol}
    return [settings | {"accept_unknown": True}]


SOLVERS = {
    "osqp": Solver(
        quick=lambda tol: [
            *_osqp((1e-3, 500), rho=1.0),  # scores and multipliers are both of size 1
            *_osqp((1e-4, 1_000), (1e-5, 2_000), (1e-6, 4_000)),
        ],
        tight=_osqp(*_TIGHT_RUNGS),
        # Where all that fails, OSQP's frequent changes of rho are the usual cause.
        steady=_osqp(*_TIGHT_RUNGS, rho=1.0, adaptive_rho_tolerance=100),
        proximal=_osqp((1e-6, 4_000), (1e-9, 15_000), adaptive_rho_interval=100),
        merged={
            "dual": [_osqp((1e-7, 5_000), (1e-9, 10_000), adaptive_rho_interval=500)],
            "primal": [
                _osqp((1e-7, 5_000), adaptive_rho_interval=500),
                # The single rows' residuals are tiny beside their multipliers: rho must be large.
                *(_osqp((1e-8, 5_000), rho=r, adaptive_rho=False, scaling=0) for r in _RHOS),
            ],
        },
        was_interrupted=lambda result: bool(result.info.status_val == 10),
    ),
    "ecos": Solver(
        quick=lambda tol: _ecos(tol, 100),
        tight=_ecos(1e-10, 300),
        takes_squares=False,
        was_interrupted=lambda result: bool(result["info"]["exitFlag"] == -4),
    ),
    "clarabel": Solver(
        quick=lambda tol: _clarabel(tol / 10),
        tight=_clarabel(1e-10),
        # Long steps can leave it stuck near the boundary of an exponential cone.
        steady=_clarabel(1e-10, max_step_fraction=0.8),
    ),
    "scs": Solver(
        tight=[{"eps_abs": eps, "eps_rel": eps} for eps in (1e-6, 1e-9)],
        was_interrupted=lambda result: bool(result["info"]["status_val"] == -5),
    ),
}


def solver_named(name: str) -> Solver:
    return SOLVERS.get(name, Solver())


def climb(
    name: str,
    formulation: Formulation,
    ladder: Iterable[Settings],
    options: Mapping[str, Any],
    run: Run,
) -> Iterator[Candidate]:
    """Whatever point each solve reached. Its status is ignored: the certificate decides."""
    solver, program, compiled = solver_named(name), formulation.cvxpy, None
    for settings in ({**rung, **options} for rung in ladder):
        verbose = bool(settings.pop("verbose", False))  # cvxpy passes it on by itself
        try:
            compiled = compiled or program.get_problem_data(name.upper(), solver_opts=settings)
            data, chain, inverse = compiled
            settings |= limit_settings(name, run)
            solve = partial(chain.solve_via_data, program, data, True, verbose, settings)  # warm
            result = alone(solve, quietly=not verbose) if solver.was_interrupted else solve()
        except (cp.SolverError, TypeError, ValueError, AttributeError) as error:
            if options and not isinstance(error, InputError):
                raise InputError(f"options: {name} refused {options}: {error}") from error
            if not isinstance(error, cp.SolverError):
                raise
            yield Candidate()
            continue
        if solver.was_interrupted and solver.was_interrupted(result):
            pass_ctrl_c_on()
        solution = chain.invert(result, inverse)
        if solution.status not in cp.settings.SOLUTION_PRESENT:
            yield Candidate()
            continue
        with np.errstate(all="ignore"):  # it evaluates the objective, perhaps outside its domain
            program.unpack(solution)
        yield formulation.read()

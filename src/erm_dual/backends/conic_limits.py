"""The settings through which `max_iter` and `time_limit` reach each cvxpy solver."""

import math
from typing import Any, NamedTuple

from erm_dual.backends.protocol import Run
from erm_dual.errors import UnsupportedError

#: In seconds. Some solvers read 0 as no limit, and some refuse a huge one.
_SHORTEST, _LONGEST = 1e-3, 1e9


class Limits(NamedTuple):
    """The names of a solver's settings. Iterations are integers, and seconds are floats."""

    iterations: tuple[str, ...] = ()  #: one for each algorithm that the solver may choose
    seconds: str | None = None
    inside: str | None = None  #: the dictionary in which cvxpy expects them, if there is one


LIMITS = {
    "clarabel": Limits(("max_iter",), "time_limit"),
    "copt": Limits(("BarIterLimit",), "TimeLimit"),
    "cosmo": Limits(("max_iter",), "time_limit"),
    "cplex": Limits(
        ("barrier.limits.iteration", "simplex.limits.iterations"), "timelimit", "cplex_params"
    ),
    "cuclarabel": Limits(("max_iter",), "time_limit"),
    "cuopt": Limits(("iteration_limit",), "time_limit"),
    "cvxopt": Limits(("max_iters",)),
    "daqp": Limits(("iter_limit",)),  # cvxpy drops its time_limit
    "diffcp": Limits(("max_iters",), "time_limit_secs"),  # it passes them on to SCS
    "ecos": Limits(("max_iters",)),
    "ecos_bb": Limits(("max_iters",)),
    "gurobi": Limits(("BarIterLimit", "IterationLimit"), "TimeLimit"),
    "highs": Limits(
        ("qp_iteration_limit", "ipm_iteration_limit", "simplex_iteration_limit"), "time_limit"
    ),
    "knitro": Limits(("maxit",), "maxtime"),
    "moreau": Limits(("max_iter",), "time_limit"),
    "mosek": Limits(
        ("MSK_IPAR_INTPNT_MAX_ITERATIONS",), "MSK_DPAR_OPTIMIZER_MAX_TIME", "mosek_params"
    ),
    "mpax": Limits(("iteration_limit",)),
    "nag": Limits(("SOCP Iteration Limit",), "Time Limit", "nag_params"),
    "osqp": Limits(("max_iter",), "time_limit"),
    "pdcs": Limits((), "time_limit_secs"),
    "piqp": Limits(("max_iter",)),
    "proxqp": Limits(("max_iter",)),
    "qoco": Limits(("max_iters",)),
    "qpalm": Limits(("max_iter",), "time_limit"),
    "scip": Limits((), "limits/time"),  # its "lp/iterlim" bounds only each of its many LPs
    "scs": Limits(("max_iters",), "time_limit_secs"),
    "sdpa": Limits(("maxIteration",)),
    "xpress": Limits(("bariterlimit", "lpiterlimit"), "timelimit"),
}


def limit_settings(solver: str, run: Run) -> dict[str, Any]:
    """Those for a solve that starts now. The caller also checks the time between solves."""
    limits = LIMITS.get(solver, Limits())
    settings: dict[str, Any] = {}
    if run.max_iter is not None:
        if not limits.iterations:
            raise UnsupportedError(
                f"backend {solver!r} cannot take max_iter: erm_dual knows no setting that limits"
                " its iterations. Leave max_iter out, or choose another backend"
            )
        settings |= dict.fromkeys(limits.iterations, run.max_iter)
    if run.time_limit < math.inf and limits.seconds:
        settings[limits.seconds] = min(max(run.time_left(), _SHORTEST), _LONGEST)
    return {limits.inside: settings} if limits.inside else settings

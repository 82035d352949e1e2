"""`solve`: run a backend until the certificate proves one of its points."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from erm_dual import checks
from erm_dual.arrays import is_chunked
from erm_dual.backends.newton.state import SolverState
from erm_dual.backends.protocol import Backend, Run
from erm_dual.backends.substitutions import with_room_in_the_margin
from erm_dual.canonical import Candidate
from erm_dual.certificate.certificate import Certificate, DualPoint
from erm_dual.certificate.witness import Witness
from erm_dual.errors import InputError, unknown_name
from erm_dual.problem import Problem
from erm_dual.problem.columns import by_name
from erm_dual.problem.problem import require_problem
from erm_dual.problem.svm import SVM
from erm_dual.refinement.judge import clear_of_the_kink, judge, judge_unpolished, paired
from erm_dual.refinement.support import provably_zero
from erm_dual.refinement.witnesses import find_witness
from erm_dual.runtime.threads import default_threads, using_threads
from erm_dual.solution import Record, Solution, Status
from erm_dual.solving.advice import warn_unless_proved
from erm_dual.solving.choice import able_backend
from erm_dual.solving.monitoring import ProgressPrinter, clock_without_compiling
from erm_dual.solving.row_cache import DEFAULT_CACHE_SIZE, budget_of, with_row_cache

#: More than any solve reaches, and within every solver's integers.
_MOST_ITERATIONS = 10**9


def solve(
    problem: Problem,
    backend: str | Backend = "auto",
    tol: float = 1e-6,
    *,
    form: str | None = None,
    time_limit: float | None = None,
    max_iter: int | None = None,
    warm_start: Solution | Candidate | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Callable[[Record], None] = False,
    cache_size: float = DEFAULT_CACHE_SIZE,
    trace: bool = False,
) -> Solution:
    """Solve a problem and prove the answer. Without a proof, it warns and says "not_converged".

    Args:
        problem: a `Problem`, or an SVM constraint form.
        backend: "auto", "sdca", "newton", "osqp", "ecos", "clarabel", the name of any other
            installed cvxpy solver, or an object that follows `Backend`.
        tol: the relative duality gap to prove, abs(P - D) <= tol * P.
        form: which program a cvxpy solver gets, "primal" or "dual". By default OSQP and ECOS get
            the dual of a quadratic program, and all else is solved in its primal form.
        time_limit: in seconds, compiling excluded. ECOS, and some other conic solvers, cannot be
            stopped within one of their solves.
        max_iter: passes for SDCA, steps for Newton, or iterations of each conic solve.
        warm_start: a solution of a similar problem, or a `Candidate`. Conic solvers ignore it.
        seed: for SDCA's order of rows. A seed and a thread count fix the result.
        threads: the most cores to use; by default all that the process may use, up to 8.
        progress: True to print to standard error, or a function that receives each `Record`.
        cache_size: the most megabytes to spend on a kernel's values.
        trace: put the true P and D of every iteration in the history. The time that their
            evaluation takes counts neither in the history's seconds nor against `time_limit`.
    """
    solution = solve_quietly(
        problem,
        backend,
        tol,
        form,
        time_limit,
        max_iter,
        warm_start,
        seed,
        threads,
        progress,
        cache_size,
        trace,
    )
    options = {"backend": backend, "max_iter": max_iter, "time_limit": time_limit}
    stronger = "a smaller C" if isinstance(problem, SVM) else "a larger lam (a smaller C)"
    warn_unless_proved(solution, options, stronger)
    return solution


def solve_quietly(
    problem: Problem,
    backend: str | Backend = "auto",
    tol: float = 1e-6,
    form: str | None = None,
    time_limit: float | None = None,
    max_iter: int | None = None,
    warm_start: Solution | Candidate | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Callable[[Record], None] = False,
    cache_size: float = DEFAULT_CACHE_SIZE,
    trace: bool = False,
    state: SolverState | None = None,
    tol_at: Callable[[float], float] | None = None,
) -> Solution:
    """`solve` without its warning. It may hand on a `state`, or adapt its tolerance as in `Run`."""
    chosen = able_backend(require_problem(problem), backend, form, state)
    threads = default_threads() if threads is None else checks.whole_number("threads", threads, 1)
    is_timed = checks.flag("trace", trace) or time_limit is not None
    timer = clock_without_compiling() if is_timed else nullcontext(time.perf_counter)
    with using_threads(threads, problem.design.work), timer as clock, np.errstate(all="ignore"):
        run = Run(
            checks.tolerance(tol),
            None
            if max_iter is None
            else min(checks.whole_number("max_iter", max_iter, 1), _MOST_ITERATIONS),
            math.inf
            if time_limit in (None, math.inf)
            else checks.positive_number("time_limit", time_limit),
            checks.whole_number("seed", seed, 0),
            None if warm_start is None else _starting_point(problem, warm_start),
            problem.scale,
            clock,
            progress if callable(progress) else ProgressPrinter() if progress else None,
            budget=budget_of(cache_size),
            trace=trace,
            tol_at=tol_at,
        )
        if problem.kernel is None:
            return _solution(problem, run, *_run(problem, chosen, run))
        with with_row_cache(problem, cache_size) as cached:
            return _solution(problem, run, *_run(cached, chosen, run))


def check_options(options: dict[str, Any], *fixed: str) -> None:
    """For a function that passes `options` on to `solve`, but sets those in `fixed` itself."""
    known = [name for name in solve.__kwdefaults__ or () if name not in fixed]
    for name in options.keys() - known:
        raise unknown_name("option", name, known)


def _run(problem: Problem, backend: Backend, run: Run) -> tuple[Certificate, Witness | None]:
    """The best certificate, and the witness if the problem is proved infeasible."""
    run.backend, effort = backend.name, 1e6 + problem.design.work
    for offered in backend.candidates(with_room_in_the_margin(problem, run.tol / 20), run):
        candidate = _checked(problem, offered, f"backend {backend.name!r}")
        if run.is_tracing:
            run.record(judge_unpolished(problem, candidate, run.tol))
            continue
        best = latest = judge(problem, candidate, run.tol)
        if run.best is not None and not latest.proves(run.tol):
            best = paired(run.best, latest, run.tol)
        run.record_offer(best)
        if best.proves(run.tol):
            return best, None
        effort *= 2  # the search for a witness keeps pace with the solver
        if witness := _witness(best, latest, effort, run):
            return best, witness
    best = run.best or judge(problem, Candidate(), run.tol)
    witness = _witness(best, best, math.inf, run)
    best = best.merged(best._replace(dual=DualPoint.zero(problem)))
    if problem.loss.kink_at_unit_margin and run.max_iter is None and run.time_left() > 0:
        best = clear_of_the_kink(best, run.tol)
        run.method = "scaled clear of the kink" if best.proves(run.tol) else run.method
    return best, witness


def _witness(best: Certificate, latest: Certificate, effort: float, run: Run) -> Witness | None:
    """Look for a proof of infeasibility, unless a feasible point is known."""
    problem = best.problem
    if not problem.has_hard_margin or best.primal.value < math.inf:
        return None
    suspicion = problem.sample_weight * latest.dual.alpha
    return find_witness(problem, suspicion, effort, lambda: run.time_left() <= 0)


def _solution(problem: Problem, run: Run, best: Certificate, witness: Witness | None) -> Solution:
    """Zero the multipliers that the gap proves to be zero, unless the proof needs them."""
    status: Status = "infeasible" if witness else "not_converged"
    zeros = provably_zero(best)
    if best.proves(run.tol):
        status, witness = "optimal", None
        if len(zeros):
            alpha = best.dual.alpha.copy()
            alpha[zeros] = 0.0
            cleaned = judge(best.problem, best.point._replace(alpha=alpha), run.tol)
            best = cleaned if cleaned.proves(run.tol) else best
    if best.problem is not problem:  # it was a copy with a cache of K's rows
        best = best._replace(problem=problem)
    ending = run.backend, run.method, run.iteration, run.history
    return Solution(status, problem, best, run.tol, *ending, witness, zeros)


def _starting_point(problem: Problem, start: Solution | Candidate) -> Candidate:
    if isinstance(start, Solution):  # its multipliers are of use only if the rows are the same
        alpha = start.alpha if len(start.alpha) == problem.design.n else None
        start = (
            Candidate()
            if start.status == "infeasible"
            else Candidate(start.certificate.primal.w, start.intercept, alpha)
        )
    if not isinstance(start, Candidate):
        raise InputError(
            "warm_start must be a Solution or a Candidate(w=..., alpha=...),"
            f" not a {type(start).__name__}"
        )
    start = _checked(problem, start, "warm_start")
    for name, part in zip(start._fields, start, strict=True):
        if part is not None and not is_chunked(part):
            checks.require_finite(f"warm_start.{name}", np.atleast_1d(part))
    return start


def _checked(problem: Problem, candidate: Any, source: str) -> Candidate:
    """Float64 arrays of the right shapes. Compiled code trusts them from here on."""
    if not isinstance(candidate, Candidate):
        raise InputError(f"{source} must give a Candidate, not a {type(candidate).__name__}")
    w, b, alpha = candidate
    design = problem.design
    name, of = ("w", "columns") if problem.kernel is None else ("coef", "rows")
    w = by_name(f"{source}: w", w, problem.feature_names if problem.kernel is None else None)
    return Candidate(
        None if w is None else checks.shaped(f"{source}: {name}", w, design.d, of),
        float(b),
        None if alpha is None else design.aligned(alpha, f"{source}: alpha"),
    )

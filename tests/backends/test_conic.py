"""What the conic route does to a problem before a solver sees it."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from data import real_data, stated
from reference import EXPONENTIAL_CONE, LOSSES, assert_proved
from routes import CONIC

import erm_dual as ed
from erm_dual.backends import merging
from erm_dual.backends.conic import Conic, installed_solvers
from erm_dual.backends.conic_limits import LIMITS, limit_settings
from erm_dual.backends.protocol import Run
from erm_dual.modeling.formulations import dual_formulation
from erm_dual.modeling.phrasing import Phrasing

KINKED = ["hinge", "absolute", "quantile", "epsilon_insensitive"]


def overlapping(loss, n, seed=0):
    """Columns so large that the penalty hardly matters, which leaves almost a linear program."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    y = X @ [2.0, -1.0, 0.5] + rng.logistic(size=n)
    return 100 * X + 300, np.sign(y) if loss == "hinge" else y


@pytest.mark.parametrize("loss", KINKED)
def test_merging_rows_never_raises_P_and_keeps_the_optimum(loss):
    X, y = overlapping(loss, 300)
    problem = stated(X, y, loss, 0.01, intercept=True, sample_weight=np.linspace(0.5, 2, len(y)))
    best = ed.solve(problem, tol=1e-10)
    scores = best.decision_function(X)
    groups = merging.split(problem, np.zeros(len(y), np.intp), scores, 20)
    merged = merging.with_rows_merged(groups, problem).problem
    assert merged.design.n <= 24
    assert ed.solve(merged, tol=1e-10).primal_value == pytest.approx(best.primal_value, rel=1e-9)
    w, b = -best.w, 1.0
    assert merged.risk(merged.design.scores(w, b)) <= problem.risk(X @ w + b)


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("loss", ["hinge", "epsilon_insensitive"])
def test_osqp_finds_the_few_rows_on_a_kink_among_many(loss, form):
    X, y = overlapping(loss, 2000)
    solution = ed.solve(stated(X, y, loss, 1 / 2000, intercept=True), "osqp", form=form)
    assert_proved(solution, X, y, loss, 1 / 2000, intercept=True)


@pytest.mark.parametrize("loss", [name for name in LOSSES if name not in EXPONENTIAL_CONE])
def test_a_phrasing_leaves_the_dual_as_it_is(loss):
    X, y = real_data(loss)
    problem = stated(X, y, loss, 0.01, intercept=True, sample_weight=np.linspace(0.5, 2, len(y)))
    program = dual_formulation(problem, 1.0, Phrasing(one_cone=True, heavy_multipliers=True)).cvxpy
    assert program.solve(cp.CLARABEL) == pytest.approx(ed.solve(problem).primal_value, rel=1e-5)
    assert type(cp.square(1.0)) not in program.atoms()  # each would cost a cone for every row


def test_osqp_proves_a_column_of_timestamps():
    (case,) = ed.suite.cases(name="timestamp_feature_svm")
    assert ed.solve(case.problem, "osqp", tol=1e-9).status == "optimal"


@pytest.mark.parametrize("backend", CONIC)
def test_solves_in_threads_leave_standard_output_and_ctrl_c_alone(backend):
    problem, stdout = stated(*overlapping("hinge", 150), "hinge", 0.01), sys.stdout
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: ed.solve(problem, backend), range(12)))
        assert sys.stdout is stdout
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("backend", [*CONIC, "scs", "highs"])
def test_a_solver_that_stops_at_max_iter_has_not_converged(backend, form):
    X, y = overlapping("hinge", 60)
    problem = stated((X - 300) / 100, y, "hinge", 0.01, intercept=True)
    assert (
        ed.solve(problem, backend, form=form, max_iter=10**12, time_limit=1e300).status == "optimal"
    )
    with pytest.warns(ed.ConvergenceWarning):
        assert ed.solve(problem, backend, form=form, max_iter=1).status == "not_converged"


def test_every_installed_solver_that_takes_our_programs_has_its_limits_listed():
    problem = stated(*overlapping("hinge", 10), "hinge", 0.01)
    able = {name for name in installed_solvers() if Conic(name).refusal(problem) is None}
    assert {"osqp", "clarabel", "scs", "highs"} <= able <= LIMITS.keys()


def test_a_solver_gets_the_time_that_is_left_where_cvxpy_looks_for_it():
    now = [0.0]
    run = Run(1e-6, max_iter=7, time_limit=5.0, clock=lambda: now[0])
    now[0] = 2.0
    assert limit_settings("mosek", run) == {
        "mosek_params": {"MSK_IPAR_INTPNT_MAX_ITERATIONS": 7, "MSK_DPAR_OPTIMIZER_MAX_TIME": 3.0}
    }
    now[0] = 9.0
    assert limit_settings("scs", run)["time_limit_secs"] > 0  # for SCS, 0 is no limit


def test_max_iter_is_refused_where_no_setting_for_it_is_known(monkeypatch):
    monkeypatch.delitem(LIMITS, "highs")
    problem = stated(*real_data("squared"), "squared", 0.01)
    with pytest.raises(ed.UnsupportedError, match="'highs' cannot take max_iter"):
        ed.solve(problem, "highs", max_iter=5)

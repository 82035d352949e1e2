"""The options and promises of SDCA, Newton, the choice between them, and paths."""

import _thread
import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
from data import breast_cancer, random_data, random_weights, stated
from reference import LOSSES, assert_proved
from threadpoolctl import threadpool_info

import erm_dual as ed
from erm_dual.backends.newton.active import ActiveSystem
from erm_dual.backends.newton.hessian import Hessian

NATIVE = ["auto", "sdca", "newton"]


def wide_sparse(loss, n=1500, d=6000):
    X = sp.random_array((n, d), density=0.005, rng=0, format="csr")
    z = X @ np.random.default_rng(1).normal(size=d)
    return X, np.sign(z) if ed.losses.BY_NAME[loss].classification else np.round(abs(z))


def shaped_data(shape, loss):
    if shape == "wide sparse":
        return wide_sparse(loss)
    return random_data(loss, *{"tall": (40_000, 12), "wide": (40, 1500)}[shape])


@pytest.mark.parametrize("sampling", ["permutation", "uniform", "importance"])
@pytest.mark.parametrize("shrinking", [False, True])
@pytest.mark.parametrize("loss", ["hinge", "logistic", "epsilon_insensitive"])
def test_every_sampling_converges(loss, sampling, shrinking):
    X, y = random_data(loss)
    X[5], X[6] = 0, 5 * X[6]
    options = {"intercept": True, "sample_weight": random_weights(60)}
    solution = ed.solve(stated(X, y, loss, 0.1, **options), ed.SDCA(sampling, shrinking))
    assert_proved(solution, X, y, loss, 0.1, **options)


@pytest.mark.parametrize("backend", NATIVE)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", ["tall", "wide", "wide sparse"])
def test_every_shape_is_proved(shape, loss, backend):
    X, y = shaped_data(shape, loss)
    if shape == "tall" and loss == "hard_margin":
        X = X + 0.3 * y[:, None] * np.linalg.lstsq(X, y)[0]  # widen the margin
    options = {"intercept": True, "sample_weight": random_weights(len(y))}
    solution = ed.solve(stated(X, y, loss, 0.01, **options), backend, threads=2)
    assert_proved(solution, X, y, loss, 0.01, **options)


@pytest.mark.parametrize(
    ("shape", "method"),
    [
        ("tall", "newton.working_set.WorkingSet._keep"),  # freezes rows
        ("wide", "substitutions.RowSpace.substitution"),
        ("wide sparse", "newton.active.ActiveSystem.iterate"),  # by CG
    ],
)
def test_each_shape_reaches_the_method_that_is_meant_for_it(shape, method):
    name = f"erm_dual.backends.{method}"
    problem = stated(*shaped_data(shape, "hinge"), "hinge", 0.01, intercept=True)
    with patch(name, autospec=True, side_effect=resolve_name(name)) as spy:
        ed.solve(problem, "newton")
    assert spy.called


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("n", "d"), [(300, 110), (30, 50)])
def test_every_way_to_the_newton_direction_agrees(n, d, storage, intercept):
    rng = np.random.default_rng(0)
    X, y = random_data("squared", n, d)
    diagonal, gradient = rng.uniform(1, 2, d), rng.normal(size=d + intercept)
    problem = ed.Problem(storage(X), y, "squared", C=0.5, intercept=intercept, H=diagonal)
    hessian = Hessian(problem.design, problem.metric, np.ones(n), d + intercept)
    h = rng.uniform(1, 2, n)
    for _ in range(3):  # each round adds some rows to the kept sum, and removes others
        h = np.where(rng.random(n) < 0.2, 3.0 * (h == 0), h)
        A = np.hstack([X, np.ones((n, int(intercept)))])
        G = A.T @ (h[:, None] * A) + 2 * np.diag(np.append(diagonal, [0] * intercept))
        expected = pytest.approx(np.linalg.solve(G, -gradient), abs=1e-7)
        system = ActiveSystem(problem, problem.design, h, 2.0, gradient, 1.0)
        assert hessian.solve(h, 2.0, gradient, 1.0) == expected
        assert system.solve_in_rows() == expected
        assert system.iterate(1e-22, 0.0, lambda count: count < 500)[0] == expected


@pytest.mark.parametrize("backend", NATIVE)
def test_a_banded_H_never_makes_a_large_sparse_X_dense(backend):
    X, y = wide_sparse("hinge", 400, 100_000)  # dense, H would need 80 GB
    X = X[:, :].multiply(np.random.default_rng(0).random(100_000) < 0.1).tocsr()
    H = sp.diags_array([-1.0, 3.0, -1.0], offsets=[-1, 0, 1], shape=(100_000, 100_000)).tocsc()
    solution = ed.solve(ed.Problem(X, y, "squared_hinge", lam=0.1, intercept=True, H=H), backend)
    assert solution.status == "optimal"
    v = X.T @ solution.alpha / 400
    w = sp.linalg.spsolve(H, v) / 0.1
    dual = np.mean(y * solution.alpha - solution.alpha**2 / 4) - v @ w / 2
    losses = np.maximum(1 - y * (X @ solution.w + solution.intercept), 0) ** 2
    assert losses.mean() + 0.05 * solution.w @ (H @ solution.w) == pytest.approx(dual, 1e-6)


def test_auto_picks_by_shape_and_hands_over_when_sdca_is_slow():
    def backends(X, y, **options):
        solution = ed.solve(ed.Problem(X, y, "hinge", **options))
        assert solution.backend == solution.history[-1].backend
        return [name for name, _ in itertools.groupby(r.backend for r in solution.history)]

    assert backends(*wide_sparse("hinge"), C=1) == ["sdca"]
    X, y = breast_cancer()
    assert backends(X, y, C=1) == ["newton"]
    # Its rows look independent because it is wide, but all of its columns but 30 are empty.
    padded = sp.hstack([sp.csr_array(X), sp.csr_array((569, 1000))], format="csr")
    assert backends(padded, y, C=1) == ["sdca", "newton"]


@pytest.mark.parametrize("backend", NATIVE)
def test_a_seed_and_a_thread_count_fix_the_result_even_among_concurrent_solves(backend):
    problem = stated(*random_data("hinge", 40_000, 12), "hinge", 0.01, intercept=True)
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        runs = list(
            pool.map(lambda seed: ed.solve(problem, backend, seed=seed, threads=2), [5, 5, 5, 6])
        )
    assert runs[0].alpha.tobytes() == runs[1].alpha.tobytes() == runs[2].alpha.tobytes()
    assert backend != "sdca" or runs[0].alpha.tobytes() != runs[3].alpha.tobytes()
    assert threadpool_info() == before


def test_one_thread_means_one_thread(monkeypatch):
    monkeypatch.setattr("erm_dual.runtime.threads._pool", None)
    blas_threads = set()

    def watch(record):
        blas_threads.update(x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas")

    ed.solve(
        stated(*random_data("logistic", 100_000, 12), "logistic", 0.01), threads=1, progress=watch
    )
    assert blas_threads == {1}


@pytest.mark.parametrize("backend", ["sdca", "newton"])
@pytest.mark.parametrize("loss", ["hinge", "logistic", "quantile"])
def test_a_warm_start_saves_iterations(loss, backend):
    X, y = random_data(loss, 500, 10)
    problem = stated(X + 3, y, loss, 0.002, intercept=True)
    cold = ed.solve(problem, backend, 1e-9)
    warm = ed.solve(problem, backend, warm_start=cold)
    assert warm.history[-1].iteration <= max(2, cold.history[-1].iteration / 5)
    absurd = ed.Candidate(np.full(10, 1e6), 1e6, np.full(500, 1e6))
    assert ed.solve(problem, backend, warm_start=absurd).primal_value == pytest.approx(
        cold.primal_value, 1e-6
    )


@pytest.mark.parametrize("backend", NATIVE)
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 1e-9}])
def test_a_limit_gives_the_best_point_with_its_true_gap(backend, limit):
    problem = ed.Problem(*breast_cancer(), "hinge", C=100)
    with pytest.warns(ed.ConvergenceWarning, match="relative gap of"):
        solution = ed.solve(problem, backend, **limit)
    assert solution.status == "not_converged"
    assert solution.dual_value < ed.solve(problem).primal_value < solution.primal_value
    assert solution.history[-1].iteration <= limit.get("max_iter", np.inf)


def test_ctrl_c_stops_an_endless_solve():
    problem = ed.Problem(*breast_cancer(), "hinge", C=1e6)
    stopped = threading.Event()

    def press():  # it can run only if the GIL is free. Python drops a Ctrl-C that meets a __del__.
        while not stopped.wait(1.0):
            _thread.interrupt_main()

    def solve():
        try:
            threading.Thread(target=press).start()
            ed.solve(problem, "sdca", 1e-15, max_iter=10**9, time_limit=30)
        finally:
            stopped.set()

    ed.solve(problem.with_lam(1e9), "sdca")  # compiles
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            solve()
    finally:
        signal.signal(signal.SIGINT, previous)


def test_progress_goes_to_standard_error_only_when_asked(capfd):
    problem = stated(*random_data("hinge"), "hinge", 0.1)
    for backend in ("sdca", "osqp"):
        ed.solve(problem, backend)
    assert capfd.readouterr() == ("", "")
    ed.solve(problem, "sdca", progress=True)
    out, err = capfd.readouterr()
    assert out == ""
    assert err.startswith("sdca")
    assert err.endswith("certified\n")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", [(300, 8), (30, 600)])
def test_a_path_proves_each_point_in_the_order_given(loss, shape):
    X, y = random_data(loss, *shape)
    lams = [0.01, 3.0, 1e-4, 0.1, 0.01, 1.0, 0.3, 1e-3]
    solutions = ed.path(stated(X, y, loss, 5.0, intercept=True), lams)
    for lam, solution in zip(lams, solutions, strict=True):
        assert_proved(solution, X, y, loss, lam, intercept=True)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_path_takes_fewer_steps_than_cold_solves(loss):
    problem, lams = stated(*breast_cancer(), loss, 1.0), np.geomspace(1e-4, 1, 20)
    warm, cold = (
        ed.path(problem, lams, "newton"),
        [ed.solve(problem.with_lam(x), "newton") for x in lams],
    )
    assert sum(s.history[-1].iteration for s in warm) < sum(s.history[-1].iteration for s in cold)


def test_a_path_checks_its_lams():
    problem = stated(*random_data("hinge"), "hinge", 1.0)
    assert ed.path(problem, []) == []
    for lams, message in ((0.1, "lams must be a sequence"), ([1, -1], "lam must be a finite")):
        with pytest.raises(ed.InputError, match=message):
            ed.path(problem, lams)

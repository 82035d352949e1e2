"""A solve's history: estimates are never given as values, and a trace has the true ones."""

import dask.array as da
import numpy as np
import pytest
from data import breast_cancer, random_data, stated
from reference import CONJUGATE, VALUE

import erm_dual as ed

X, y = random_data("hinge", 120, 8)
PROBLEMS = {
    "plain": lambda: stated(X, y, "hinge", 0.01),
    "raw": lambda: ed.soft_margin_svm(*breast_cancer(), intercept=True),
    "wide": lambda: stated(*random_data("hinge", 30, 400), "squared_hinge", 1e-3, intercept=True),
    "l1": lambda: stated(X, y, "logistic", 0.01, l1=0.02, bounds=(-1, None)),
    "free": lambda: stated(X + 1e4, y, "hinge", 0.1, H=[0, 0] + [1] * 6, intercept=True),
    "rbf": lambda: stated(X, y, "hinge", 0.01, kernel="rbf", intercept=True),
    "linear kernel": lambda: stated(X, y, "hinge", 0.01, kernel="linear"),
    "hard margin": lambda: ed.hard_margin_svm(*random_data("hard_margin")),
}


@pytest.mark.parametrize("backend", ["auto", "sdca", "newton", "clarabel"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_every_value_is_a_bound_and_a_trace_changes_no_result(name, backend):
    problem = PROBLEMS[name]()
    best = ed.solve(problem, tol=1e-8)
    plain, traced = (ed.solve(problem, backend, trace=trace) for trace in (False, True))
    for record in plain.history + traced.history:
        if record.certified:
            assert record.dual_value <= best.primal_value
            assert record.primal_value >= best.dual_value
        else:
            assert (record.primal_value, record.dual_value) == (None, None)
            assert record.relative_gap >= 0
    assert all(record.certified for record in traced.history)
    assert traced.history[-1].relative_gap <= 1e-6
    assert traced.primal_value == pytest.approx(plain.primal_value, rel=1e-6)
    for field in ("seconds", "passes"):
        assert np.diff([getattr(record, field) for record in traced.history]).min(initial=0) >= 0


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
def test_a_trace_of_cyclic_sdca_is_that_of_the_textbook():
    lam, n = 0.01, len(y)
    backend = ed.SDCA("cyclic", shrinking=False)
    history = ed.solve(stated(X, y, "hinge", lam), backend, max_iter=6, trace=True).history
    w, alpha = np.zeros(8), np.zeros(n)
    for count, record in zip(range(1, 7), history, strict=True):
        for i, x in enumerate(X):
            new = y[i] * np.clip(y[i] * alpha[i] + lam * n * (1 - y[i] * x @ w) / (x @ x), 0, 1)
            w, alpha[i] = w + (new - alpha[i]) * x / (lam * n), new
        P = VALUE["hinge"](X @ w, y).mean() + lam / 2 * w @ w
        D = -CONJUGATE["hinge"](-alpha, y).mean() - lam / 2 * w @ w
        assert (record.iteration, record.passes) == (count, count)
        assert (record.primal_value, record.dual_value) == pytest.approx((P, D), rel=1e-9)


def test_a_traced_point_is_evaluated_off_the_clock():
    now = [0.0]
    run = ed.Run(1e-6, time_limit=5.0, clock=lambda: now[0], trace=True)
    certificate = ed.solve(PROBLEMS["plain"]()).certificate
    for iteration in (1, 2):
        now[0] += 1.0
        for _ in run.iterated("mine", iteration, 1.0, 0.0, ed.Candidate):
            now[0] += 100.0
            run.record(certificate)
    assert [record.seconds for record in run.history] == [1.0, 2.0]
    assert run.time_left() == 3.0


def test_dask_input_can_be_traced():
    history = ed.solve(stated(da.from_array(X, 50), y, "logistic", 0.01), trace=True).history
    best = ed.solve(stated(X, y, "logistic", 0.01), tol=1e-10).primal_value
    assert len(history) > 2
    assert all(r.dual_value <= best <= r.primal_value * (1 + 1e-10) for r in history)

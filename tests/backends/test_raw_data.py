"""SDCA, OSQP and ECOS on unscaled data, and the verdict of their cross-check."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from data import breast_cancer, random_data, random_metric, random_weights, stated
from reference import LOSSES, assert_proved

import erm_dual as ed


def unscaled(loss, n=300, d=8):
    X, y = random_data(loss, n, d)
    return (X + 3 * (loss != "hard_margin")) * np.logspace(-1, 4, d), y


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("loss", LOSSES)
def test_sdca_alone_proves_unscaled_data_in_few_passes(loss, storage, intercept):
    X, y = unscaled(loss)
    options = {"intercept": intercept, "sample_weight": random_weights(len(y))}
    solution = ed.solve(stated(storage(X), y, loss, 1e-3, **options), "sdca")
    assert_proved(solution, X, y, loss, 1e-3, **options)
    assert {record.backend for record in solution.history} == {"sdca"}
    assert solution.history[-1].passes < 500


@pytest.mark.parametrize("H", [random_metric(8), [0, 0, 0, 1, 1, 1, 1, 1], np.zeros(8)])
@pytest.mark.parametrize("sampling", ["permutation", "uniform", "importance", "cyclic"])
def test_any_metric_and_any_order(sampling, H):
    problem = stated(*unscaled("hinge"), "hinge", 1e-3, H=H, intercept=True)
    solution = ed.solve(problem, ed.SDCA(sampling))
    assert solution.primal_value == pytest.approx(ed.solve(problem).primal_value, rel=2e-6)


@pytest.mark.parametrize(
    "penalty", [{"l1": 0.5}, {"bounds": (0, None)}, {"l1": 0.05, "bounds": (-0.01, 0.01)}]
)
@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared", "quantile"])
def test_l1_and_bounds_hold_exactly(loss, penalty):
    problem = stated(*unscaled(loss), loss, 1e-3, intercept=True, **penalty)
    ours, theirs = (ed.solve(problem, backend, 1e-8) for backend in ("sdca", "clarabel"))
    assert ours.primal_value == pytest.approx(theirs.primal_value, rel=2e-8)
    kinks = [np.isin(solution.w, [0, -0.01, 0.01]).tolist() for solution in (ours, theirs)]
    assert kinks[0] == kinks[1]
    assert any(kinks[0])


def test_wide_unscaled_data():
    X, y = random_data("hinge", 40, 400)
    X = (X + 5) * np.logspace(0, 3, 400)
    assert_proved(ed.solve(stated(X, y, "logistic", 0.1), "sdca"), X, y, "logistic", 0.1)


def test_the_three_way_check_passes_on_raw_data():
    problem = ed.soft_margin_svm(*breast_cancer(), intercept=True)
    report = ed.cross_check(problem, ["sdca", "osqp", "ecos"])
    assert (report.verdict, report.ok, len(report.solutions)) == ("pass", True, 5)


def test_a_route_without_a_proof_is_undecided_and_a_contradiction_fails():
    problem = ed.soft_margin_svm(*breast_cancer(), intercept=True)
    report = ed.cross_check(problem, ["newton", ed.SDCA("uniform", shrinking=False)], max_iter=200)
    assert (report.verdict, report.ok, list(report.failures)) == ("undecided", False, ["sdca"])
    proved = report.solutions["newton"]
    other = ed.solve(problem.with_lam(2 * problem.lam))
    assert replace(report, solutions={"newton": proved, "sdca": other}).verdict == "fail"


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("solver", ["clarabel", "ecos"])
def test_poisson_counts_of_very_different_sizes(solver, form):
    """Clarabel's primal stalls on these with its usual step length."""
    rng = np.random.default_rng(198)
    n, d = rng.choice([30, 60, 100, 200, 300]), rng.choice([2, 3, 5, 8, 20])
    X = rng.normal(size=(n, d))
    scores = X @ rng.normal(size=d) * rng.choice([0.1, 0.3, 0.5, 1]) + rng.choice([0, 0, 1, 2])
    y = rng.poisson(np.exp(scores))
    assert_proved(ed.solve(stated(X, y, "poisson", 0.1), solver, form=form), X, y, "poisson", 0.1)


def test_a_conic_solver_gets_its_own_options(monkeypatch):
    import osqp

    seen, setup = [], osqp.OSQP.setup

    def watched(*arguments, **settings):
        seen.append(settings["alpha"])
        return setup(*arguments, **settings)

    monkeypatch.setattr(osqp.OSQP, "setup", watched)
    problem = stated(*random_data("hinge"), "hinge", 0.1)
    assert ed.solve(problem, ed.Conic("OSQP", "primal", {"alpha": 1.23})).status == "optimal"
    assert set(seen) == {1.23}


@pytest.mark.parametrize("solver", ["osqp", "ecos", "clarabel"])
def test_an_option_that_a_solver_lacks_is_named(solver):
    problem = stated(*random_data("hinge"), "hinge", 0.1)
    with pytest.raises(ed.InputError, match="no_such_option"):
        ed.solve(problem, ed.Conic(solver, options={"no_such_option": 1}))


@pytest.mark.parametrize("sampling", ["uniform", "importance"])
def test_a_pass_that_misses_a_row_is_not_taken_for_a_stall(sampling):
    X, y = np.array([[78131, 78135, 74883, 76595], [78131, 78120, 80354, 81533]]), [11181, 9018]
    assert ed.solve(ed.Problem(X, y, "squared", lam=1), ed.SDCA(sampling)).status == "optimal"


def test_a_conic_object_keeps_its_form_and_may_be_verbose(capsys):
    problem = stated(*random_data("hinge"), "hinge", 0.1)
    ed.solve(problem, ed.Conic("osqp", options={"verbose": True}))
    assert "OSQP" in capsys.readouterr().out
    with pytest.raises(ed.InputError, match="cannot change a backend object"):
        ed.solve(problem, ed.Conic("osqp", "dual"), form="primal")

"""Offsets, for every loss, route, source of rows and check."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from by_hand import assert_optimum, optimum
from data import random_data, random_weights, stated
from reference import EXPONENTIAL_CONE, LOSSES
from routes import every_route
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics.pairwise import rbf_kernel

import erm_dual as ed

N = 60


def with_offset(loss, n=N, d=5):
    """Under a hard margin they help some rows and hinder others, but leave it feasible."""
    X, y = random_data(loss, n, d)
    return X, y, np.random.default_rng(5).normal(0.3, 0.8, n)


@every_route
@pytest.mark.parametrize("loss", LOSSES)
def test_every_route_agrees_with_cvxpy(loss, backend, form):
    if backend == "osqp" and loss in EXPONENTIAL_CONE:
        return
    X, y, offset = with_offset(loss)
    for options in ({}, {"intercept": True, "sample_weight": random_weights(N), "l1": 0.01}):
        solution = ed.solve(stated(X, y, loss, 0.01, offset=offset, **options), backend, form=form)
        assert_optimum(solution, optimum(X, y, loss, 0.01, offset=offset, **options))


@pytest.mark.parametrize("loss", LOSSES)
def test_kernels_sparse_rows_and_dask_agree_with_cvxpy(loss):
    X, y, offset = with_offset(loss)
    options = {"intercept": True, "offset": offset}
    value = optimum(X, y, loss, 0.01, **options)
    for rows in (sp.csr_array(X), da.from_array(X, 25)):
        assert_optimum(ed.solve(stated(rows, y, loss, 0.01, **options)), value)
    assert_optimum(ed.solve(stated(X, y, loss, 0.01, kernel="linear", **options)), value)
    value = optimum(np.linalg.cholesky(rbf_kernel(X, gamma=0.3)), y, loss, 0.01, **options)
    problem = stated(X, y, loss, 0.01, kernel=ed.kernels.RBF(0.3), **options)
    for backend in ("auto", "sdca", "newton", "clarabel"):
        assert_optimum(ed.solve(problem, backend), value)


@pytest.mark.parametrize(
    ("loss", "n", "d", "options"),
    [
        ("hinge", 16_000, 4, {}),  # a start from a sample, and frozen rows
        ("logistic", 60, 400, {}),  # the row space
        ("hinge", 1500, 4, {"kernel": "rbf"}),  # working sets
    ],
)
def test_a_constant_offset_only_moves_the_intercept(loss, n, d, options):
    X, y = random_data(loss, n, d)
    plain, moved = (
        ed.solve(stated(X, y, loss, 1e-3, intercept=True, offset=offset, **options), "newton", 1e-9)
        for offset in (None, np.full(n, 40.0))
    )
    assert moved.primal_value == pytest.approx(plain.primal_value, rel=2e-9)
    assert moved.intercept == pytest.approx(plain.intercept - 40, abs=1e-2)


def test_merged_rows_keep_their_offsets():
    X, y, offset = with_offset("hinge", 900, 3)
    solution = ed.solve(stated(X, y, "hinge", 1e-3, offset=offset), "osqp")
    assert_optimum(solution, optimum(X, y, "hinge", 1e-3, offset=offset))


def test_the_svm_forms_and_their_programs():
    X, y, offset = with_offset("hard_margin")
    for problem in (
        ed.soft_margin_svm(X, y, 2, offset=offset),
        ed.hard_margin_svm(X, y, offset=offset),
    ):
        solution = ed.solve(problem)
        for program in (ed.primal(problem), ed.dual(problem)):
            assert program.cvxpy.solve("CLARABEL") == pytest.approx(solution.primal_value, rel=1e-5)
        saddle = ed.lagrangian(problem).value(solution.w, solution.alpha)
        assert saddle == pytest.approx(solution.primal_value, rel=1e-5)


@pytest.mark.parametrize("storage", [np.asarray, lambda X: da.from_array(X, 1)])
@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_offsets_decide_whether_equal_rows_can_be_separated(storage, kernel):
    X, y = np.ones((2, 1)) if kernel else storage(np.ones((2, 1))), np.array([1, -1])
    apart, close = (
        ed.solve(ed.hard_margin_svm(X, y, offset=offset, kernel=kernel))
        for offset in ([0.5, -2], [0.5, -1])
    )
    assert (apart.status, apart.primal_value) == ("optimal", pytest.approx(0.125))
    assert (close.status, close.witness.reach) == ("infeasible", pytest.approx(0.75))


def test_offsets_alone_can_be_a_perfect_fit():
    X, y, _ = with_offset("squared")
    for loss, targets, offset in [
        ("squared", y + 3, y),
        ("quantile", 0 * y, 0 * y),
        ("hinge", np.sign(y), 2 * np.sign(y)),
    ]:
        solution = ed.solve(stated(X, targets, loss, 1.0, intercept=True, offset=offset))
        assert (solution.status, solution.relative_gap, solution.w.any()) == ("optimal", 0, False)


def test_checks_count_the_offsets():
    X, y, offset = with_offset("logistic")
    problem = stated(X, y, "logistic", 0.01, offset=offset)
    assert ed.cross_check(problem).verdict == "pass"
    assert ed.compare(problem, ["newton"], targets=[1e-6]).seconds["newton"][1e-6] < np.inf
    best = ed.solve(problem, tol=1e-10)
    assert ed.certify(problem, best.w, alpha=best.alpha).verdict == "pass"
    for theirs, cause in [(None, "ignored_offset"), (-offset, "offset_sign")]:
        w = ed.solve(stated(X, y, "logistic", 0.01, offset=theirs), tol=1e-10).w
        assert ed.certify(problem, w).diagnosis.cause == cause


def test_predictions_add_the_offset(tmp_path):
    X, y, offset = with_offset("poisson")
    solution = ed.solve(stated(X, y, "poisson", 0.01, offset=offset))
    solution.save(tmp_path / "model.npz")
    for model in (solution, ed.load(tmp_path / "model.npz")):
        np.testing.assert_allclose(
            model.decision_function(X, offset=offset), X @ solution.w + offset
        )
        lazy = model.predict(da.from_array(X, 25), offset=da.from_array(offset, 7))
        np.testing.assert_allclose(lazy.compute(), np.exp(X @ solution.w + offset))


def test_exposure_is_a_weighted_model_of_rates():
    X, counts, log_exposure = with_offset("poisson")
    exposure = np.exp(log_exposure)
    theirs = PoissonRegressor(alpha=1 / exposure.sum(), tol=1e-12, solver="newton-cholesky")
    theirs.fit(X, counts / exposure, sample_weight=exposure)
    for rows in (X, da.from_array(X, 25)):
        ours = ed.ERMRegressor("poisson", tol=1e-12).fit(rows, counts, offset=log_exposure)
        predicted = ours.predict(rows, offset=log_exposure)
        np.testing.assert_allclose(predicted, exposure * theirs.predict(X), rtol=1e-5)
    assert ours.score(X, counts, offset=log_exposure) != ours.score(X, counts)
    assert ed.audit(ours, X, counts, offset=log_exposure).verdict == "pass"
    assert ed.audit(ours, X, counts).verdict == "fail"


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_choosing_C_scores_each_fold_with_its_offsets(scoring):
    X, y, _ = with_offset("logistic")
    model = ed.ERMClassifier("logistic", C=[1e-4, 1e-3], scoring=scoring).fit(X, y, offset=9 * y)
    np.testing.assert_allclose(model.cv_scores_, 0.0 if scoring else 1.0, atol=1e-3)
    assert (model.predict_proba(X, offset=9 * y).argmax(axis=1) == (y > 0)).all()


def test_bad_offsets_are_named():
    X, y, offset = with_offset("hinge")
    bad = np.where(np.arange(N) == 31, np.nan, offset)
    for rows in (X, da.from_array(X, 25)):
        with pytest.raises(ed.InputError, match=r"offset\[31\] is NaN"):
            stated(rows, y, "hinge", 1.0, offset=bad)
        with pytest.raises(ed.InputError, match="offset must have one entry for each"):
            stated(rows, y, "hinge", 1.0, offset=offset[1:])
    with pytest.raises(ed.InputError, match="offset must have one entry for each"):
        ed.solve(stated(X, y, "hinge", 1.0)).predict(X, offset=offset[1:])
    with pytest.raises(ed.InputError, match="more than two classes"):
        ed.ERMClassifier().fit(X, np.arange(N) % 3, offset=offset)

"""Inseparable data gets a witness on every backend, and separable data never does."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from data import breast_cancer, random_data
from reference import assert_proved, dense
from routes import every_route

import erm_dual as ed


def assert_witness(solution, X, y, intercept):
    assert solution.status == "infeasible"
    rows, weights = solution.witness.rows, solution.witness.weights
    assert len(rows) <= X.shape[1] + 1 + intercept
    assert (weights > 0).all()
    assert weights.sum() == pytest.approx(1)
    points = dense(X[rows])
    assert (abs((weights * y[rows]) @ points) <= 1e-13 * abs(points).max(axis=0)).all()
    assert not intercept or abs(weights @ y[rows]) < 1e-14


@every_route
@pytest.mark.parametrize("intercept", [False, True])
def test_overlapping_classes_are_infeasible(backend, form, intercept):
    X, y = breast_cancer()
    solution = ed.solve(ed.hard_margin_svm(X[:, :10], y, intercept=intercept), backend, form=form)
    assert_witness(solution, X[:, :10], y, intercept)
    with pytest.raises(ed.Error, match="infeasible"):
        solution.predict(X[:, :10])


@every_route
def test_raw_breast_cancer_is_never_called_infeasible(backend, form):
    X, y = breast_cancer()
    with warnings.catch_warnings(action="ignore", category=ed.ConvergenceWarning):
        limit = {"sdca": 2000, "osqp": 300}.get(backend)  # these two cannot finish it anyway
        solution = ed.solve(
            ed.hard_margin_svm(X, y, intercept=True), backend, form=form, max_iter=limit
        )
    assert solution.status != "infeasible"
    assert solution.witness is None
    if limit is None:
        assert_proved(solution, X, y, "hard_margin", 1 / len(y), intercept=True)
        assert solution.primal_value == pytest.approx(2.92126e8, 1e-5)


@pytest.mark.parametrize("backend", ["auto", "sdca", "newton"])
def test_one_contradiction_in_wide_sparse_data_is_found(backend):
    X = sp.random_array((1500, 20_000), density=0.001, rng=0, format="csr")
    X = sp.vstack([X, X[[700]]], format="csr")
    y = np.random.default_rng(0).choice([-1.0, 1.0], 1501)
    y[-1] = -y[700]
    solution = ed.solve(ed.hard_margin_svm(X, y), backend)
    assert_witness(solution, X, y, False)
    assert solution.witness.rows.tolist() == [700, 1500]


def test_an_empty_row_is_its_own_witness_unless_it_has_no_weight():
    X, y = random_data("hard_margin")
    X[7] = 0
    assert ed.solve(ed.hard_margin_svm(X, y)).witness.rows.tolist() == [7]
    weights = 1.0 * (np.arange(60) != 7)
    assert ed.solve(ed.hard_margin_svm(X, y, sample_weight=weights)).status == "optimal"


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
@pytest.mark.parametrize("sliver", [1e-4, 1e-8, 1e-12])
def test_a_sliver_of_a_margin_is_not_infeasible(sliver):
    X, y = [[0, 0], [1, 1 + sliver], [2, 2]], [1, -1, 1]
    assert ed.solve(ed.hard_margin_svm(X, y, intercept=True)).status != "infeasible"


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("n", "d"), [(4000, 1), (2000, 2), (20_000, 2), (20_000, 5)])
def test_many_rows_with_a_thin_margin_are_solved(n, d, intercept):
    X = np.random.default_rng(0).normal(size=(n, d))
    y = np.sign(X.sum(axis=1) - 0.5 * intercept)
    solution = ed.solve(ed.hard_margin_svm(X, y, intercept=intercept))
    assert_proved(solution, X, y, "hard_margin", 1 / n, intercept=intercept)


def test_cross_check_agrees_on_infeasibility():
    report = ed.cross_check(ed.hard_margin_svm(*random_data("hinge", 200), intercept=True))
    assert report.ok
    assert "proved infeasible" in str(report)


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
@pytest.mark.parametrize("bounds", [(0, None), (-1e10, 1e10)])
def test_large_rows_do_not_make_small_ones_look_inseparable_within_bounds(bounds):
    problem = ed.Problem(
        [[-1e-9], [1e-9], [1e9], [-1e9]], [0, 1, 1, 0], "hard_margin", bounds=bounds
    )
    assert ed.solve(problem, max_iter=20).status != "infeasible"


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
@pytest.mark.parametrize("far", [1e4, 1e6, 1e8])
def test_eight_distinct_points_are_not_called_inseparable_at_degree_seven(far):
    x, kernel = np.r_[0:4, far : far + 4], ed.kernels.Polynomial(degree=7, gamma=1e-6, coef0=1.0)
    problem = ed.hard_margin_svm(x[:, None], np.arange(8) % 2, kernel=kernel)
    assert ed.solve(problem, max_iter=20).status != "infeasible"

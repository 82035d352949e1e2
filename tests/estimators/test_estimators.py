"""The estimators against scikit-learn's contract, its own models, and `solve`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from data import random_data, random_metric, random_weights, real_data, standardized
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, linear_model, svm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import erm_dual as ed
from erm_dual import ERMClassifier, ERMRegressor
from erm_dual.estimators import cores, sharing
from erm_dual.sources.design import as_design

WINE_X, WINE_Y = datasets.load_wine(return_X_y=True)
WINE_X = standardized(WINE_X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        *map(ERMClassifier, ["hinge", "smoothed_hinge", "logistic", "squared"]),
        *map(ERMRegressor, ["squared", "quantile", "huber", "poisson"]),
        ERMClassifier("squared_hinge", C=[0.1, 1.0], warm_start=True),
        ERMClassifier("logistic", l1=0.01),
        ERMRegressor("huber", bounds=(-2, 2)),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("loss", ed.losses.BY_NAME)
def test_a_fit_is_the_solution_of_its_problem(loss):
    X, y = real_data(loss)
    s, H = random_weights(len(y)), random_metric(X.shape[1])
    kind = ERMClassifier if ed.losses.BY_NAME[loss].classification else ERMRegressor
    fitted = kind(loss, C=0.3, H=H).fit(X, y, s)
    solution = ed.solve(ed.Problem(X, y, loss, C=0.3, intercept=True, sample_weight=s, H=H))
    assert_allclose(np.ravel(fitted.coef_), solution.w)
    assert_allclose(fitted.predict(X), solution.predict(X))
    assert_array_equal(fitted.support_, solution.support)
    assert s[fitted.support_].all()
    assert_allclose(fitted.dual_coef_[0] @ X[fitted.support_], H @ solution.w, atol=2e-2)
    assert fitted.certificate_.status == "optimal"
    assert fitted.certificate_.gap == solution.gap


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ERMClassifier(C=0.5), svm.SVC(kernel="linear", C=0.5, tol=1e-9)),
        (
            ERMClassifier("logistic", C=2, class_weight="balanced"),
            linear_model.LogisticRegression(C=2, class_weight="balanced", tol=1e-12, max_iter=999),
        ),
        (
            ERMClassifier("squared_hinge", fit_intercept=False, class_weight={-1: 3}),
            svm.LinearSVC(fit_intercept=False, class_weight={-1: 3}, tol=1e-10),
        ),
        (ERMClassifier("squared", C=0.25), linear_model.RidgeClassifier(alpha=4)),
        (ERMRegressor(C=0.25), linear_model.Ridge(alpha=4)),
    ],
    ids=repr,
)
def test_C_and_weights_mean_what_they_do_in_scikit_learn(ours, theirs):
    X, y = real_data("hinge")
    s = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours, theirs = ours.set_params(tol=1e-12).fit(X, y, s), theirs.fit(X, y, s)
    assert_allclose(np.ravel(ours.coef_), np.ravel(theirs.coef_), atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared"])
def test_classes_are_fitted_against_the_rest(loss, threads, monkeypatch):
    monkeypatch.setattr(cores, "_WORTH_A_THREAD", 0)
    names, s = np.array(["b", "c", "a"])[WINE_Y], random_weights(len(WINE_Y))
    fitted = ERMClassifier(loss, tol=1e-11, threads=threads).fit(WINE_X, names, s)
    assert fitted.classes_.tolist() == ["a", "b", "c"]
    for k, name in enumerate("abc"):
        alone = ERMClassifier(loss, tol=1e-11).fit(WINE_X, names == name, s)
        assert_allclose(
            fitted.decision_function(WINE_X)[:, k], alone.decision_function(WINE_X), atol=1e-3
        )
        part = fitted.certificate_.parts[f"{name} vs rest"]
        assert part.primal_value == pytest.approx(alone.certificate_.primal_value, rel=1e-10)
    assert_allclose(fitted.dual_coef_ @ WINE_X[fitted.support_], fitted.coef_, atol=1e-4)


def test_probabilities_come_only_from_the_losses_that_give_them():
    theirs = OneVsRestClassifier(linear_model.LogisticRegression(tol=1e-12)).fit(WINE_X, WINE_Y)
    ours = ERMClassifier("logistic", tol=1e-12).fit(WINE_X, WINE_Y)
    assert_allclose(ours.predict_proba(WINE_X), theirs.predict_proba(WINE_X), atol=1e-5)
    far = np.linalg.lstsq(ours.coef_, [-2000, -2000 + np.log(3), -3000] - ours.intercept_)[0]
    assert_allclose(ours.predict_proba([far]), [[0.25, 0.75, 0]], atol=1e-9)
    for loss in ("logistic", ed.losses.Exponential()):  # without features, the classes' shares
        blind = ERMClassifier(loss).fit(np.zeros((5, 1)), [0, 1, 1, 1, 1])
        assert_allclose(blind.predict_proba([[0.0]]), [[0.2, 0.8]])
    assert not hasattr(ERMClassifier("hinge"), "predict_proba")


@pytest.mark.parametrize(
    "y",
    [
        [0.5, 1.5, 1.5, 0.5],
        [False, True, True, False],
        ["no", "sí", "sí", "no"],
        pd.Series(["a", "b", "c", "a"], dtype="category"),
        np.array([2**62, 2**62 + 1, 2**62 + 1, 2**62]),
        np.array([3, 7, 7, 3], dtype=object),
    ],
)
def test_any_labels_come_back(y):
    X = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.1, 0.0]]
    assert ERMClassifier(C=100).fit(X, y).predict(X).tolist() == list(y)


def test_a_class_without_weight_is_as_if_absent():
    fitted = ERMClassifier().fit(WINE_X, WINE_Y, WINE_Y != 0)
    without = ERMClassifier().fit(WINE_X[WINE_Y != 0], WINE_Y[WINE_Y != 0])
    assert fitted.classes_.tolist() == [1, 2]
    assert_array_equal(fitted.predict(WINE_X), without.predict(WINE_X))
    assert_array_equal(fitted.support_, np.flatnonzero(WINE_Y)[without.support_])


@pytest.mark.parametrize(
    ("estimator", "y", "options"),
    [
        (ERMClassifier("squared_hinge"), WINE_Y, {}),
        (ERMClassifier("logistic", class_weight="balanced"), WINE_Y > 1, {"scoring": "roc_auc"}),
        (ERMClassifier("logistic"), np.array(list("bca"))[WINE_Y], {"scoring": "neg_log_loss"}),
        (ERMRegressor("huber"), WINE_Y**2, {"cv": KFold(3, shuffle=True, random_state=0)}),
    ],
)
def test_a_list_of_C_is_searched_as_by_a_grid(estimator, y, options, monkeypatch):
    monkeypatch.setattr(cores, "_WORTH_A_THREAD", 0)
    Cs, X = [1e-3, 1e-2, 1.0, 0.1], pd.DataFrame(WINE_X[:, :4], columns=list("pqrs"))
    s = np.random.default_rng(0).uniform(0.5, 2, len(y))
    estimator = clone(estimator).set_params(tol=1e-11)
    grid = GridSearchCV(estimator, {"C": Cs}, **options).fit(X, y, sample_weight=s)
    fitted = estimator.set_params(C=Cs, threads=2, **options).fit(X, y, s)
    assert_allclose(fitted.cv_scores_.mean(1), grid.cv_results_["mean_test_score"], atol=1e-4)
    assert grid.best_params_["C"] == fitted.C_
    assert_allclose(fitted.coef_, grid.best_estimator_.coef_, atol=1e-4)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_fold_may_lack_a_class():
    y = np.r_[3, WINE_Y[1:]]
    fitted = ERMClassifier(C=[0.1, 1]).fit(WINE_X, y)
    assert fitted.classes_.tolist() == [0, 1, 2, 3]
    assert fitted.cv_scores_.min() > 0.85


def test_a_fold_without_weight_is_left_out():
    X, y = real_data("squared")
    fitted = ERMRegressor(C=[0.1, 1], cv=KFold(4)).fit(X, y, np.arange(148) >= 37)
    without = ERMRegressor(C=[0.1, 1], cv=KFold(3)).fit(X[37:], y[37:])
    assert_allclose(fitted.cv_scores_, without.cv_scores_, atol=1e-3)
    with pytest.raises(ed.InputError, match="scoring must take sample_weight"):
        fitted.set_params(scoring=lambda model, X, y: 0.0).fit(X, y, 2.0)


@pytest.mark.parametrize("positive", [False, True])
def test_l1_and_bounds_give_scikit_learns_elastic_net(positive):
    X, y = real_data("squared")
    theirs = linear_model.ElasticNet(0.1, l1_ratio=0.4, positive=positive, tol=1e-12).fit(X, y)
    ours = ERMRegressor(C=1 / (0.06 * len(y)), l1=0.04, bounds=(0, None) if positive else None)
    assert_allclose(ours.set_params(tol=1e-12).fit(X, y).coef_, theirs.coef_, atol=1e-5)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize(
    "options",
    [{"l1": 0.02, "bounds": (-0.3, 0.5)}, {"H": np.r_[0.0, np.ones(12)]}],
    ids=["l1", "H"],
)
def test_every_class_and_fold_gets_the_penalty(options):
    fitted = ERMClassifier("logistic", [0.01, 1], tol=1e-10, **options).fit(WINE_X, WINE_Y)
    for k in range(3):
        problem = ed.Problem(
            WINE_X, k == WINE_Y, "logistic", C=fitted.C_, intercept=True, **options
        )
        assert_allclose(fitted.coef_[k], ed.solve(problem, tol=1e-10).w, atol=1e-3)
    grid = GridSearchCV(clone(fitted), {"C": [0.01, 1]}).fit(WINE_X, WINE_Y)
    assert_allclose(fitted.cv_scores_.mean(1), grid.cv_results_["mean_test_score"])


def test_a_later_class_without_a_minimizer_is_refused():
    X = np.c_[WINE_Y == 2, WINE_X] + np.c_[np.sin(np.arange(178)) / 9, 0 * WINE_X]
    y = np.where(WINE_Y == 2, 2, np.arange(178) % 2)
    with pytest.raises(ed.InputError, match="minimizer"):
        ERMClassifier("logistic", H=np.r_[0.0, np.ones(13)]).fit(X, y)


def test_a_warm_start_saves_steps_and_survives_other_data():
    fitted = ERMClassifier(warm_start=True, backend="sdca").fit(WINE_X, WINE_Y)
    cold = fitted.n_iter_
    assert fitted.fit(WINE_X, WINE_Y).n_iter_ < cold / 3
    for X, y in ((WINE_X[::2], WINE_Y[::2]), (WINE_X[:, :9], WINE_Y), (WINE_X, WINE_Y > 0)):
        expected = ERMClassifier().fit(X, y).certificate_.primal_value
        assert fitted.fit(X, y).certificate_.primal_value == pytest.approx(expected, rel=2e-6)


def test_it_works_in_a_pipeline_in_other_processes():
    X, y = datasets.load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), ERMClassifier())
    grid = {"ermclassifier__C": [0.01, 1], "ermclassifier__loss": ["hinge", ed.losses.Logistic()]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.95
    assert search.best_estimator_[-1].feature_names_in_.tolist() == list(X.columns)


def test_a_pickled_linear_model_holds_no_training_row():
    X, y = random_data("hinge", n=300, d=20)
    saved = pickle.dumps(ERMClassifier().fit(X, y))
    assert not any(row.tobytes() in saved for row in X)
    assert len(saved) < X.nbytes / 10


@pytest.mark.parametrize("convert", [sp.csc_array, np.asfortranarray, np.ndarray.tolist])
def test_every_container_gives_the_same_model(convert):
    fitted, expected = (
        ERMClassifier(tol=1e-12).fit(f(WINE_X), WINE_Y) for f in (convert, np.array)
    )
    assert_allclose(
        fitted.decision_function(convert(WINE_X)), expected.decision_function(WINE_X), atol=1e-4
    )


def test_an_unfinished_fit_warns_and_says_so():
    with pytest.warns(ed.ConvergenceWarning):
        fitted = ERMClassifier(max_iter=1).fit(WINE_X, WINE_Y)
    assert fitted.certificate_.status == "not_converged"
    assert "not_converged" in str(fitted.certificate_)


WITH_NAN = np.where(np.arange(178)[:, None] == 150, np.nan, WINE_X)


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({"C": -1}, WINE_X, WINE_Y, "C must be a positive"),
        ({"C": []}, WINE_X, WINE_Y, "empty"),
        ({"C": [1, 2], "scoring": "best"}, WINE_X, WINE_Y, "scoring"),
        ({"C": [1, 2], "cv": 1}, WINE_X, WINE_Y, "n_splits"),
        ({"C": [1, 2]}, WITH_NAN, WINE_Y, r"X\[150, 0\] is NaN"),
        ({"loss": "hnige"}, WINE_X, WINE_Y, "unknown"),
        ({"loss": "hard_margin"}, [[0], [1], [2]], [0, 1, 0], r"infeasible.*\[0, 1, 2\]"),
        ({"class_weight": {"1": 2}}, WINE_X, WINE_Y, "class_weight names"),
        ({"class_weight": {1: -2}}, WINE_X, WINE_Y, r"class_weight\[1\]"),
        ({"fit_intercept": "no"}, WINE_X, WINE_Y, "fit_intercept"),
        ({}, WINE_X[:, :2], WINE_X[:, 0], "continuous"),
        ({}, WINE_X[:3], ["a", np.nan, "b"], "NaN"),
        ({}, WINE_X[:3], ["a", None, "b"], "missing labels"),
        ({}, WINE_X[:3], pd.Series(["a", None, "b"], dtype="string"), "missing labels"),
        ({}, np.ma.masked_greater(WINE_X, 3), WINE_Y, "masked"),
        ({}, WINE_X[:3], [1, 1, 1], "one class"),
        ({}, WINE_X, WINE_Y[1:], "inconsistent numbers"),
    ],
)
def test_bad_input_is_named_and_leaves_the_last_fit(options, X, y, message):
    fitted = ERMClassifier().fit(WINE_X, WINE_Y)
    before = fitted.decision_function(WINE_X)
    with pytest.raises(ed.InputError, match=message):
        fitted.set_params(**options).fit(X, y)
    assert_array_equal(fitted.decision_function(WINE_X), before)


def test_a_regressor_refuses_a_classification_loss():
    with pytest.raises(ed.InputError, match="use ERMClassifier"):
        ERMRegressor("hinge").fit(WINE_X, WINE_Y > 0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_sparse_copy_of_mostly_zero_rows_changes_nothing(dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(150, 120)) * (rng.random((150, 120)) < 0.1)).astype(dtype)
    X[[0, 70, -1]], y = 0, rng.integers(3, size=150)
    assert_array_equal(sharing.share(as_design(X), None, True, 1.0).X.toarray(), X)
    fitted = ERMClassifier(tol=1e-11).fit(X, y)
    alone = ERMClassifier(tol=1e-11).fit(X, y == 1)
    assert_allclose(fitted.coef_[1], alone.coef_[0], atol=1e-4)

"""What a fitted estimator keeps through pickles and copies, and what a write to it does."""

import copy
import pickle
import pickletools
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.metrics.pairwise import rbf_kernel

import erm_dual as ed
from erm_dual import ERMClassifier, ERMRegressor

X = np.random.default_rng(0).normal(size=(2000, 3))
TARGETS = X @ [1, -2, 0.5] + np.random.default_rng(1).normal(size=2000)
CLASSES = np.digitize(TARGETS, [-1, 1])
#: Pickles that erm_dual 0.3.0 wrote, with what it found in them.
OLD = Path(__file__).parents[1] / "saved" / "estimators"
EXPECTED = dict(np.load(OLD / "expected.npz"))

LINEAR = [
    (ERMClassifier("logistic"), CLASSES > 0),
    (ERMClassifier("squared_hinge", [0.1, 1]), CLASSES),
    (ERMClassifier(kernel="linear"), CLASSES),
    (ERMRegressor(ed.losses.Huber(0.5)), TARGETS),
]


def scores(estimator, rows=X[:50]):
    return getattr(estimator, "decision_function", estimator.predict)(rows)


def reloaded(estimator):
    return pickle.loads(pickle.dumps(estimator))


@pytest.mark.parametrize(("estimator", "y"), LINEAR)
def test_a_linear_models_pickle_has_nothing_for_each_row(estimator, y):
    fitted = clone(estimator).fit(X, y)
    assert len(pickle.dumps(fitted)) < 2000
    loaded = reloaded(fitted)
    assert_array_equal(scores(loaded), scores(fitted))
    assert loaded.certificate_ == fitted.certificate_
    assert loaded.get_params() == fitted.get_params()
    for name in ("dual_coef_", "support_"):
        with pytest.raises(AttributeError, match="pickle_multipliers=True"):
            getattr(reloaded(loaded), name)
    assert ed.audit(loaded, X, y).verdict == "pass"
    assert_allclose(loaded.set_params(warm_start=True).fit(X, y).coef_, fitted.coef_, atol=1e-2)


@pytest.mark.parametrize(("estimator", "y"), LINEAR)
def test_copies_keep_the_multipliers_and_so_does_a_pickle_on_request(estimator, y):
    fitted = clone(estimator).fit(X, y)
    copies = [copy.copy(fitted), copy.deepcopy(fitted)]
    for other in (*copies, reloaded(fitted.set_params(pickle_multipliers=True))):
        assert_array_equal(other.dual_coef_, fitted.dual_coef_)
        assert_array_equal(other.support_, fitted.support_)


def test_lazy_multipliers_are_pickled_as_numbers_or_not_at_all():
    fitted = ERMClassifier("squared_hinge").fit(da.from_array(X, 700), CLASSES)
    assert len(pickle.dumps(fitted)) < 2000
    saved = pickle.dumps(fitted.set_params(pickle_multipliers=True))
    assert b"dask" not in saved
    assert_array_equal(pickle.loads(saved).dual_coef_, fitted.dual_coef_.compute())
    with pytest.raises(ValueError, match="unknown"):
        fitted.dual_coef_[0, 0] = 1


@pytest.mark.parametrize("kernel", [None, "poly", ed.kernels.RBF(0.5), rbf_kernel])
def test_the_state_names_no_class_of_ours_but_the_estimators(kernel):
    fitted = ERMRegressor(ed.losses.Quantile(0.3), kernel=kernel).fit(X[:60], TARGETS[:60])
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(fitted))]
    assert [word for word in words if "erm_dual" in str(word)] == [ERMRegressor.__module__]
    assert_array_equal(scores(reloaded(fitted)), scores(fitted))
    assert reloaded(fitted).get_params() == reloaded(clone(fitted)).get_params()


def test_a_newer_state_is_refused():
    with pytest.raises(ed.InputError, match=r"format 3.*upgrade"):
        ERMRegressor().__setstate__({"version": 3})


@pytest.mark.parametrize("path", sorted(OLD.glob("*.pickle")), ids=lambda path: path.stem)
def test_an_old_pickle_opens_whole(path):
    old, name, rows = pickle.loads(path.read_bytes()), path.stem, EXPECTED["X"]
    rows = rows @ rows.T if name == "precomputed" else rows
    assert_allclose(scores(reloaded(old), rows), EXPECTED[name], atol=1e-12)
    for model in (old, reloaded(old.set_params(pickle_multipliers=True))):
        assert_allclose(scores(model, rows), EXPECTED[name], atol=1e-12)
        assert model.certificate_.status == "optimal"
        assert model.certificate_.gap == EXPECTED[f"{name} gap"]
        assert hasattr(model, "cv_scores_") == isinstance(model.C, list)
        if name != "dask":  # whose multipliers were never pickled
            assert_array_equal(model.dual_coef_, EXPECTED[f"{name} dual"])
            assert_array_equal(model.support_, EXPECTED[f"{name} support"])
    y = old.predict(rows)
    fresh = type(old)(**old.get_params()).fit(rows, y)
    refitted = old.set_params(warm_start=True).fit(rows, y)
    assert_allclose(scores(refitted, rows), scores(fresh, rows), atol=1e-3)


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize(("estimator", "y"), LINEAR)
def test_a_write_to_coef_takes_effect_and_withdraws_the_proof(estimator, y, in_place):
    fitted = clone(estimator).fit(X[:200], y[:200])
    original, proof, before = copy.deepcopy(fitted), fitted.certificate_, scores(fitted)
    if in_place:
        fitted.coef_[..., 0] = 0
    else:
        fitted.coef_ = fitted.coef_ * [0, 1, 1]
    for model in (fitted, reloaded(fitted), copy.deepcopy(fitted)):
        assert_allclose(scores(model), scores(original, X[:50] * [0, 1, 1]))
        assert model.certificate_.status == "modified"
        assert np.isnan(model.certificate_.gap)
    assert ed.audit(fitted, X[:200], y[:200]).verdict == "fail"
    assert_array_equal(scores(original), before)
    fitted.coef_ = original.coef_
    assert fitted.certificate_ == proof


@pytest.mark.parametrize("kernel", [None, "rbf", "precomputed"])
@pytest.mark.parametrize("kind", [ERMClassifier, ERMRegressor])
def test_a_write_to_the_intercept_takes_effect(kind, kernel):
    rows = X[:50] @ X[:50].T if kernel == "precomputed" else X[:50]
    fitted = kind(kernel=kernel).fit(rows, TARGETS[:50] > 0)
    before = scores(fitted, rows)
    fitted.intercept_ += 2
    assert_allclose(scores(fitted, rows), before + 2, atol=1e-14)  # a score of 0 is only rounded
    assert "modified" in str(fitted.certificate_)
    assert fitted.fit(rows, TARGETS[:50] > 0).certificate_.status == "optimal"
    if is_classifier(fitted):
        fitted.intercept_[0] -= 1
        assert_allclose(scores(fitted, rows), before - 1, atol=1e-14)


def test_only_the_part_that_was_changed_loses_its_proof():
    fitted = ERMClassifier().fit(X[:50], CLASSES[:50])
    fitted.coef_[1, 2] = 7
    statuses = [part.status for part in fitted.certificate_.parts.values()]
    assert statuses == ["optimal", "modified", "optimal"]


def test_an_assignment_is_checked_and_leaves_a_copy_alone():
    fitted = ERMRegressor().fit(pd.DataFrame(X, columns=list("abc")), TARGETS)
    other = copy.copy(fitted)
    fitted.coef_ = pd.Series({"c": 3, "a": 1, "b": 2})
    assert fitted.coef_.tolist() == [1, 2, 3]
    assert other.certificate_.status == "optimal"
    for bad, message in (([1, 2], r"shape \(3,\)"), ([1, np.nan, 2], "NaN")):
        with pytest.raises(ed.InputError, match=message):
            fitted.coef_ = bad


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
def test_a_write_to_any_other_array_fails(storage):
    fitted = ERMClassifier(kernel="rbf").fit(storage(X[:50] * [1, 0, 1]), CLASSES[:50])
    places = {"dual_coef_": [(0, 0)], "support_": [0], "support_vectors_": [(0, 0), (0, 1)]}
    for name, indices in places.items():
        with pytest.raises(AttributeError):
            setattr(fitted, name, getattr(fitted, name))
        for index in indices:
            with pytest.raises(ValueError, match="read-only"):
                getattr(fitted, name)[index] = 1
    with pytest.raises(AttributeError, match="only with no kernel"):
        fitted.coef_ = np.zeros((3, 3))

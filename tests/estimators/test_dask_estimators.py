"""On Dask input the estimators give what they do in memory, and keep the rows in their blocks."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from data import random_data, random_weights
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import erm_dual as ed

X, TARGETS = random_data("squared", n=150)
NAMES = np.array(["low", "mid", "high"])[np.digitize(TARGETS, [-0.5, 0.5])]
LAZY = da.from_array(X, ((60, 0, 1, 89), 3))


@pytest.mark.parametrize(
    ("estimator", "y", "weights"),
    [
        (ed.ERMClassifier("logistic", class_weight="balanced"), NAMES, random_weights(150)),
        (ed.ERMClassifier("squared_hinge", warm_start=True), TARGETS > 0, None),
        (ed.ERMRegressor("huber"), TARGETS, random_weights(150)),
    ],
    ids=["three classes", "two", "regression"],
)
def test_it_is_the_fit_in_memory(estimator, y, weights, monkeypatch):
    expected = clone(estimator.set_params(tol=1e-10)).fit(X, y, weights)
    lazy_y, convert = da.from_array(y, 40), da.Array.__array__

    def never_the_rows(array, *arguments, **options):
        assert array.size < 10
        return convert(array, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(da.Array, "__array__", never_the_rows)
        fitted = estimator.fit(X, y).fit(LAZY, lazy_y, weights)
        score, predicted = fitted.score(LAZY, lazy_y, weights), fitted.predict(LAZY)
        support, dual = fitted.support_, fitted.dual_coef_
    assert_allclose(fitted.coef_, expected.coef_, atol=1e-4)
    assert score == pytest.approx(expected.score(X, y, weights), rel=1e-5)
    assert_array_equal(support.compute(), expected.support_)
    assert_allclose(dual.compute(), expected.dual_coef_, atol=1e-3)
    saved = pickle.dumps(fitted)
    assert len(saved) < X.nbytes / 2
    (assert_array_equal if is_classifier(fitted) else assert_allclose)(
        predicted.compute(), pickle.loads(saved).predict(X)
    )
    if hasattr(fitted, "predict_proba"):
        assert_allclose(fitted.predict_proba(LAZY).compute(), fitted.predict_proba(X))


@pytest.mark.filterwarnings("ignore:Dask currently has limited support")
def test_a_data_frames_columns_are_checked_by_name():
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcde")).assign(y=NAMES), 2)
    fitted = ed.ERMClassifier("logistic").fit(frame[list("abcde")], frame.y)
    expected = ed.ERMClassifier("logistic").fit(X, NAMES).predict(X)
    assert_array_equal(fitted.predict(frame[list("abcde")]).compute(), expected)
    with pytest.raises(ed.InputError, match="same order"):
        fitted.predict(frame[list("edcba")])


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"kernel": "rbf"}, NAMES, "kernel cannot go with Dask"),
        ({"kernel": "linear"}, TARGETS > 0, "kernel cannot go with Dask"),
        ({"C": [1, 2]}, NAMES, "list of C"),
        ({}, TARGETS, "continuous"),
        ({}, np.r_[np.nan, TARGETS[1:] > 0], "NaN"),
    ],
)
def test_what_it_cannot_take_is_named(options, y, message):
    with pytest.raises(ed.InputError, match=message):
        ed.ERMClassifier(**options).fit(LAZY, y)


def test_compare_and_pictures_of_the_rows_refuse_to_gather_them():
    problem = ed.Problem(LAZY, TARGETS, "squared", C=1)
    for use, argument in ((ed.compare, problem), (ed.plots.multipliers, ed.solve(problem))):
        with pytest.raises(ed.InputError, match="Dask input"):
            use(argument)

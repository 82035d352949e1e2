"""Each row of the manual's table of scikit-learn's estimators is true."""

import re
from pathlib import Path

import numpy as np
import pytest
from data import random_weights, real_data
from numpy.testing import assert_allclose
from sklearn import kernel_ridge, linear_model, svm
from sklearn.base import is_classifier

import erm_dual as ed

PAGE = (Path(__file__).parent.parent / "docs" / "migrating.md").read_text()


@pytest.mark.parametrize("row", re.findall(r"\| `(.*)` \| `(ERM.*)` \|", PAGE), ids=lambda r: r[0])
def test_the_two_estimators_give_the_same_scores(row):
    names = vars(svm) | vars(linear_model) | vars(kernel_ridge) | {"ed": ed}
    names |= {"ERMClassifier": ed.ERMClassifier, "ERMRegressor": ed.ERMRegressor}
    X, y = real_data("hinge" if "Classifier" in row[1] else "poisson")
    # SVR's gamma="scale" ignores the weights, as the page says.
    weights = np.ones(len(y)) if row[0].startswith("SVR") else 3 * random_weights(len(y)) + 0.1
    names |= {"C": 0.3, "g": 0.05, "a": 0.2, "e": 0.4, "r": 0.25, "S": weights.sum()}
    scores = []
    for code in row:
        model = eval(code, names)
        settings = {"tol": 1e-10, "max_iter": 10**6}
        settings |= {"fit_intercept": False} if row[0].startswith("LinearSV") else {}
        model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})
        model.fit(X, y, sample_weight=weights)
        scores.append(model.decision_function(X) if is_classifier(model) else model.predict(X))
    assert_allclose(*scores, atol=1e-3)

"""Polynomial kernels whose values are too large, or too unequal, to be summed in float64."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from exact import VALUE, exactly
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import erm_dual as ed
from erm_dual.kernels import Polynomial
from erm_dual.sources.design import Design
from erm_dual.sources.feature_maps import FeatureMap


def raw_data(loss, n=120):
    """Three columns in the hundreds, for which a cubic kernel's values reach 1e14."""
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(150, 50, size=(n, 3)))
    z = (X[:, 0] - 150) * (X[:, 1] - 120) / 2000 + rng.normal(size=n)
    return X, z if loss in ("absolute", "squared") else np.sign(z)


def exact_gram(kernel, A, B):
    products = exactly(A) @ exactly(B).T
    return (Fraction(kernel.gamma) * products + Fraction(kernel.coef0)) ** kernel.degree


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [Polynomial(0.3, 4, 1.7), Polynomial(70.0, 3), Polynomial(1, 1)])
def test_the_features_inner_products_are_the_kernels_values(kernel, storage):
    X = np.random.default_rng(0).normal(size=(6, 4))
    F = FeatureMap.of(kernel, Design(storage(X))).design.matrix
    np.testing.assert_allclose(F @ F.T, exact_gram(kernel, X, X).astype(float), rtol=1e-11)


@pytest.mark.parametrize("coef0", [0.0, 1.0])
@pytest.mark.parametrize("loss", ["hinge", "logistic", "absolute", "squared"])
def test_a_cubic_kernel_on_raw_data_is_proved_in_exact_arithmetic(loss, coef0, tmp_path):
    (X, y), kernel = raw_data(loss), Polynomial(1 / 3, 3, coef0)
    problem = ed.Problem(X, y, loss, C=1, intercept=True, kernel=kernel)
    solution = ed.solve(problem)
    assert solution.status == "optimal"
    assert solution.kkt.ok
    coef, K = exactly(solution.coef), exact_gram(kernel, X, X)
    z = K @ coef + Fraction(solution.intercept)
    P = (sum(map(VALUE[loss], z, exactly(y), strict=True)) + coef @ K @ coef / 2) / len(y)
    assert solution.dual_value <= P <= solution.primal_value
    assert ed.certify(problem, coef=solution.coef, intercept=solution.intercept).verdict == "pass"
    solution.save(tmp_path / "model")
    for model in (solution, ed.load(tmp_path / "model")):
        np.testing.assert_allclose(model.decision_function(X), z.astype(float), atol=1e-8)


def test_an_estimator_predicts_with_the_function_that_was_proved():
    X, y = raw_data("squared")
    labels = np.digitize(y, [-0.5, 0.5])
    model = ed.ERMClassifier(kernel="poly", gamma="auto", coef0=1.0).fit(X, labels)
    assert model.certificate_.status == "optimal"
    model = pickle.loads(pickle.dumps(model))
    K = exact_gram(Polynomial(1 / 3, 3, 1.0), model._fitted.support_vectors, X[:20])
    expected = (
        exactly(model._fitted.dual_coef.toarray()) @ K + exactly(model._fitted.intercept)[:, None]
    )
    scores = model._fitted.scores(Design(X[:20]))
    np.testing.assert_allclose(scores.T, expected.astype(float), atol=1e-8)


@pytest.mark.parametrize("prepare", [np.asarray, scale])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_a_high_degree_is_proved_and_is_as_good_as_svc(load, prepare):
    """The diagonal of K spans many orders of magnitude, and the monomials are too many to form."""
    X, y = load(return_X_y=True)
    X, y = prepare(X), np.where(y == 1, 1, -1)
    solution = ed.solve(
        ed.soft_margin_svm(X, y, intercept=True, kernel=Polynomial("scale", 15, 1.0))
    )
    svc = SVC(kernel="poly", degree=15, coef0=1.0, max_iter=10**7).fit(X, y)
    z = svc.decision_function(X)
    penalty = svc.dual_coef_[0] @ (z[svc.support_] - svc.intercept_) / 2
    assert solution.status == "optimal"
    assert solution.dual_value <= np.maximum(1 - y * z, 0).sum() + penalty

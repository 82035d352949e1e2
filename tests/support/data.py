"""Small problems for the tests: scikit-learn's bundled real data, and seeded random data."""

from functools import cache

import numpy as np
from reference import CLASSIFICATION, PARAMETERS
from sklearn import datasets

import erm_dual as ed


def loss_object(name):
    return ed.losses.BY_NAME[name](**PARAMETERS.get(name, {}))


def standardized(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


@cache
def breast_cancer():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    return X, 2.0 * y - 1


@cache
def real_data(loss):
    """Standardized real data that suits the loss."""
    if loss == "hard_margin":
        X, y = datasets.load_wine(return_X_y=True)
        return standardized(X), np.where(y == 1, 1.0, -1.0)
    if loss in CLASSIFICATION:
        X, y = breast_cancer()
        return standardized(X[::4, :12]), y[::4]
    X, y = datasets.load_diabetes(return_X_y=True)
    return standardized(X[::3]), np.floor(y[::3] / 40) if loss == "poisson" else standardized(
        y[::3]
    )


def random_data(loss, n=60, d=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    z = X @ rng.normal(size=d) / np.sqrt(d)
    if loss == "hard_margin":
        return X, np.sign(z)
    if loss == "poisson":
        return X, rng.poisson(np.exp(0.5 * z + 0.5)).astype(float)
    noisy = z + 0.5 * rng.normal(size=n)
    return X, np.sign(noisy) if loss in CLASSIFICATION else noisy


def random_weights(n, seed=1):
    """Uneven, with about one in ten at zero."""
    rng = np.random.default_rng(seed)
    return rng.uniform(0.2, 3, n) * (rng.random(n) > 0.1)


def random_metric(d, seed=2):
    A = np.random.default_rng(seed).normal(size=(d, d))
    return A @ A.T / d + 0.3 * np.eye(d)


def stated(X, y, loss, lam, **options):
    return ed.Problem(X, y, loss_object(loss), lam=lam, **options)

"""What a solve that ends without a proof tells its caller."""

import numpy as np
import pytest
from data import breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import erm_dual as ed
from erm_dual.cli.main import main


def remedies(call):
    with pytest.warns(ConvergenceWarning) as caught:
        call()
    assert caught[0].category is ed.ConvergenceWarning
    return str(caught[0].message).split(". Try ")[1].rstrip(".").split(", or ")


def test_only_what_the_caller_has_not_done_is_advised():
    X, y = breast_cancer()
    raw, scaled = (ed.Problem(rows, y, "hinge", C=100) for rows in (X, scale(X)))
    assert remedies(lambda: ed.solve(raw, "sdca", max_iter=1)) == [
        "a larger max_iter",
        "the default backend",
        "standardized features",
        "a larger lam (a smaller C)",
    ]
    assert remedies(lambda: ed.solve(scaled, time_limit=1e-9)) == [
        "a larger time_limit",
        "a larger lam (a smaller C)",
    ]


def test_each_interface_is_advised_in_its_own_names(tmp_path, capsys):
    X, y = breast_cancer()
    X = scale(X)
    calls = {
        "a smaller C": [
            lambda: ed.solve(ed.soft_margin_svm(X, y), max_iter=1),
            lambda: ed.ERMClassifier(max_iter=1).fit(X, y),
            lambda: ed.ERMClassifier(C=[1, 10], max_iter=1).fit(X, y),
        ],
        "larger lams": [lambda: ed.path(ed.Problem(X, y, "hinge", lam=1), [1e-4], max_iter=1)],
        "a soft margin": [lambda: ed.solve(ed.hard_margin_svm(X, y, intercept=True), max_iter=1)],
    }
    for stronger, some in calls.items():
        for call in some:
            assert remedies(call) == ["a larger max_iter", stronger]
    np.savetxt(path := tmp_path / "rows.csv", np.c_[y, X[:, :5]], delimiter=",")
    words = "--target", "1", "--loss", "hinge", "--lam", "1e-4", "--max-iter", "1"
    assert main(["solve", str(path), *words]) == 3
    assert "Try a larger --max-iter, or a larger --lam." in capsys.readouterr().err

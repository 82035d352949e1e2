"""The default suite passes a sound SMO, and fails one that mishandles a pair of zero curvature."""

from functools import partial

import numpy as np
import pytest
import smo
from sklearn.svm import SVC, SVR

import erm_dual as ed

CONFLICTING = {"hinge_conflicting_rows", "hinge_conflicting_rows_rbf"}
EQUAL = {"hinge_equal_rows", "epsilon_insensitive_equal_rows"}


def without_alpha(statement, **options):
    return smo.solve(statement, **options) | {"alpha": None}


@pytest.mark.parametrize("rule", smo.RULES)
def test_a_sound_smo_passes(rule):
    report = ed.suite.run(partial(smo.solve, rule=rule))
    assert report, report
    assert {report.outcomes[name].status for name in CONFLICTING | EQUAL} == {"pass"}


@pytest.mark.parametrize("threshold", [0.0, 1e-12, 1e-6])
@pytest.mark.parametrize("fault", ["stop", "idle", "skip"])
@pytest.mark.parametrize("rule", smo.RULES)
def test_a_faulty_smo_fails(rule, fault, threshold):
    solver = partial(without_alpha, rule=rule, fault=fault, threshold=threshold)
    failures = ed.suite.run(solver, name=CONFLICTING | EQUAL).failures
    # A solver that goes on to other pairs reaches the optimum, if there are any others.
    goes_on = fault == "skip" or (fault == "idle" and rule is smo.platt)
    assert failures.keys() == (EQUAL if goes_on else CONFLICTING | EQUAL)


@pytest.mark.parametrize("rule", smo.RULES)
@pytest.mark.parametrize("name", ["hinge_conflicting_rows", "hinge_equal_rows"])
def test_the_order_of_the_rows_does_not_hide_the_fault(name, rule):
    [case], random = ed.suite.cases(name=name), np.random.default_rng(0)
    for _ in range(10):
        order = random.permutation(len(case.data["y"]))
        for fault, verdict in [(None, "pass"), ("stop", "fail")]:
            answer = without_alpha(case.statement(), rule=rule, fault=fault, order=order)
            assert ed.certify(case.problem, **answer, tol=1e-8).verdict == verdict


def scikit_learn(statement):
    X, y, kernel = statement["X"], statement["y"], statement.get("kernel", {"name": "linear"})
    kind = SVC if statement["loss"] == "hinge" else SVR
    options = {"kernel": kernel.pop("name"), **kernel, **statement["loss_params"]}
    model = kind(C=1 / (statement["lam"] * len(y)), tol=1e-12, **options).fit(X, y)
    coef = np.bincount(model.support_, model.dual_coef_[0], len(y))
    return coef if "kernel" in statement else coef @ X, model.intercept_


def test_scikit_learn_passes():
    report = ed.suite.run(scikit_learn, name=CONFLICTING | EQUAL)
    assert report.counts["pass"] == 4, report

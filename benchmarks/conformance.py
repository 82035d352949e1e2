"""How scikit-learn, LIBLINEAR, LIBSVM and our own backends fare on the conformance suite.

Each peer gets the cases whose exact problem it offers to solve, at its default tolerance and at a
tight one. It needs the packages liblinear-official and libsvm-official.
"""

import argparse
import os
import warnings
from collections import Counter
from contextlib import contextmanager
from functools import partial

import numpy as np
from liblinear import liblinearutil
from libsvm import svmutil
from sklearn import kernel_ridge, linear_model, svm

import erm_dual as ed

TIGHT, MANY = 1e-12, 10**6


def require(problem, losses, *features):
    used = {name for name in ed.suite.FEATURES if np.any(problem.get(name, False))}
    if problem["loss"] not in losses or not used <= set(features):
        raise NotImplementedError


def strength(problem):
    """C."""
    return 1 / (problem["lam"] * np.sum(problem.get("sample_weight", len(problem["y"]))))


def require_two_classes(problem):
    if len(set(problem["y"][problem.get("sample_weight", problem["y"]) != 0])) < 2:
        raise NotImplementedError


def kernel_options(problem):
    options = dict(problem.get("kernel", {"name": "linear"}))
    name = options.pop("name")
    return {"kernel": "poly" if name == "polynomial" else name, **options}


def estimator_for(problem):
    loss, C, free = problem["loss"], strength(problem), problem["intercept"]
    kernel, parameters = kernel_options(problem), problem["loss_params"]
    if loss in ("hinge", "epsilon_insensitive") and free and kernel["kernel"] != "laplacian":
        return (svm.SVC if loss == "hinge" else svm.SVR)(C=C, **kernel, **parameters)
    if "kernel" in problem:
        if loss != "squared" or free:
            raise NotImplementedError
        return kernel_ridge.KernelRidge(1 / C, **kernel)
    if loss == "squared":
        return linear_model.Ridge(1 / C, fit_intercept=free)
    if loss == "logistic":
        return linear_model.LogisticRegression(C=C, fit_intercept=free)
    if loss == "poisson":
        return linear_model.PoissonRegressor(alpha=problem["lam"], fit_intercept=free)
    if free:  # LinearSVC and LinearSVR would penalize it
        raise NotImplementedError
    kind = svm.LinearSVC if "hinge" in loss else svm.LinearSVR
    return kind(loss=loss, C=C, fit_intercept=False, random_state=0, **parameters)


def scikit_learn(tight, problem):
    tubes = ("epsilon_insensitive", "squared_epsilon_insensitive")
    losses = ("hinge", "squared_hinge", "logistic", "squared", "poisson", *tubes)
    require(problem, losses, "intercept", "sample_weight", "kernel")
    if problem["loss"] in losses[:3]:
        require_two_classes(problem)
    model, weights = estimator_for(problem), problem.get("sample_weight")
    if tight and hasattr(model, "tol"):
        model.set_params(tol=TIGHT, max_iter=MANY)
    model.fit(problem["X"], problem["y"], sample_weight=weights)
    if "kernel" not in problem:
        return model.coef_, model.intercept_
    if not problem["intercept"]:
        return model.dual_coef_
    coef = np.zeros(len(problem["y"]))
    coef[model.support_] = model.dual_coef_[0]
    return coef, model.intercept_


def liblinear(tight, problem):
    solvers = {"logistic": 0, "squared_hinge": 2, "squared_epsilon_insensitive": 11}
    if not problem["intercept"]:  # only its primal solvers can leave an intercept unpenalized
        solvers |= {"hinge": 3, "epsilon_insensitive": 13}
    require(problem, solvers, "intercept")
    epsilon, d = problem["loss_params"].get("epsilon"), problem["X"].shape[1]
    if epsilon is None:
        require_two_classes(problem)
    options = f"-q -s {solvers[problem['loss']]} -c {strength(problem)} -p {epsilon or 0}"
    options += " -B 1 -R" * problem["intercept"] + f" -e {TIGHT}" * tight
    model = liblinearutil.train(problem["y"], _rows(problem["X"]), options)
    w, b = model.get_decfun(0 if epsilon else model.get_labels().index(1))
    return np.pad(w, (0, d - len(w))), b


def libsvm(tight, problem):
    require(problem, ("hinge", "epsilon_insensitive"), "intercept", "kernel")
    kernel, epsilon = kernel_options(problem), problem["loss_params"].get("epsilon")
    kinds = ["linear", "poly", "rbf"]
    if not problem["intercept"] or kernel["kernel"] not in kinds:
        raise NotImplementedError
    options = f"-q -s {3 if epsilon else 0} -t {kinds.index(kernel.pop('kernel'))}"
    options += f" -c {strength(problem)} -p {epsilon or 0}" + f" -e {TIGHT}" * tight
    flags = {"gamma": "g", "degree": "d", "coef0": "r"}
    options += "".join(f" -{flags[name]} {value}" for name, value in kernel.items())
    model = svmutil.svm_train(problem["y"], _rows(problem["X"]), options)
    sign, coef = 1 if epsilon else model.get_labels()[0], np.zeros(len(problem["y"]))
    coef[np.array(model.get_sv_indices(), int) - 1] = sign * np.ravel(model.get_sv_coef())
    return coef if "kernel" in problem else coef @ problem["X"], -sign * model.rho[0]


def _rows(X):
    return [dict(enumerate(row, 1)) for row in X.tolist()]


def ours(backend, problem):
    try:
        return ed.solve(ed.suite.as_problem(problem), backend, tol=1e-9)
    except ed.UnsupportedError as error:
        raise NotImplementedError from error


SOLVERS = {
    f"{name}, {'tight' if tight else 'default'}": partial(solver, tight)
    for name, solver in {
        "scikit-learn": scikit_learn,
        "LIBLINEAR": liblinear,
        "LIBSVM": libsvm,
    }.items()
    for tight in (False, True)
} | {
    f"`{name}`": partial(ours, name)
    for name in ("auto", "newton", "sdca", "clarabel", "ecos", "osqp")
}


@contextmanager
def silence():
    """The peers' C code prints its warnings."""
    kept = os.dup(2)
    with open(os.devnull, "w") as nowhere, warnings.catch_warnings(action="ignore"):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tol", type=float, default=1e-8)
    parser.add_argument("--reasons", action="store_true", help="list each case that is not passed")
    options = parser.parse_args()
    print(f"| solver | {' | '.join(ed.suite.GRADES)} | skipped |\n|" + " --- |" * 5)
    for name, solver in SOLVERS.items():
        with silence():
            report = ed.suite.run(solver, tol=options.tol, grade="all")
        tried = [outcome for outcome in report.outcomes.values() if outcome.status != "skipped"]
        total = Counter(outcome.case.grade for outcome in tried)
        passed = Counter(outcome.case.grade for outcome in tried if outcome.status == "pass")
        cells = [f"{passed[grade]} of {total[grade]}" for grade in ed.suite.GRADES]
        print(f"| {name} | {' | '.join(cells)} | {report.counts['skipped']} |", flush=True)
        if options.reasons:
            print(report)


if __name__ == "__main__":
    main()

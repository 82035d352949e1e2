"""Other solvers, each set to our objective: w'w / 2 + C sum phi, with any intercept free."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from cases import Case

MANY = 10**7  # iterations, so that only the tolerance stops a peer


class Peer(NamedTuple):
    name: str
    module: str
    losses: tuple[str, ...]
    fit: Callable  # (module, X, y, case, tol) -> (w, b)
    free_intercept: bool = False
    dual: bool = False  # one of LIBLINEAR's dual solvers
    wants: str = ""  # "csr", "csc" or "dense": the conversion is not timed
    most_columns: int = 10**9
    compiles: bool = False  # on first use, so it warms up on the whole data

    def takes(self, case: Case) -> bool:
        n, d = case.data[0].shape
        return (
            case.loss in self.losses
            and (self.free_intercept or not case.intercept)
            and d <= self.most_columns
            and (self.wants != "dense" or n * d <= 10**8)
        )

    def converted(self, X):
        if self.wants in ("csr", "csc"):
            return sp.csr_matrix(X).asformat(self.wants)
        return X.toarray() if self.wants == "dense" and sp.issparse(X) else X


def fitted(estimator, X, y):
    estimator.fit(X, y)
    coef = estimator.coef_.toarray() if sp.issparse(estimator.coef_) else estimator.coef_
    free = getattr(estimator, "fit_intercept", True)
    return np.ravel(coef), float(np.ravel(estimator.intercept_)[0]) if free else 0.0


def _liblinear(solvers, module, X, y, case, tol):
    model = module.train(y, X, f"-s {solvers[case.loss]} -c {case.C} -e {tol} -p 0.1 -q")
    sign = 1 if model.is_regression_model() else model.label[0]
    return sign * np.ctypeslib.as_array(model.w, (X.shape[1],)), 0.0


def _linear_svm(dual, module, X, y, case, tol):
    options = {"loss": case.loss, "C": case.C, "dual": dual, "tol": tol, "max_iter": MANY}
    if case.loss == "epsilon_insensitive":
        return fitted(module.LinearSVR(epsilon=0.1, fit_intercept=False, **options), X, y)
    return fitted(module.LinearSVC(fit_intercept=False, **options), X, y)


def _logistic(options, module, X, y, case, tol):
    settings = {"C": case.C, "fit_intercept": case.intercept, "tol": tol, "max_iter": MANY}
    return fitted(module.LogisticRegression(**settings, **options), X, y)


def _ridge(solver, module, X, y, case, tol):
    return fitted(
        module.Ridge(1 / case.C, fit_intercept=case.intercept, tol=tol, solver=solver), X, y
    )


def _poisson(solver, module, X, y, case, tol):
    settings = {"fit_intercept": case.intercept, "tol": tol, "max_iter": MANY, "solver": solver}
    return fitted(module.PoissonRegressor(alpha=1 / (case.C * len(y)), **settings), X, y)


def _glum(module, X, y, case, tol):
    settings = {"fit_intercept": case.intercept, "gradient_tol": tol, "max_iter": 1000}
    lam = 1 / (case.C * len(y))
    return fitted(module.GeneralizedLinearRegressor(family="poisson", alpha=lam, **settings), X, y)


def _rehline(module, X, y, case, tol):
    loss = {
        "hinge": {"name": "hinge"},
        "squared_hinge": {"name": "squared hinge"},
        "quantile": {"name": "QR", "qt": 0.5},
        "huber": {"name": "huber", "tau": 1.0},
        "epsilon_insensitive": {"name": "SVR", "epsilon": 0.1},
    }[case.loss]
    return module.plqERM_Ridge(loss, C=case.C, tol=tol, max_iter=MANY).fit(X, y).coef_, 0.0


def _snapml(jobs, module, X, y, case, tol):
    settings = {"tol": tol, "max_iter": MANY, "n_jobs": jobs}
    if case.loss == "logistic":
        return fitted(module.LogisticRegression(regularizer=1 / case.C, **settings), X, y)
    halved = 2 if case.loss == "squared_hinge" else 1  # its squared hinge has a factor 1/2
    model = module.SupportVectorMachine(case.loss, regularizer=1 / (halved * case.C), **settings)
    return fitted(model, X, y)


def _cyanure(module, X, y, case, tol):
    loss, halved = ("sqhinge", 2) if case.loss == "squared_hinge" else ("logistic", 1)
    settings = {"fit_intercept": case.intercept, "tol": tol, "max_iter": 10**5, "verbose": False}
    lam = 1 / (halved * case.C * len(y))
    return fitted(module.Classifier(loss, lambda_1=lam, **settings), X, y)


def _cvxpy(solver, tolerances, cp, X, y, case, tol):
    """The primal, written as cvxpy's own examples would."""
    w, b = cp.Variable(X.shape[1]), cp.Variable() if case.intercept else cp.Constant(0.0)
    z = X @ w + b
    risk = {
        "hinge": lambda: cp.sum(cp.pos(1 - cp.multiply(y, z))),
        "squared_hinge": lambda: cp.sum_squares(cp.pos(1 - cp.multiply(y, z))),
        "logistic": lambda: cp.sum(cp.logistic(-cp.multiply(y, z))),
        "squared": lambda: cp.sum_squares(z - y) / 2,
        "huber": lambda: cp.sum(cp.huber(z - y)) / 2,
        "quantile": lambda: cp.norm1(z - y) / 2,
        "epsilon_insensitive": lambda: cp.sum(cp.pos(cp.abs(z - y) - 0.1)),
        "poisson": lambda: cp.sum(cp.exp(z)) - y @ z,
    }[case.loss]()
    program = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + case.C * risk))
    program.solve(solver, **dict.fromkeys(tolerances, tol))
    return w.value, float(b.value)


_DUAL = {"hinge": 3, "squared_hinge": 1, "logistic": 7, "epsilon_insensitive": 13}
_PRIMAL = {"squared_hinge": 2, "logistic": 0}
_LINEAR, _HINGES, _LOGISTIC = "sklearn.linear_model", ("hinge", "squared_hinge"), ("logistic",)

PEERS = [
    Peer(
        "LIBLINEAR primal",
        "liblinear.liblinearutil",
        tuple(_PRIMAL),
        partial(_liblinear, _PRIMAL),
        wants="csr",
    ),
    Peer(
        "newton-cholesky",
        _LINEAR,
        _LOGISTIC,
        partial(_logistic, {"solver": "newton-cholesky"}),
        True,
        most_columns=3000,
    ),
    Peer(
        "LIBLINEAR dual",
        "liblinear.liblinearutil",
        tuple(_DUAL),
        partial(_liblinear, _DUAL),
        dual=True,
        wants="csr",
    ),
    Peer("Cyanure", "cyanure.estimators", ("squared_hinge", "logistic"), _cyanure, True),
    Peer(
        "LinearSVC/R dual",
        "sklearn.svm",
        (*_HINGES, "epsilon_insensitive"),
        partial(_linear_svm, True),
        dual=True,
    ),
    Peer("LinearSVC primal", "sklearn.svm", ("squared_hinge",), partial(_linear_svm, False)),
    Peer("lbfgs", _LINEAR, _LOGISTIC, partial(_logistic, {"solver": "lbfgs"}), True),
    Peer(
        "sklearn liblinear dual",
        _LINEAR,
        _LOGISTIC,
        partial(_logistic, {"solver": "liblinear", "dual": True}),
        dual=True,
    ),
    Peer(
        "ReHLine",
        "rehline",
        (*_HINGES, "quantile", "huber", "epsilon_insensitive"),
        _rehline,
        wants="dense",
    ),
    *(
        Peer(f"Snap ML x{jobs}", "snapml", _HINGES + _LOGISTIC, partial(_snapml, jobs))
        for jobs in (1, 2)
    ),
    *(
        Peer(f"Ridge {solver}", _LINEAR, ("squared",), partial(_ridge, solver), True)
        for solver in ("cholesky", "sparse_cg", "lsqr")
    ),
    Peer("intelex Ridge", "sklearnex.linear_model", ("squared",), partial(_ridge, "auto"), True),
    *(
        Peer(f"Poisson {solver}", _LINEAR, ("poisson",), partial(_poisson, solver), True)
        for solver in ("newton-cholesky", "lbfgs")
    ),
    Peer("glum", "glum", ("poisson",), _glum, True),
]

_QUADRATIC = (*_HINGES, "squared", "huber", "quantile", "epsilon_insensitive")
#: By the name of our backend that uses the same solver.
PLAIN_CVXPY = {
    "osqp": Peer(
        "plain cvxpy", "cvxpy", _QUADRATIC, partial(_cvxpy, "OSQP", ("eps_abs", "eps_rel")), True
    ),
    "ecos": Peer(
        "plain cvxpy",
        "cvxpy",
        (*_QUADRATIC, "logistic", "poisson"),
        partial(_cvxpy, "ECOS", ("abstol", "reltol", "feastol")),
        True,
    ),
}


def installed(peers: list[Peer]) -> list[Peer]:
    """The peers that can be imported. Each of the others is named once."""
    found = []
    for peer in peers:
        try:
            importlib.import_module(peer.module)
            found.append(peer)
        except ImportError, OSError:
            print(f"skipping {peer.name}: {peer.module} is not installed")
    return found

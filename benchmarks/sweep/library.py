"""The jobs that are calls of the Python library."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from peers import PEERS, PLAIN_CVXPY
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge

import erm_dual as ed
from sweep.measuring import Job, fastest_of, floor, one_pass, peer
from sweep.shapes import Data

SHAPES = ("tall", "wide", "square", "sparse", "imbalanced", "float32", "Fortran", "CSC")
MAIN_SHAPES, MAIN_LOSSES = ("tall", "wide", "sparse"), ("hinge", "logistic", "squared")
#: The scikit-learn solvers that are usually the fastest. race.py has all the other peers.
RIVALS = ("LinearSVC/R dual", "newton-cholesky", "lbfgs", "Ridge cholesky", "Ridge sparse_cg")


def solve(loss: str, backend: str, data: Data, **options):
    X, y = data.X, data.target(loss)
    state = partial(ed.Problem, X, y, loss, C=1, intercept=True, **options)
    return lambda: ed.solve(state(), backend), one_pass(X)


def elastic_net(data: Data):
    return solve("logistic", "auto", data, l1=1 / data.X.shape[0])


def race(loss: str, data: Data):
    case = data.case(loss, intercept=loss != "hinge")  # LinearSVC would penalize it
    rivals = [rival for rival in PEERS if rival.name in RIVALS]
    return lambda: ed.solve(case.problem()), fastest_of("scikit-learn", rivals, case)


def conic(loss: str, backend: str, data: Data):
    case, plain = data.case(loss, intercept=True), PLAIN_CVXPY[backend]
    return lambda: ed.solve(case.problem(), backend), fastest_of(plain.name, [plain], case)


def statements(data: Data):
    state = data.case("hinge", intercept=True).problem
    parts = (ed.primal, ed.lagrangian, ed.dual)
    return lambda: [str(part(p)) for p in [state()] for part in parts], one_pass(data.X)


def program(form, data: Data):
    state = data.case("hinge", intercept=True).problem
    return lambda: form(state()).cvxpy, one_pass(data.X)


def cross_check(loss: str, data: Data):
    problem = data.case(loss, intercept=True).problem()
    return partial(ed.cross_check, problem), floor("ECOS", partial(ed.solve, problem, "ecos"))


def certify(loss: str, data: Data):
    """From w alone, which is well within the tolerance."""
    problem = data.case(loss, intercept=True).problem()
    finer = partial(ed.solve, problem, tol=1e-8)
    best = finer()
    return partial(ed.certify, problem, best.w, best.intercept), peer("a finer solve", finer)


def audit(data: Data):
    X, y = data.X, data.target("logistic")
    fit = partial(LogisticRegression().fit, X, y)
    return partial(ed.audit, fit(), X, y), floor("its fit", fit)


def suite(data: Data):
    def solver(statement):
        return ed.solve(ed.suite.as_problem(statement), tol=1e-9)

    solves = floor("its solves", lambda: [solver(case.data) for case in ed.suite.cases()])
    return partial(ed.suite.run, solver), solves


def path(loss: str, data: Data):
    problem = data.case(loss, intercept=True).problem()
    lams = problem.lam * np.geomspace(100, 0.1, 8)
    cold = peer("cold solves", lambda: [ed.solve(problem.with_lam(lam)) for lam in lams])
    return partial(ed.path, problem, lams), cold


def kernel(loss: str, estimator, data: Data):
    """The peer keeps its default tolerance, which is far looser than ours."""
    X, y = data.X, data.target(loss)
    state = partial(ed.Problem, X, y, loss, C=1, intercept=loss != "squared", kernel="rbf")
    fit = partial(estimator.set_params(gamma=state().kernel.gamma).fit, X, y)
    return lambda: ed.solve(state()), peer(type(estimator).__name__, fit)


def predict(kernel_name: str | None, estimator, data: Data):
    X, y = data.X, data.target("hinge")
    solution = ed.solve(ed.Problem(X, y, "hinge", C=1, intercept=True, kernel=kernel_name))
    theirs = partial(estimator.fit(X, y).predict, X)
    return partial(solution.predict, X), peer(type(estimator).__name__, theirs)


def estimate(ours, theirs, target, data: Data):
    """Fit and predict. The peer keeps its default tolerance, which is far looser than ours."""
    X, y = data.X, target(data)
    rival = peer(type(theirs).__name__, lambda: theirs.fit(X, y).predict(X))
    return lambda: ours.fit(X, y).predict(X), rival


def jobs() -> Iterator[Job]:
    yield from _solves()
    for backend, plain in PLAIN_CVXPY.items():
        for loss in plain.losses:
            for shape in ("small", "small sparse") if loss in MAIN_LOSSES else ("small",):
                prepare = partial(conic, loss, backend)
                yield Job(f"{backend} {loss}", shape, prepare, limit=1.5, is_linear=False)
    for shape in ("tall", "sparse"):
        yield Job("print the statements", shape, statements)
        for form in (ed.primal, ed.dual):
            yield Job(f"build the {form.__name__}", shape, partial(program, form))
    for loss in MAIN_LOSSES[:2]:
        yield Job(f"cross_check {loss}", "small", partial(cross_check, loss), is_linear=False)
        for shape in MAIN_SHAPES:
            yield Job(f"certify {loss}", shape, partial(certify, loss))
            yield Job(f"path {loss}", shape, partial(path, loss))
    yield from (Job("audit", shape, audit) for shape in MAIN_SHAPES)
    yield Job("suite", "small", suite, growths=(1,))
    yield from _models()


def _solves() -> Iterator[Job]:
    for shape in SHAPES:
        yield from (Job(f"solve {loss}", shape, partial(race, loss)) for loss in MAIN_LOSSES)
    for shape in MAIN_SHAPES:
        yield Job("solve with l1", shape, elastic_net)
        for loss in ed.losses.BY_NAME:
            backends = ("sdca", "newton") if loss in MAIN_LOSSES else ("auto",)
            for backend in backends:
                yield Job(f"{backend} {loss}", shape, partial(solve, loss, backend))


def _models() -> Iterator[Job]:
    kernels = {"hinge": svm.SVC(), "epsilon_insensitive": svm.SVR()}
    for loss, rival in (kernels | {"squared": KernelRidge(kernel="rbf")}).items():
        for shape in ("medium", "small sparse"):
            yield Job(f"kernel {loss}", shape, partial(kernel, loss, rival), is_linear=False)
    yield Job(
        "predict with a kernel", "medium", partial(predict, "rbf", svm.SVC()), is_linear=False
    )
    for shape in (*MAIN_SHAPES, "float32", "Fortran", "CSC"):
        yield Job("predict", shape, partial(predict, None, LogisticRegression(tol=0.1)))
    pairs = {
        "classifier": (ed.ERMClassifier("logistic"), LogisticRegression(), lambda d: d.classes(2)),
        "multiclass": (ed.ERMClassifier("squared_hinge"), svm.LinearSVC(), lambda d: d.classes(4)),
        "regressor": (ed.ERMRegressor(), Ridge(), lambda d: d.target("squared")),
    }
    for name, pair in pairs.items():
        for shape in ("tall", "sparse", "float32"):
            yield Job(f"estimator {name}", shape, partial(estimate, *pair))

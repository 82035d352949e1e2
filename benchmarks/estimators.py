"""Times the estimators: what `fit` adds to `solve`, multiclass fits, and the choice of C."""

import argparse
import math
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import datasets
import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, LinearSVC

import erm_dual as ed
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.supervision import time_solver
from erm_dual.comparison.timing import TARGETS, median_seconds, time_to

GRID = np.logspace(-3, 1.5, 10)
LARGE = 20_000  # rows
HINGES = ("hinge", "squared_hinge")


def seconds(run: Callable) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def overhead(X, y, loss: str) -> str:
    """The two take turns, so that a drift of the machine's speed touches both."""
    kind = ed.ERMClassifier if ed.losses.BY_NAME[loss].classification else ed.ERMRegressor
    runs = [lambda: ed.solve(ed.Problem(X, y, loss, C=1, intercept=True))]
    runs += [lambda: kind(loss).fit(X, y)]
    repeats = min(max(int(2 / min(map(seconds, runs))), 5), 60)
    times = [[seconds(run) for run in runs] for _ in range(repeats)]
    solve, fit = map(statistics.median, zip(*times, strict=True))
    return f"solve {1e3 * solve:.1f} ms, fit {1e3 * fit:.1f} ms: {fit / solve - 1:+.0%}"


class Panel:
    """Scores a fitted peer by the sum of its problems' objectives."""

    def __init__(self, problems: list[ed.Problem], answers: Callable) -> None:
        self.referees = [Referee.certified(problem, TARGETS[-1], 120) for problem in problems]
        self.answers = answers

    def suboptimality(self, fitted) -> float:
        excess = map(Referee.suboptimality, self.referees, self.answers(fitted), strict=True)
        return np.average(list(excess), weights=[r.optimum / r.problem.lam for r in self.referees])


def multiclass(X, y, ours, peer, panel: Panel, cap: float) -> str:
    def run(estimator, tol: float):
        return estimator.set_params(tol=tol).fit(X, y)

    points, _ = time_solver(
        partial(run, peer), panel, TARGETS, cap, warm_up=lambda: None, warm_up_limit=60
    )
    results = []
    for target in TARGETS:
        assert run(ours, target).certificate_.status == "optimal"
        mine, theirs = median_seconds(partial(run, ours, target)), time_to(points, target)
        verdict = f"{theirs:.2f} s: {theirs / mine:.1f}x" if theirs < math.inf else "not reached"
        results.append(f"to {target:g} ours {mine:.2f} s, {type(peer).__name__} {verdict}")
    return "; ".join(results)


def against_the_rest(X, y, loss: str, cap: float) -> str:
    """LinearSVC penalizes an intercept, so neither has one."""
    panel = Panel([ed.Problem(X, y == k, loss, C=1) for k in np.unique(y)], lambda f: f.coef_)
    peer = LinearSVC(loss=loss, fit_intercept=False, max_iter=10**6)
    return multiclass(X, y, ed.ERMClassifier(loss, fit_intercept=False), peer, panel, cap)


def in_pairs(X, y, C: float, cap: float) -> str:
    ours, peer = ed.ERMClassifier(C=C, kernel="rbf"), SVC(C=C, cache_size=4000)
    kernel, places = ours.fit(X, y).kernel_, np.unique(y, return_inverse=True)[1]
    pairs = [(i, j, np.isin(places, (i, j))) for i, j in combinations(range(places.max() + 1), 2)]

    def answers(svc) -> Iterator[tuple]:
        dual = np.zeros((places.max(), len(y)))
        dual[:, svc.support_] = sp.csr_array(svc.dual_coef_).toarray()
        for (i, j, rows), b in zip(pairs, svc.intercept_, strict=True):
            yield np.where(places == i, dual[j - 1], dual[i])[rows], b

    state = partial(ed.Problem, loss="hinge", C=C, intercept=True, kernel=kernel)
    panel = Panel([state(X[rows], places[rows] == i) for i, _, rows in pairs], answers)
    return multiclass(X, y, ours, peer, panel, cap)


def selection(X, y, loss: str, jobs: int | None) -> str:
    """Both at their default tolerances, which leaves LinearSVC far less accurate."""
    ours = partial(ed.ERMClassifier(loss, GRID).fit, X, y)
    search = GridSearchCV(LinearSVC(loss=loss), {"C": GRID}, n_jobs=jobs)
    ours()
    search.fit(np.eye(10), np.arange(10) % 2)  # starts its workers
    mine, theirs = median_seconds(ours), median_seconds(partial(search.fit, X, y))
    return f"ours {mine:.2f} s, GridSearchCV {theirs:.2f} s: {theirs / mine:.1f}x"


def measurements(folder: Path | None, cap: float, jobs: int | None) -> Iterator[tuple]:
    """Each one's name, and a function that takes it. Data are scaled as is usual for them."""
    for name, load in datasets.available(folder).items():
        X, y = load()
        is_text, classes = datasets.is_text(X), datasets.is_classification(y)
        if classes and len(np.unique(y)) > 2:
            X = TfidfTransformer().fit_transform(X) if is_text else X / X.max()
            for loss in HINGES:
                yield f"multiclass {name}, {loss}", partial(against_the_rest, X, y, loss, cap)
            for C in () if is_text else (1.0, 10.0):
                yield f"multiclass {name}, RBF, C={C:g}", partial(in_pairs, X, y, C, cap)
        scaling = "tf-idf" if is_text else "raw" if sp.issparse(X) else "standardized"
        X, y = datasets.prepared(folder, name, scaling)
        if len(y) >= LARGE or is_text:
            for loss in ("hinge", "logistic") if classes else ("squared", "quantile"):
                yield f"overhead {name}, {loss}", partial(overhead, X, y, loss)
        for loss in HINGES if classes else ():
            yield f"selection {name}, {loss}", partial(selection, X, y, loss, jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz or LIBSVM files")
    parser.add_argument("--only", default="", help="a regular expression that selects lines")
    parser.add_argument("--cap", type=float, default=30.0, help="seconds for one run of a peer")
    parser.add_argument("--jobs", type=int, help="GridSearchCV's n_jobs")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Liblinear failed to converge")
    for name, measure in measurements(options.data, options.cap, options.jobs):
        if re.search(options.only, name):
            print(f"{name:44} {measure()}", flush=True)


if __name__ == "__main__":
    main()

"""Races RBF models against scikit-learn-intelex, LIBSVM and KernelRidge. See docs/benchmarks.md."""

import argparse
import importlib
import math
import re
import resource
import statistics
import time
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import scipy.sparse as sp
from sklearn.kernel_ridge import KernelRidge

import erm_dual as ed
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.supervision import time_solver
from erm_dual.comparison.timing import median_seconds, time_to, time_to_proof

PEERS = {"intelex": "sklearnex.svm", "LIBSVM": "sklearn.svm"}
#: A peer starts at its default tolerance, and is tightened until it is within the target.
LADDER, PEER_TARGET = [10 ** (-k / 2) for k in range(6, 15)], 1e-4
CACHE_MB, FEWEST_ROWS = 2000, 5000


def sample(folder: Path | None, name: str, rows: int):
    """Dense sets standardized, and a regression target too."""
    X, y = datasets.prepared(folder, name, "raw")
    if datasets.is_text(X):
        X = datasets.prepared(folder, name, "tf-idf")[0]
    elif not sp.issparse(X) and X.shape[1] > 500:  # pixels share one scale
        X = X / np.abs(X).max()
    elif not sp.issparse(X):
        X = datasets.prepared(folder, name, "standardized")[0]
    chosen = np.sort(np.random.default_rng(0).permutation(len(y))[:rows])
    X, y = X[chosen], y[chosen]
    return X, y if datasets.is_classification(y) else (y - y.mean()) / y.std()


def fitted(module, X, y, C: float, tol: float = 1e-3):
    kind = module.SVC if datasets.is_classification(y) else module.SVR
    return kind(C=C, tol=tol, cache_size=CACHE_MB).fit(X, y)


def peer_answer(module, X, y, C: float, tol: float):
    model, coef = fitted(module, X, y, C, tol), np.zeros(len(y))
    dual = model.dual_coef_
    coef[model.support_] = np.ravel(dual.toarray() if sp.issparse(dual) else dual)
    return coef, float(model.intercept_[0])


def peer_seconds(module, X, y, C: float, referee: Referee, cap: float) -> float:
    few = np.argsort(y)[[0, 1, -2, -1]]
    for tol in LADDER:
        points, _ = time_solver(
            partial(peer_answer, module, X, y, C),
            referee,
            [PEER_TARGET],
            cap,
            warm_up=partial(fitted, module, X[few], y[few], C),
            warm_up_limit=60.0,
            ladder=[tol],
        )
        if not points or points[0].suboptimality <= PEER_TARGET:
            break
    return time_to(points, PEER_TARGET)


def stated(X, y, C: float):
    loss = "hinge" if datasets.is_classification(y) else "epsilon_insensitive"
    return ed.Problem(X, y, loss, C=C, intercept=True, kernel="rbf")


def forms(X) -> list:
    """A peer gets sparse data in both forms."""
    return [X, X.toarray()] if sp.issparse(X) and X.shape[1] < 1000 else [X]


def race(name: str, X, y, C: float, modules: dict, cap: float) -> float:
    state = partial(stated, X, y, C)
    ours, _ = time_to_proof(state, "auto", 1e-6, 600)
    referee, times = Referee.certified(state(), PEER_TARGET, 600), {}
    for peer, module in modules.items():
        for form in forms(X):  # none need run longer than the best so far
            seconds = peer_seconds(module, form, y, C, referee, min([cap, *times.values()]))
            times[peer] = min(seconds, times.get(peer, math.inf))
    best = min(times, key=times.get)
    cells = [name, f"{len(y):,}", f"{C:g}", f"{ours:.2f}", f"{times[best]:.2f} {best}"]
    print("|", " | ".join(cells), f"| {times[best] / ours:.1f} |", flush=True)
    return times[best] / ours


def predict(X, y) -> None:
    """A job apart: once this process has run intelex, its forked children get only one thread."""
    solution, module = ed.solve(stated(X, y, 1.0)), importlib.import_module(PEERS["intelex"])
    theirs = min(median_seconds(partial(fitted(module, Z, y, 1.0).predict, Z)) for Z in forms(X))
    print(f"Prediction: {theirs / median_seconds(partial(solution.predict, X)):.1f}x intelex")


def ridge(X, y) -> None:
    state = partial(ed.Problem, X, y, "squared", C=1, kernel="rbf")
    ours, solution = time_to_proof(state, "auto", 1e-6, 600)
    peer = KernelRidge(kernel="rbf", gamma=solution.problem.kernel.gamma)
    theirs = median_seconds(partial(peer.fit, X, y))
    print(f"Ridge on {len(y):,} rows: {ours:.2f} s, KernelRidge {theirs:.2f} s")


def large(X, y) -> None:
    started = time.perf_counter()
    solution = ed.solve(ed.soft_margin_svm(X, y, intercept=True, kernel="rbf"), progress=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{solution}\n{time.perf_counter() - started:.1f} s, and {peak:.2f} GB for the process")


JOBS = {"predict": predict, "ridge": ridge, "large": large}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=["svm", *JOBS], default="svm")
    parser.add_argument("--data", type=Path, help="a folder of .npz or LIBSVM files")
    parser.add_argument("--only", default="", help="a regular expression that selects sets")
    parser.add_argument("--rows", type=int, default=20_000, help="the most to take from a set")
    parser.add_argument("--C", type=float, nargs="+", default=[1.0, 10.0])
    parser.add_argument("--cap", type=float, default=60.0, help="seconds for one run of a peer")
    options = parser.parse_args()
    names = [name for name in datasets.available(options.data) if re.search(options.only, name)]
    sets = ((name, *sample(options.data, name, options.rows)) for name in names)
    sets = ((name, X, y) for name, X, y in sets if len(y) >= FEWEST_ROWS)
    if options.job != "svm":
        for _, X, y in sets:
            JOBS[options.job](X, y)
        return
    modules = {}
    for peer, module in PEERS.items():
        try:
            modules[peer] = importlib.import_module(module)
        except ImportError:
            print(f"skipping {peer}: {module} is not installed")
    print("| set | rows | C | ours, s | fastest peer, s | ratio |\n" + "| --- " * 6 + "|")
    ratios = [race(*data, C, modules, options.cap) for data in sets for C in options.C]
    ratios = [ratio for ratio in ratios if ratio < math.inf]
    print(f"Geometric mean {statistics.geometric_mean(ratios):.1f}x; the worst {min(ratios):.1f}x.")


if __name__ == "__main__":
    main()

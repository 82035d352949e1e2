"""Races elastic-net models against scikit-learn, skglm, Cyanure and ReHLine, to 1e-6."""

import argparse
import itertools
import math
import re
import statistics
from functools import partial
from importlib import import_module
from pathlib import Path

import datasets
import numpy as np
from peers import MANY, Peer, fitted, installed

import erm_dual as ed
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.supervision import time_solver
from erm_dual.comparison.timing import time_backend, time_to

TARGET = 1e-6

# Each minimizes C sum phi + |w|_1 / 2 + |w|^2 / 4, which is l1_ratio = 0.5, with no intercept.


def _saga(module, X, y, loss, C, tol):
    settings = {"l1_ratio": 0.5, "fit_intercept": False, "tol": tol, "max_iter": MANY}
    return fitted(module.LogisticRegression(C=C, solver="saga", **settings), X, y)


def _skglm(module, X, y, loss, C, tol):
    settings = {"l1_ratio": 0.5, "fit_intercept": False, "tol": tol, "max_iter": 1000}
    return fitted(module.SparseLogisticRegression(1 / (C * len(y)), **settings), X, y)


def _cyanure(module, X, y, loss, C, tol):
    name, halved = ("sqhinge", 2) if loss == "squared_hinge" else ("logistic", 1)
    weight = 0.5 / (halved * C * len(y))
    settings = {"fit_intercept": False, "tol": tol, "max_iter": 10**5, "verbose": False}
    model = module.Classifier(name, "elasticnet", lambda_1=weight, lambda_2=weight, **settings)
    return fitted(model, X, y)


def _rehline(module, X, y, loss, C, tol):
    name = {"name": loss.replace("_", " ")}
    return module.plqERM_ElasticNet(name, C=C, tol=tol, max_iter=MANY).fit(X, y).coef_, 0.0


HINGES = ("hinge", "squared_hinge")
PEERS = [
    Peer("Cyanure", "cyanure.estimators", ("logistic", "squared_hinge"), _cyanure),
    Peer("skglm", "skglm", ("logistic",), _skglm, wants="csc"),
    Peer("saga", "sklearn.linear_model", ("logistic",), _saga),
    Peer("ReHLine", "rehline", HINGES, _rehline, wants="dense"),
    Peer("ReHLine sparse", "rehline", HINGES, _rehline),
]


def race(name: str, X, y, loss: str, C: float, peers: list[Peer], cap: float) -> float:
    state = partial(ed.Problem, X, y, loss, lam=0.5 / (C * len(y)), l1=0.5 / (C * len(y)))
    ours, solution = time_backend(state, "auto", TARGET, 120)
    referee, times = Referee.certified(state(), TARGET, 120), {"none": math.inf}
    for peer in peers:
        if loss in peer.losses and (peer.wants != "dense" or math.prod(X.shape) <= 10**8):
            run = partial(peer.fit, import_module(peer.module), peer.converted(X), y, loss, C)
            limit = min(cap, 2 * min(times.values()))
            warm_up = partial(run, 0.1)  # skglm compiles
            points, _ = time_solver(
                run, referee, [TARGET], limit, warm_up=warm_up, warm_up_limit=60
            )
            times[peer.name] = time_to(points, TARGET)
    best = min(times, key=times.get)
    print(
        f"| {name} | {loss} | {C:g} | {np.count_nonzero(solution.w)} | {ours * 1e3:.0f}"
        f" {solution.backend} | {times[best] * 1e3:.0f} {best} | {times[best] / ours:.1f} |",
        flush=True,
    )
    return times[best] / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz or LIBSVM files")
    parser.add_argument("--only", default="a9a|news20|text|one_hot", help="selects sets")
    parser.add_argument("--C", type=float, nargs="+", default=[0.1, 1.0])
    parser.add_argument("--cap", type=float, default=5.0, help="seconds for one run of a peer")
    options = parser.parse_args()
    peers, ratios = installed(PEERS), []
    print("| set | loss | C | nonzeros | ours, ms | fastest peer | ratio |\n" + "| --- " * 7 + "|")
    for name in filter(partial(re.search, options.only), datasets.available(options.data)):
        X, y = datasets.prepared(options.data, name, "raw")
        X = datasets.prepared(options.data, name, "tf-idf")[0] if datasets.is_text(X) else X
        for loss, C in itertools.product(("logistic", *HINGES), options.C):
            ratios.append(race(name, X, y, loss, C, peers, options.cap))
    ratios = [ratio for ratio in ratios if ratio < math.inf]
    print(f"Geometric mean {statistics.geometric_mean(ratios):.1f}x; the worst {min(ratios):.1f}x.")


if __name__ == "__main__":
    main()

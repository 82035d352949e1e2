"""Races elastic-net models against scikit-learn, skglm, Cyanure and ReHLine, to 1e-6."""

import itertools
import math
import re
from collections.abc import Callable, Iterable
from functools import partial

import datasets
import numpy as np
from cases import Case
from options import data_parser
from peers import MANY, Peer, fitted, installed
from timing import US, fastest_peer, race, summary

import erm_dual as ed
from erm_dual.comparison import Comparison, ComparisonSet

TARGET = 1e-6


class ElasticNet(Case):
    """C sum phi + |w|_1 / 2 + |w|^2 / 4, which is l1_ratio = 0.5, with no intercept."""

    def problem(self):
        X, y = self.data
        half = 0.5 / (self.C * len(y))
        return ed.Problem(X, y, self.loss, lam=half, l1=half)


def _saga(module, X, y, case, tol):
    settings = {"l1_ratio": 0.5, "fit_intercept": False, "tol": tol, "max_iter": MANY}
    return fitted(module.LogisticRegression(C=case.C, solver="saga", **settings), X, y)


def _skglm(module, X, y, case, tol):
    settings = {"l1_ratio": 0.5, "fit_intercept": False, "tol": tol, "max_iter": 1000}
    return fitted(module.SparseLogisticRegression(1 / (case.C * len(y)), **settings), X, y)


def _cyanure(module, X, y, case, tol):
    name, halved = ("sqhinge", 2) if case.loss == "squared_hinge" else ("logistic", 1)
    weight = 0.5 / (halved * case.C * len(y))
    settings = {"fit_intercept": False, "tol": tol, "max_iter": 10**5, "verbose": False}
    model = module.Classifier(name, "elasticnet", lambda_1=weight, lambda_2=weight, **settings)
    return fitted(model, X, y)


def _rehline(module, X, y, case, tol):
    name = {"name": case.loss.replace("_", " ")}
    return module.plqERM_ElasticNet(name, C=case.C, tol=tol, max_iter=MANY).fit(X, y).coef_, 0.0


HINGES = ("hinge", "squared_hinge")
PEERS = [
    Peer("Cyanure", "cyanure.estimators", ("logistic", "squared_hinge"), _cyanure),
    Peer("skglm", "skglm", ("logistic",), _skglm, wants="csc", compiles=True),
    Peer("saga", "sklearn.linear_model", ("logistic",), _saga),
    Peer("ReHLine", "rehline", HINGES, _rehline, wants="dense"),
    Peer("ReHLine sparse", "rehline", HINGES, _rehline),
]


def table_row(case: Case, report: Comparison, solution: ed.Solution) -> str:
    ours, (theirs, best) = report.seconds[US][TARGET], fastest_peer(report, TARGET)
    cells = [case.name, case.loss, f"{case.C:g}", str(np.count_nonzero(solution.w))]
    cells += [f"{ours * 1e3:.0f} {solution.backend}"]
    cells += [f"{theirs * 1e3:.0f} {best}" if theirs < math.inf else "none", f"{theirs / ours:.1f}"]
    return f"| {' | '.join(cells)} |"


def race_on_sets(options, peers: list[Peer], cases_of: Callable[..., Iterable[Case]]) -> None:
    """Print the race of each case in `cases_of(name, load)`. Text is used as tf-idf."""
    peers, reports = installed(peers), ComparisonSet({})
    print("| set | loss | C | nonzeros | ours, ms | fastest peer | ratio |\n" + "| --- " * 7 + "|")
    for name in filter(partial(re.search, options.only), datasets.available(options.data)):
        is_text = datasets.is_text(datasets.prepared(options.data, name, "raw")[0])
        load = partial(datasets.prepared, options.data, name, "tf-idf" if is_text else "raw")
        for case in cases_of(name, load):
            report, solution = race(case, "auto", peers, options.cap, [TARGET])
            reports.comparisons[str(case)] = report
            print(table_row(case, report, solution), flush=True)
    print(summary(reports, TARGET))


def main() -> None:
    parser = data_parser(__doc__, only="a9a|news20|text|one_hot")
    parser.add_argument("--C", type=float, nargs="+", default=[0.1, 1.0])
    parser.add_argument("--cap", type=float, default=5.0, help="seconds for one run of a peer")
    options = parser.parse_args()

    def cases_of(name, load):
        for loss, C in itertools.product(("logistic", *HINGES), options.C):
            yield ElasticNet(name, load, loss, C)

    race_on_sets(options, PEERS, cases_of)


if __name__ == "__main__":
    main()

"""Races the lasso and l1-logistic regression against scikit-learn and skglm, to 1e-6."""

import itertools
from dataclasses import dataclass
from functools import partial

import datasets
import numpy as np
from cases import Case
from elastic_net import race_on_sets
from options import data_parser
from peers import MANY, Peer, fitted

import erm_dual as ed


@dataclass(frozen=True)
class Lasso(Case):
    """The mean loss + l1 |w|_1, with no intercept. As in scikit-learn, l1 is 1 / (C n)."""

    @property
    def l1(self) -> float:
        return 1 / (self.C * len(self.data[1]))

    def problem(self):
        return ed.Problem(*self.data, self.loss, lam=0, l1=self.l1)


def _lasso(most, module, X, y, case, tol):
    return fitted(module.Lasso(case.l1, fit_intercept=False, tol=tol, max_iter=most), X, y)


def _liblinear(module, X, y, case, tol):
    settings = {"l1_ratio": 1.0, "fit_intercept": False, "tol": tol, "max_iter": MANY}
    return fitted(module.LogisticRegression(C=case.C, solver="liblinear", **settings), X, y)


def _skglm(module, X, y, case, tol):
    settings = {"fit_intercept": False, "tol": tol, "max_iter": 1000}
    return fitted(module.SparseLogisticRegression(case.l1, **settings), X, y)


PEERS = [
    Peer("Lasso", "sklearn.linear_model", ("squared",), partial(_lasso, MANY)),
    Peer("LIBLINEAR", "sklearn.linear_model", ("logistic",), _liblinear),
    Peer("skglm", "skglm", ("squared",), partial(_lasso, 1000), compiles=True),
    Peer("skglm", "skglm", ("logistic",), _skglm, compiles=True),
]


def main() -> None:
    parser = data_parser(__doc__, only="a9a|arcene|leukemia|mnist|news20|text|wide")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1, 0.01], help="of l1_max")
    parser.add_argument("--cap", type=float, default=2.0, help="seconds for one run of a peer")
    options = parser.parse_args()

    def cases_of(name, load):
        X, y = load()
        losses = ("squared", "logistic")[: 1 + datasets.is_classification(y)]
        for loss, share in itertools.product(losses, options.shares):
            # Where l1 reaches the largest slope of the mean loss at w = 0, all weights are 0.
            slope = np.abs(X.T @ y).max() / (2 if loss == "logistic" else 1)
            yield Lasso(name, load, loss, 1 / (share * slope))

    race_on_sets(options, PEERS, cases_of)


if __name__ == "__main__":
    main()

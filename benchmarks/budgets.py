"""Measures three budgets: a path against cold solves, a tiny solve, and peak memory."""

import statistics
import timeit
from functools import partial

import cases
import numpy as np
from datasets import bytes_of
from options import data_parser
from sklearn.svm import LinearSVC
from timing import peak_bytes, warm_seconds

import erm_dual as ed


def path_share(case: cases.Case) -> float:
    """The time of a path over C = 0.01 ... 100, over that of stating and solving each point."""
    X, y = case.data
    lams = 1 / (np.geomspace(0.01, 100, 20) * len(y))
    state = partial(ed.Problem, X, y, case.loss, intercept=case.intercept)
    warm = warm_seconds(lambda: ed.path(state(lam=1), lams))
    return warm / warm_seconds(lambda: [ed.solve(state(lam=lam)) for lam in lams])


def tiny_solves() -> None:
    def seconds(run) -> float:
        return statistics.median(timeit.repeat(run, number=1, repeat=300))

    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 10))
    y = np.sign(X @ rng.normal(size=10) + rng.normal(size=100))
    for loss in ("hinge", "squared_hinge"):
        peer = seconds(partial(LinearSVC(loss=loss).fit, X, y))
        for intercept in (False, True):
            state = partial(ed.Problem, X, y, loss, C=1, intercept=intercept)
            ours = seconds(lambda state=state: ed.solve(state()))
            print(
                f"100 x 10, {loss}, intercept={intercept}:"
                f" {ours * 1e3:.2f} ms; LinearSVC {peer * 1e3:.2f} ms"
            )


def main() -> None:
    options = data_parser(__doc__, only="standardized|tf-idf").parse_args()
    tiny_solves()
    shares = []
    for case in cases.matching(options.only, cases.against_all_peers(options.data)):
        shares.append(path_share(case))
        peak, size = peak_bytes(lambda case=case: ed.solve(case.problem())), bytes_of(case.data[0])
        print(
            f"{case!s:60} path {shares[-1]:.2f} of cold;"
            f" peak {peak / 1e6:.1f} MB, X {size / 1e6:.1f} MB",
            flush=True,
        )
    print(f"A path costs {statistics.geometric_mean(shares):.2f} of cold solves (geometric mean).")


if __name__ == "__main__":
    main()

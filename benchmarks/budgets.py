"""Measures three budgets: a path against cold solves, a tiny solve, and peak memory."""

import argparse
import statistics
import time
import tracemalloc
from functools import partial
from pathlib import Path

import cases
import numpy as np
import scipy.sparse as sp
from sklearn.svm import LinearSVC

import erm_dual as ed


def seconds(run, repeats: int) -> float:
    run()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def path_share(case: cases.Case) -> float:
    """The time of a path over C = 0.01 ... 100, over that of stating and solving each point."""
    X, y = case.data
    lams = 1 / (np.geomspace(0.01, 100, 20) * len(y))
    state = partial(ed.Problem, X, y, case.loss, intercept=case.intercept)
    warm = seconds(lambda: ed.path(state(lam=1), lams), 1)
    return warm / seconds(lambda: [ed.solve(state(lam=lam)) for lam in lams], 1)


def peak_memory(case: cases.Case) -> tuple[float, float]:
    """Bytes allocated at the peak of a solve, and the size of X."""
    X = case.data[0]
    tracemalloc.start()
    ed.solve(case.problem())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes


def tiny_solves() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 10))
    y = np.sign(X @ rng.normal(size=10) + rng.normal(size=100))
    for loss in ("hinge", "squared_hinge"):
        peer = seconds(partial(LinearSVC(loss=loss).fit, X, y), 300)
        for intercept in (False, True):
            state = partial(ed.Problem, X, y, loss, C=1, intercept=intercept)
            ours = seconds(lambda state=state: ed.solve(state()), 300)
            print(
                f"100 x 10, {loss}, intercept={intercept}:"
                f" {ours * 1e3:.2f} ms; LinearSVC {peer * 1e3:.2f} ms"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz or LIBSVM files")
    parser.add_argument(
        "--only", default="standardized|tf-idf", help="a regular expression that selects cases"
    )
    options = parser.parse_args()
    tiny_solves()
    shares = []
    for case in cases.matching(options.only, cases.against_all_peers(options.data)):
        shares.append(path_share(case))
        peak, size = peak_memory(case)
        print(
            f"{case!s:60} path {shares[-1]:.2f} of cold;"
            f" peak {peak / 1e6:.1f} MB, X {size / 1e6:.1f} MB",
            flush=True,
        )
    print(f"A path costs {statistics.geometric_mean(shares):.2f} of cold solves (geometric mean).")


if __name__ == "__main__":
    main()

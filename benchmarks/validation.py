"""What `certify` costs from w alone, beside one solve at a hundredth of its tolerance."""

import argparse
import statistics
from functools import partial
from pathlib import Path

import cases

import erm_dual as ed
from erm_dual.comparison.timing import median_seconds

TOL, KERNEL_ROWS = 1e-6, 3000
#: The tolerances of the solves that make the answers: far off, near tol, and well within it.
ANSWERS = (1e-2, 1e-6, 1e-9)


def warm_seconds(run) -> float:
    run()  # compiles, if this is the first such problem
    return median_seconds(run)


def ratios(problem: ed.Problem) -> list[float]:
    unit, found = warm_seconds(partial(ed.solve, problem, tol=TOL / 100)), []
    for tol in ANSWERS:
        point = ed.solve(problem, tol=tol).certificate.primal
        certify = partial(ed.certify, problem, point.w, point.intercept, tol=TOL)
        found.append(warm_seconds(certify) / unit)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz or LIBSVM files")
    parser.add_argument("--only", default="", help="a regular expression that selects cases")
    parser.add_argument("--kernel", action="store_true", help="RBF, on a sample of the rows")
    options = parser.parse_args()
    everything = []
    for case in cases.matching(options.only, cases.everything(options.data)):
        if case.C == 1 and case.intercept:
            problem = case.problem()
            if options.kernel:
                X, y = (part[:: 1 + len(problem.y) // KERNEL_ROWS] for part in case.data)
                problem = ed.Problem(X, y, case.loss, C=1, intercept=True, kernel="rbf")
            found = ratios(problem)
            print(f"{case!s:66}", *(f"{ratio:5.2f}" for ratio in found), flush=True)
            everything += found
    print(
        f"{len(everything)} answers: geometric mean {statistics.geometric_mean(everything):.2f},"
        f" worst {max(everything):.2f}, {sum(ratio > 1 for ratio in everything)} above 1"
    )


if __name__ == "__main__":
    main()

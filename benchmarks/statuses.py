"""Solves every set with every loss, C and intercept, and lists whatever does not end "optimal"."""

import sys
import time
import warnings
from collections import Counter

import cases
from options import data_parser

import erm_dual as ed


def main() -> int:
    parser = data_parser(__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--time-limit", type=float, help="seconds for each case; by default none")
    parser.add_argument("--most-columns", type=int, default=sys.maxsize, help="skip wider sets")
    parser.add_argument("--most-rows", type=int, default=sys.maxsize, help="skip taller sets")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ed.ConvergenceWarning)

    endings, failed = Counter(), []
    for case in cases.matching(options.only, cases.everything(options.data)):
        n, d = case.data[0].shape
        if n > options.most_rows or d > options.most_columns:
            continue
        started = time.perf_counter()
        solution = ed.solve(case.problem(), options.backend, time_limit=options.time_limit)
        seconds = time.perf_counter() - started
        print(
            f"{case!s:62} {solution.status:13} gap {solution.relative_gap:8.1e} {seconds:8.3f} s"
            f" {solution.backend} {solution.iterations}"
            f" ({solution.history[-1].passes:.0f} passes) {solution.method}",
            flush=True,
        )
        endings[f"{solution.backend}, {solution.method}".strip(", ")] += 1
        failed += [case] if solution.status == "not_converged" else []
    count = endings.total()
    print("They ended by:", *(f"{n:6} {ending}" for ending, n in endings.most_common()), sep="\n")
    print(f"{count - len(failed)} of {count} cases are proved.", *failed, sep="\n  failed: ")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

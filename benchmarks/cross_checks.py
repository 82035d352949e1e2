"""Cross-checks SDCA, OSQP and ECOS on every case of the small sets, and lists the failures."""

import sys
import time

import cases
from options import data_parser

import erm_dual as ed

MOST_ROWS, MOST_COLUMNS = 5000, 60


def main() -> int:
    options = data_parser(__doc__).parse_args()
    count, failed = 0, []
    for case in cases.matching(options.only, cases.everything(options.data)):
        n, d = case.data[0].shape
        if n > MOST_ROWS or d > MOST_COLUMNS:
            continue
        started = time.perf_counter()
        report = ed.cross_check(case.problem(), ["sdca", "osqp", "ecos"])
        seconds = time.perf_counter() - started
        print(f"{case!s:62} {report.verdict:9} {seconds:7.2f} s", *report.failures, flush=True)
        count += 1
        failed += [] if report.ok else [case]
    print(f"{count - len(failed)} of {count} cases pass.", *failed, sep="\n  not passed: ")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""Searches random problems for a false verdict or bound, with the tests' exact judge."""

import sys
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from search import trial

#: The share of the ordinary problems that may end without a proof.
MOST_UNPROVED = 0.001


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="problems; by default 20,000")
    parser.add_argument("--first", type=int, default=0, help="the first problem's seed")
    parser.add_argument("--processes", type=int, help="by default one for each core")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)

    statuses, false = {True: Counter(), False: Counter()}, 0
    endings = Counter()
    with ProcessPoolExecutor(options.processes) as pool:
        for seed, outcome in zip(seeds, pool.map(trial, seeds, chunksize=20), strict=True):
            statuses[outcome.is_ordinary][outcome.status] += 1
            endings.update(outcome.endings)
            false += len(outcome.faults)
            is_unproved = outcome.is_ordinary and outcome.status == "not_converged"
            for finding in outcome.faults + ["ordinary, but unproved"] * is_unproved:
                print(f"seed {seed}: {finding}", flush=True)
    print("Proofs ended by:", *(f"{n:6} {ending}" for ending, n in endings.most_common()), sep="\n")
    print(f"{false} false verdicts or bounds in {len(seeds):,} problems.")
    print("ordinary:", dict(statuses[True]), "\nothers:", dict(statuses[False]))
    return int(
        false > 0 or statuses[True]["not_converged"] > MOST_UNPROVED * statuses[True].total()
    )


if __name__ == "__main__":
    sys.exit(main())

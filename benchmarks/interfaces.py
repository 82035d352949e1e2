"""Times every feature through every interface, on generated data, at one size and ten times it."""

import argparse
import re
import tempfile
import warnings
from pathlib import Path

from sweep import library, shell
from sweep.measuring import Figures, Job, measure

import erm_dual as ed

#: The most that ten times the rows may cost a linear model.
TIME_GROWTH, MEMORY_GROWTH = 15, 11
WORST = 10
_LINE = "{:42} {:>7} {:>9} {:>9}  {:18} {:>7} {:>7} {:>6} {:>6}"
_HEADER = ("job", "rows", "ms", "10x: ms", "beside", "ratio", "10x", "time", "memory")


def growths(sizes: list[Figures]) -> tuple[float, float]:
    """Of time and of memory; 0 where there is no figure."""
    first, last = sizes[0], sizes[-1]
    if last is first:
        return 0.0, 0.0
    return last.seconds / first.seconds, last.bytes / (first.bytes or 1)


def line(job: Job, sizes: list[Figures]) -> str:
    """A ratio is our time over the yardstick's, and "-" where no peer came within the tolerance."""
    missing = [""] * (2 - len(sizes))
    times = [f"{1e3 * size.seconds:.2f}" for size in sizes] + missing
    ratios = [f"{size.ratio:.2f}" if size.ratio else "-" for size in sizes] + missing
    grown = [f"{growth:.1f}x" if growth else "" for growth in growths(sizes)]
    return _LINE.format(str(job), sizes[0].rows, *times, sizes[0].yardstick.name, *ratios, *grown)


def worst(results: dict[Job, list[Figures]]) -> str:
    peers, floors, time, memory = [], [], [], []
    for job, sizes in results.items():
        size = max(sizes, key=lambda size: size.ratio)
        entry = size.ratio, f"{job}, {size.rows} rows, beside {size.yardstick.name}"
        peers += [entry] * (size.yardstick.is_peer and size.ratio > job.limit)
        floors += [entry] * (not size.yardstick.is_peer)
        slower, larger = growths(sizes)
        time += [(slower, str(job))] * (job.is_linear and slower > TIME_GROWTH)
        memory += [(larger, str(job))] * (job.is_linear and larger > MEMORY_GROWTH)
    lists = {
        "Slower than a peer allows": peers,
        f"Time grows more than {TIME_GROWTH}x": time,
        f"Memory grows more than {MEMORY_GROWTH}x": memory,
        "Beside a floor": floors,
    }
    lines = []
    for title, entries in lists.items():
        lines += ["", f"{title}: {len(entries)} of {len(results)} jobs"]
        lines += [f"{ratio:9.1f}x  {name}" for ratio, name in sorted(entries)[::-1][:WORST]]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression that selects jobs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", ed.ConvergenceWarning)  # an unproved answer has no time
    print(_LINE.format(*_HEADER))
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for job in (*library.jobs(), *shell.jobs(Path(folder))):
            if re.search(options.only, str(job)):
                try:
                    results[job] = [measure(job, growth) for growth in job.growths]
                    print(line(job, results[job]), flush=True)
                except ed.ConvergenceWarning as warning:
                    print(f"{job}: {warning}", flush=True)
    print(worst(results))


if __name__ == "__main__":
    main()

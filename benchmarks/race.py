"""Races erm_dual against other solvers at equal verified accuracy. See docs/benchmarks.md."""

import math
import os
import platform
import re
from importlib import metadata
from pathlib import Path

import cases
import peers
from options import data_parser
from timing import US, fastest_peer, race, summary

import erm_dual as ed
from erm_dual.comparison import Comparison, ComparisonSet
from erm_dual.comparison.timing import TARGETS, time_to_proof

#: Our conic backends are timed too where X has at most this many entries.
CONIC_ENTRIES = 30_000
PACKAGES = ["numpy", "scipy", "numba", "scikit-learn", "liblinear-official", "rehline", "snapml"]
PACKAGES += ["cyanure", "glum", "scikit-learn-intelex", "cvxpy", "osqp", "ecos"]


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.3g}".replace("e+0", "e") if seconds < math.inf else "-"


def conic_cell(case: cases.Case, name: str, cap: float) -> str:
    problem = case.problem()
    if problem.design.entries > CONIC_ENTRIES or ed.Conic(name).refusal(problem):
        return ""
    return milliseconds(time_to_proof(case.problem, name, TARGETS[-1], min(cap, 1.0))[0])


def table_row(report: Comparison, backend: str, conic: list[str]) -> str:
    cells = [report.problem, backend]
    for target, ours in report.seconds[US].items():
        seconds, name = fastest_peer(report, target)
        finished = seconds < math.inf
        cells += [milliseconds(ours), f"{milliseconds(seconds)} {name}" if finished else "none"]
        cells += [f"{seconds / ours:.1f}" if finished else "-"]
    return "| " + " | ".join(cells + conic) + " |"


def environment() -> str:
    versions = {d.name.lower().replace("_", "-"): d.version for d in metadata.distributions()}
    listed = ", ".join(f"{name} {versions[name]}" for name in PACKAGES if name in versions)
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores. Python {platform.python_version()}, {listed}."


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument(
        "--sdca", action="store_true", help="SDCA against LIBLINEAR's dual solvers, on text"
    )
    parser.add_argument(
        "--cap", type=float, help="seconds for one run of a peer; 2 with --data, and 0.5 without"
    )
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    options = parser.parse_args()
    options.cap = options.cap or (2.0 if options.data else 0.5)

    rivals = peers.installed([peer for peer in peers.PEERS if peer.dual or not options.sdca])
    chosen = (cases.on_text if options.sdca else cases.against_all_peers)(options.data)
    header = "| case | backend | ours to 1e-3 | peer | ratio | ours to 1e-6 | peer | ratio |"
    header += " OSQP | ECOS |\n" + "| --- " * 10 + "|"
    print(header)
    reports, rows = ComparisonSet({}), {}
    for case in cases.matching(options.only, chosen):
        report, solution = race(case, "sdca" if options.sdca else "auto", rivals, options.cap)
        conic = ["" if options.sdca else conic_cell(case, n, options.cap) for n in ("osqp", "ecos")]
        reports.comparisons[str(case)] = report
        rows[str(case)] = table_row(report, solution.backend, conic)
        print(rows[str(case)], flush=True)
    print(lines := "\n".join(f"- {summary(reports, target)}" for target in TARGETS))

    page, finished = [lines, f"Times are in milliseconds. {environment()}"], reports.speedups(US)
    for title, is_finished in (
        ("Cases that a peer finished", True),
        ("Cases that none did", False),
    ):
        some = [row for name, row in rows.items() if (name in finished) == is_finished]
        page += [f"## {title}, to 1e-6", "\n".join([header, *some])] if some else []
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "race.md").write_text("# The race\n\n" + "\n\n".join(page) + "\n")
    (options.out / "race.json").write_text(reports.to_json())
    (options.out / "race.csv").write_text(reports.to_csv())
    from race_plots import plot_gaps

    plot_gaps(list(reports.comparisons.values()), options.out)


if __name__ == "__main__":
    main()

"""Races erm_dual against other solvers at equal verified accuracy. See docs/benchmarks.md."""

import json
import math
import os
import platform
import re
import statistics
from importlib import metadata
from pathlib import Path

import cases
import peers
from options import data_parser
from timing import fastest, time_peers

import erm_dual as ed
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.timing import TARGETS, gap_history, time_to_proof

#: Our conic backends join in where X has at most this many entries.
CONIC_ENTRIES = 30_000
PACKAGES = ["numpy", "scipy", "numba", "scikit-learn", "liblinear-official", "rehline", "snapml"]
PACKAGES += ["cyanure", "glum", "scikit-learn-intelex", "cvxpy", "osqp", "ecos"]


def race(case: cases.Case, backend: str, rivals: list[peers.Peer], cap: float, conic: bool) -> dict:
    """Our time to each target, and every peer's (seconds, suboptimality) points."""
    problem = case.problem()
    referee = Referee.certified(problem, TARGETS[-1], 120)
    result = {"case": str(case), "ours": [], "conic": {}}
    for target in TARGETS:
        seconds, solution = time_to_proof(case.problem, backend, target, 120)
        result["ours"].append(seconds)
    result["backend"] = solution.backend
    result["history"] = gap_history(solution, seconds)
    for name in ("osqp", "ecos") if conic and problem.design.entries <= CONIC_ENTRIES else ():
        try:
            result["conic"][name] = time_to_proof(case.problem, name, TARGETS[-1], min(cap, 1.0))[0]
        except ed.UnsupportedError:
            continue
    cap = max(cap, min(2 * seconds, 120))  # so that the cap hides no case that we lose
    return result | {"peers": time_peers(rivals, case, referee, cap)}


def table_row(result: dict) -> str:
    def milliseconds(seconds: float) -> str:
        return f"{1000 * seconds:.3g}".replace("e+0", "e") if seconds < math.inf else "-"

    cells = [result["case"], result["backend"]]
    for ours, target in zip(result["ours"], TARGETS, strict=True):
        seconds, name = fastest(result["peers"], target)
        finished = seconds < math.inf
        cells += [milliseconds(ours), f"{milliseconds(seconds)} {name}" if finished else "none"]
        cells += [f"{seconds / ours:.1f}" if finished else "-"]
    cells += [
        milliseconds(result["conic"][name]) if name in result["conic"] else ""
        for name in ("osqp", "ecos")
    ]
    return "| " + " | ".join(cells) + " |"


def summary(results: list[dict], cap: float) -> str:
    lines = []
    for k, target in enumerate(TARGETS):
        ratios = {
            r["case"]: fastest(r["peers"], target)[0] / r["ours"][k]
            for r in results
            if fastest(r["peers"], target)[0] < math.inf
        }
        if ratios:
            worst = min(ratios, key=ratios.get)
            mean = statistics.geometric_mean(ratios.values()) if ratios[worst] > 0 else 0.0
            lines.append(
                f"- To {target:g}: geometric mean {mean:.1f}x over {len(ratios)} cases;"
                f" the worst is {ratios[worst]:.2f}x ({worst}). No peer finished the other"
                f" {len(results) - len(ratios)} within {cap:g} s."
            )
    return "\n".join(lines)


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
    results = []
    for case in cases.matching(options.only, chosen):
        results.append(
            race(case, "sdca" if options.sdca else "auto", rivals, options.cap, not options.sdca)
        )
        print(table_row(results[-1]), flush=True)
    print(summary(results, options.cap))

    report = [summary(results, options.cap), f"Times are in milliseconds. {environment()}"]
    for title, finished in (("Cases that a peer finished", True), ("Cases that none did", False)):
        rows = [
            table_row(r)
            for r in results
            if (fastest(r["peers"], TARGETS[-1])[0] < math.inf) == finished
        ]
        report += [f"## {title}, to 1e-6", "\n".join([header, *rows])] if rows else []
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "race.md").write_text("# The race\n\n" + "\n\n".join(report) + "\n")
    (options.out / "race.json").write_text(json.dumps(results))
    from race_plots import plot_gaps

    plot_gaps(results, options.out)


if __name__ == "__main__":
    main()

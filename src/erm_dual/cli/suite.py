"""`erm-dual suite list | export | run`."""

import signal
from argparse import ArgumentParser, Namespace
from typing import Any

from erm_dual.cli import output
from erm_dual.cli.options import Names, add_command, given
from erm_dual.text import escaped, table

_CONDITIONS = {
    "loss": "cases with one of these losses",
    "feature": "cases that use all of these: intercept, sample_weight, H, kernel, l1, bounds",
    "without": "cases that use none of these features",
    "grade": "basic, degenerate, badly_scaled or all; `run` takes the first two by default",
    "name": "cases with one of these names",
}


def add_parser(commands: Any) -> None:
    summary = "test any solver on small problems with proved optima"
    parser = commands.add_parser("suite", help=summary, description=f"{summary.capitalize()}.")
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    _add_action(actions, "list", _list, "name the cases and what they catch", "--loss hinge")
    parser = _add_action(
        actions, "export", _export, "write the cases as JSON and LIBSVM text", "cases"
    )
    parser.add_argument("folder", metavar="DIR")
    parser = _add_action(
        actions,
        "run",
        _run,
        "run a program on each case, and certify its answers",
        "-- ./solver {problem} {answer}",
        "--loss hinge,logistic --without H --junit out.xml -- node svm.js {problem} {answer}",
    )
    add = parser.add_argument
    add("--tol", type=float, default=1e-8, help="the most that (P - P*) / P* may be (default 1e-8)")
    add("--junit", metavar="FILE", help="also write the outcomes as JUnit XML")
    add(
        "--time-limit",
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=60.0,
        help="for each case (default 60)",
    )
    add(
        "program",
        metavar="PROGRAM",
        nargs="+",
        help="after --, the program and its arguments. {problem} stands for the JSON file to read,"
        ' and {answer} for the one to write: {"w": [...], "intercept": 0.0}, or {"status":'
        ' "infeasible"}, or {"status": "unsupported"} to skip the case',
    )


def _add_action(actions: Any, name: str, run: Any, summary: str, *examples: str) -> ArgumentParser:
    parser = add_command(actions, name, run, summary, *examples)
    group = parser.add_argument_group("which cases", "Put commas between several names.")
    for condition, meaning in _CONDITIONS.items():
        flags = [f"--{condition}", *["--case"] * (condition == "name")]
        group.add_argument(*flags, action=Names, help=meaning)
    return parser


def _list(options: Namespace) -> int:
    from erm_dual.suite import cases

    found = cases(**{"grade": "all"} | given(options, *_CONDITIONS))
    keys = ("name", "loss", "grade", "about")
    rows = [{k: getattr(c, k) for k in keys} | {"features": sorted(c.features)} for c in found]
    text = table(["name", "grade", "about"], [[c.name, c.grade, c.about] for c in found])
    output.result(options, {"cases": rows}, text)
    return output.GOOD


def _export(options: Namespace) -> int:
    from erm_dual.suite import export

    names = [case.name for case in export(options.folder, **given(options, *_CONDITIONS))]
    text = f"Wrote {len(names)} cases to {escaped(options.folder)}"
    output.result(options, {"folder": options.folder, "cases": names}, text)
    return output.GOOD


def _run(options: Namespace) -> int:
    from erm_dual.files.streams import replacing
    from erm_dual.suite import Outcome, run_program

    def show(outcome: Outcome) -> None:
        if outcome.status != "skipped" and not options.json:
            output.write(outcome)

    output.require_writable(options.junit, *options.program)
    settings = {"tol": options.tol, "time_limit": options.time_limit, "progress": show}
    # The program has a process group of its own, so a cancelled CI job would leave it running.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        report = run_program(options.program, **settings, **given(options, *_CONDITIONS))
    finally:
        signal.signal(signal.SIGTERM, before)
    if options.junit is not None:
        with replacing(options.junit) as junit:
            junit.write(report.junit().encode())
    output.result(options, report.as_dict(), report.summary)
    return output.EXIT[report.verdict]

"""`erm-dual compare`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from erm_dual.cli import output
from erm_dual.cli.options import add_backends, add_command, add_problem, given
from erm_dual.errors import InputError

_PICTURES = ("png", "pdf", "svg")


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "compare",
        run,
        "time the backends to each verified accuracy",
        "train.svm --loss hinge --C 1",
        "train.csv --loss logistic --C 1 --backends sdca newton --tol 1e-4 1e-8 --plot race.png",
    )
    add_problem(parser)
    add = parser.add_argument_group("the comparison").add_argument
    add_backends(add)
    add("--tol", type=float, nargs="+", help="the relative gaps to reach (default 1e-3 1e-6)")
    add("--time-limit", metavar="SECONDS", type=float, default=10.0, help="of one run (default 10)")
    add("--seeds", metavar="N", type=int, default=1, help="give the median over so many seeds")
    add("--csv", metavar="FILE", help="write the times of every seed")
    add("--latex", metavar="FILE", help="write the times as a LaTeX table")
    add("--plot", metavar="FILE", help="draw accuracy against time, in a .png, .pdf or .svg file")


def run(options: Namespace) -> int:
    from erm_dual.cli.inputs import state_problem
    from erm_dual.cli.progress import waiting
    from erm_dual.comparison import compare
    from erm_dual.files.streams import replacing
    from erm_dual.plots.canvas import new_axes

    kind = Path(options.plot or "").suffix.lower().removeprefix(".")
    if options.plot is not None and kind not in _PICTURES:
        raise InputError(f"--plot {options.plot}: the name must end in .png, .pdf or .svg")
    for path in (options.plot, options.csv, options.latex):
        output.require_writable(path, options.data)
    axes: Any = None if options.plot is None else new_axes(None)[0]  # before the race
    problem, _ = state_problem(options)
    rules = given(options, "time_limit", "seeds") | (
        {"targets": options.tol} if options.tol else {}
    )
    with waiting(f"timing each backend, for up to {options.time_limit:g} s a run"):
        report = compare(problem, options.backends, **rules)
    for path, text in ((options.csv, report.to_csv), (options.latex, report.to_latex)):
        if path is not None:
            with replacing(path) as stream:
                stream.write(text().encode())
    if axes is not None:
        with replacing(options.plot) as stream:
            report.plot(axes)
            axes.figure.savefig(stream, format=kind)
    output.result(options, report.to_dict(), report)
    return output.GOOD if report.ok else output.UNDECIDED

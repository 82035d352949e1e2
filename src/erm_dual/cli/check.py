"""`erm-dual check`."""

from argparse import Namespace
from typing import Any

from erm_dual.cli import output
from erm_dual.cli.options import add_accuracy, add_backends, add_command, add_problem, solve_options


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "check",
        run,
        "solve by every backend, on the primal and on the dual, and compare the answers",
        "train.svm --svm soft --C 1 --intercept",
        "train.csv --loss logistic --lam 0.01 --backends newton ecos --time-limit 60",
    )
    add_problem(parser)
    add_backends(add_accuracy(parser))


def run(options: Namespace) -> int:
    from erm_dual.cli import reports
    from erm_dual.cli.inputs import state_problem
    from erm_dual.cli.progress import progress_bar
    from erm_dual.validation.cross_check import cross_check

    problem, data = state_problem(options)
    with progress_bar(options.tol) as progress:
        report = cross_check(problem, options.backends, progress=progress, **solve_options(options))
    names = "verdict", "ok", "failures", "skipped", "seconds"
    fields = {name: getattr(report, name) for name in names}
    fields["solutions"] = {route: reports.proof_fields(s) for route, s in report.solutions.items()}
    output.result(options, {**fields, "problem": reports.problem_fields(problem, data)}, report)
    return output.EXIT[report.verdict]

"""`erm-dual show`."""

from argparse import Namespace
from typing import Any

from erm_dual.cli import output
from erm_dual.cli.options import add_command, add_problem


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "show",
        run,
        "print a problem's primal, Lagrangian and dual, or the dual's derivation",
        "train.svm --svm soft --C 1 --intercept",
        "houses.csv --target price --loss squared --lam 0.01 --derivation",
        "houses.csv --target price --loss huber --delta 2 --lam 0.01 --latex",
    )
    parser.add_argument(
        "--derivation", action="store_true", help="print the steps from the primal to the dual"
    )
    parser.add_argument("--latex", action="store_true", help="print LaTeX in place of plain text")
    add_problem(parser)


def run(options: Namespace) -> int:
    from erm_dual.cli.inputs import state_problem
    from erm_dual.cli.reports import problem_fields
    from erm_dual.modeling import derivation, dual, lagrangian, primal

    problem, data = state_problem(options)
    chosen = [derivation] if options.derivation else [primal, lagrangian, dual]
    statements = {state.__name__: state(problem) for state in chosen}
    text = {name: str(statement) for name, statement in statements.items()}
    latex = {name: statement.latex() for name, statement in statements.items()}
    fields = {**text, "latex": latex, "problem": problem_fields(problem, data)}
    output.result(options, fields, "\n\n".join((latex if options.latex else text).values()))
    return output.GOOD

"""`erm-dual solve`."""

from argparse import Namespace
from typing import Any

from erm_dual.cli import output
from erm_dual.cli.options import add_accuracy, add_command, add_problem, flag, solve_options
from erm_dual.errors import InputError


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "solve",
        run,
        "train a model, and prove that it is optimal",
        "train.svm --loss hinge --C 1 --intercept -o model.npz",
        "train.svm --svm soft --C 2 --kernel rbf --gamma 0.5 --intercept --json",
        "train.svm --loss logistic --lam 1e-4 --l1 1e-3 --bounds 0 inf",
        "days.csv --target count --ignore date --one-hot season --loss poisson --lam 1e-3",
    )
    parser.add_argument("-o", "--output", metavar="MODEL", help="save the model, for predict")
    parser.add_argument(
        "--keep-dual",
        action="store_true",
        help="also save alpha, support, multipliers and coef, which reveal the training targets",
    )
    add_problem(parser)
    add = add_accuracy(parser)
    add("--backend", default="auto", help="auto (default), sdca, newton, osqp, ecos or clarabel")
    add("--form", choices=["primal", "dual"], help="the program that a conic backend gets")


def run(options: Namespace) -> int:
    from erm_dual.cli import reports
    from erm_dual.cli.inputs import state_problem
    from erm_dual.cli.progress import progress_bar
    from erm_dual.files.saved import SavedSolution
    from erm_dual.solving.advice import advice
    from erm_dual.solving.solve import solve_quietly

    if options.keep_dual and options.output is None:
        raise InputError("--keep-dual goes with -o MODEL")
    files = options.data, options.weights, options.H, options.l1, *(options.bounds or ())
    output.require_writable(options.output, *files)
    problem, data = state_problem(options)
    with progress_bar(options.tol) as progress:
        solution = solve_quietly(
            problem, options.backend, form=options.form, progress=progress, **solve_options(options)
        )
    if solution.status == "not_converged":
        stronger = "a smaller --C" if options.lam is None else "a larger --lam"
        output.note(advice(solution, vars(options), stronger, flag))
    if options.output is not None and solution.status == "infeasible":
        output.note(f"{options.output} is not written, because there is no model")
    elif options.output is not None:
        saved = SavedSolution.of(solution, data.layout)
        (saved if options.keep_dual else saved.without_dual()).save(options.output)
    fields = {**reports.solution_fields(solution), "problem": reports.problem_fields(problem, data)}
    output.result(options, fields, reports.solution_text(solution, data))
    return output.EXIT[solution.status]

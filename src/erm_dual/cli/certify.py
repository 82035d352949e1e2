"""`erm-dual certify`."""

from argparse import Namespace
from typing import Any

from erm_dual.cli import output
from erm_dual.cli.options import add_command, add_problem, number_or_word


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "certify",
        run,
        "prove someone else's answer within a tolerance of the optimum, or beyond it",
        "train.svm --loss hinge --C 1 --w w.txt",
        "train.csv --loss logistic --lam 0.01 --intercept --w w.txt --b -0.25",
        "train.svm --loss hinge --C 1 --intercept --kernel rbf --answer answer.json",
        "train.svm --C 1 --model train.svm.model --tol 1e-3",
    )
    add = parser.add_argument_group(
        "the answer", "A vector is a column or a row of text, a JSON list, or a .npy file."
    ).add_argument
    add("--w", "--coef", metavar="FILE", help="the vector w, or with a kernel coef")
    add(
        "--b",
        metavar="NUMBER",
        type=number_or_word,
        help='the intercept; or "first" or "last", if it stands there in the vector of --w',
    )
    add("--alpha", metavar="FILE", help="the multipliers, one for each row")
    add(
        "--alpha-as",
        choices=["alpha", "dual_coef", "textbook"],
        default="alpha",
        help="what they are: alpha (default), C s alpha, or the SVM's a = C s y alpha",
    )
    add("--answer", metavar="FILE", help="a JSON object with w or coef, intercept and alpha")
    add(
        "--model",
        metavar="FILE",
        help="a model from solve -o, with the problem stated as for solve; or one of LIBSVM or"
        " LIBLINEAR, which states the loss, kernel and intercept, but not C",
    )
    add_problem(parser)
    add = parser.add_argument_group("the verdict").add_argument
    add("--tol", type=float, default=1e-6, help="the most that (P - P*) / P* may be (default 1e-6)")
    add("--time-limit", metavar="SECONDS", type=float, help="for each solve that brackets P*")


def run(options: Namespace) -> int:
    from erm_dual.cli.claims import read_claim
    from erm_dual.validation.certify import certify

    problem, answer = read_claim(options)
    result = certify(problem, *answer, options.tol, time_limit=options.time_limit)
    output.result(options, result.as_dict(), result)
    return output.EXIT[result.verdict]

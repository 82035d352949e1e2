"""The options that several commands share. `inputs` turns them into data and problems."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any


def add_command(
    commands: Any, name: str, run: Callable[[Namespace], int], summary: str, *examples: str
) -> ArgumentParser:
    """A command with --json, whose help ends in these examples of its arguments."""
    description = f"{summary[0].upper()}{summary[1:]}."
    parser: ArgumentParser = commands.add_parser(name, help=summary, description=description)
    parser.epilog = "\n  ".join(["examples:", *(f"{parser.prog} {line}" for line in examples)])
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=run)
    return parser


def add_data(parser: ArgumentParser) -> None:
    """DATA, and how to read it."""
    parser.add_argument(
        "data",
        metavar="DATA",
        help="LIBSVM text, CSV, TSV, ARFF or .npz; also as .gz, .bz2 or .xz; - is standard input",
    )
    add = parser.add_argument_group(
        "reading DATA", "A COLUMN is a name in the header, or a number from 1."
    ).add_argument
    add("--target", metavar="COLUMN", help="default: one named target, label or class, or the last")
    columns: dict[str, Any] = {"metavar": "COLUMN", "nargs": "+", "action": "extend", "default": []}
    add("--ignore", **columns, help="leave out these columns")
    add("--one-hot", **columns, help="make a feature of 0 and 1 for each value of these columns")
    add("--header", metavar="LINE", type=int, help="the line of the header; 0 if there is none")
    add("--separator", metavar="MARK", choices=[*",;| \t"], help="of cells, if it is not found")
    add("--decimal", metavar="MARK", choices=[".", ","], help=". or , where the file leaves doubt")
    add("--encoding", metavar="NAME", help="if it is not UTF-8, UTF-16 or Windows-1252")
    add("--index-base", type=int, choices=[0, 1], help="the first feature index of LIBSVM text")


def add_problem(parser: ArgumentParser) -> None:
    """DATA, and the problem to state on it."""
    add_data(parser)
    add = parser.add_argument_group(
        "the problem", "Give --loss with one of --C and --lam, or give --svm."
    ).add_argument
    add(
        "--loss",
        metavar="NAME",
        help="for two labels: hinge, squared_hinge, smoothed_hinge, logistic, exponential,"
        " hard_margin; for numbers: squared, absolute, huber, quantile, epsilon_insensitive,"
        " squared_epsilon_insensitive, poisson",
    )
    add("--svm", choices=["soft", "hard"], help="the textbook SVM, with values on its own scale")
    add("--C", "-C", "-c", type=float, help="the weight of the summed loss against |w|^2 / 2")
    add("--lam", type=float, help="the weight of |w|^2 / 2 against the mean loss: 1 / (C n), or 0")
    add("--intercept", action="store_true", help="fit a free, unpenalized intercept")
    add(
        "--weights",
        "--sample-weight",
        metavar="COLUMN|FILE",
        help="the rows' weights: a column of DATA, or a file with one on each line",
    )
    add("--H", metavar="FILE", help="penalize w'Hw: the matrix or its diagonal, as text or NumPy")
    add(
        "--l1",
        metavar="NUMBER|FILE",
        help="add l1 |w|_1 to the mean loss; FILE has one per feature",
    )
    add("--bounds", nargs=2, metavar=("LOWER", "UPPER"), help="on w: numbers, -inf, inf or files")
    add = parser.add_argument_group("parameters of the loss").add_argument
    add("--delta", type=float, help="of huber (default 1)")
    add("--quantile", type=float, help="of quantile (default 0.5)")
    add("--epsilon", type=float, help="of the two epsilon_insensitive losses (default 0.1)")
    add("--loss-gamma", type=float, help="of smoothed_hinge (default 1); or --gamma, if no kernel")
    add = parser.add_argument_group("the kernel").add_argument
    add("--kernel", metavar="NAME", help="rbf, laplacian, polynomial, linear or precomputed")
    add(
        "--gamma", type=number_or_word, help='a number, "scale" (default) or "auto", which is 1 / d'
    )
    add("--degree", type=int, help="of the polynomial (gamma x'z + coef0)^degree")
    add("--coef0", type=float, help="of the polynomial")


def add_accuracy(parser: ArgumentParser) -> Callable[..., Any]:
    """The options of every solve. Returns the function that adds one to their group."""
    add = parser.add_argument_group("solving").add_argument
    add("--tol", type=float, default=1e-6, help="the relative gap to prove (default 1e-6)")
    add("--time-limit", metavar="SECONDS", type=float, help="for each solve, compiling excluded")
    add("--max-iter", metavar="N", type=int, help="passes of SDCA, or steps of another backend")
    add("--threads", metavar="N", type=int, help="the most cores to use")
    add("--seed", metavar="N", type=int, default=0, help="for SDCA's order of rows (default 0)")
    add("--cache-size", metavar="MB", type=float, help="for kernel values (default 2000)")
    return add


def add_backends(add: Callable[..., Any]) -> None:
    add(
        "--backends",
        "--backend",
        metavar="NAME",
        nargs="+",
        action=Names,
        help="some of auto, sdca, newton, osqp, ecos and clarabel",
    )


class Names(Action):
    """Collects names that stand apart or between commas."""

    def __call__(self, parser: Any, options: Namespace, values: Any, flag: Any = None) -> None:
        names = " ".join(values if self.nargs else [values]).replace(",", " ").split()
        setattr(options, self.dest, (getattr(options, self.dest) or []) + names)


def flag(name: str) -> str:
    """How the command line spells an argument."""
    return "--" + name.replace("_", "-")


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that have a value."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def solve_options(options: Namespace) -> dict[str, Any]:
    """Those of `add_accuracy`, as keyword arguments of `solve`."""
    return given(options, "tol", "time_limit", "max_iter", "threads", "seed", "cache_size")


def number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text

"""The library's main job, on a real data set."""

from argparse import Namespace
from typing import Any

from erm_dual.cli import output


def add_parser(commands: Any) -> None:
    summary = "state, solve and cross-check an SVM on real data"
    commands.add_parser("demo", help=summary, description=summary).set_defaults(run=run)


def run(options: Namespace) -> int:
    from sklearn.datasets import load_breast_cancer

    from erm_dual.backends.conic import installed_solvers
    from erm_dual.modeling import dual, primal
    from erm_dual.problem import soft_margin_svm
    from erm_dual.validation.cross_check import cross_check

    X, y = load_breast_cancer(return_X_y=True)
    svm = soft_margin_svm((X - X.mean(axis=0)) / X.std(axis=0), y, C=1.0, intercept=True)
    output.write("Wisconsin breast cancer data (Wolberg, Street and Mangasarian), standardized.\n")
    output.write(f"{primal(svm)}\n\n{dual(svm)}\n")
    interior_point = "ecos"
    if interior_point not in installed_solvers():
        output.write(
            "ECOS is not installed (it has no wheel for this platform), so Clarabel stands in.\n"
        )
        interior_point = "clarabel"
    output.write("Solving; the first run also compiles, for a few seconds.\n")
    report = cross_check(svm, ["sdca", "osqp", interior_point])
    output.write(f"{report}\n\n{report.best}")
    return output.GOOD if report.ok else output.UNDECIDED

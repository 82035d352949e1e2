"""A conformance suite: small problems with proved optima, on which any solver can be run."""

from erm_dual.suite.case import FEATURES, GRADES, Case, Outcome, as_problem
from erm_dual.suite.catalogue import cases
from erm_dual.suite.exporting import export
from erm_dual.suite.functions import as_pytest, run
from erm_dual.suite.programs import run_program
from erm_dual.suite.report import Report

__all__ = [
    "FEATURES",
    "GRADES",
    "Case",
    "Outcome",
    "Report",
    "as_problem",
    "as_pytest",
    "cases",
    "export",
    "run",
    "run_program",
]

"""The public names."""

import erm_dual.losses as losses
from erm_dual.backends.protocol import Backend, Run
from erm_dual.backends.sdca import SDCA
from erm_dual.certificate.judge import Candidate
from erm_dual.errors import ConvergenceWarning, Error, InputError, UnsupportedError
from erm_dual.losses import Loss
from erm_dual.modeling import dual, lagrangian, primal
from erm_dual.problem import Problem, hard_margin_svm, soft_margin_svm
from erm_dual.solution import Solution
from erm_dual.solving.path import path
from erm_dual.solving.solve import solve
from erm_dual.validation.cross_check import cross_check

__all__ = [
    "SDCA",
    "Backend",
    "Candidate",
    "ConvergenceWarning",
    "Error",
    "InputError",
    "Loss",
    "Problem",
    "Run",
    "Solution",
    "UnsupportedError",
    "cross_check",
    "dual",
    "hard_margin_svm",
    "lagrangian",
    "losses",
    "path",
    "primal",
    "soft_margin_svm",
    "solve",
]

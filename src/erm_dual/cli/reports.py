"""Problems and solutions as the fields of a JSON object, keyed by their attributes' names."""

from typing import Any

from erm_dual.files.data import Data
from erm_dual.problem import Problem
from erm_dual.solution import Solution

_VALUES = ("status", "backend", "tol", "primal_value", "dual_value", "gap", "relative_gap")
_POINT = ("w", "coef", "intercept", "alpha", "support", "multipliers")


def problem_fields(problem: Problem, data: Data) -> dict[str, Any]:
    return {
        "n": data.X.shape[0],
        "d": data.X.shape[1],
        "loss": problem.loss.name,
        "loss_params": problem.loss.parameters,
        "lam": problem.lam,
        "C": problem.C,
        "kernel": problem.kernel and {"name": problem.kernel.name, **problem.kernel.parameters},
        "classes": problem.classes,
        "feature_names": data.layout.feature_names,
        "target": data.layout.target,
    }


def proof_fields(solution: Solution) -> dict[str, Any]:
    """The status and the evidence for it."""
    kkt = {name: {**vars(residual), "ok": residual.ok} for name, residual in solution.kkt.items()}
    return {name: getattr(solution, name) for name in _VALUES} | {
        "kkt": {"ok": solution.kkt.ok, **kkt},
        "witness": solution.witness,
    }


def solution_fields(solution: Solution) -> dict[str, Any]:
    history = [{**step._asdict(), "relative_gap": step.relative_gap} for step in solution.history]
    point = {name: getattr(solution, name) for name in _POINT}
    return proof_fields(solution) | point | {"history": history}

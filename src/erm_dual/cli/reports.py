"""Problems and solutions as text, and as JSON fields that are keyed by their attributes' names."""

from typing import Any

from erm_dual.files.data import Data
from erm_dual.problem import Problem
from erm_dual.solution import Solution
from erm_dual.text import as_cell, escaped, table

_VALUES = ("status", "backend", "tol", "primal_value", "dual_value", "gap", "relative_gap")
_POINT = ("w", "coef", "intercept", "alpha", "support", "multipliers")
_MOST_SHOWN = 30


def solution_text(solution: Solution, data: Data) -> str:
    """The solution, and in the file's own terms its witness or, if they are few, its weights."""
    w, witness = solution.w, solution.witness
    if witness is not None and data.lines is not None and len(witness.rows) <= _MOST_SHOWN:
        lines = ", ".join(map(str, data.lines[witness.rows]))
        return f"{solution}\nThese rows are lines {lines} of {escaped(data.path)}."
    if witness is not None or w is None or len(w) > _MOST_SHOWN:
        return str(solution)
    first = data.layout.index_base or 0
    names = data.layout.feature_names or range(first, first + len(w))
    rows = [
        [as_cell(str(name)), f"{weight + 0.0: .6g}"] for name, weight in zip(names, w, strict=True)
    ]
    return f"{solution}\n\n{table(['feature', ' w'], rows)}"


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
    history = [step._asdict() for step in solution.history]
    point = {name: getattr(solution, name) for name in _POINT}
    return proof_fields(solution) | point | {"history": history}

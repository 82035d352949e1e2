"""Compares a loss's cvxpy forms with its scalar methods.

A form may have auxiliary variables. It then stands for its minimum over them, as it does in the
programs of the conic backends, and a solver has to find that minimum.
"""

import warnings
from collections.abc import Callable

import numpy as np

from erm_dual.arrays import Expression, Floats
from erm_dual.validation.check_loss.probe import Counterexample, Probe

#: The error that is allowed in a value that is computed directly, and in one that is solved for.
_ROUNDING, _SOLVER_ERROR = 1e-9, 1e-6
#: A solver gets only the rows whose value is at most this times 1 + |y|. Larger ones derail it.
_LARGEST = 100.0
#: With longer steps Clarabel often stalls on hundreds of exponential cones.
_SETTINGS = {
    "max_step_fraction": 0.8,
    "tol_gap_abs": 1e-11,
    "tol_gap_rel": 1e-11,
    "tol_feas": 1e-11,
}


def check_cvxpy_value(probe: Probe) -> Counterexample | None:
    constraints = probe.loss.cvxpy_constraints
    return _check(probe, "value", "z", probe.z, probe.value(probe.z), constraints)


def check_cvxpy_conjugate(probe: Probe) -> Counterexample | None:
    expected = probe.conjugate(probe.alpha)
    return _check(probe, "conjugate", "alpha", probe.alpha, expected, lambda alpha, y: {})


def _check(
    probe: Probe,
    scalar: str,
    argument: str,
    x: Floats,
    expected: Floats,
    constraints: Callable[[Expression, Floats], dict[str, Expression]],
) -> Counterexample | None:
    import cvxpy as cp

    def form_at(point: Expression, y: Floats) -> Expression:
        return cp.multiply(1, getattr(probe.loss, method)(point, y))  # it may be an array

    method, size, found = f"cvxpy_{scalar}", 1 + np.abs(probe.y), expected.copy()
    rows, error = np.isfinite(expected), _ROUNDING
    try:
        variable = cp.Variable(rows.sum(), value=x[rows])
        form = form_at(variable, probe.y[rows])
        if form.shape != variable.shape:
            return Counterexample(f"it must give one entry for each row, not shape {form.shape}")
        if not form.is_convex():
            return Counterexample("cvxpy's rules cannot tell that it is convex")
        if all(other is variable for other in form.variables()):
            found[rows] = form.value
        else:
            rows, error = np.abs(expected) <= _LARGEST * size, _SOLVER_ERROR
            decades = np.floor(np.log10(size))  # a solver's error follows its largest number
            for group in (rows & (decades == decade) for decade in np.unique(decades[rows])):
                pairs = cp.Constant(x[group]), probe.y[group]
                found[group] = _minima(form_at(*pairs), [*constraints(*pairs).values()])
    except NotImplementedError:
        raise
    except Exception as fault:
        return Counterexample(f"it raised {type(fault).__name__}: {fault}")
    agrees = np.isclose(found, expected, error, error * size) | ~rows
    values = {argument: x, method: found, scalar: expected}
    return probe.example(agrees, "it differs from the scalar method", **values)


def _minima(form: Expression, constraints: list[Expression]) -> Floats:
    """Each entry where their sum is least. Rows that share a variable come out too high."""
    import cvxpy as cp

    bound = cp.Variable(form.shape)  # `form.value` would solve each partial_optimize again
    with warnings.catch_warnings(action="ignore"):  # the comparison shows any inaccuracy
        program = cp.Problem(cp.Minimize(cp.sum(bound)), [form <= bound, *constraints])
        program.solve(cp.CLARABEL, accept_unknown=True, **_SETTINGS)
    if bound.value is None:
        raise cp.SolverError(f"the minimization over its auxiliary variables is {program.status}")
    return np.asarray(bound.value)

"""What to tell the caller of a solve that ended without a proof."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from erm_dual.problem import Problem
from erm_dual.solution import Solution
from erm_dual.sources.gram import Gram

#: Columns count as unscaled if one is this many times larger than a typical spread, or than 1.
_UNSCALED = 30.0
#: A caller is unlikely to settle for a gap above this, so a larger tol is then no advice.
_USEFUL_GAP = 0.01


def warn_unless_proved(solution: Solution, options: Mapping[str, Any], stronger: str) -> None:
    """The warning points to the caller's caller. See `advice` for the arguments."""
    if solution.status == "not_converged":
        from erm_dual.solving.convergence_warning import ConvergenceWarning

        warnings.warn(advice(solution, options, stronger), ConvergenceWarning, stacklevel=3)


def advice(
    solution: Solution,
    options: Mapping[str, Any],
    stronger: str,
    spell: Callable[[str], str] = str,
) -> str:
    """How far the solve came, and the remedies that the caller has not yet tried.

    Args:
        solution: one that is not converged.
        options: the arguments that `solve` was given.
        stronger: how the caller's interface asks for a stronger penalty, such as "a smaller C".
        spell: gives the name that an argument of `solve` has in that interface.
    """
    problem, gap = solution.problem, solution.relative_gap
    reached = f"a relative gap of {gap:.1e}{solution.caveat}, where {spell('tol')} is"
    reached += f" {solution.tol:g}"
    if solution.primal_value == math.inf:
        reached = "neither a feasible point nor a proof that there is none"
    limits = (name for name in ("max_iter", "time_limit") if options.get(name) is not None)
    remedies = [f"a larger {spell(name)}" for name in limits if options[name] < math.inf]
    if str(options.get("backend", "auto")).lower() != "auto":
        remedies.append(f"the default {spell('backend')}")
    if isinstance(problem.design, Gram) and problem.design.deficit:
        remedies.append("a Gram matrix in float64, since rounding has made this one indefinite")
    if _is_unscaled(problem):
        remedies.append("standardized features")
    remedies.append("a soft margin" if problem.has_hard_margin else stronger)
    if gap < _USEFUL_GAP:
        remedies.append(f"a larger {spell('tol')}")
    return f"{solution.backend} stopped with {reached}. Try {', or '.join(remedies)}."


def _is_unscaled(problem: Problem) -> bool:
    """Judged by a sample of the rows. The zeros of a sparse X say nothing about its units."""
    if problem.is_chunked or not (problem.kernel is None or problem.kernel.formula):
        return False
    sample = problem.X[:: 1 + problem.design.n // 500]
    if sp.issparse(sample):
        return bool(abs(sample).max() > _UNSCALED)
    spreads = sample.std(axis=0)
    typical = np.median(spreads[spreads > 0]) if spreads.any() else 1.0
    return bool(np.abs(sample).mean(axis=0).max() > _UNSCALED * min(typical, 1.0))

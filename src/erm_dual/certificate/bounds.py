"""The way into the certificate: from a point to the bounds that it proves."""

import math

from erm_dual.arrays import Floats
from erm_dual.canonical import AnyForm
from erm_dual.certificate import kernel, linear
from erm_dual.certificate.certificate import Certificate, PrimalPoint
from erm_dual.certificate.evaluation import Evaluation
from erm_dual.sources.gram import Gram


def evaluate(
    problem: AnyForm, w: Floats, b: float, alpha: Floats, tol: float, exact: bool = False
) -> Evaluation:
    """One pass over the rows. If the result `needs_more_digits`, repeat it with `exact`."""
    method = kernel.evaluate if isinstance(problem.design, Gram) else linear.evaluate
    return method(problem, w, b, alpha, tol, exact)


def bounded(problem: AnyForm, point: PrimalPoint, result: Evaluation, tol: float) -> PrimalPoint:
    """The point with its allowance for rounding. It is that of `result`, or was `moved` from it."""
    method = kernel.bounded if isinstance(problem.design, Gram) else linear.bounded
    point = method(problem, point, result, tol)
    return point if point.rounding < math.inf else point._replace(rounding=math.inf)  # not NaN


def certificate_at(problem: AnyForm, w: Floats, b: float, alpha: Floats, tol: float) -> Certificate:
    """The certificate of exactly this point, with nothing repaired."""
    result = evaluate(problem, w, b, alpha, tol)
    if result.needs_more_digits:
        result = evaluate(problem, w, b, alpha, tol, exact=True)
    return Certificate(problem, bounded(problem, result.primal, result, tol), result.dual)

"""Ways to write the same cvxpy program that suit a solver better than a reader."""

from functools import reduce
from operator import add
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression

from erm_dual.arrays import Expression, Floats


class Phrasing(NamedTuple):
    one_cone: bool = False  #: for the squares of all rows, in place of one for each
    heavy_multipliers: bool = False  #: the dual's variable is alpha times the row's relative weight
    lean: bool = False  #: no bounds on alpha if the conjugate has a domain, as an entropy has
    #: The point from which the quadratic penalty measures w, as in a proximal step. By default 0.
    centre: Floats | None = None

    def total(self, weights: Floats, terms: Expression) -> Expression:
        """weights @ terms."""
        return _in_one_cone(weights, terms) if self.one_cone else weights @ terms


AS_PRINTED = Phrasing()


def _in_one_cone(weights: Floats, terms: Expression) -> Expression:
    """Carries the weights through sums and constant factors, and into a square."""
    if not terms.is_affine() and terms.shape == weights.shape:
        first, last = terms.args[0], terms.args[-1]
        if isinstance(terms, AddExpression):
            return reduce(add, (_in_one_cone(weights, term) for term in terms.args))
        if isinstance(terms, DivExpression):
            return _in_one_cone(weights / last.value, first)
        if isinstance(terms, cp.multiply) and first.is_constant():
            return _in_one_cone(weights * first.value, last)
        if type(terms) is type(cp.square(first)) and terms.p.value == 2 and weights.min() >= 0:
            return cp.sum_squares(cp.multiply(np.sqrt(weights), first))
    return weights @ terms

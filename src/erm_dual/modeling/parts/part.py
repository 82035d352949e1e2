"""What one term or constraint of the primal adds to each statement. Every formula is LaTeX."""

from collections.abc import Sequence
from typing import NamedTuple

from erm_dual.modeling.typesetting import Line


class Constraint(NamedTuple):
    name: str
    statement: str
    multiplier: str = ""  #: with its sign, if it has one
    term: str = ""  #: of the Lagrangian
    slackness: str = ""  #: the complementary slackness of an inequality


class Part(NamedTuple):
    """A field is empty if the part has nothing to add there."""

    # The primal
    variable: str = ""
    cost: str = ""  #: its term of the objective
    constraints: Sequence[Constraint] = ()
    definitions: Sequence[Line] = ()
    introduction: str = ""  #: a sentence on why a variable that the user did not state is added
    feasibility: str = ""  #: sentences on whether its constraints can be met

    # The Lagrangian
    multipliers: str = ""  #: the symbols of those that its constraints bring
    #: The factors of the number by which row i's score is multiplied, and then subtracted.
    score_factors: Sequence[str] = ()
    w_force: str = ""  #: minus the gradient in w of its other terms
    terms: str = ""  #: all terms of the Lagrangian that hold `variable`
    reason: str = ""  #: a note on why their least value is `dual_term`
    minimizer: str = ""  #: the condition under which `variable` attains that value
    balance: str = ""  #: the equality without which the terms are unbounded below

    # The dual
    dual_variables: str = ""
    dual_term: str = ""
    dual_constraints: Sequence[Line] = ()
    dual_definitions: Sequence[Line] = ()
    recovery: str = ""

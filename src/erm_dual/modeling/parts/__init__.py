"""A problem as a list of parts, one for each term or constraint of its primal.

Every statement is assembled from that list, so a new kind of term needs only a new part.
"""

from erm_dual.modeling.parts import loss, model, separable, slack_forms
from erm_dual.modeling.parts.part import Part
from erm_dual.modeling.symbols import Symbols

__all__ = ["Part", "parts_of"]


def parts_of(sym: Symbols, *, scores: bool = True, copy: bool = True) -> list[Part]:
    """`scores` and `copy` say whether z and u are variables yet. The Lagrangian needs both."""
    problem, slacks = sym.problem, []
    if not sym.is_slack_form:
        rows = loss.loss_of_scores(sym) if scores else loss.mean_loss(sym, sym.score)
    elif problem.loss.classification:
        rows = slack_forms.margin(sym)
        slacks = [slack_forms.slack(sym)] * (not problem.has_hard_margin)
    else:
        rows = slack_forms.tube(sym)
        slacks = [slack_forms.slack(sym), slack_forms.slack(sym, "^*")]
    penalties = []
    if (h := problem.separable) is not None:
        penalties = [separable.h_of_copy(sym, h) if copy else separable.l1_and_bounds(sym, h)]
    others = [rows, *penalties]
    intercept = [model.intercept(sym, others)] * problem.intercept
    return [rows, model.quadratic_penalty(sym, others), *slacks, *intercept, *penalties]

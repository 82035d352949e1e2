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
    h, offsets = problem.penalty.separable, [model.offsets(sym, [rows])] * sym.has_offset
    intercept = [model.intercept(sym, [rows])] * problem.intercept
    penalties = [] if h is None else [separable.l1_and_bounds(sym, h)]
    if not sym.has_quadratic:
        w = separable.without_quadratic(sym, h) if copy else Part(variable="w")
        return [rows, w, *intercept, *offsets, *penalties * (not copy)]
    penalties = [separable.h_of_copy(sym, h)] if h is not None and copy else penalties
    quadratic = model.quadratic_penalty(sym, [rows, *penalties])
    return [rows, quadratic, *slacks, *intercept, *offsets, *penalties]

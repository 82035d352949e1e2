"""The steps from the primal to the dual, in the order in which a lecture takes them."""

from collections.abc import Sequence

from erm_dual.modeling import notation
from erm_dual.modeling.latex import listed
from erm_dual.modeling.parts import Part, parts_of
from erm_dual.modeling.special_forms import special_forms
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line, Section, labelled


def derivation(sym: Symbols) -> list[Section]:
    parts = parts_of(sym)
    steps = [
        _state(sym),
        *[_introduce(sym, parts)] * any(part.introduction for part in parts),
        _form_lagrangian(sym, parts),
        _swap(sym, parts),
        _minimize(parts),
        _substitute(sym),
        _kkt(parts),
        *special_forms(sym),
    ]
    numbered = [step._replace(title=f"{k}. {step.title}") for k, step in enumerate(steps, 1)]
    return [Section(sym.title("Derivation")), *numbered]


def _state(sym: Symbols) -> Section:
    parts = parts_of(sym, scores=False, copy=False)
    lines = [*notation.minimization(sym, parts), *notation.definitions(parts), *sym.legend()]
    space = "The function f lies in the kernel's reproducing Hilbert space, and has its norm."
    return Section("State the primal", lines, space * sym.has_kernel)


def _introduce(sym: Symbols, parts: Sequence[Part]) -> Section:
    lines = [*notation.minimization(sym, parts), *notation.definitions(parts)]
    return Section("Introduce the scores", lines, _sentences(*(p.introduction for p in parts)))


def _form_lagrangian(sym: Symbols, parts: Sequence[Part]) -> Section:
    prose = (
        "Each constraint joins the objective with a multiplier. The maximum of L over the"
        " multipliers is the objective where the constraints hold, and is infinite elsewhere."
    )
    return Section("Form the Lagrangian", notation.lagrangian_function(sym, parts), prose)


def _swap(sym: Symbols, parts: Sequence[Part]) -> Section:
    least = rf"\min_{{{notation.variables(sym, parts)}}}"
    most = rf"\max_{{{listed(part.multipliers for part in parts)}}}"
    prose = _sentences(
        "The objective is convex and the constraints are affine, so Slater's condition asks only"
        " for a feasible point, and not for a strictly feasible one.",
        *(part.feasibility for part in parts),
    )
    line = Line("hence", f"{least} {most} L = {most} {least} L", "(strong duality)")
    return Section("Swap min and max", [line], prose)


def _minimize(parts: Sequence[Part]) -> Section:
    lines = [line for part in parts if part.variable for line in _minimum(part)]
    remainder = [Line("", part.dual_term) for part in parts if part.dual_term and not part.variable]
    prose = "Multiplied out, L has no term with two primal variables, so each is minimized alone."
    if any(part.balance or part.dual_constraints for part in parts if part.variable):
        prose += ' Where a condition after "if" fails, the minimum is minus infinity.'
    return Section("Minimize over each variable", [*lines, *labelled("remains", remainder)], prose)


def _minimum(part: Part) -> list[Line]:
    least = rf"\min_{{{part.variable}}} \left({part.terms}\right) = {part.dual_term or 0}"
    conditions = list(part.dual_constraints)
    if part.balance and part.balance not in (line.math for line in conditions):
        conditions = [Line("  if", part.balance), *labelled("  so", conditions)]
    else:
        conditions = labelled("  if", conditions)
    return [
        Line(f"over {part.variable}", least, part.reason),
        *conditions,
        *[Line("  at", part.minimizer)] * bool(part.minimizer),
    ]


def _substitute(sym: Symbols) -> Section:
    prose = "The sum of these results is the dual's objective, and the conditions constrain it."
    return Section("Substitute, which gives the dual", notation.dual(sym).lines, prose)


def _kkt(parts: Sequence[Part]) -> Section:
    inequalities = [c for part in parts for c in part.constraints if c.slackness]
    lines = [
        *labelled("stationarity", notation.stationarity(parts)),
        *labelled("primal feasibility", notation.constraints(parts)),
        *labelled("dual feasibility", (Line("", c.multiplier) for c in inequalities)),
        *labelled("complementarity", (Line("", c.slackness) for c in inequalities)),
    ]
    prose = "The variables and the multipliers are optimal exactly when all of these hold."
    if not inequalities:
        prose += " Equality constraints need no signs and no complementary slackness."
    return Section("List the KKT conditions", lines, prose)


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))

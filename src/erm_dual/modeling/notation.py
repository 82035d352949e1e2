"""The primal, the Lagrangian and the dual as a textbook writes them, assembled from parts."""

from collections.abc import Sequence

from erm_dual.modeling.latex import listed, total
from erm_dual.modeling.parts import Part, parts_of
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line, Section, labelled


def primal(sym: Symbols) -> Section:
    parts = parts_of(sym, copy=False)
    lines = [*minimization(sym, parts), *definitions(parts), *sym.expansion(), *sym.legend()]
    return Section(sym.title("Primal"), lines)


def lagrangian(sym: Symbols) -> Section:
    parts = parts_of(sym)
    lines = [*lagrangian_function(sym, parts), *definitions(parts)]
    lines += labelled("stationary at", stationarity(parts))
    return Section(sym.title("Lagrangian"), [*lines, *sym.expansion(), *sym.legend()])


def dual(sym: Symbols) -> Section:
    parts = parts_of(sym)
    return Section(sym.title("Dual"), [*maximization(parts), *recovery(parts), *sym.legend()])


def variables(sym: Symbols, parts: Sequence[Part]) -> str:
    """The primal's, starting with the model's."""
    return listed(dict.fromkeys([sym.w, sym.b, *(part.variable for part in parts)]))


def constraints(parts: Sequence[Part]) -> list[Line]:
    return [Line("", c.statement, f"({c.name})") for part in parts for c in part.constraints]


def multipliers(parts: Sequence[Part]) -> list[Line]:
    named = [(c.multiplier, c.name) for part in parts for c in part.constraints if c.multiplier]
    return labelled("multipliers", (Line("", math, f"({name})") for math, name in named))


def definitions(parts: Sequence[Part]) -> list[Line]:
    return labelled("where", (line for part in parts for line in part.definitions))


def minimization(sym: Symbols, parts: Sequence[Part]) -> list[Line]:
    return [
        Line("minimize", total(part.cost for part in parts)),
        Line("over", variables(sym, parts)),
        *labelled("subject to", constraints(parts)),
    ]


def lagrangian_function(sym: Symbols, parts: Sequence[Part]) -> list[Line]:
    arguments = f"{variables(sym, parts)}; {listed(part.multipliers for part in parts)}"
    objective = total(part.cost for part in parts)
    terms = [c.term for part in parts for c in part.constraints]
    return [Line("", f"L({arguments}) = {total([objective, *terms])}"), *multipliers(parts)]


def stationarity(parts: Sequence[Part]) -> list[Line]:
    lines = []
    for part in parts:
        conditions = filter(None, [part.minimizer, part.balance])
        notes = [f"(in {part.variable})", f"(in {part.variable}, along H's null space N)"]
        lines += [Line("", math, note) for math, note in zip(conditions, notes, strict=False)]
    return lines


def maximization(parts: Sequence[Part]) -> list[Line]:
    return [
        Line("maximize", total(part.dual_term for part in parts)),
        Line("over", listed(part.dual_variables for part in parts)),
        *labelled("subject to", (line for part in parts for line in part.dual_constraints)),
        *labelled("where", (line for part in parts for line in part.dual_definitions)),
    ]


def recovery(parts: Sequence[Part]) -> list[Line]:
    return labelled("recover", (Line("", part.recovery) for part in parts if part.recovery))

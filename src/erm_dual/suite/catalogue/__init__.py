"""All the cases, and the choice among them."""

import json
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from importlib import resources

from erm_dual.errors import InputError, unknown_name
from erm_dual.losses import BY_NAME, Loss
from erm_dual.suite.case import FEATURES, GRADES, Case
from erm_dual.suite.catalogue.basic import basic_cases
from erm_dual.suite.catalogue.harsh import badly_scaled_cases, degenerate_cases
from erm_dual.suite.catalogue.penalties import penalty_cases

Names = str | Iterable[str] | None


def cases(
    loss: Names | Loss = None,
    *,
    feature: Names = None,
    without: Names = None,
    grade: Names = None,
    name: Names = None,
) -> list[Case]:
    """The cases that meet every condition. Each takes one name or several.

    Args:
        loss: those with one of these losses.
        feature: those that use all of these, such as "intercept" or "kernel".
        without: those that use none of these features.
        grade: "basic", "degenerate", "badly_scaled" or "all". By default the first two, unless
            cases are chosen by name.
        name: those with one of these names.
    """
    everything = _catalogue()
    losses = _chosen("loss", loss.name if isinstance(loss, Loss) else loss, BY_NAME)
    needed, unwanted = _chosen("feature", feature, FEATURES), _chosen("without", without, FEATURES)
    names = _chosen("name", name, [case.name for case in everything])
    grades = _chosen("grade", grade, [*GRADES, "all"]) or set(GRADES if names else GRADES[:2])
    found = [
        case
        for case in everything
        if case.loss in (losses or BY_NAME)
        and needed <= case.features
        and not unwanted & case.features
        and grades & {case.grade, "all"}
        and (not names or case.name in names)
    ]
    if not found:
        raise InputError("no case of the suite meets all of these conditions")
    return found


def _chosen(argument: str, names: Names, choices: Collection[str]) -> set[str]:
    if names is None:
        return set()
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    chosen = {str(name).replace("-", "_").replace(" ", "_") for name in listed}
    for name in sorted(chosen - set(choices)):
        raise unknown_name(argument, name, choices)
    return chosen


@cache
def _catalogue() -> list[Case]:
    return [
        *basic_cases(),
        *penalty_cases(),
        *_fixed("degenerate"),
        *degenerate_cases(),
        *_fixed("badly_scaled"),
        *badly_scaled_cases(),
    ]


def _fixed(grade: str) -> Iterator[Case]:
    """Cases so small that their files also hold an answer, which was worked out separately."""
    folder = resources.files(__package__) / "fixed" / grade
    for file in sorted(folder.iterdir(), key=lambda file: file.name):
        data = json.loads(file.read_bytes())
        del data["expect"]
        yield Case(file.name.removesuffix(".json"), grade, data.pop("about"), data)

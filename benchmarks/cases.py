"""Which problems the benchmarks solve."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import datasets

import erm_dual as ed

C_VALUES = (0.01, 1.0, 100.0)
CLASSIFICATION = ("hinge", "squared_hinge", "logistic", "smoothed_hinge", "exponential")
REGRESSION = ("squared", "quantile", "huber", "epsilon_insensitive")
OTHER_REGRESSION = ("absolute", "squared_epsilon_insensitive")


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable  # () -> (X, y)
    loss: str
    C: float = 1.0
    intercept: bool = False

    def __str__(self) -> str:
        return f"{self.name}, {self.loss}, C={self.C:g}" + ", b" * self.intercept

    @property
    def data(self):
        return self.load()

    def problem(self):
        return ed.Problem(*self.data, self.loss, C=self.C, intercept=self.intercept)


def matching(pattern: str, chosen: Iterator[Case]) -> Iterator[Case]:
    return (case for case in chosen if re.search(pattern, str(case)))


def _variants(folder: Path | None) -> Iterator[tuple[str, Callable, bool, bool]]:
    """Each set raw and rescaled, with whether its target is classes, and whether it is counts."""
    for name in datasets.available(folder):
        X, y = datasets.prepared(folder, name, "raw")
        for scaling in ("raw", "standardized", "tf-idf")[: 2 + datasets.is_text(X)]:
            load = partial(datasets.prepared, folder, name, scaling)
            yield f"{name} {scaling}", load, datasets.is_classification(y), datasets.is_counts(y)


def everything(folder: Path | None) -> Iterator[Case]:
    """Every set and scaling with every loss that suits it, every C, with and without intercept."""
    for name, load, classes, counts in _variants(folder):
        losses = (
            CLASSIFICATION if classes else REGRESSION + OTHER_REGRESSION + ("poisson",) * counts
        )
        for loss, C, intercept in itertools.product(losses, C_VALUES, (False, True)):
            yield Case(name, load, loss, C, intercept)


def against_all_peers(folder: Path | None) -> Iterator[Case]:
    """Every set and scaling with each loss that peers solve. C and the intercept take turns.

    Only the losses for which some fast peer leaves the intercept free get one.
    """
    for turn, (name, load, classes, counts) in enumerate(_variants(folder)):
        losses = CLASSIFICATION[:3] if classes else REGRESSION + ("poisson",) * counts
        for position, loss in enumerate(losses):
            free = loss in ("squared_hinge", "logistic", "squared", "poisson")
            intercept = free and (turn // 3 + position) % 2 == 0
            yield Case(name, load, loss, C_VALUES[(turn + position) % 3], intercept)


def on_text(folder: Path | None) -> Iterator[Case]:
    """tf-idf text at C = 1, the home ground of dual coordinate descent."""
    for name, load, _, _ in _variants(folder):
        if name.endswith("tf-idf"):
            yield from (Case(name, load, loss) for loss in CLASSIFICATION[:3])

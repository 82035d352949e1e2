"""Decides which columns of a table are its features, its target and its weights."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from erm_dual.errors import InputError
from erm_dual.files.cells import shortened
from erm_dual.files.data import Layout, Reading

_TARGET_NAMES = ("target", "label", "class")


class Roles(NamedTuple):
    """Positions in the table."""

    features: list[int]
    target: int | None
    weights: int | None = None


def folded(name: str) -> str:
    """A name without what retyping or another program may change."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listing(names: Iterable[str]) -> str:
    shown = [repr(shortened(name)) for name in names]
    return ", ".join(shown if len(shown) <= 20 else [*shown[:15], "...", shown[-1]])


class Columns:
    """A table's columns that are not blank, by position. One without a name goes by its number."""

    def __init__(self, path: str, header: list[str] | None, positions: list[int]) -> None:
        self.path, self.named = path, header is not None
        self.names = {i: (header[i] if header else "") or str(i + 1) for i in positions}
        #: pandas and R write the rows' numbers under an empty name. As a feature they would leak.
        self.index = {i for i in positions[:1] if header and header[i] in ("", "Unnamed: 0")}
        self._exact, self._folded = dict[str, list[int]](), dict[str, list[int]]()
        for i, name in self.names.items():
            if not header or header[i]:
                self._exact.setdefault(name, []).append(i)
                self._folded.setdefault(folded(name), []).append(i)

    def describe(self, position: int) -> str:
        return f"column {self.names[position]!r}" if self.named else f"column {position + 1}"

    def find(self, name: str) -> int | None:
        found = self._exact.get(name) or self._folded.get(folded(name))
        if found and len(found) > 1:
            raise InputError(
                f"{self.path}: columns {found[0] + 1} and {found[1] + 1} are both named {name!r}"
            )
        return found[0] if found else None

    def chosen(self, option: str, names: Iterable[str]) -> list[int]:
        """The columns that an option gives: by name, by number, or in lists such as "a,b"."""
        positions = []
        for name in names:
            if (position := self.find(name)) is not None:
                positions.append(position)
            elif name.strip().isdecimal() and int(name) - 1 in self.names:
                positions.append(int(name) - 1)
            elif "," in name and option in ("--ignore", "--one-hot"):
                positions += self.chosen(option, name.split(","))
            else:
                has = f"it has {listing(self.names.values())}"
                if not self.named:
                    has = f"it has no header, so give a number from 1 to {max(self.names) + 1}"
                raise InputError(f"{option}: {self.path} has no column {name!r}; {has}")
        return positions

    def roles(self, reading: Reading) -> Roles:
        """Without a `target`, it is the column that is named like one, or else the last."""
        weights = self._one("--weights", reading.weights)
        target = self._one("--target", reading.target)
        taken = {weights, *self.index, *self.chosen("--ignore", reading.ignore)}
        free = [i for i in self.names if i not in taken]
        if target is None and free:
            target = self._named_target(free)
            if target is None and (reading.like is None or len(free) != reading.like.width):
                target = free[-1]
        if not (features := [i for i in free if i != target]):
            raise InputError(f"{self.path} has no column of features beside its target")
        return Roles(features, target, weights)

    def roles_like(self, like: Layout, reading: Reading) -> Roles:
        """The training table's features: by name if both tables have a header, else by place."""
        target = self._one("--target", reading.target)
        if self.named and like.named:
            found = {name: self.find(name) for name in like.features}
            for name in found:  # a column that had no name
                if found[name] is None and name in self.names.values():
                    found[name] = int(name) - 1
            others = sorted(self.names.keys() - found.values())
            if target is None and others:
                target = self.find(like.target) if like.target else self._named_target(others)
        else:
            found = self._by_place(like, {target, *self.chosen("--ignore", reading.ignore)})
            target = found.get(like.target or "") if target is None else target
        if missing := [name for name in like.features if found[name] is None]:
            raise InputError(
                f"{self.path} lacks columns that the model was trained on: {listing(missing)}"
            )
        return Roles([i for name in like.features if (i := found[name]) is not None], target)

    def require_distinct(self, positions: list[int]) -> None:
        for name, count in Counter(self.names[i] for i in positions).items():
            if count > 1:
                raise InputError(f"{self.path}: {count} columns are named {name!r}")

    def _by_place(self, like: Layout, taken: set[int | None]) -> dict[str, int | None]:
        free = [i for i in self.names if i not in taken | self.index]
        unlabelled = [name for name in like.columns if name != like.target]
        for names in (like.columns, unlabelled, like.features, [*like.features, like.target or ""]):
            if len(names) == len(free):
                return dict(zip(names, free, strict=True))
        raise InputError(
            f"{self.path} has {len(free)} columns, but the model takes {len(like.features)}"
            " features. Only where both files have a header can columns be matched by name"
        )

    def _one(self, option: str, name: str | None) -> int | None:
        return None if name is None else self.chosen(option, [name])[0]

    def _named_target(self, free: list[int]) -> int | None:
        found = [i for i in free if folded(self.names[i]) in _TARGET_NAMES]
        found = found or [i for i in (free[-1], free[0]) if folded(self.names[i]) == "y"][:1]
        if len(found) > 1:
            names = listing(self.names[i] for i in found)
            raise InputError(f"{self.path}: each of {names} may be the target; give --target NAME")
        return found[0] if found else None

"""Writes api.md from the docstrings: `python docs/make_api.py`.

It covers what the package exports, and the classes that those return. Of a class it lists the
members that the rest of the manual names, since the others are internal.
"""

import inspect
import re
import textwrap
import typing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import erm_dual as ed
from erm_dual.canonical import CanonicalForm

PAGE = Path(__file__).with_name("api.md")
_NOT_FOR_USERS = {"api.md", "architecture.md", "changelog.md"}
_HEADER = "# API reference\n\n`python docs/make_api.py` makes this page from the docstrings."
#: Users are given these, and do not construct them.
_GIVEN = (Exception, ed.Backend, ed.Run, ed.Solution, ed.suite.Outcome, ed.suite.Report)
#: Internal members of `Problem` and `Run`, whose names the manual uses for other things.
_INTERNAL = {"by", "free", "mean", "rows", "scores", "take", "value"}


class Member(NamedTuple):
    heading: str
    description: str
    annotation: object


def reference() -> str:
    pages = [page for page in sorted(PAGE.parent.glob("*.md")) if page.name not in _NOT_FOR_USERS]
    code = re.findall(r"(?s)```.*?```|`.*?`", "".join(page.read_text("utf-8") for page in pages))
    named, names = set(re.findall(r"\b[a-zA-Z]\w*", " ".join(code))), {}
    for module in (ed, ed.losses, ed.kernels, ed.suite, ed.plots):
        for name in sorted(module.__all__):
            if callable(thing := getattr(module, name)):
                names.setdefault(thing, (module.__name__.replace("erm_dual", "ed"), name))
    for thing in (known := list(names)):  # it grows, as one result leads to another
        for kind in _returned(thing, named):
            if kind not in names:
                names[kind] = "results", kind.__name__
                known.append(kind)
    parts, last = [_HEADER], None
    for thing, (home, name) in sorted(names.items(), key=lambda item: item[1]):
        parts += [f"## {home}"] * (home != last) + [_entry(thing, name, named, names)]
        last = home
    return "\n\n".join(parts) + "\n"


def _is_ours(thing) -> bool:
    return inspect.isclass(thing) and thing.__module__.startswith("erm_dual.")


def _members(kind, named: set[str], listed=()) -> list[Member]:
    """None of those that a base class has, if that is `listed` itself."""
    bases, found = list(filter(_is_ours, getattr(kind, "__mro__", ()))), {}
    for base in reversed(bases):
        source = inspect.getsource(base)
        for name, annotation in inspect.get_annotations(base).items():
            field = re.search(rf"(?m)(^    #: .*\n)*^    {name}:.*", source)
            comment = " ".join(re.findall("#: (.*)", field[0] if field else ""))
            found[name] = Member(name, comment, annotation)
        for name, member in vars(base).items():
            function = getattr(member, "fget", getattr(member, "func", member))
            if inspect.isfunction(function) and name in named:
                is_property = isinstance(member, property | cached_property)
                heading = name if is_property else name + _signature(function)
                text = (inspect.getdoc(function) or "").split("\n\n")[0]
                found[name] = Member(heading, text, function.__annotations__.get("return"))
        if base is not kind and base in listed:
            named = named - found.keys()
    if ed.Problem in bases or ed.Run in bases:
        named = named - _INTERNAL
    return [member for name, member in found.items() if name in named]


def _returned(thing, named: set[str]) -> list[type]:
    hints = [member.annotation for member in _members(thing, named)]
    hints += [thing.__annotations__.get("return")] if inspect.isfunction(thing) else []
    for hint in hints:  # it grows by the arguments of a list, a dict or a union
        hints += typing.get_args(hint)
    return [hint for hint in hints if _is_ours(hint) and hint is not CanonicalForm]


def _signature(function) -> str:
    parameters = (p for p in inspect.signature(function).parameters.values() if p.name != "self")
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def _entry(thing, name: str, named: set[str], names: dict) -> str:
    ancestry = getattr(thing, "__mro__", ())
    is_given = names[thing][0] == "results" or any(base in ancestry for base in _GIVEN)
    bases = [base.__name__ for base in ancestry[1:] if base in names]
    is_called = not (is_given or inspect.isabstract(thing))
    paragraphs = [_wrapped(name + _signature(thing))] if is_called else []
    if thing.__doc__ and not thing.__doc__.startswith(f"{name}("):  # as Python makes one up
        paragraphs.append(inspect.cleandoc(thing.__doc__))
    members = _members(thing, named, names)
    lines = [_wrapped(f".{heading}: {text}") for heading, text, _ in members if text]
    lines.append(_wrapped(", ".join(f".{heading}" for heading, text, _ in members if not text)))
    body = "\n\n".join(filter(None, [*paragraphs, "\n".join(filter(None, lines))]))
    return f"### {name}{f' ({bases[-1]})' if bases else ''}\n\n```text\n{body}\n```"


def _wrapped(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 100, subsequent_indent="    ")


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")

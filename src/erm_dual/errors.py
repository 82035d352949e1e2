"""The errors that the library raises."""

from collections.abc import Iterable


class Error(Exception):
    """The base of every error that erm_dual raises on purpose."""


class InputError(Error, ValueError):
    """An argument cannot be used. The message names it and says why."""


class UnsupportedError(InputError):
    """A backend cannot take this problem. The message says why, and which backends can."""


def unknown_name(argument: str, name: object, choices: Iterable[str]) -> InputError:
    return InputError(f"{argument}={name!r} is unknown; choose one of: {', '.join(choices)}")

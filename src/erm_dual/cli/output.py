"""What every command writes: its result to standard output, and remarks to standard error."""

import dataclasses
import json
import math
import os
import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any, TextIO

from erm_dual.errors import InputError
from erm_dual.text import escaped

GOOD, BAD, BAD_INPUT, UNDECIDED = range(4)
#: The exit status for a solution's status, or for a verdict.
EXIT = {"optimal": GOOD, "infeasible": BAD, "not_converged": UNDECIDED}
EXIT |= {"pass": GOOD, "fail": BAD, "undecided": UNDECIDED}


def write(text: object, stream: TextIO | None = None) -> None:
    """Print these lines, by default to standard output. All of a command's output passes here.

    No control character but the newline gets through, and a failure to write is raised at once.
    """
    stream, lines = stream or sys.stdout, str(text).split("\n")
    if not "".join(lines).isprintable():
        lines = [*map(escaped, lines)]
    try:
        print("\n".join(lines), file=stream, flush=True)
    except OSError as error:
        # Python flushes again at exit, where a second failure would change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise InputError(f"cannot write the output: {error.strerror}") from error


def note(message: str) -> None:
    write(f"erm-dual: {escaped(message)}", sys.stderr)


def require_writable(path: str | None, *inputs: str | None) -> None:
    """Asked before the work, so that neither its result nor an input is lost."""
    if path is None:
        return
    folder = os.path.dirname(path) or os.curdir
    if path in ("", "-") or os.path.isdir(path):
        raise InputError(f"cannot write {path!r}: give the name of a file")
    if not os.path.isdir(folder):
        raise InputError(f"cannot write {path}: there is no folder {folder}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")
    files = [name for name in inputs if name and os.path.isfile(name)]
    if os.path.exists(path) and any(os.path.samefile(path, name) for name in files):
        raise InputError(f"will not write over {path}, which this command reads")


def result(options: Namespace, fields: Mapping[str, Any], text: object) -> None:
    """The fields with --json, and else the text."""
    write(json.dumps(plain(fields), allow_nan=False) if options.json else text)


def plain(value: Any) -> Any:
    """Arrays, records and mappings as JSON's own types. JSON has no NaN or infinity, only null."""
    if hasattr(value, "tolist"):
        if value.dtype.kind in "biuU" or (value.dtype.kind == "f" and math.isfinite(value.sum())):
            return value.tolist()
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value

"""What every command writes: its result to standard output, and remarks to standard error."""

import dataclasses
import json
import math
import os
import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from erm_dual.errors import InputError

GOOD, BAD, BAD_INPUT, UNDECIDED = range(4)
#: The exit status for a solution's status, or for a verdict.
EXIT = {"optimal": GOOD, "infeasible": BAD, "not_converged": UNDECIDED}
EXIT |= {"pass": GOOD, "fail": BAD, "undecided": UNDECIDED}


def note(message: str) -> None:
    print(f"erm-dual: {message}", file=sys.stderr)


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
    print(json.dumps(plain(fields), allow_nan=False) if options.json else text)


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

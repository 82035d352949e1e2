"""What every command writes: its result to standard output, and remarks to standard error."""

import dataclasses
import json
import math
import sys
from collections.abc import Mapping
from typing import Any

GOOD, BAD, BAD_INPUT, UNDECIDED = range(4)


def note(message: str) -> None:
    print(f"erm-dual: {message}", file=sys.stderr)


def print_json(fields: Mapping[str, Any]) -> None:
    print(json.dumps(plain(fields), allow_nan=False))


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

"""Reads someone else's answer: a JSON object, or a vector as JSON or as text."""

import json
import re
from typing import Any

from erm_dual.errors import InputError
from erm_dual.files import archives
from erm_dual.files.reading import parse_array
from erm_dual.files.streams import decode, read_bytes


def parse_answer(content: str | bytes, source: str) -> dict[str, Any]:
    """An object such as {"w": [...], "intercept": 0.5}."""
    answer = _parse_json(content, source)
    if not isinstance(answer, dict):
        raise InputError(f'{source} must hold a JSON object, such as {{"w": [0.5, 1.25]}}')
    return answer


def _parse_json(content: str | bytes, source: str) -> Any:
    try:
        return json.loads(content, parse_int=float)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise InputError(f"{source} is empty") from error
        found = error.doc[error.pos : error.pos + 20]
        where = f"line {error.lineno}, at {found!r}" if found.strip() else "its end"
        raise InputError(f"{source} is not valid JSON ({where}): {error.msg}") from error
    except (UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}") from error


def read_answer(path: str, name: str | None = None) -> dict[str, Any]:
    """The JSON object in a file. Given a `name`, a bare vector is taken for that entry of one."""
    content = read_bytes(path)
    text = "" if archives.is_archive(content) else decode(path, content).strip()
    if name is None or text.startswith("{"):
        return parse_answer(text, path)
    text = text[6:-1] if text.startswith("array([") and text.endswith("])") else text
    if not text.startswith("["):
        return {name: parse_array(path, content)}
    if "," not in text:  # as NumPy prints an array
        text = re.sub(r"(?<=\d)\.(?!\d)", "", re.sub(r"(?<=[\d.])\s+(?=[-\d])", ", ", text))
    return {name: _parse_json(text, path)}

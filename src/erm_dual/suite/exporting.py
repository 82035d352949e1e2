"""Writes the cases to files, for tests that run without Python."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from erm_dual.errors import InputError
from erm_dual.files.streams import replacing
from erm_dual.suite.case import Case
from erm_dual.suite.running import chosen_cases


def export(
    folder: str | os.PathLike[str], cases: Iterable[Case] | None = None, **selection: Any
) -> list[Case]:
    """Write NAME.json, NAME.libsvm and any NAME.weights for each case; by default, all grades."""
    if cases is None and not selection.get("grade"):
        selection["grade"] = "all"
    chosen = chosen_cases(cases, selection)
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for case in chosen:
            for suffix, text in _files(case).items():
                with replacing(Path(folder, case.name + suffix)) as stream:
                    stream.write(text.encode())
    except OSError as error:
        raise InputError(
            f"{error.filename or folder} cannot be written: {error.strerror}"
        ) from error
    return chosen


def _files(case: Case) -> dict[str, str]:
    data = case.data
    files = {
        ".json": case.to_json(about=case.about, expect=case.expect),
        ".libsvm": "".join(map(_libsvm_line, data["y"], data["X"], strict=True)),
    }
    if "sample_weight" in data:
        files[".weights"] = "".join(f"{weight!r}\n" for weight in data["sample_weight"])
    return files


def _libsvm_line(target: float, row: list[float]) -> str:
    """The last column is written even if it is 0, so that a reader finds the right width."""
    entries = (f"{j}:{x!r}" for j, x in enumerate(row, 1) if x != 0 or j == len(row))
    return f"{target!r} {' '.join(entries)}\n"

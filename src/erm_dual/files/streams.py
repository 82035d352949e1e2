"""From a path to its bytes or its text, and from bytes to a file that is never half written."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from erm_dual.errors import InputError

type FilePath = str | os.PathLike[str]

#: The most bytes that a file may hold, once it is decompressed.
LARGEST_FILE = 2**32
#: Beyond this many bytes, a compressed file is measured before it is kept.
_UNMEASURED = 2**27
_PART = 2**20  # bytes that are read from a pipe at a time
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def require_size(path: FilePath, size: int) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"{path} holds more than the limit of {LARGEST_FILE / 2**30:g} GiB")


def _require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file, not a {type(path).__name__}")


def read_bytes(path: FilePath) -> bytes:
    """The contents, decompressed if they are gzip, bzip2 or xz. "-" is standard input."""
    _require_path(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            content = _within_limit(path, stream, os.stat(0 if path == "-" else path).st_size)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if packing := next(filter(content.startswith, _DECOMPRESSORS), None):
        content = _decompressed(path, content, _DECOMPRESSORS[packing])
    if content in (b"", codecs.BOM_UTF8):
        raise InputError(f"{path} holds no data: it is empty")
    return content


def _within_limit(path: FilePath, stream: IO[bytes], known_size: int) -> bytes:
    """A pipe or a device does not know its size, so it is counted as it is read."""
    require_size(path, known_size)
    parts, step = list[bytes](), known_size + _PART
    while not parts or len(parts[-1]) == step:
        parts.append(stream.read(step))
        require_size(path, (len(parts) - 1) * step + len(parts[-1]))
    return b"".join(parts)


def _decompressed(path: FilePath, content: bytes, decompressor: Callable[..., Any]) -> bytes:
    try:
        with decompressor(io.BytesIO(content)) as stream:
            if len(content := bytes(stream.read(_UNMEASURED))) == _UNMEASURED:
                require_size(path, stream.seek(LARGEST_FILE + 1))
                stream.seek(_UNMEASURED)
                content += stream.read()
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} cannot be decompressed: {error}") from error
    return content


def decode(path: FilePath, content: bytes, encoding: str | None = None) -> str:
    """Text whose lines end in "\\n". By default it is UTF-8, UTF-16 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if encoding:
        try:
            text = content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, ValueError) as error:
            raise InputError(f"{path} is not text in {encoding}: {error}") from error
    else:
        read = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
        text = read.unicode_markup or ""
        if read.contains_replacement_characters or "\0" in text:
            raise InputError(f"{path} is not text; save it as UTF-8, a workbook as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A stream whose contents take the place of the file at once, and only if all goes well."""
    _require_path(path)
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # such as a pipe
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error

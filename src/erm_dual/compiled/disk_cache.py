"""Numba's disk cache, made safe for processes that fill it together.

Numba numbers a function's compiled forms in an index file, which it reads, extends and writes back
without a lock. Two processes can take the same number, and one's signature then loads the other's
machine code. Here there is no index: each form has a file of its own, which says what it holds.
"""

import hashlib
import pickle
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


class _Files:
    """Stands in for Numba's `IndexDataCacheFile`. A key is a signature, a CPU and a bytecode."""

    def __init__(self, stem: Path, source_stamp: Any) -> None:
        self._stem, self._origin = stem, (numba.__version__, source_stamp)

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr((self._origin, key)).encode()).hexdigest()
        return Path(f"{self._stem}.{digest[:16]}.nbc")

    def load(self, key: Any) -> Any:
        try:
            saved_key, code = pickle.loads(self._path(key).read_bytes())
        except OSError, EOFError, pickle.UnpicklingError:  # missing, or cut short by a crash
            return None
        return code if saved_key == key else None

    def save(self, key: Any, code: Any) -> None:
        draft = self._stem.with_name(f"{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(dumps((key, code)))
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class DiskCache(FunctionCache):  # type: ignore[misc]
    """Of one function. It raises RuntimeError if no folder is writable."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _Files(stem, self._impl.locator.get_source_stamp())

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk must not cost the solve
            super().save_overload(signature, compiled)

"""Pairs each row of X with its own target and weight, where any of them is a Dask collection.

A shuffle, as in a merge or a sort, puts the rows in another order each time that it is computed.
So two collections from one frame can disagree, even where their indexes are equal.
"""

import re
from typing import Any

import dask
import numpy as np
from dask.base import tokenize

from erm_dual.arrays import is_chunked, is_pandas
from erm_dual.errors import InputError

#: Dask's names for the results of shuffles that put rows in the order in which they arrive.
_SHUFFLE = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")
_ADVICE = "Keep them in one Dask frame, persist that if you wish, and pass its columns as they are"


def paired(X: Any, vectors: dict[str, Any]) -> list[Any]:
    """X and the vectors, in forms whose rows correspond by position in every computation."""
    given = {"X": X} | {name: v for name, v in vectors.items() if np.iterable(v) or is_chunked(v)}
    shuffles = {name: _shuffles(value) for name, value in given.items()}
    frames = {name: v for name, v in given.items() if is_chunked(v) and is_pandas(v)}
    histories = {name: shuffles[name] | _persisted(frames.get(name)) for name in given}
    for name, value in given.items():
        if shuffles[name] != shuffles["X"] and not (is_pandas(X) and is_pandas(value)):
            raise InputError(
                f"X and {name} cannot be paired by position: a shuffle, as in a merge or a sort,"
                f" orders the rows anew each time that it is computed. {_ADVICE}"
            )
    fixed, digests = _in_a_fixed_order(frames, any(shuffles.values()))
    given |= fixed
    for name, value in list(given.items())[1:]:
        is_alike = histories[name] == histories["X"]
        is_in_step = is_alike and digests.get(name) == digests.get("X")
        if is_pandas(X) and is_pandas(value) and {"X", name} & frames.keys() and not is_in_step:
            given[name] = _by_index(name, value, given["X"].index, is_alike)
    return [given["X"], *(given.get(name, vector) for name, vector in vectors.items())]


def _shuffles(value: Any) -> set[str]:
    keys = value.__dask_graph__() if is_chunked(value) else ()
    return set(filter(_SHUFFLE.search, {str(key[0]) for key in keys if isinstance(key, tuple)}))


def _persisted(frame: Any) -> set[str]:
    """The persisted frames that it comes from. Any of them may be the result of a shuffle."""
    steps = () if frame is None else frame.expr.walk()
    return {step._name for step in steps if type(step).__name__ == "FromGraph"}


def _digests(frames: dict[str, Any]) -> dict[str, list[str]]:
    """For each frame, a hash of each partition's index."""
    return {
        name: frame.index.map_partitions(tokenize, meta=(None, object)).compute().tolist()
        for name, frame in frames.items()
    }


def _in_a_fixed_order(
    frames: dict[str, Any], are_shuffled: bool
) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The frames, computed together and kept if their order can change, and their digests."""
    if not are_shuffled:
        digests = _digests(frames)
        if len(set(map(tuple, digests.values()))) < 2 or digests == _digests(frames):
            return frames, digests
    # Optimizing would give each frame a shuffle of its own. And the partitions get new names,
    # so that a cluster never mixes those of this computation with those of a later one.
    renamed = dask.delayed(lambda partition: partition, pure=False)
    partitions = [list(map(renamed, f.to_delayed(optimize_graph=False))) for f in frames.values()]
    kept = dask.persist(*partitions, optimize_graph=False)
    fixed = {name: _frame(parts, frames[name]) for name, parts in zip(frames, kept, strict=True)}
    return fixed, _digests(fixed)


def _frame(partitions: list[Any], like: Any) -> Any:
    from dask.dataframe import from_delayed  # it needs pandas, which Dask's arrays do not

    return from_delayed(partitions, meta=like._meta, verify_meta=False).persist()


def _by_index(name: str, vector: Any, index: Any, is_alike: bool) -> Any:
    """The vector in memory, in the order of X's index.

    A repeated label tells nothing, unless the two `is_alike` in their shuffles and persists.
    """
    vector, index = (value.compute() if is_chunked(value) else value for value in (vector, index))
    if is_alike and index.equals(vector.index):
        return vector
    if not (index.is_unique and vector.index.is_unique):
        raise InputError(
            f"X and {name} cannot be matched by index, since its labels repeat, and their rows may"
            f" be in different orders. {_ADVICE}. If you know that the orders agree, pass arrays"
        )
    if len(index) != len(vector) or (places := vector.index.get_indexer(index)).min(initial=0) < 0:
        stray = index.symmetric_difference(vector.index, sort=False)[:1].tolist()[0]
        raise InputError(
            f"X and {name} are matched by index, but only one of them has the label {stray!r}."
            " To pair their rows by position, pass arrays"
        )
    return vector.iloc[places]

"""A round: one task for each block of rows, whose results are added up in a tree."""

import operator
import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from erm_dual.runtime.interrupts import postponing_ctrl_c

_FAN_IN = 16
#: A round over fewer entries takes a fraction of a second.
_QUICK = 10_000_000


def add_up(job: Callable[..., tuple[Any, ...]], arrays: Sequence[Any]) -> Any:
    """The sum of job(first row, *blocks) over the blocks that are not empty, field by field.

    The arrays share their chunks of rows. The order of the sum is fixed, and so is its rounding.
    """
    name, sizes = f"erm-dual-{uuid.uuid4().hex}", arrays[0].chunks[0]
    keys = [list(flatten(array.__dask_keys__())) for array in arrays]
    tasks: dict[Any, Any] = {}
    for i, (size, first) in enumerate(zip(sizes, accumulate(sizes, initial=0), strict=False)):
        if size:
            tasks[name, 0, i] = (partial(_quietly, job, first), *(blocks[i] for blocks in keys))
    level, depth = list(tasks), 0
    while len(level) > 1:
        depth += 1
        groups = [level[k : k + _FAN_IN] for k in range(0, len(level), _FAN_IN)]
        level = [(name, depth, k) for k in range(len(groups))]
        tasks |= {key: (_add, *group) for key, group in zip(level, groups, strict=True)}
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=arrays)
    # Ctrl-C can leave a lock of Dask's threads held, which is likely only where blocks are small.
    with postponing_ctrl_c() if arrays[0].size < _QUICK else nullcontext():
        return Delayed(level[0], graph, layer=name).compute()


def _quietly(job: Callable[..., Any], *arguments: Any) -> Any:
    with np.errstate(all="ignore"):  # as in a solve in memory, overflow is the certificate's affair
        return job(*arguments)


def _add(*results: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(reduce(operator.add, field) for field in zip(*results, strict=True))

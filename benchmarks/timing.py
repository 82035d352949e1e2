"""Measures a call, or peers on a case, by the method and the code of `ed.compare`."""

import importlib
import math
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from cases import Case
from peers import Peer

from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.supervision import time_solver
from erm_dual.comparison.timing import TARGETS, Point, median_seconds, time_to


def warm_seconds(run: Callable) -> float:
    run()  # compiles, if it is the first of its kind
    return median_seconds(run)


def peak_bytes(run: Callable) -> int:
    """Of what Python, NumPy and Numba allocate during the call."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def time_peers(
    peers: Iterable[Peer], case: Case, referee: Referee, cap: float, targets=TARGETS
) -> dict[str, list[Point]]:
    """The runs of each peer that takes the case."""
    runs = {}
    for peer in (peer for peer in peers if peer.takes(case)):
        # Only the fastest peer counts, so none need run much longer than the best so far.
        limit = min(cap, 2 * fastest(runs, targets[-1])[0])
        runs[peer.name] = _time_peer(peer, case, referee, limit, targets)
    return runs


def fastest(runs: dict[str, list[Point]], target: float) -> tuple[float, str]:
    """The seconds and the name of the peer that reached the target soonest."""
    times = [(time_to(points, target), name) for name, points in runs.items()]
    return min(times, default=(math.inf, ""))


def _time_peer(
    peer: Peer, case: Case, referee: Referee, cap: float, targets: Sequence[float]
) -> list[Point]:
    """Its ladder of runs. Converting X for it is not timed, and most warm up on four rows."""
    module, X, y = importlib.import_module(peer.module), peer.converted(case.data[0]), case.data[1]
    few = np.argsort(y)[[0, 1, -2, -1]]
    rows = peer.converted(np.eye(4)) if isinstance(X, np.ndarray) else X[few].sign()
    run = partial(peer.fit, module, X, y, case)
    briefly = partial(peer.fit, module, rows, y[few], case, 1.0)
    points, _ = time_solver(
        run,
        referee,
        targets,
        cap,
        warm_up=partial(run, 0.1) if peer.compiles else briefly,
        warm_up_limit=60.0,
    )
    return points

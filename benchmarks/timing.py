"""Measures a call, or peers on a case, by the method and the code of `ed.compare`."""

import importlib
import math
import statistics
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from cases import Case
from peers import Peer

import erm_dual as ed
from erm_dual.comparison import Comparison, ComparisonSet
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.supervision import time_solver
from erm_dual.comparison.timing import TARGETS, Point, median_seconds, time_to_proof
from erm_dual.comparison.trials import Trial

US, OUR_LIMIT = "erm_dual", 120.0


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


def race(
    case: Case, backend: str, peers: Iterable[Peer], cap: float, targets=TARGETS
) -> tuple[Comparison, ed.Solution]:
    """A published race charges us for the input checks and the proof, and a peer for neither."""
    referee, points = Referee.certified(case.problem(), targets[-1], OUR_LIMIT), []
    for target in targets:
        seconds, solution = time_to_proof(case.problem, backend, target, OUR_LIMIT)
        points.append(Point(seconds, target))
    cap = max(cap, min(2 * seconds, OUR_LIMIT))  # so that the cap hides no case that we lose
    report = time_peers(peers, case, referee, cap, targets)
    report.trials[US] = {0: Trial(points)}
    return report, solution


def time_peers(
    peers: Iterable[Peer], case: Case, referee: Referee, cap: float, targets: Sequence[float]
) -> Comparison:
    """Of those that take the case."""
    report = Comparison(str(case), referee.optimum, tuple(targets), cap)
    for peer in (peer for peer in peers if peer.takes(case)):
        # Only the fastest peer counts, so none need run much longer than the best so far.
        limit = min(cap, 2 * fastest_peer(report, targets[-1])[0])
        report.trials[peer.name] = {0: Trial(_time_peer(peer, case, referee, limit, targets))}
    return report


def fastest_peer(report: Comparison, target: float) -> tuple[float, str]:
    """The seconds and the name of the peer that reached the target soonest."""
    times = [(row[target], name) for name, row in report.seconds.items() if name != US]
    return min(times, default=(math.inf, ""))


def summary(reports: ComparisonSet, target: float) -> str:
    if not (ratios := reports.speedups(US, target)):
        return f"To {target:g}: no peer finished any case."
    worst = min(ratios, key=ratios.get)
    mean = statistics.geometric_mean(ratios.values()) if ratios[worst] > 0 else 0.0
    return (
        f"To {target:g}: geometric mean {mean:.1f}x over {len(ratios)} cases; the worst is"
        f" {ratios[worst]:.2f}x ({worst}). No peer finished the other"
        f" {len(reports.comparisons) - len(ratios)}."
    )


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

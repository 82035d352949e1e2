"""Times a solver to each verified accuracy. Every answer is scored outside the solver."""

import importlib
import math
import multiprocessing
import os
import statistics
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from cases import Case
from peers import Peer

import erm_dual as ed

TARGETS = (1e-3, 1e-6)
LADDER = [10.0**-k for k in range(-1, 13)]
#: After a fork OpenBLAS restarts its threads, which spin for a while. Everyone waits that out.
SETTLE = 0.15


class Point(NamedTuple):
    seconds: float
    suboptimality: float


def time_to(points: list[Point], target: float) -> float:
    return min((p.seconds for p in points if p.suboptimality <= target), default=math.inf)


def median_seconds(run: Callable, first: float, tick: Callable = lambda: None) -> float:
    """The median of up to 15 repeats in about 0.3 s, and of at least 3 if each is below 1 s."""
    times = [first]
    while len(times) < 15 and (sum(times) < 0.3 or (len(times) < 3 and first < 1)):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
        tick()
    return statistics.median(times)


def time_ours(case: Case, backend: str, tol: float, cap: float) -> tuple[float, ed.Solution]:
    """One call, from the user's arrays to the certificate. Infinite unless it ends "optimal"."""

    def run():
        return ed.solve(case.problem(), backend, tol, time_limit=cap)

    solution = run()  # compiles, if this is the first such case
    if solution.status != "optimal":
        return math.inf, solution
    time.sleep(SETTLE)
    started = time.perf_counter()
    solution = run()
    return median_seconds(run, time.perf_counter() - started), solution


def time_peer(peer: Peer, case: Case, optimum: float, cap: float) -> list[Point]:
    """Climb the ladder in a child process, which is stopped when one run takes more than `cap`."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=_climb, args=(peer, case, optimum, cap, sender.send)
    )
    child.start()
    sender.close()
    points, patience = [], 60.0  # the first message says that the child is warm
    try:
        while receiver.poll(patience):
            message, patience = receiver.recv(), cap + 0.25
            points += [message] if message else []
    except EOFError:
        pass
    child.kill()
    child.join()
    return points


def _climb(peer: Peer, case: Case, optimum: float, cap: float, send: Callable) -> None:
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    warnings.simplefilter("ignore")
    module, problem = importlib.import_module(peer.module), case.problem()
    X, y = peer.converted(case.data[0]), case.data[1]
    few = np.argsort(y)[[0, 1, -2, -1]]
    peer.fit(
        module,
        peer.converted(np.eye(4)) if isinstance(X, np.ndarray) else X[few].sign(),
        y[few],
        case,
        1.0,
    )
    time.sleep(SETTLE)
    send(None)

    def attempt(tol: float, targets: list[float]) -> float:
        """Its suboptimality. A run that comes within a target is timed again."""
        started = time.perf_counter()
        w, b = peer.fit(module, X, y, case, tol)
        seconds = time.perf_counter() - started
        send(None)
        w = np.array(w, dtype=float)
        excess = (problem.risk(case.data[0] @ w + b) + problem.penalty(w)) / optimum - 1
        if excess <= max(targets):
            seconds = median_seconds(
                lambda: peer.fit(module, X, y, case, tol), seconds, lambda: send(None)
            )
        send(Point(seconds, excess))
        return excess

    targets, deadline = list(TARGETS), time.perf_counter() + 2 * cap + 2
    for tol in LADDER:
        excess = attempt(tol, targets)
        if excess <= max(targets):
            attempt(tol * 10**0.5, targets)  # half a rung back may do as well, and sooner
            targets = [target for target in targets if not excess <= target]
        if not targets or time.perf_counter() > deadline:
            return

"""A job, the yardsticks that it is put beside, and the figures that come of it."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from cases import Case
from datasets import bytes_of
from peers import Peer
from timing import fastest_peer, peak_bytes, time_peers, warm_seconds

from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.timing import median_seconds
from sweep.shapes import SHAPES, Data, generated

TOL = 1e-6


class Yardstick(NamedTuple):
    """A peer does the same job. A floor does less, so its ratio only ranks our jobs."""

    name: str
    seconds: Callable[[float], float]  # given ours; infinite if it did not finish
    is_peer: bool


class Job(NamedTuple):
    feature: str
    shape: str
    prepare: Callable[[Data], tuple[Callable, Yardstick]]  # gives our call, and its yardstick
    limit: float = 1.0  # on our time over a peer's
    is_linear: bool = True  # whether the limits on growth apply
    is_process: bool = False  # whose memory is not measured
    growths: tuple[int, ...] = (1, 10)  # of the shape's rows

    def __str__(self) -> str:
        return f"{self.feature}, {self.shape}"


class Figures(NamedTuple):
    rows: int
    seconds: float
    bytes: int  # X, and the peak of what the job allocates beside it
    yardstick: Yardstick
    ratio: float  # our time over the yardstick's


def measure(job: Job, growth: int) -> Figures:
    data = generated(job.shape, SHAPES[job.shape].rows * growth)
    ours, yardstick = job.prepare(data)
    if growth == job.growths[0]:
        ours()  # compiles
    memory = 0 if job.is_process else bytes_of(data.X) + peak_bytes(ours)
    seconds = median_seconds(ours)
    ratio = seconds / yardstick.seconds(seconds)
    return Figures(data.X.shape[0], seconds, memory, yardstick, ratio)


def peer(name: str, run: Callable) -> Yardstick:
    return Yardstick(name, lambda ours: warm_seconds(run), True)


def floor(name: str, run: Callable) -> Yardstick:
    return Yardstick(name, lambda ours: warm_seconds(run), False)


def one_pass(X) -> Yardstick:
    w = np.ones(X.shape[1], X.dtype)
    return floor("one pass", lambda: X @ w)


def fastest_of(name: str, peers: Iterable[Peer], case: Case) -> Yardstick:
    """To the same verified accuracy. A peer is stopped once it has taken twice our time."""

    def seconds(ours: float) -> float:
        referee = Referee.certified(case.problem(), TOL, math.inf)
        return fastest_peer(time_peers(peers, case, referee, 2 * ours, [TOL]), TOL)[0]

    return Yardstick(name, seconds, True)

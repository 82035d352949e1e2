"""Runs another solver's ladder in a child process that can be stopped, since some never return."""

import multiprocessing
import os
import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.timing import LADDER, SETTLE, Point, climb

Message = Point | str | None
#: What scoring an answer and passing a message may add to a run, in seconds.
_GRACE = 0.25


def time_solver(
    run: Callable[[float], Any],
    referee: Referee,
    targets: Sequence[float],
    time_limit: float,
    *,
    warm_up: Callable[[], Any],
    warm_up_limit: float,
    ladder: Sequence[float] = LADDER,
    isolate: bool = True,
) -> tuple[list[Point], str]:
    """A Point for each tolerance that run(tol) was tried at, and the last trouble that it met."""

    def messages() -> Iterator[Message]:
        with suppress(Exception):  # if it matters, the ladder meets the error again
            warm_up()
        time.sleep(SETTLE)
        yield None
        yield from climb(run, referee, targets, time_limit, ladder)

    # Only a fork hands any callable to a child, and only on Linux is it safe under NumPy.
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    supervised = _in_a_child if isolate and can_fork else _in_this_process
    points, trouble = [], ""
    with closing(supervised(messages(), warm_up_limit, time_limit)) as received:
        for message in received:
            if isinstance(message, Point):
                points.append(message)
                trouble = ""
            elif message:
                trouble = message
    return points, trouble


def _in_a_child(
    messages: Iterator[Message], first_limit: float, limit: float
) -> Generator[Message]:
    """Passes the messages on, and kills the child as soon as one is overdue."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_send, args=(messages, sender.send))
    child.start()
    sender.close()
    try:
        allowed = first_limit
        while receiver.poll(allowed + _GRACE):
            yield receiver.recv()
            allowed = limit
        yield _overdue(allowed)
    except EOFError:
        child.join(1.0)
        if child.exitcode:
            yield f"its process died, with exit code {child.exitcode}"
    finally:
        child.kill()
        child.join()
        receiver.close()


def _send(messages: Iterator[Message], send: Callable[[Message], None]) -> None:
    with open(os.devnull, "w") as sys.stdout, warnings.catch_warnings(action="ignore"):
        sys.stderr = sys.stdout
        for stream in (1, 2):  # compiled solvers write to these directly
            os.dup2(sys.stdout.fileno(), stream)
        for message in messages:
            send(message)
        os._exit(0)  # threads that a solver left behind must not hold up the end


def _in_this_process(
    messages: Iterator[Message], first_limit: float, limit: float
) -> Generator[Message]:
    """Likewise, but an overdue run can only be waited for."""
    allowed, started = first_limit, time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        for message in messages:
            if time.perf_counter() - started > allowed + _GRACE:
                yield _overdue(allowed)
                return
            yield message
            allowed, started = limit, time.perf_counter()


def _overdue(limit: float) -> str:
    return f"a run took more than {limit:g} s"

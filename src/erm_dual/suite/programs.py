"""Runs the suite on a program, which reads a problem file and writes an answer file."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from erm_dual import checks
from erm_dual.errors import InputError
from erm_dual.files.answers import parse_answer
from erm_dual.runtime.interrupts import postponing_ctrl_c
from erm_dual.suite.case import Case
from erm_dual.suite.report import Report
from erm_dual.suite.running import NoAnswer, Progress, chosen_cases, run_cases

#: A right answer takes about a thousandth of this many bytes.
_LARGEST_ANSWER = 10**7
#: So many of the last bytes that a failing program printed are shown.
_TAIL = 400


def run_program(
    command: Sequence[str | os.PathLike[str]],
    cases: Iterable[Case] | None = None,
    tol: float = 1e-8,
    *,
    time_limit: float = 60.0,
    progress: Progress = None,
    **selection: Any,
) -> Report:
    """Like `run`, for a program. It is started once for each case, without a shell.

    Args:
        command: the program and its arguments, in which {problem} and {answer} stand for files.
        time_limit: seconds for each case, after which the program and its children are killed.
    """
    if isinstance(command, str | os.PathLike) or not command:
        raise InputError("command must be a list of a program and its arguments")
    words = [os.fspath(word) for word in command]
    if shutil.which(words[0]) is None:
        raise InputError(f"the program {words[0]!r} was not found, or is not executable")
    for placeholder in ("{problem}", "{answer}"):
        if not any(placeholder in word for word in words[1:]):
            raise InputError(f"the program's arguments must hold {placeholder}, for a file's name")
    ask = partial(_ask, words, checks.positive_number("time_limit", time_limit))
    return run_cases(ask, chosen_cases(cases, selection), tol, progress)


def _ask(command: list[str], time_limit: float, case: Case) -> Mapping[str, Any]:
    with tempfile.TemporaryDirectory(prefix="erm-dual-", ignore_cleanup_errors=True) as folder:
        problem, answer = Path(folder, "problem.json"), Path(folder, "answer.json")
        problem.write_text(case.to_json())
        words = [
            w.replace("{problem}", str(problem)).replace("{answer}", str(answer)) for w in command
        ]
        fault, output = _execute(words, time_limit)
        if not fault and not answer.is_file():
            fault = "wrote no answer file"
        if fault:
            raise NoAnswer(f"the program {fault}" + f"; it last printed {output!r}" * bool(output))
        try:
            if answer.stat().st_size > _LARGEST_ANSWER:
                raise NoAnswer(f"the answer file is larger than {_LARGEST_ANSWER:,} bytes")
            return parse_answer(answer.read_bytes(), "the answer file")
        except (InputError, OSError) as error:
            raise NoAnswer(str(error)) from error


def _execute(command: list[str], time_limit: float) -> tuple[str, str]:
    """What went wrong, if anything, and the end of what the program printed."""
    tail = bytearray()
    with ExitStack() as cleanup:
        # An interruption between these two lines would leave the program running.
        with postponing_ctrl_c(), postponing_ctrl_c(signal.SIGTERM):
            process = _start(command)
            cleanup.callback(_kill_with_children, process)
        reader = threading.Thread(target=_keep_tail, args=(process.stdout, tail), daemon=True)
        reader.start()
        try:
            fault = _describe_exit(process.wait(time_limit))
        except subprocess.TimeoutExpired:
            fault = f"timed out: it was still running at the time limit of {time_limit:g} s"
    reader.join(1.0)  # a child that left the group may hold the pipe open
    return fault, tail.decode(errors="replace").strip()


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(f"the program {command[0]!r} cannot start: {error.strerror}") from error


def _keep_tail(stream: IO[bytes], tail: bytearray) -> None:
    with stream:
        while chunk := stream.read(2**16):
            tail[:] = (tail + chunk)[-_TAIL:]


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"crashed with signal {-status} ({signal.strsignal(-status)})"
    return f"ended with exit status {status}" if status else ""


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # all of them have already ended
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()

"""Parses the command line. Each command imports what it needs when it runs, so help is quick."""

import argparse
import atexit
import gc
import io
import json
import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from erm_dual.cli import output
from erm_dual.errors import Error, InputError

#: Modules with `add_parser(commands)`, which sets a default `run(options) -> exit status`.
COMMANDS = ("demo", "show", "solve", "predict", "check", "compare", "certify", "suite")
_WRITE_ERRORS = (InputError, BrokenPipeError)

_EPILOG = """\
examples:
  erm-dual demo
  erm-dual solve train.csv --target label --loss hinge --C 1 --intercept -o model.npz
  erm-dual predict model.npz test.csv
  erm-dual solve --help

exit status: 0 proved good, 1 proved bad, 2 bad input or a failed write,
3 undecided or not converged"""


class Parser(argparse.ArgumentParser):
    """Keeps the layout of examples, takes no abbreviations, and raises its complaints."""

    def __init__(self, **settings: Any) -> None:
        settings.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        super().__init__(**settings, allow_abbrev=False)
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)")  # also -1e-3 is a value

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help")

    def print_help(self, file: Any = None) -> None:
        output.write(self.format_help().rstrip(), file)


def parser() -> Parser:
    top = Parser(
        prog="erm-dual",
        description="Risk minimization through the dual, with a proof.",
        epilog=_EPILOG,
    )
    top.add_argument("--version", action="store_true", help="show the version and exit")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")
    for name in COMMANDS:
        import_module(f"erm_dual.cli.{name}").add_parser(commands)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 for proved good, 1 for proved bad, 2 for bad input and 3 for undecided."""
    if arguments is None:  # the process is ours. Searching its imports for garbage takes 0.15 s
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as head, has left
        return 141
    except (Error, OSError) as error:
        return _fail(arguments, str(error), output.BAD_INPUT)
    except MemoryError as error:
        return _fail(arguments, f"there is not enough memory. {error}", output.BAD_INPUT)
    except Exception as error:  # Python's own status, 1, would claim a proof
        with suppress(*_WRITE_ERRORS):
            output.write(traceback.format_exc().rstrip(), sys.stderr)
        return _fail(arguments, f"a fault in erm-dual itself: {error!r}", output.UNDECIDED)


def _run(arguments: list[str]) -> int:
    top = parser()
    options = top.parse_args(arguments)
    if options.version:
        from importlib.metadata import version

        output.write(f"erm-dual {version('erm-dual')}")
        return output.GOOD
    if options.command is None:
        top.print_help(sys.stderr)
        return output.BAD_INPUT
    return int(options.run(options))


def _fail(arguments: list[str], message: str, status: int) -> int:
    """The status stands even if the message cannot be written."""
    with suppress(*_WRITE_ERRORS):
        output.note(f"error: {message}")
    if "--json" in arguments[: [*arguments, "--"].index("--")]:
        with suppress(*_WRITE_ERRORS):
            output.write(json.dumps({"error": message}))
    return status

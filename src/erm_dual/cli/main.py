"""Parses the command line. Each command imports what it needs, so that help is quick."""

import argparse
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 for proved good, 1 for proved bad, 2 for bad input and 3 for undecided."""
    parser = argparse.ArgumentParser(
        prog="erm-dual", description="Risk minimization through the dual, with a proof."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="state, solve and cross-check an SVM on real data")
    parser.parse_args(arguments)

    from erm_dual.cli.demo import demo

    try:
        return demo()
    except KeyboardInterrupt:
        return 130

"""The options that the benchmarks share."""

from argparse import ArgumentParser
from pathlib import Path


def data_parser(description: str, only: str = "") -> ArgumentParser:
    """With `--data`, and `--only` with this default."""
    parser = ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="a folder of .npz or LIBSVM files")
    parser.add_argument("--only", default=only, help="a regular expression that selects cases")
    return parser

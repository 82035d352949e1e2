"""What the commands write is safe to show and to open, and a failed write is exit status 2."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sample_files import rewrite

import erm_dual as ed
from erm_dual.cli import solve
from erm_dual.cli.main import main

on_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="it uses /dev/full and odd file names"
)
PROBLEM, PYTHON = "--loss squared --C 1", sys.executable


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command, and returns its status, its standard output and its standard error."""
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", X=[[-1.0], [1.0]], y=[1, 2])

    def run(command):
        return main(command.split(" ")), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("label", "in_csv", "in_text"),
    [
        ("a\t=1+1", "a\t=1+1", r"a\t=1+1"),
        ("\r=2+2", "'\r=2+2", r"\r=2+2"),
        ("a\n@b", "a\n@b", r"a\n@b"),
        ("=1+1", "'=1+1", "'=1+1"),
        (" -A1", "' -A1", "' -A1"),
        ("a,+A1", "a,+A1", "a,+A1"),
        ("a;=A1", "a;=A1", "a;=A1"),
        ('"=A1"', '\'"=A1"', '\'"=A1"'),
        ('"a', '"a', '"a'),
        ("\ud800", r"\ud800", r"\ud800"),
        ("-1", "-1", "-1"),
    ],
    ids=ascii,
)
def test_a_label_is_one_cell_of_text_in_every_output(run, label, in_csv, in_text):
    np.savez("data.npz", X=[[-1.0], [1.0]], y=[label, "z"])
    run("solve data.npz --svm hard -o model")
    outputs = [(run("predict model data.npz")[1], in_text)]
    for name, cell in [("out.csv", in_csv), ("out.TSV", in_csv), ("out.txt", in_text)]:
        run(f"predict model data.npz -o {name}")
        outputs.append((Path(name).read_bytes().decode(), cell))
    for text, cell in outputs:
        for separator in ",;\t":
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            assert list(rows) == [[cell], ["z"]]


@on_linux
@pytest.mark.parametrize("mark", "\x1b\x07\x7f\x9b\u061c\u200f\u202e\u2066", ids=ascii)
def test_control_characters_are_spelled_out(run, monkeypatch, mark):
    name, spelled = f"a{mark}\nb", ascii(mark)[1:-1]
    Path(name).write_text(f"=x{mark}x,y{mark}y\n-1,n{mark}o\n1,yes\n", "utf-8")
    Path("foreign").write_text(f"svm_type c{mark}svc\nSV\n", "utf-8")
    commands = [
        f"solve {name} --svm hard -o model",
        f"predict model {name}",
        f"predict {name} data.npz",
        f"check {name} --svm hard --target z",
        f"show data.npz --{name}",
        "certify data.npz --model foreign",
        f"suite export {name}s --name hinge_intercept",
    ]
    for command in commands:
        output = "".join(run(command)[1:])
        assert (mark in output, spelled in output, "\nb" in output) == (False, True, False), command
    assert f"\n'=x{spelled}x " in run(commands[0])[1]
    rewrite(Path("model"), description=name)
    assert mark not in str(ed.load("model"))

    def faulty(options):
        raise RuntimeError(name)

    monkeypatch.setattr(solve, "run", faulty)
    status, _, error = run(commands[0])
    assert (status, "Traceback" in error, mark in error) == (3, True, False)


@on_linux
@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "--version",
        "demo",
        "suite list --name hinge_intercept",
        f"suite run --name hinge_intercept -- {PYTHON} -V {{problem}} {{answer}}",
        f"show data.npz {PROBLEM}",
        f"solve data.npz {PROBLEM}",
        f"solve data.npz {PROBLEM} --json",
        f"check data.npz {PROBLEM} --backends newton",
        f"certify data.npz {PROBLEM} --model model",
        "predict model data.npz",
        "predict absent data.npz --json",
    ],
    ids=lambda command: command[:40],
)
def test_a_full_standard_output_is_status_2(run, monkeypatch, command):
    run(f"solve data.npz {PROBLEM} -o model")
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        status, _, error = run(command)
    assert (status, "Traceback" in error) == (2, False)
    assert ("cannot read" if "absent" in command else "No space left") in error


@on_linux
def test_the_status_of_a_process_survives_its_exit(run):
    command = [sys.executable, "-m", "erm_dual", "--version"]
    with open("/dev/full", "w") as full:
        assert subprocess.run(command, stdout=full, stderr=full).returncode == 2
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        done = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    "command",
    [
        f"solve data.npz {PROBLEM} -o old",
        "predict model data.npz -o old",
        f"suite run --case hinge_intercept --junit old -- {PYTHON} -V {{problem}}{{answer}}",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_full_disk_leaves_the_old_file(run, monkeypatch, command):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    run(f"solve data.npz {PROBLEM} -o model")
    Path("old").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    status, _, error = run(command)
    assert (status, "cannot write old: No space left" in error) == (2, True)
    assert Path("old").read_text() == "old"
    assert sorted(os.listdir()) == ["data.npz", "model", "old"]

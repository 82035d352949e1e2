"""The default number of threads obeys every limit on the process."""

import numba
import pytest

from erm_dual.runtime import threads

V1_QUOTA, V1_PERIOD = "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"


@pytest.fixture(autouse=True)
def six_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 6)
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("setting", "count"),
    [("1", 1), (" 3 ", 3), ("4,2", 4), ("64", 6), ("", 6), ("0", 6), ("-2", 6), ("many", 6)],
)
def test_omp_num_threads(monkeypatch, setting, count):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert threads.default_threads() == count


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 6),
        ({"cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu.max": "6400000 100000"}, 6),
        ({"cpu.max": "max 100000"}, 6),
        ({"cpu.max": ""}, 6),
        ({V1_QUOTA: "150000", V1_PERIOD: "50000"}, 3),
        ({V1_QUOTA: "-1", V1_PERIOD: "100000"}, 6),
    ],
    ids=str,
)
def test_a_containers_quota(tmp_path, files, count):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert threads.default_threads() == count

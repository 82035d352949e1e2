"""Solves in several threads, after a fork and after Ctrl-C, and processes that share a cache."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask.array as da
import numba
import numpy as np
import pytest
import scipy.sparse as sp
from data import random_data, stated
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import threadpool_info, threadpool_limits

import erm_dual as ed
from erm_dual.backends.conic import installed_solvers
from erm_dual.compiled.intrinsics import call
from erm_dual.compiled.jit import kernel
from erm_dual.runtime.threads import run_all, stop_if_abandoned, using_threads
from erm_dual.sources import products

PATIENCE = 120  # seconds, after which something hangs
forks = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere libraries forbid a fork")
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def problem_of(kind):
    loss = "logistic" if "smooth" in kind else "hinge"
    X, y = random_data(loss, *{"tall smooth": (60_000, 40), "small": (60, 5)}.get(kind, (1100, 8)))
    options = {"kernel": "rbf"} if "kernel" in kind else {}
    if kind == "sparse H":
        X = np.tile(X, 10)
        options = {"H": sp.diags_array([-1.0, 3, -1], offsets=[-1, 0, 1], shape=(80, 80))}
    X = da.from_array(X, (400, -1)) if "dask" in kind else X
    return stated(X, y, loss, 0.01, intercept=True, **options)


def answer(problem, backend="auto", **options):
    solution = ed.solve(problem, backend, threads=2, **options)
    assert solution.status == "optimal"
    return solution.primal_value, solution.dual_value, np.asarray(solution.alpha).tobytes()


def blas_threads():
    return max(x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas")


def start(function):
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    return thread


@contextmanager
def meanwhile(function):
    """Another thread runs function(pause), and stays in `pause` until this block ends."""
    paused, resumed = threading.Event(), threading.Event()

    def pause(*_):
        paused.set()
        resumed.wait(PATIENCE)

    thread = start(lambda: function(pause))
    assert paused.wait(PATIENCE)
    try:
        yield
    finally:
        resumed.set()
        thread.join()


def assert_pass_in_children(*functions):
    children = [multiprocessing.get_context("fork").Process(target=f) for f in functions]
    for child in children:
        child.start()
    for child in children:
        child.join(PATIENCE)
        child.kill()
    assert [child.exitcode for child in children] == [0] * len(children)


@pytest.fixture
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may ignore it
    yield lambda *_: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def doubling():
    """A kernel as a new process finds it: with nothing compiled but what is on disk."""
    return kernel(lambda x: x + x)


@pytest.mark.parametrize("kind", ["tall smooth", "kernel", "smooth kernel", "sparse H", "dask"])
def test_threads_that_share_a_problem_get_the_answer_of_one_alone(kind):
    with ThreadPoolExecutor(3) as pool:
        answers = set(pool.map(answer, [problem_of(kind)] * 3))
    assert answers == {answer(problem_of(kind))}


def test_jobs_that_fill_the_pool_can_still_split_their_own_work():
    totals = []

    def total(_):
        with using_threads(2):
            return sum(run_all(abs, [-1, -2]))

    everyone = threading.Barrier(40, timeout=PATIENCE)
    start(lambda: totals.extend(run_all(lambda _: total(everyone.wait()), range(40)))).join(
        PATIENCE
    )
    assert totals == [3] * 40


def test_a_thread_can_go_on_after_the_main_one_has_ended():
    program = """
from threading import Thread, main_thread
from erm_dual.runtime.threads import run_all
Thread(target=lambda: main_thread().join() or print(run_all(abs, [-1, -2]))).start()
"""
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE) == "[1, 2]\n"


def test_blas_gets_its_threads_back_from_whichever_solve_ends_last():
    def other_solve(pause):
        with using_threads(2):
            pause()

    def own_limit():
        with threadpool_limits(3):
            return blas_threads()

    before = blas_threads()
    with ExitStack() as first:
        first.enter_context(using_threads(2))
        with meanwhile(other_solve):
            first.close()
            assert blas_threads() == 1
    assert blas_threads() == before
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(own_limit).result() == 3


@forks
def test_a_child_forked_during_a_solve_has_its_own_threads_and_the_same_answer():
    problem = problem_of("tall smooth")
    expected, before = answer(problem), blas_threads()

    def child():
        assert blas_threads() == before
        assert answer(problem) == expected
        assert threading.active_count() > 1

    with meanwhile(lambda pause: answer(problem, progress=pause)):
        assert_pass_in_children(child)


@forks
def test_a_child_forked_while_a_property_is_computed_can_compute_it_too(monkeypatch):
    def stuck(pause):
        monkeypatch.setattr(products, "magnitudes", lambda rows: pause() or (1.0, 1.0))
        problem_of("small")

    with meanwhile(stuck):
        monkeypatch.undo()
        assert_pass_in_children(lambda: problem_of("small"))


@forks
def test_a_child_forked_while_numba_compiles_can_compile_too():
    def compile_slowly():
        with global_compiler_lock:
            compiling.set()
            time.sleep(0.2)

    compiling = threading.Event()
    start(compile_slowly)
    compiling.wait()
    assert_pass_in_children(lambda: doubling()(1))


@pytest.mark.parametrize(
    ("kind", "backend"),
    [("small", backend) for backend in ("sdca", "newton", "osqp", "ecos", "clarabel")]
    + [("kernel", "sdca"), ("smooth kernel", "newton"), ("smooth dask", "auto")],
)
def test_a_problem_gives_the_same_answer_after_ctrl_c(kind, backend, ctrl_c):
    if backend == "ecos" and backend not in installed_solvers():
        pytest.skip("ECOS is not installed")
    problem, before = problem_of(kind), blas_threads()
    with pytest.raises(KeyboardInterrupt):
        answer(problem, backend, progress=ctrl_c)
    assert blas_threads() == before
    assert answer(problem, backend) == answer(problem_of(kind), backend)


def test_ctrl_c_reaches_the_other_threads_of_a_job(ctrl_c):
    started, ends = threading.Event(), []

    def work(is_main):
        if is_main:
            started.wait(PATIENCE)
            ctrl_c()
        started.set()
        for _ in range(100 * PATIENCE):
            stop_if_abandoned()
            time.sleep(0.01)
        ends.append("uninterrupted")

    with pytest.raises(KeyboardInterrupt):
        run_all(work, [True, False])
    assert ends == []


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_within_a_kernel_that_returns_arrays_is_a_keyboard_interrupt():
    @kernel
    def interrupted(press: int) -> tuple[np.ndarray, np.ndarray]:
        call(press, (0,))
        return np.empty(1), np.empty(1)

    for _ in ("the first call", "a later one"):
        with pytest.raises(KeyboardInterrupt):
            interrupted(ctypes.cast(ctypes.pythonapi.PyErr_SetInterrupt, ctypes.c_void_p).value)


@pytest.mark.usefixtures("cache_folder")
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_lets_numba_finish_a_kernel_unless_it_is_pressed_again(presses, ctrl_c):
    class Impatient(event.Listener):
        def on_start(self, _):
            for _ in range(presses):
                ctrl_c()

        def on_end(self, _):
            pass

    doubled = doubling()
    with event.install_listener("numba:compile", Impatient()), pytest.raises(KeyboardInterrupt):
        doubled(1)
    assert len(doubled.signatures) == (presses == 1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@forks
@pytest.mark.usefixtures("cache_folder")
def test_processes_that_save_at_the_same_moment_all_leave_their_own_code(monkeypatch):
    values, replace = (3, 1.5, 2j), os.replace
    together = multiprocessing.get_context("fork").Barrier(len(values), timeout=PATIENCE)

    def in_step(*paths):
        together.wait()
        replace(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", in_step)
        assert_pass_in_children(*(lambda x=x: doubling()(x) for x in values))
    doubled = doubling()
    assert [doubled(x) for x in values] == [6, 3.0, 4j]
    assert not doubled.stats.cache_misses


def test_a_cached_file_that_is_cut_short_or_holds_other_code_is_replaced(cache_folder):
    assert (doubling()(3), doubling()(1.5)) == (6, 3.0)
    first, second = cache_folder.rglob("*.nbc")
    code = first.read_bytes()
    second.write_bytes(code)
    first.write_bytes(code[: len(code) // 2])
    for misses in (2, 0):
        doubled = doubling()
        assert (doubled(3), doubled(1.5), len(doubled.stats.cache_misses)) == (6, 3.0, misses)


def test_a_full_disk_costs_only_the_cache(cache_folder, monkeypatch):
    def overflow(path, _):
        path.touch()
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(Path, "write_bytes", overflow)
    assert doubling()(3) == 6
    assert not list(cache_folder.glob("*/*"))

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from reference import PUBLISHED
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from smmk import LevelSetClassifier, MatrixClassifier, MatrixKernel, ProbabilityMatrix
from smmk.datasets import make_low_rank, make_probability_matrix
from smmk.runtime import parallel
from smmk.runtime.jobs import Jobs
from smmk.runtime.parallel import StopSignal, in_threads, setting, stop_signals, using_cores


def python(code, *arguments, **variables):
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def fitted(data, **options):
    return LevelSetClassifier(random_state=0, **options).fit(data.X, data.y).predict_proba(data.X)


@pytest.mark.parametrize(
    "options", [{}, PUBLISHED | {"n_init": 2}, PUBLISHED | {"kernel": "rbf"}], ids=str
)
def test_result_does_not_depend_on_n_jobs(options):
    data, before = make_low_rank(140, (30, 25), random_state=0), threadpool_info()
    np.testing.assert_array_equal(
        fitted(data, n_jobs=1, **options), fitted(data, n_jobs=2, **options)
    )
    assert [pool["num_threads"] for pool in threadpool_info()][: len(before)] == [
        pool["num_threads"] for pool in before
    ]


def test_large_matrix_does_not_depend_on_n_jobs():
    Y = make_probability_matrix((900, 800), random_state=0).Y
    one, two = (
        ProbabilityMatrix(
            rank=2, lam=1e-8, H=2, loss="logistic", directions="separate", n_jobs=k
        ).fit(Y)
        for k in (1, 2)
    )
    np.testing.assert_array_equal(one.coef_, two.coef_)


def test_progress_is_silent_in_logs_unless_asked_for(data, capsys):
    fitted(data, rank=1)
    assert capsys.readouterr() == ("", "")
    fitted(data, rank=1, verbose=True)
    assert "Cross-validating" in capsys.readouterr().err
    fitted(data, **PUBLISHED, verbose=True)
    assert "0/7" in capsys.readouterr().err


def blas_threads():
    """The convex solver of other tests brings a build that has no threads."""
    pools = ThreadpoolController().select(user_api="blas").info()
    return {pool["num_threads"] for pool in pools if pool.get("threading_layer") != "disabled"}


def test_overlapping_fits_hold_blas_to_one_thread_and_restore_it():
    both_inside, first_left = threading.Barrier(2), threading.Event()

    def second():
        with using_cores(1):
            both_inside.wait()
            first_left.wait()
            return blas_threads()

    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(1) as pool:
        with using_cores(1):
            later = pool.submit(second)
            both_inside.wait()
        first_left.set()
        assert later.result() == {1}
        assert blas_threads() == {2}
        # Nor may the threads that ran fits keep the user from setting limits.
        with threadpool_limits(1, user_api="blas"):
            assert blas_threads() == {1}


class PerThreadBlas(threading.local):
    """Stands in for MKL, or OpenBLAS built with OpenMP."""

    num_threads = 4

    def set_num_threads(self, count):
        self.num_threads = count


def test_blas_limit_reaches_every_worker(monkeypatch):
    library = PerThreadBlas()
    libraries = [*parallel._blas_libraries(), (library, parallel._limit_is_shared(library))]
    monkeypatch.setattr(parallel, "_blas_libraries", lambda: libraries)
    monkeypatch.setattr(parallel, "_cpu_count", lambda: 2)

    def limits(*_):
        return blas_threads() | {library.num_threads}

    with threadpool_limits(2, user_api="blas"):
        with Jobs(None, 2, False, "") as jobs:
            assert jobs.map(limits, [(), ()]) == [{1}, {1}]
            assert in_threads(limits, [0, 1], worth_it=True) == [{1}, {1}]
        assert limits() == {2, 4}


def searched(data, **options):
    model = MatrixClassifier(rank=1, lam=[0.1, 0.01], loss="hinge", random_state=0, **options)
    return model.fit(data.X, data.y).decision_function(data.X)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("backend", ["sequential", "threading", "loky", "multiprocessing"])
def test_every_joblib_backend_gives_the_same_fit(data, backend, n_jobs):
    expected = searched(data, n_jobs=1)
    with joblib.parallel_config(backend=backend):
        np.testing.assert_allclose(searched(data, n_jobs=n_jobs), expected, atol=1e-12)


@pytest.fixture
def dask_client():
    """Starts one-thread workers that nothing restarts, so a lost one stays lost."""
    with ExitStack() as stack:

        def start(n_workers):
            cluster = stack.enter_context(
                LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
            )
            command = [sys.executable, "-m", "distributed.cli.dask_worker"]
            command += [cluster.scheduler_address, "--no-nanny", "--nthreads=1", "--host=127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            for _ in range(n_workers):
                stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
            client = stack.enter_context(Client(cluster))
            client.wait_for_workers(n_workers)
            return client

        yield start


def test_dask_cluster_of_one_thread(data, dask_client):
    expected = searched(data)
    dask_client(1)
    with joblib.parallel_config(backend="dask"):
        for n_jobs in (1, -1):
            np.testing.assert_array_equal(searched(data, n_jobs=n_jobs), expected)


def test_dask_cluster_gets_the_data_once_and_survives_a_lost_worker(data, dask_client, tmp_path):
    client_pid, marker = os.getpid(), tmp_path / "killed"

    @dataclass(frozen=True)
    class Deadly:
        """A linear kernel that kills the first worker to call it."""

        def __call__(self, A, B):
            if os.getpid() != client_pid:
                with suppress(FileExistsError):
                    marker.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
            return A @ B.T

    options = {"kernel": MatrixKernel(rows=Deadly(), columns=None), "rank": 1, "loss": "logistic"}
    expected = fitted(data, **options)
    client = dask_client(2)
    sent, scatter, submit = [], client.scatter, client.submit
    client.scatter = lambda items, **options: sent.append(items) or scatter(items, **options)
    client.submit = lambda f, *items, **options: sent.extend(items) or submit(f, *items, **options)
    with joblib.parallel_config(backend="dask"):
        np.testing.assert_allclose(fitted(data, **options), expected, atol=1e-12)
    assert len(client.nthreads()) == 1
    assert sum("Workload" in repr(items)[:12] for items in sent) == 1


INTERRUPTED_SEARCH = """
import signal, threading, smmk
from smmk.solvers import Solver

signal.signal(signal.SIGINT, signal.default_int_handler)
first, caught, solvers, solve = threading.Lock(), threading.Event(), [], Solver.solve

def held_until_ctrl_c(*arguments):
    solvers.append(threading.current_thread())
    if first.acquire(blocking=False):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    caught.wait()
    return solve(*arguments)

Solver.solve = held_until_ctrl_c
data = smmk.datasets.make_low_rank(150, (6, 4), random_state=0)
model = smmk.LevelSetClassifier(loss="hinge", n_jobs=2)
try:
    model.fit(data.X, data.y)
except KeyboardInterrupt:
    caught.set()
    for thread in solvers:
        thread.join()
    print("fitted:", hasattr(model, "coef_"), "ran on:", len(solvers) > len(set(solvers)))
"""


def test_ctrl_c_stops_every_thread_and_leaves_no_model():
    assert python(INTERRUPTED_SEARCH) == "fitted: False ran on: False"


UNNOTICED_SIGNAL = """
import _thread, signal, threading, time
from smmk.runtime import parallel

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
released, waits = threading.Event(), []

def job(position):
    if position == 0:
        time.sleep(0.2)
        _thread.interrupt_main()  # marks the signal as come, but wakes nobody
    waits.append(released.wait(10))

try:
    with parallel.setting(parallel._threads, 2):
        parallel.in_threads(job, [0, 1], worth_it=True)
except KeyboardInterrupt:
    print("jobs that ran out:", len(waits))
    released.set()
"""


def test_ctrl_c_is_heeded_even_if_it_fails_to_wake_the_waiting_thread():
    assert python(UNNOTICED_SIGNAL) == "jobs that ran out: 0"


INTERRUPTED_OSQP = """
import ctypes, os, signal, sys, threading, time, osqp, smmk

class Handled(Exception):
    pass

def handler(*_):
    raise Handled

signal.signal(signal.SIGINT, handler)
installed = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
ours = installed(signal.SIGINT)
data = smmk.datasets.make_low_rank(300, (8, 6), random_state=0)
model = smmk.MatrixClassifier(rank=2, lam=[0.1, 0.01], loss="hinge", solver="osqp", n_jobs=2)
model.fit(data.X, data.y)
assert installed(signal.SIGINT) == ours

def ctrl_c_inside_osqp():
    while installed(signal.SIGINT) == ours:
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)

def endless(solver, **options):
    osqp.OSQP.solve = solve
    solver.update_settings(max_iter=2**31 - 1, check_termination=0)
    threading.Thread(target=ctrl_c_inside_osqp).start()
    result = solve(solver, **options)
    solver.update_settings(max_iter=1000, check_termination=25)
    if sys.argv[1] == "after the last iteration":
        result.info.status_val = osqp.SolverStatus.OSQP_MAX_ITER_REACHED
    return result

solve, osqp.OSQP.solve = osqp.OSQP.solve, endless
try:
    model.fit(data.X, data.y)
except Handled:
    print("handled")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the handler is watched the Linux way")
@pytest.mark.parametrize("when", ["while iterating", "after the last iteration"])
def test_ctrl_c_inside_osqp_reaches_the_handler_of_the_process(when):
    assert "handled" in python(INTERRUPTED_OSQP, when)


@pytest.mark.parametrize(
    ("rank", "n_landmarks"), [(2, None), (12, None), (2, 20)], ids=["exact", "additive", "landmark"]
)
@pytest.mark.parametrize("last_call", [4, 7, 30])
def test_interrupted_worker_computes_no_more_kernel_values(rank, n_landmarks, last_call):
    data, stop, calls = make_low_rank(900, (12, 10), random_state=0), StopSignal(), []

    def linear(A, B):
        calls.append(None)
        if len(calls) == last_call:
            stop.set()
        return A @ B.T

    kernel = MatrixKernel(linear, linear, n_landmarks=n_landmarks)
    model = MatrixClassifier(rank=rank, lam=0.1, loss="hinge", kernel=kernel, n_jobs=1)
    with setting(stop_signals, (stop,)), pytest.raises(InterruptedError):
        model.fit(data.X, data.y)
    assert len(calls) == last_call


CACHED_CALL = """
import resource, sys
sys.path.insert(0, sys.argv[1])
import loop
if len(sys.argv) > 2:  # a limit on file size stands in for a full disk
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
print(loop.answer(), "loaded" if loop.answer.stats.cache_hits else "compiled")
"""


@pytest.fixture
def cached_call(tmp_path):
    """Calls a compiled function that returns `value`, in a new process."""

    def call(value, *limit):
        source = (
            f"from smmk.runtime.arrays import compiled\n@compiled\ndef answer(): return {value}\n"
        )
        module = tmp_path / "loop.py"
        if not module.exists() or module.read_text() != source:
            module.write_text(source)
        return python(CACHED_CALL, tmp_path, *limit, NUMBA_CACHE_DIR=str(tmp_path))

    return call


def test_full_disk_neither_aborts_nor_revives_old_code(cached_call, tmp_path):
    assert cached_call(1) == "1 compiled"
    (index,) = tmp_path.rglob("loop.*.nbi")
    room_for_the_index_alone = index.stat().st_size + 100
    assert cached_call(22, room_for_the_index_alone) == "22 compiled"
    assert cached_call(22) == "22 compiled"


def test_truncated_cache_files_are_replaced(cached_call, tmp_path):
    cached_call(1)
    for pattern in ("loop.*.nbi", "loop.*.nbc"):
        (file,) = tmp_path.rglob(pattern)
        os.truncate(file, file.stat().st_size // 2)
        assert cached_call(1) == "1 compiled"
    assert cached_call(1) == "1 loaded"

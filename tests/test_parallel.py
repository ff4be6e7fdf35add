import os
import signal
import subprocess
import sys
import threading
import time

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from reference import PUBLISHED
from threadpoolctl import threadpool_info

from smmk import LevelSetClassifier, ProbabilityMatrix
from smmk.datasets import make_low_rank, make_probability_matrix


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


def test_dask_cluster_gets_the_data_once_and_survives_a_lost_worker(data):
    expected = fitted(data)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        sent, scatter, submit = [], client.scatter, client.submit
        client.scatter = lambda items, **options: sent.append(items) or scatter(items, **options)
        client.submit = lambda f, *items, **options: (
            sent.extend(items) or submit(f, *items, **options)
        )
        victim, killed = next(iter(client.run(os.getpid).values())), threading.Event()

        def kill_mid_search():
            for _ in range(6000):
                if cluster.scheduler.n_tasks > 8:
                    os.kill(victim, signal.SIGKILL)
                    return killed.set()
                time.sleep(0.01)

        threading.Thread(target=kill_mid_search, daemon=True).start()
        with joblib.parallel_config(backend="dask"):
            np.testing.assert_allclose(fitted(data), expected, atol=1e-12)
        client.wait_for_workers(2, timeout=120)  # closing during the restart would raise
    assert killed.is_set()
    assert sum("Workload" in repr(items)[:12] for items in sent) == 1


SLOW_FIT = """
import threading, smmk
data = smmk.datasets.make_low_rank(3000, (40, 40), random_state=0)
model = smmk.LevelSetClassifier(tol=1e-12, max_iter=10**6, directions="separate", H=1000)
try:
    print("fitting", flush=True)
    model.fit(data.X, data.y)
except KeyboardInterrupt:
    for thread in threading.enumerate():
        if "worker" in thread.name or "Pool" in thread.name:
            thread.join()
    print("fitted" if hasattr(model, "coef_") else "unfitted")
"""


def test_ctrl_c_stops_every_thread_and_leaves_no_model():
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_FIT], stdout=subprocess.PIPE, text=True, **restore
    ) as child:
        try:
            assert child.stdout.readline() == "fitting\n"
            time.sleep(3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "unfitted\n"
        finally:
            child.kill()

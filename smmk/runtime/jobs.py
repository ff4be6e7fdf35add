"""Many fits on one data set, on threads or, through joblib, on processes or a cluster."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any

from joblib.parallel import SequentialBackend, ThreadingBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed  # which carry its configuration over

from smmk.runtime.parallel import (
    StopSignal,
    in_job,
    in_threads,
    is_nested,
    setting,
    stop_signals,
    using_cores,
)
from smmk.runtime.progress import progress_bar

_local_data: ContextVar[Any] = ContextVar("local_data")


def _run_job(
    function: Callable[..., Any], signals: tuple[StopSignal, ...], data: Any, arguments: tuple
) -> Any:
    # While a cluster has one thread, as it may after losing a worker, joblib runs jobs in place.
    # Dask then has no chance to turn the future into the data.
    if type(data).__module__.startswith("distributed."):
        data = _local_data.get()
    with setting(stop_signals, signals), setting(in_job, True), using_cores(1):
        return function(data, *arguments)


def _unchanged[T](data: T) -> T:
    return data


def _held_by_cluster(client: Any, data: Any) -> Any:
    """Send the data once, as a task's result, which the scheduler can restore if a worker dies.

    joblib would send them in every round. Scattered data would not do either: Dask drops idle
    copies, and the last one is lost with its worker.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_unchanged, data, pure=False)


class Jobs:
    """Runs rounds of jobs on one data set, behind one progress bar."""

    def __init__(self, data: Any, n_jobs: int | None, verbose: int | None, title: str) -> None:
        self._data, self._n_jobs, self._verbose, self._title = data, n_jobs, verbose, title

    def __enter__(self) -> Jobs:
        with ExitStack() as stack:
            backend = get_active_backend(prefer="threads")[0]
            stack.enter_context(using_cores(self._n_jobs))
            # On threads, joblib's 10 ms of polling in each round would outlast a small search.
            self._parallel = None
            if not is_nested() and not isinstance(backend, ThreadingBackend):
                self._parallel = self._through_joblib(backend, stack)
            self._bar = stack.enter_context(progress_bar(self._title, 1, self._verbose))
            self._stack = stack.pop_all()
        return self

    def _through_joblib(self, backend: Any, stack: ExitStack) -> Parallel:
        if type(backend).__name__ == "DaskDistributedBackend":
            stack.enter_context(setting(_local_data, self._data))
            self._data = _held_by_cluster(backend.client, self._data)
            stack.callback(self._data.release)
        # A generator lets the bar move within a round, but not every backend has one.
        streams = backend.supports_return_generator or isinstance(backend, SequentialBackend)
        parallel = Parallel(self._n_jobs, return_as="generator" if streams else "list")
        return stack.enter_context(parallel)

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def map[T](self, function: Callable[..., T], jobs: Sequence[tuple]) -> list[T]:
        """Return `function(data, *job)` for each job."""
        self._bar.total = self._bar.n + len(jobs)

        def counted(result: T) -> T:
            self._bar.update()
            return result

        if self._parallel is None:
            with setting(in_job, True):
                return in_threads(
                    lambda job: counted(function(self._data, *job)), jobs, worth_it=True
                )
        signals = stop_signals.get()
        calls = [delayed(_run_job)(function, signals, self._data, job) for job in jobs]
        return [counted(result) for result in self._parallel(calls)]

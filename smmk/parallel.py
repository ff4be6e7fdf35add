"""How work is spread: jobs through joblib, and slices of one job over threads."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

T = TypeVar("T")

_threads: ContextVar[int] = ContextVar("threads", default=1)
_in_job: ContextVar[bool] = ContextVar("in_job", default=False)
_stop_signals: ContextVar[tuple["_StopSignal", ...]] = ContextVar("stop_signals", default=())


class _StopSignal(threading.Event):
    """Tells worker threads that their caller has left. Other processes get a blank one."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _StopSignal, ()


class _SingleThreadedBlas:
    """Holds BLAS to one thread while any fit runs, whichever thread started it.

    That avoids oversubscription, and keeps sums in one order for every `n_jobs`.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


_single_threaded_blas = _SingleThreadedBlas()
_controller = cache(ThreadpoolController)
_cpu_count = cache(joblib.cpu_count)


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _nested() -> bool:
    """Whether this is already one of several parallel jobs, ours or the user's."""
    return _in_job.get() or bool(get_active_backend()[0].nesting_level)


@contextmanager
def using_cores(n_jobs: int | None) -> Iterator[None]:
    """Let the block use `n_jobs` threads, and stop them all if it is interrupted."""
    wanted = n_jobs or 1
    threads = max(1, _cpu_count() + 1 + wanted) if wanted < 0 else min(wanted, _cpu_count())
    signal = _StopSignal()
    with (
        _single_threaded_blas,
        _setting(_threads, 1 if _nested() else threads),
        _setting(_stop_signals, (*_stop_signals.get(), signal)),
    ):
        try:
            yield
        finally:
            signal.set()


def stop_if_interrupted() -> None:
    """End a worker thread whose caller got Ctrl-C or an error."""
    for signal in _stop_signals.get():
        if signal.is_set():
            raise InterruptedError


def in_threads(function: Callable[[Any], T], items: Sequence[Any], *, worth_it: bool) -> list[T]:
    """Map over the free threads. joblib's 10 ms of polling is too slow inside a sweep."""
    threads = min(_threads.get(), len(items))
    if threads <= 1 or not worth_it:
        return [function(item) for item in items]
    with _setting(_threads, _threads.get() // threads):
        contexts = [copy_context() for _ in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(lambda context, item: context.run(function, item), contexts, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_slices(function: Callable[[int, int], T], length: int, *, work: float) -> list[T]:
    """Call `function(start, stop)` on slices whose number depends on `work` alone."""
    count = min(8, length) if work > 2e6 else 1
    if count <= 1:
        return [function(0, length)]
    bounds = [(length * k // count, length * (k + 1) // count) for k in range(count)]
    return in_threads(lambda pair: function(*pair), bounds, worth_it=True)


def _run_job(
    function: Callable[..., T], signals: tuple[_StopSignal, ...], data: Any, arguments: tuple
) -> T:
    with _setting(_stop_signals, signals), _setting(_in_job, True), using_cores(1):
        return function(data, *arguments)


class Jobs:
    """Runs rounds of jobs on one data set through joblib, behind one progress bar."""

    def __init__(self, data: Any, n_jobs: int | None, verbose: int | None, title: str) -> None:
        self._data, self._n_jobs, self._verbose, self._title = data, n_jobs, verbose, title

    def __enter__(self) -> "Jobs":
        with ExitStack() as stack:
            backend, _ = get_active_backend()
            if type(backend).__name__ == "DaskDistributedBackend":
                # Left alone, joblib sends the data again in every round, and to one worker only.
                stack.enter_context(
                    joblib.parallel_config("dask", client=backend.client, scatter=[self._data])
                )
            nested = _nested()
            stack.enter_context(using_cores(self._n_jobs))
            self._parallel = stack.enter_context(
                joblib.Parallel(
                    1 if nested else self._n_jobs, prefer="threads", return_as="generator"
                )
            )
            # tqdm reads disable=None as "show in a terminal or notebook only".
            hidden = True if nested else None if self._verbose is None else not self._verbose
            delay = 0 if self._verbose else 2
            self._bar = stack.enter_context(
                tqdm(total=1, desc=self._title, disable=hidden, delay=delay, leave=False, miniters=1)
            )
            self._stack = stack.pop_all()
        self._done = 0
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def map(self, function: Callable[..., T], jobs: Iterable[tuple], later: int = 0) -> list[T]:
        """Return `function(data, *job)` for each job; about `later` more jobs will follow."""
        signals = _stop_signals.get()
        calls = [joblib.delayed(_run_job)(function, signals, self._data, job) for job in jobs]
        self._bar.total = self._done + len(calls) + later
        results = []
        for result in self._parallel(calls):
            results.append(result)
            self._done += 1
            self._bar.update()
        return results

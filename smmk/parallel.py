"""Threads within one fit: how many there are, and how they stop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_threads: ContextVar[int] = ContextVar("threads", default=1)
in_job: ContextVar[bool] = ContextVar("in_job", default=False)
stop_signals: ContextVar[tuple["StopSignal", ...]] = ContextVar("stop_signals", default=())


class StopSignal(threading.Event):
    """Tells worker threads that their caller has left. Other processes get a blank one."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return StopSignal, ()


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
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def is_nested() -> bool:
    """Whether this is already one of several parallel jobs, ours or the user's."""
    return in_job.get() or bool(get_active_backend()[0].nesting_level)


@contextmanager
def using_cores(n_jobs: int | None) -> Iterator[None]:
    """Let the block use `n_jobs` threads, and stop them all if it is interrupted."""
    wanted = n_jobs or 1
    threads = max(1, _cpu_count() + 1 + wanted) if wanted < 0 else min(wanted, _cpu_count())
    signal = StopSignal()
    with (
        _single_threaded_blas,
        setting(_threads, 1 if is_nested() else threads),
        setting(stop_signals, (*stop_signals.get(), signal)),
    ):
        try:
            yield
        finally:
            signal.set()


def stop_if_interrupted() -> None:
    """End a worker thread whose caller got Ctrl-C or an error."""
    for signal in stop_signals.get():
        if signal.is_set():
            raise InterruptedError


def in_threads(function: Callable[[Any], T], items: Sequence[Any], *, worth_it: bool) -> list[T]:
    """Map over the free threads. joblib's 10 ms of polling is too slow inside a sweep."""
    threads = min(_threads.get(), len(items))
    if threads <= 1 or not worth_it:
        return [function(item) for item in items]
    with setting(_threads, _threads.get() // threads):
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

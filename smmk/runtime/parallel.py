"""Threads within one fit: how many there are, and how they stop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import LibController, ThreadpoolController

WORK_PER_CALL = 3e8  # multiplications in compiled code between two chances for Ctrl-C
_WAIT_SECONDS = 0.05

_threads: ContextVar[int] = ContextVar("threads", default=1)
in_job: ContextVar[bool] = ContextVar("in_job", default=False)
stop_signals: ContextVar[tuple[StopSignal, ...]] = ContextVar("stop_signals", default=())


class StopSignal(threading.Event):
    """Tells worker threads that their caller has left. Other processes get a blank one."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return StopSignal, ()


def _set_threads(library: LibController, count: int) -> None:
    """Set a limit from any thread; threadpoolctl would heed only the first one that set it."""
    clear = getattr(library, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    library.set_num_threads(count)
    clear(force=True)


def _limit_is_shared(library: LibController) -> bool:
    """Whether threads share one limit. That varies with the build, the system and threadpoolctl."""
    before = library.num_threads
    try:
        _set_threads(library, 1)
        other = threading.Thread(target=_set_threads, args=(library, 2))
        other.start()
        other.join()
        return library.num_threads == 2
    finally:
        _set_threads(library, before)


@cache
def _blas_libraries() -> list[tuple[LibController, bool]]:
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [(library, _limit_is_shared(library)) for library in libraries]


class _BlasLimit:
    """Holds BLAS to one thread in every thread that works on a fit.

    That avoids oversubscription, and keeps sums in one order for every `n_jobs`. Each thread
    restores its own limits, and the last one to leave restores those that are shared.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._shared: dict[LibController, int] = {}

    @contextmanager
    def held(self) -> Iterator[None]:
        own: dict[LibController, int] = {}
        with self._lock:
            self._users += 1
        try:
            with self._lock:
                for library, is_shared in _blas_libraries():
                    originals = self._shared if is_shared else own
                    originals.setdefault(library, library.num_threads)
                    _set_threads(library, 1)
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    own.update(self._shared)
                    self._shared.clear()
                for library, count in own.items():
                    _set_threads(library, count)


_blas_limit = _BlasLimit()
_cpu_count = cache(joblib.cpu_count)


@contextmanager
def setting[T](variable: ContextVar[T], value: T) -> Iterator[None]:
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
        _blas_limit.held(),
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


def _result[T](future: Future[T]) -> T:
    """A Ctrl-C that comes just as a wait begins does not end it, so no wait is long."""
    while not future.done():
        wait([future], _WAIT_SECONDS)
    return future.result()


def in_threads[T](function: Callable[[Any], T], items: Sequence[Any], *, worth_it: bool) -> list[T]:
    """Map over the free threads. joblib's 10 ms of polling is too slow inside a sweep."""
    threads = min(_threads.get(), len(items))
    if threads <= 1 or not worth_it:
        return [function(item) for item in items]
    with setting(_threads, _threads.get() // threads):
        contexts = [copy_context() for _ in items]

    config = get_config()  # which scikit-learn keeps for each thread

    def run(context: Context, item: Any) -> T:
        with _blas_limit.held(), config_context(**config):
            return context.run(function, item)

    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(run, *job) for job in zip(contexts, items, strict=True)]
        return [_result(future) for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_slices[T](function: Callable[[int, int], T], length: int, *, work: float) -> list[T]:
    """Call `function(start, stop)` on slices whose number depends on `work` alone."""
    count = min(8, length) if work > 2e6 else 1
    if count <= 1:
        return [function(0, length)]
    bounds = [(length * k // count, length * (k + 1) // count) for k in range(count)]

    def run(pair: tuple[int, int]) -> T:
        stop_if_interrupted()
        return function(*pair)

    return in_threads(run, bounds, worth_it=True)

"""The array type used throughout, arrays in pieces, and the decorators that compile loops."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Array = NDArray[Any]

TINY = 1e-300  # added to a divisor that is zero only when what it divides is zero too
PIECE = 200_000  # values handled at a time, which stay in the cache and bound temporary memory

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def pieces(count: int, each: int, size: int = PIECE) -> list[slice]:
    """Slices that cover `count` items of `each` values, a piece at a time."""
    step = max(1, size // max(each, 1))
    return [slice(begin, begin + step) for begin in range(0, count, step)]


class _OptionalCache(FunctionCache):
    """numba's cache, except that a full disk or a damaged file costs only a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            self._drop_index()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # saving reads the index too
            # numba writes the index first, so it may now point at an older version's code.
            self._drop_index()

    def _drop_index(self) -> None:
        with suppress(OSError):
            os.remove(self._cache_file._index_path)


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # numba found no writable folder
        dispatcher._cache = _OptionalCache(function)  # where `cache=True` puts numba's own
    return dispatcher


def repeatable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled so that it rounds alike whether its caller is fresh or comes from the cache.

    A cached caller has its own copy of what it calls, with sums in another order. A Markov chain
    would turn that into another result for the same seed.
    """
    return compiled(function, forceinline=True)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile into each caller. Callers must share its file, or their cache goes stale."""
    return numba.njit(inline="always", **_OPTIONS)(function)

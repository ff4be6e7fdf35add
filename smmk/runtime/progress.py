"""Progress bars."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import RLock
from typing import Any

from tqdm import tqdm

from smmk.runtime.parallel import is_nested, setting

_fits_bar: ContextVar[tqdm | None] = ContextVar("fits_bar", default=None)


class _Bar(tqdm):
    """With a lock for threads alone. tqdm's own is a semaphore, which R would leak at exit."""


_Bar.set_lock(RLock())


def progress_bar(title: str, total: int, verbose: int | None) -> tqdm:
    """By default it appears after two seconds in a terminal or notebook, and never in a log."""
    options: dict[str, Any] = {"delay": 0 if verbose else 2, "leave": False, "miniters": 1}
    if is_nested() or not (verbose or verbose is None):
        options["disable"] = True
    elif verbose is None and not type(sys.stderr).__module__.startswith("ipykernel"):
        options["disable"] = None  # which tqdm reads as "unless this is a terminal"
    return _Bar(total=total, desc=title, **options)


@contextmanager
def counting_fits(total: int, verbose: int | None) -> Iterator[None]:
    """Show a bar that `count_fit` advances."""
    with progress_bar("Fitting", total, verbose) as bar, setting(_fits_bar, bar):
        yield


def count_fit() -> None:
    if (bar := _fits_bar.get()) is not None and bar.n < bar.total:
        bar.update()

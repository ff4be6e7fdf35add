"""Checks of single arguments. Each returns the value in its plain form."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

Reader = Callable[[Any, str], Any]


def whole(low: int, high: float = np.inf, why: str = "") -> Reader:
    def read(value: Any, name: str) -> int:
        number = (
            isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
        )
        if not number or not low <= value <= high:
            bound = f"of at least {low}" if high == np.inf else f"from {low} to {high:,}"
            raise ValueError(f"{name} must be a whole number {bound}{why}; got {value!r}.")
        return int(value)

    return read


def positive(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number; got {value!r}.")
    return float(value)


def fraction(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1; got {value!r}.")
    return float(value)


def one_of(*allowed: Any) -> Reader:
    def read(value: Any, name: str) -> Any:
        if not (value is None or np.isscalar(value)) or value not in allowed:
            raise ValueError(
                f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}."
            )
        return allowed[allowed.index(value)]

    return read

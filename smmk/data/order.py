"""Whether the rows or the columns of some matrices lie in an order, as times do."""

import numpy as np

from smmk.data.layout import AXES
from smmk.data.structure import probe_of
from smmk.runtime.arrays import TINY, Array

_PROBE = 48, 12, 128  # samples, channels and positions that show an order well enough
_SHORTEST = 7  # with fewer positions, too many shuffles keep the neighbours together
_LONG, _OBLONG = 24, 2  # an axis this long, and this many times the other, may be time regardless
_SHUFFLES = 40
_LAGS = (1, 2)  # an oscillation with a period of four shows nothing at the first
_RIVAL = 0.5  # of the stronger order; an image has two alike, and neighbouring sensors far less


def as_series(X: Array, along: str) -> Array:
    """View matrices as (n, channels, times), where time runs `along` the rows or the columns."""
    return X if along == "columns" else X.swapaxes(1, 2)


def _likeness(series: Array) -> float:
    """How alike, or how opposed, neighbours are. Squares keep samples from cancelling."""
    chance = -1 / series.shape[2]
    products = [np.einsum("ict,ict->i", series[..., lag:], series[..., :-lag]) for lag in _LAGS]
    return float(np.mean((np.array(products) / series.shape[1] - chance) ** 2))


def _excess(X: Array, along: str) -> float:
    """By how much the given order beats every shuffled one, or on a short axis the usual one."""
    series, (samples, channels, times) = as_series(X, along), _PROBE
    if series.shape[2] <= max(_LAGS):
        return -np.inf
    start = max(series.shape[2] - times, 0) // 2
    series = probe_of(series[:, :: -(-series.shape[1] // channels), start : start + times], samples)
    series = np.subtract(series, series[0], dtype=float, order="C")  # a constant entry is now zero
    series = (series - series.mean(axis=0)) / (series.std(axis=0) + TINY)
    series -= series.mean(axis=2, keepdims=True)
    series /= np.linalg.norm(series, axis=2, keepdims=True) + TINY
    rng = np.random.default_rng(0)
    shuffled = [_likeness(series[..., rng.permutation(series.shape[2])]) for _ in range(_SHUFFLES)]
    return _likeness(series) - float((np.mean if series.shape[2] < _SHORTEST else max)(shuffled))


def time_axes(X: Array) -> list[str]:
    """The axes that may be time, the likeliest first. Neighbouring sensors are related too, and
    white noise is not, so both order and length count."""
    length = dict(zip(AXES, X.shape[1:], strict=True))
    excess = {along: _excess(X, along) for along in AXES if length[along] >= _SHORTEST}
    ordered = sorted((along for along in excess if excess[along] > 0), key=lambda a: -excess[a])
    found = [
        along
        for along in ordered
        if excess[along] >= _RIVAL * excess[ordered[0]] or length[along] >= length[ordered[0]]
    ]
    longer, ratio = max(AXES, key=length.__getitem__), max(X.shape[1:]) / min(X.shape[1:])
    if length[longer] >= _LONG and ratio >= _OBLONG:
        found = [longer, *found] if ratio >= _OBLONG**2 else [*found, longer]
    return list(dict.fromkeys(found))


def likeliest_times(X: Array) -> list[str]:
    """The same; or if there is none, the longer axis, or else the nearer to being ordered."""
    length = dict(zip(AXES, X.shape[1:], strict=True))
    return time_axes(X) or [max(AXES[::-1], key=lambda along: (length[along], _excess(X, along)))]

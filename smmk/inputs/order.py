"""Whether the rows or the columns of some matrices lie in an order, as times do."""

import numpy as np

from smmk.runtime.arrays import TINY, Array

AXES = ("rows", "columns")

_PROBE = 48, 12, 128  # samples, channels and positions that show an order well enough
_SHORTEST = 7  # with fewer positions, too many shuffles keep the neighbours together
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
    """By how much the given order beats every shuffled one; not above zero if it does not."""
    series = as_series(X, along)
    if series.shape[2] < _SHORTEST:
        return -np.inf
    samples, channels, times = _PROBE
    start = max(series.shape[2] - times, 0) // 2
    series = series[:: -(-len(series) // samples), :: -(-series.shape[1] // channels)]
    series = np.ascontiguousarray(series[..., start : start + times], float)
    series = series - series[0]  # so that an entry which never varies is exactly zero
    series = (series - series.mean(axis=0)) / (series.std(axis=0) + TINY)
    series -= series.mean(axis=2, keepdims=True)
    series /= np.linalg.norm(series, axis=2, keepdims=True) + TINY
    rng = np.random.default_rng(0)
    shuffled = (series[..., rng.permutation(series.shape[2])] for _ in range(_SHUFFLES))
    return _likeness(series) - max(map(_likeness, shuffled))


def ordered_axes(X: Array) -> list[str]:
    """The axes along which neighbours are related, the plainest first."""
    excess = {along: _excess(X, along) for along in AXES}
    least = max(_RIVAL * max(excess.values()), 0)
    return sorted((along for along in AXES if excess[along] > least), key=lambda a: -excess[a])


def time_axis(X: Array) -> str:
    """The ordered axis; if there is none, the longer one, or else the nearer to being ordered."""
    excess = {along: _excess(X, along) for along in AXES}
    length = dict(zip(AXES, X.shape[1:], strict=True))
    return max(AXES[::-1], key=lambda along: (max(excess[along], 0), length[along], excess[along]))

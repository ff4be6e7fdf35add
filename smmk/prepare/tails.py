"""Fences beyond which a value is wild, however long the tail that leads up to them.

Each tail is continued from two of its quantiles as a log-normal one would be (Tukey's g
distributions). So the fence of normal values lies at about 8 standard deviations, and that of
skewed or heavy-tailed ones as much further out as their tails are longer.
"""

import numpy as np

from smmk.runtime.arrays import TINY, Array

LEAST_SAMPLES = 20  # with fewer, it is unclear what is usual

# Among the values on one side of the median: those that are 0.82 and twice 0.82 standard
# deviations out, if the values are normal. The second resists 5% of wild ones on that side.
_NEAR, _FAR = 0.59, 0.9
_STEPS = 8  # of 0.82 standard deviations, to the fence
_CAUTION = 2  # further steps of growth
_GAP = 3.0  # between neighbouring values, as a ratio of distances, if the tail is a normal one
_LEAST_IN_TAIL = 5
# The errors of a tail's first step and of its growth, as shares, if it held one value.
_STEP_ERROR, _GROWTH_ERROR = 3.0, 1.2


def fences(X: Array) -> Array:
    """(2, d1, d2): the low and the high fence of each entry, or NaN if too little is known."""
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(X, 0, -1), float))
    seen = np.count_nonzero(ordered == ordered, axis=-1)
    median = (_at(ordered, (seen - 1) // 2) + _at(ordered, seen // 2)) / 2
    counts = np.count_nonzero([ordered < median[..., None], ordered > median[..., None]], axis=-1)

    def distances(share: float) -> Array:
        """From the median to a quantile of each tail, which is never its last value."""
        inwards = np.maximum((1 - share) * (counts + 1) - 1, 1).astype(int)
        return np.abs([_at(ordered, inwards[0]), _at(ordered, seen - 1 - inwards[1])] - median)

    is_known = (counts >= _LEAST_IN_TAIL) & (len(X) >= LEAST_SAMPLES)
    roots = np.sqrt(np.maximum(counts, 1))
    near = np.where(is_known, distances(_NEAR), np.nan)
    growth = np.stack(
        list(map(_steadied, np.log(distances(_FAR) / near + TINY), roots, strict=True))
    )
    step, factor = near * (1 + _STEP_ERROR / roots), np.maximum(np.expm1(growth), 1)
    # Some tails, such as those of t distributions, end up longer than their start suggests.
    reach = step * sum(factor**k for k in range(_STEPS)) * factor**_CAUTION
    if X[0].size == 1 and is_known.any():
        beyond = np.abs(ordered - median[..., None]).ravel()
        tails = beyond[: counts[0, 0, 0]][::-1], beyond[seen[0, 0] - counts[1, 0, 0] : seen[0, 0]]
        gaps = [_before_gap(own, _GAP * f**2) for own, f in zip(tails, factor.flat, strict=True)]
        reach = np.minimum(reach, np.reshape(gaps, reach.shape))
    # A tail that is empty, as below the zeros of counts, is taken to be a normal one.
    reach = np.where(is_known, reach, _STEPS * step[::-1])
    return np.stack([median - reach[0], median + reach[1]])


def _before_gap(distances: Array, gap: float) -> float:
    """A lone variable has no others to steady its tails, so a clear gap ends them too."""
    outer = distances[int(_FAR * (len(distances) - 1)) :]
    (jumps,) = np.nonzero(outer[1:] > gap * outer[:-1])
    return float(gap * outer[jumps[0]]) if len(jumps) else np.inf


def _at(ordered: Array, places: Array) -> Array:
    return np.take_along_axis(ordered, places.clip(0, ordered.shape[-1] - 1)[..., None], -1)[..., 0]


def _steadied(growth: Array, roots: Array) -> Array:
    """One entry shows the length of its tail only roughly. So it gets that of its row or of its
    column, whichever is longer, unless its own is clearly longer still."""
    known, error = np.ma.masked_invalid(growth), _GROWTH_ERROR / roots
    choices = [growth * (1 - 2 * error)]
    for axis in (0, 1):
        middle = np.ma.median(known, axis=axis, keepdims=True).filled(np.nan)
        choices.append(middle * (1 + error / np.sqrt(known.count(axis, keepdims=True).clip(1))))
    return np.fmax.reduce(choices)

"""Fill values and typing errors: the odd value that is far beyond all the others."""

import warnings

import numpy as np

from smmk.inputs.structure import pieces, probe_of
from smmk.runtime.arrays import Array

_LEAST_SAMPLES = 20  # with fewer, it is unclear what is usual
_PROBE = 41  # samples from which each entry's centre and spread are taken
# Heavy tails leave gaps too. Among Cauchy values, one study in 10 has a gap like the first,
# and one in 100 like the second. Clipping y moves its mean, so there the bar is higher.
_GAP_IN_X = 10
_GAP_IN_Y = 100
_WILD_SHARE = 0.01


def without_wild_samples(X: Array, positions: Array, what: str) -> Array:
    """X, or a copy in which a few wild matrices are clipped to each entry's range in the others.

    One of them could set the penalty's scale and the loss of its fold. Clipping, unlike dropping,
    keeps its label and the side on which it lies. `positions` number the samples for the user.
    """
    if len(X) < _LEAST_SAMPLES:
        return X
    distances = _distances(X)
    order = np.argsort(-distances)[: max(2, int(_WILD_SHARE * len(X))) + 1]
    largest = distances[order]
    (gaps,) = np.nonzero((largest[:-1] > _GAP_IN_X * largest[1:]) & (largest[1:] > 0))
    if not len(gaps):
        return X
    wild = np.sort(order[: gaps[-1] + 1])
    clipped = X.copy()
    clipped[wild] = X[order[-1]]
    clipped[wild] = X[wild].clip(clipped.min(axis=0), clipped.max(axis=0))
    warnings.warn(
        f"{what} lies over {_GAP_IN_X} times further out in {len(wild)} sample(s), first sample "
        f"{positions[wild[0]]}, than in any other. That was taken for an error, and clipped to the "
        "range of the rest.",
        stacklevel=5,
    )
    return clipped


def _distances(X: Array) -> Array:
    """How far each matrix's most unusual entry is from its centre, in units of its spread."""
    probe = np.sort(probe_of(X, _PROBE).astype(float), axis=0)
    trimmed = len(probe) // 10
    centre, spread = probe[len(probe) // 2], probe[-1 - trimmed] - probe[trimmed]
    # An entry that is nearly always the same is measured like the widest of the others.
    spread[spread == 0] = spread.max() or 1.0
    return np.concatenate(
        [(np.abs(piece - centre) / spread).max(axis=(1, 2)) for piece in pieces(X)]
    )


def response_range(y: Array) -> tuple[float, float]:
    """The range that a regression's levels span: all of y, but for one wild value at either end.

    One value says nothing of E[y | X] around it, and this far out it would set every estimate.
    """
    values = np.sort(y)
    inner = values[1:-1]
    if len(np.unique(inner)) < _LEAST_SAMPLES:
        return float(values[0]), float(values[-1])
    reach = _GAP_IN_Y * (inner[-1] - inner[0])
    kept = values[(values >= inner[0] - reach) & (values <= inner[-1] + reach)]
    for position in np.flatnonzero((y < kept[0]) | (y > kept[-1])):
        warnings.warn(
            f"y is {y[position]:.4g} in sample {position}, but otherwise lies between "
            f"{kept[0]:.4g} and {kept[-1]:.4g}. It was taken for an error, and clipped.",
            stacklevel=5,
        )
    return float(kept[0]), float(kept[-1])

"""Fill values and typing errors: the odd value that is far beyond all the others."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from smmk.data.structure import probe_of
from smmk.prepare.steps import Step, prepared
from smmk.runtime.arrays import Array, pieces

_LEAST_SAMPLES = 20  # with fewer, it is unclear what is usual
_PROBE = 41  # samples from which each entry's centre and spread are taken
_GAP = 10  # among Cauchy values, one study in ten has such a gap
_WILD_SHARE = 0.01


@dataclass(frozen=True)
class Bounds(Step):
    """If a few matrices are wild, each entry is clipped to its range in the others.

    One of them could set the penalty's scale and the loss of its fold. Clipping, unlike dropping,
    keeps its label and the side on which it lies.
    """

    ends: Array | None  # (2, d1, d2)
    wild: Array  # the positions of those matrices

    @classmethod
    def learn(cls, X: Array, symmetric: bool) -> Self:
        distances = _distances(X)
        order = np.argsort(-distances)[: max(2, int(_WILD_SHARE * len(X))) + 1]
        largest = distances[order]
        (gaps,) = np.nonzero((largest[:-1] > _GAP * largest[1:]) & (largest[1:] > 0))
        if len(X) < _LEAST_SAMPLES or not len(gaps):
            return cls(None, np.empty(0, int))
        wild = np.sort(order[: gaps[-1] + 1])
        rest = np.delete(X, wild, axis=0)
        return cls(np.stack([rest.min(axis=0), rest.max(axis=0)]), wild)

    def changes(self, X: Array) -> bool:
        return self.ends is not None

    def apply(self, X: Array) -> Array:
        assert self.ends is not None
        return X.clip(*self.ends)

    def warn(self, positions: Array, what: str) -> None:
        """`positions` number the samples for the user."""
        if len(self.wild):
            warnings.warn(
                f"{what} lies over {_GAP} times further out in {len(self.wild)} sample(s), first "
                f"sample {positions[self.wild[0]]}, than in any other. That was taken for an "
                "error, and clipped to the range of the rest.",
                stacklevel=5,
            )


def without_wild_samples(column: Array, positions: Array, what: str) -> Array:
    bounds = Bounds.learn(column, False)
    bounds.warn(positions, what)
    return prepared([bounds], column)


def _distances(X: Array) -> Array:
    """How far each matrix's most unusual entry is from its centre, in units of its spread."""
    probe = np.sort(probe_of(X, _PROBE).astype(float), axis=0)
    trimmed = len(probe) // 10
    centre, spread = probe[len(probe) // 2], probe[-1 - trimmed] - probe[trimmed]
    # An entry that is nearly always the same is measured like the widest of the others.
    spread[spread == 0] = spread.max() or 1.0
    return np.concatenate(
        [(np.abs(X[rows] - centre) / spread).max(axis=(1, 2)) for rows in pieces(len(X), X[0].size)]
    )

"""What one pass over the data says of which structures in B are worth a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import dct

from smmk.data.covariates import whitened
from smmk.data.structure import probe_of
from smmk.fit.coordinates import CONSTANT, entry_variances
from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array, pieces

_PROBE = 100  # samples that show an entry's variance to within a fifth
_UNEVEN = 3  # times by which variances must differ before standardising can matter
_SCATTERED = 0.1  # the least share of the evidence that must lie in outstanding entries
_MANY, _OVER_LOW_RANK = 1000, 0.9  # from so many samples, this share of what rank 2 holds too
_LOWEST_CUTOFF = 2


def has_uneven_spreads(X: Array) -> bool:
    variances = probe_of(X, _PROBE).var(axis=0, dtype=float)
    varying = variances[variances > CONSTANT * variances.max()]
    if not varying.size:
        return False
    low, high = np.quantile(varying, [0.1, 0.9])
    return bool(max(high, varying.mean()) > _UNEVEN * low)


@dataclass(frozen=True, eq=False)
class ScoreStatistics:
    sample: Sample
    shape: tuple[int, int]
    symmetric: bool

    @cached_property
    def z(self) -> Array:
        """(outputs, d1, d2): each entry's score statistic, which on noise is standard normal."""
        X, free = self.sample.inputs, whitened(self.sample.covariates)[0]
        roots = np.sqrt(self.sample.weights)[:, None]
        effects = np.linalg.lstsq(roots * free, roots * self.sample.targets)[0]
        pulls = roots**2 * (self.sample.targets - free @ effects)
        pulls /= np.linalg.norm(pulls, axis=0) + TINY
        total = sum(
            np.tensordot(pulls[rows].T, np.subtract(X[rows], X[0], dtype=float), 1)
            for rows in pieces(len(X), X[0].size)
        )
        variances = entry_variances(X)
        return total / np.sqrt(np.where(variances > CONSTANT * variances.max(), variances, np.inf))

    @property
    def has_scattered_entries(self) -> bool:
        """Whether some entries stand out from noise, and carry much of the evidence."""
        squares = self.z.ravel() ** 2
        outstanding = squares[squares > 2 * np.log(len(squares))]
        rival = _SCATTERED * max(squares.sum() - len(squares), 0)
        if len(self.sample) >= _MANY:  # then the largest entries of any B stand out
            values = np.linalg.svd(self.z, compute_uv=False)[:, :2]
            beyond_noise = (values**2 - np.sqrt(self.shape).sum() ** 2).clip(0)
            rival = max(rival, _OVER_LOW_RANK * beyond_noise.sum())
        return bool(outstanding.sum() > rival)

    def smoothness(self, axis: int) -> dict[int, float]:
        """For each cutoff, by how much the frequencies below it exceed noise and the highest ones.

        The unit is that of a singular value, in which noise seldom exceeds its edge by 1.
        """
        spectrum = dct(self.z.swapaxes(axis + 1, 2), norm="ortho").reshape(-1, self.shape[axis])
        level = max(np.sqrt(np.mean(spectrum**2)), TINY)
        excess: dict[int, float] = {}
        cutoff = _LOWEST_CUTOFF
        while not excess or 2 * cutoff <= self.shape[axis]:
            edge = np.sqrt(len(spectrum)) + np.sqrt(cutoff)
            low, high = (
                np.linalg.norm(part, 2) for part in (spectrum[:, :cutoff], spectrum[:, -cutoff:])
            )
            excess[cutoff] = float(low / level - max(edge, high / level))
            cutoff *= 2
        return excess

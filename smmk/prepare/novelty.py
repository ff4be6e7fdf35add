"""Whether a new matrix is like the training ones at all, and if not, what may be the cause."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmk.data.structure import probe_of
from smmk.prepare.bounds import Bounds
from smmk.prepare.filling import Imputer
from smmk.runtime.arrays import TINY, Array, pieces

_PROBE_VALUES, _LEAST_PROBE, _MOST_PROBE = 1e5, 20, 200  # of the samples that show what is usual
_LEAST_SAMPLES = 20
_MARGIN = 0.5  # of the usual range of log distances, by which it is widened at each end
_LEAST_MARGIN = np.log(1.5)
_CHANCE = 3.0  # standard deviations of a log distance that rests on few entries
_FADING = np.log(1.5)  # of the log distance, over which the trust falls to zero
_MOST_BOUNDED = 1 / 4  # of a matrix's non-zero values, plus two
_FAINT = 0.02  # of the faintest training matrix; among sparse counts, no distance shows that
_OTHER_UNITS = 1.5  # times the usual size


@dataclass(frozen=True)
class Novelty:
    """A matrix's distance is its mean square under the normal model that fills the holes. Other
    units or a shuffled order make that too large; zeros or smaller units may make it too small."""

    usual: Array  # the least and the greatest log distance
    size: float  # the typical size of a matrix's values
    least_peak: float  # the least that a matrix's largest value was

    @classmethod
    def learn(cls, given: Array, prepared: Array, imputer: Imputer) -> Self | None:
        """Of the training matrices, before and after all the steps but the filling."""
        if len(given) < _LEAST_SAMPLES:
            return None
        count = int(np.clip(_PROBE_VALUES / given[0].size, _LEAST_PROBE, _MOST_PROBE))
        order = np.random.default_rng(1).permutation(len(given))
        # The model's own samples lie nearer than new ones would, so some are held out of a second.
        held, rest = np.split(order, [min(count, len(given) // 2)])
        other = imputer.relearn(prepared[rest[: _MOST_PROBE // 2]])
        found = [model.distances(prepared[held])[0] for model in (imputer, other)]
        logs = np.log(np.concatenate(found)[np.concatenate(found) > 0])
        if not len(logs):
            return None
        margin = max(_MARGIN * np.ptp(logs), _LEAST_MARGIN)
        size = np.median(_sizes(probe_of(given, count)))
        peak = float(np.nanmin(_peaks(given)))
        return cls(np.array([logs.min() - margin, logs.max() + margin]), float(size), peak)

    def trust(
        self, given: Array, prepared: Array, imputer: Imputer, bounds: Bounds | None
    ) -> Array:
        """(n,): from 1 for a usual matrix to 0 for one that is unlike them all."""
        distances, counts = imputer.distances(prepared)
        logs, chance = np.log(distances + TINY), np.sqrt(2 / np.maximum(counts, 1))
        # Few entries can come arbitrarily near to their means, but not go far from them.
        low = self.usual[0] - _CHANCE * chance * (1 + (_CHANCE * chance) ** 2)
        high = self.usual[1] + np.log1p(_CHANCE * chance)
        beyond = np.where(counts > _CHANCE**2, np.maximum(low - logs, logs - high), 0)
        trust = (1 - beyond / _FADING).clip(0, 1)
        trust[(counts > _CHANCE**2) & (_peaks(given) < _FAINT * self.least_peak)] = 0
        if bounds is None or not bounds.changes(given):
            return trust
        for rows in pieces(len(given), given[0].size):
            own = np.where(bounds.coded(given[rows]), np.nan, given[rows])
            values, bounded = (
                mask.sum(axis=(1, 2)) for mask in (abs(own) > 0, bounds.changed(own))
            )
            trust[rows] *= bounded <= 2 + _MOST_BOUNDED * values
        return trust

    def cause(self, matrix: Array) -> str:
        """The likely reason why this matrix is unusual."""
        values = matrix[~np.isnan(matrix)]
        if values.min() == values.max():
            return f"all its values are {values[0]:g}. If they are missing, make them NaN"
        ratio = _sizes(matrix[None])[0] / (self.size + TINY)
        if max(ratio, 1 / ratio) > _OTHER_UNITS:
            return f"its values are about {ratio:.2g} times the usual size. Check their units"
        return (
            "its values have the usual size but not the usual pattern. Check the order of its rows "
            "and columns, and each one's units"
        )


def _peaks(X: Array) -> Array:
    flat = X.reshape(len(X), -1)
    return np.fmax(np.fmax.reduce(flat, axis=1), -1.0 * np.fmin.reduce(flat, axis=1))


def _sizes(X: Array) -> Array:
    """The median size of each matrix's non-zero values."""
    sizes = np.abs(X.reshape(len(X), -1).astype(float))
    return np.ma.median(np.ma.masked_where(~(sizes > 0), sizes), axis=1).filled(0)

"""Each variable's observed values, pooled over time. No hole is filled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smmk.data.order import as_series
from smmk.data.structure import probe_of
from smmk.prepare.scales import quantile_table
from smmk.runtime.arrays import Array, pieces
from smmk.runtime.parallel import in_threads

RAMPS = 7  # straight pieces of a variable's curve, each over an equal share of its values
FADING = 12  # times by which a series is longer than the memory of its recent mean

_PROBE_VALUES, _LEAST_PROBE = 2e6, 200  # values and samples from which the constants are taken
_RANK_SD = 12**-0.5  # to which the counts are scaled


@dataclass(frozen=True)
class Panel:
    """Its one vector has, for each variable and weighting of time, the means of ramps of the rank.

    With a single ramp, that is the mean rank. A variable without values gets the usual means.
    """

    along: str
    tables: Array  # (variables, 2, knots), from values to ranks
    weights: Array  # (times, weightings)
    usual: Array  # (variables, weightings, ramps)
    count_scales: Array | None  # (variables, weightings), if the numbers of values count

    @classmethod
    def learn(cls, X: Array, along: str, ramps: int, memory: float | None, counts: bool) -> Self:
        """A value loses a factor of e in weight with each `memory` steps back from the end."""
        series = as_series(probe_of(X, max(int(_PROBE_VALUES / X[0].size), _LEAST_PROBE)), along)
        values = (own[own == own].astype(float) for own in series.swapaxes(0, 1))
        tables = np.array(
            [quantile_table(np.sort(own) if len(own) else np.zeros(1)) for own in values]
        )
        ages = np.arange(series.shape[2])[::-1]
        rates = [0] if memory is None else [0, 1 / memory]
        weights = np.exp(-np.outer(ages, rates).clip(0, 60)).astype(np.float32)
        view = cls(along, tables, weights, np.zeros((len(tables), len(rates), ramps)), None)
        means, totals = view._pooled(series)
        usual = means.sum(axis=0) / np.maximum((totals > 0).sum(axis=0), 1)[..., None]
        spreads = np.log1p(totals).std(axis=0, dtype=float)
        scales = np.sqrt(ramps) * _RANK_SD / np.where(spreads > 1e-5, spreads, np.inf)
        return replace(view, usual=usual, count_scales=scales if counts else None)

    @property
    def size(self) -> int:
        return self.usual.size

    def _pooled(self, series: Array) -> tuple[Array, Array]:
        """The weighted means, and the total weight of the values in each."""
        ranks, ramps = np.empty(series.shape, np.float32), self.usual.shape[2]
        for variable, table in enumerate(self.tables):
            ranks[:, variable] = np.interp(series[:, variable], *table)
        seen = ~np.isnan(series)
        steps = np.where(seen, ranks * ramps, 0).reshape(-1, len(self.weights))
        totals = seen.astype(np.float32) @ self.weights
        sums = np.stack([(steps - k).clip(0, 1) @ self.weights for k in range(ramps)], axis=2)
        sums = sums.reshape(*totals.shape, ramps)
        return sums / np.where(totals > 0, totals, 1)[..., None], totals

    def __call__(self, X: Array) -> Array:
        def pool(samples: slice) -> Array:
            means, totals = self._pooled(as_series(X[samples], self.along))
            parts = [np.where(totals[..., None] > 0, means, self.usual)]
            if self.count_scales is not None:
                parts.append((np.log1p(totals) * self.count_scales)[..., None])
            return np.concatenate(parts, axis=3).reshape(len(means), 1, -1)

        return np.concatenate(in_threads(pool, pieces(len(X), X[0].size // 5), worth_it=True))

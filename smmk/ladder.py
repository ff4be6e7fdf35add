"""From the margins of a ladder of classifiers to a probability."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from smmk.arrays import Array, compiled

RULES = ("count", "wang_shen_liu", "interpolate")


@compiled
def _crossings(margins: Array, offsets: Array, count: Array, above: Array, below: Array) -> None:
    """For each sample: how many margins are positive, and the two that lie nearest to zero."""
    for i in range(len(margins)):
        positive, least, greatest = 0, np.inf, -np.inf
        for h in range(len(offsets)):
            margin = margins[i, h] + offsets[h]
            positive += margin > 0
            least = min(least, margin if margin > 0 else np.inf)
            greatest = max(greatest, -np.inf if margin > 0 else margin)
        count[i], above[i], below[i] = positive, least, greatest


@dataclass(frozen=True)
class Ladder:
    """Level h has the margin (channels @ mixing)[h] + offsets[h]; no mixing is the identity.

    Beyond the first and last level, interpolation goes on in logit units at `tail_slopes`,
    and comes no closer than `floor` to 0 or 1.
    """

    levels: Array
    mixing: Array | None
    offsets: Array
    rule: str
    floor: float
    tail_slopes: tuple[float, float] = (1.0, 1.0)

    def mix(self, channels: Array) -> Array:
        return channels if self.mixing is None else channels @ self.mixing

    def margins(self, channels: Array) -> Array:
        return self.mix(channels) + self.offsets

    def predict(self, channels: Array) -> Array:
        edges = np.concatenate([[0.0], self.levels, [1.0]])
        if self.rule == "wang_shen_liu":
            positive = self.margins(channels) > 0
            last = np.where(positive, self.levels, 0).max(axis=1)
            return (last + np.where(positive, 1, self.levels).min(axis=1)) / 2
        count, above, below = self._crossings(channels)
        if self.rule == "count":
            return ((edges[:-1] + edges[1:]) / 2)[count]
        with np.errstate(invalid="ignore"):  # in the tails, which are overwritten below
            estimate = edges[count] + np.diff(edges)[count] * (above / (above - below))
        under, over = count == 0, count == len(self.levels)
        estimate[under] = self._tail(edges[1], self.tail_slopes[0] * below[under])
        estimate[over] = 1 - self._tail(1 - edges[-2], -self.tail_slopes[1] * above[over])
        return estimate

    def in_logit_units(self, channels: Array) -> tuple["Ladder", float]:
        """The same ladder for channels times a factor, which makes the first about a log odds."""
        p, score = self.predict(channels), channels[:, 0]
        moments = np.cov(score, logit(p), aweights=p * (1 - p), bias=True)
        factor = float(moments[0, 1] / moments[0, 0]) if moments[0, 1] > 0 else 1.0
        slopes = self.tail_slopes[0] / factor, self.tail_slopes[1] / factor
        return replace(self, offsets=self.offsets * factor, tail_slopes=slopes), factor

    def with_mean(self, channels: Array, weights: Array, mean: float) -> "Ladder":
        """Move all the levels' margins together, until the estimates have the given mean."""

        def moved(shift: float) -> "Ladder":
            return replace(self, offsets=self.offsets + shift)

        def excess(shift: float) -> float:
            return float(np.average(moved(shift).predict(channels), weights=weights)) - mean

        reach = float(np.abs(self.mix(channels)).max() + np.abs(self.offsets).max())
        if excess(-reach) * excess(reach) >= 0:  # a coarse ladder cannot reach every mean
            return self
        return moved(brentq(excess, -reach, reach, xtol=1e-12 * reach))

    def _crossings(self, channels: Array) -> tuple[Array, Array, Array]:
        n = len(channels)
        if self.mixing is not None and len(self.mixing) == 1:  # one score, ordered thresholds
            thresholds = np.concatenate([[-np.inf], -self.offsets, [np.inf]])
            count = np.searchsorted(thresholds[1:-1], channels[:, 0])
            return count, channels[:, 0] - thresholds[count], channels[:, 0] - thresholds[count + 1]
        count, above, below = np.empty(n, np.intp), np.empty(n), np.empty(n)
        _crossings(
            np.ascontiguousarray(self.mix(channels), float), self.offsets, count, above, below
        )
        return count, above, below

    def _tail(self, level: float, logits: Array) -> Array:
        floor = min(self.floor, level / 10)
        return floor + (1 - floor / level) * expit(logit(level) + logits)

"""From the margins of a ladder of classifiers to a probability."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from smmk.runtime.arrays import Array, compiled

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
    """Level h has the margin (scores @ mixing)[h] + offsets[h]; no mixing is the identity.

    Beyond the first and last level, interpolation goes on in logit units at `tail_slopes`,
    and comes no closer than `floor` to 0 or 1. A `fine` ladder on the same scores predicts instead.
    """

    levels: Array
    mixing: Array | None
    offsets: Array
    rule: str
    floor: float
    tail_slopes: tuple[float, float] = (1.0, 1.0)
    fine: Ladder | None = None

    @property
    def is_tilted(self) -> bool:
        return self.mixing is not None and len(self.mixing) > 1

    def mix(self, scores: Array) -> Array:
        return scores if self.mixing is None else scores @ self.mixing

    def margins(self, scores: Array) -> Array:
        return self.mix(scores) + self.offsets

    def predict(self, scores: Array) -> Array:
        if self.fine is not None:
            return self.fine.predict(scores)
        edges = np.concatenate([[0.0], self.levels, [1.0]])
        if self.rule == "wang_shen_liu":
            positive = self.margins(scores) > 0
            last = np.where(positive, self.levels, 0).max(axis=1)
            return (last + np.where(positive, 1, self.levels).min(axis=1)) / 2
        count, above, below = self._crossings(scores)
        if self.rule == "count":
            return ((edges[:-1] + edges[1:]) / 2)[count]
        with np.errstate(invalid="ignore"):  # in the tails, which are overwritten below
            estimate = edges[count] + np.diff(edges)[count] * (above / (above - below))
        under, over = count == 0, count == len(self.levels)
        estimate[under] = self._tail(edges[1], self.tail_slopes[0] * below[under])
        estimate[over] = 1 - self._tail(1 - edges[-2], -self.tail_slopes[1] * above[over])
        return estimate

    def with_mean(self, scores: Array, weights: Array, mean: float) -> Ladder:
        """Move all the levels' margins together, until the estimates have the given mean."""

        def moved(shift: float) -> Ladder:
            return replace(self, offsets=self.offsets + shift)

        def excess(shift: float) -> float:
            return float(np.average(moved(shift).predict(scores), weights=weights)) - mean

        reach = float(np.abs(self.mix(scores)).max() + np.abs(self.offsets).max())
        if excess(-reach) * excess(reach) >= 0:  # a coarse ladder cannot reach every mean
            return self
        return moved(brentq(excess, -reach, reach, xtol=1e-12 * reach))

    def _crossings(self, scores: Array) -> tuple[Array, Array, Array]:
        n = len(scores)
        if self.mixing is not None and len(self.mixing) == 1:  # one score, ordered thresholds
            thresholds = np.concatenate([[-np.inf], -self.offsets, [np.inf]])
            count = np.searchsorted(thresholds[1:-1], scores[:, 0])
            return count, scores[:, 0] - thresholds[count], scores[:, 0] - thresholds[count + 1]
        count, above, below = np.empty(n, np.intp), np.empty(n), np.empty(n)
        _crossings(np.ascontiguousarray(self.mix(scores), float), self.offsets, count, above, below)
        return count, above, below

    def _tail(self, level: float, logits: Array) -> Array:
        floor = min(self.floor, level / 10)
        return floor + (1 - floor / level) * expit(logit(level) + logits)


def against_the_rest(scores: list[Array]) -> list[Array]:
    """From the (n, 1) scores of a softmax to each class's log odds against all the others."""
    stacked = np.stack(scores)
    stacked -= stacked.max(axis=0)
    odds = np.exp(np.maximum(stacked, -700))  # which keeps every sum above zero
    return list(stacked - np.log(np.tensordot(1 - np.eye(len(scores)), odds, 1)))


def respond(ladders: Sequence[Ladder | None], scores: list[Array]) -> Array:
    """(n, outputs): each ladder's estimate, scaled to sum to one; with no ladder, the score."""
    pairs = zip(ladders, scores, strict=True)
    values = np.array([s[:, 0] if ladder is None else ladder.predict(s) for ladder, s in pairs])
    if len(values) > 1 and ladders[0] is not None:
        values /= values.sum(axis=0)
    return values.T

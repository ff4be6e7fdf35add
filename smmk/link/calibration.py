"""What the search asks of a calibration, and the two that learn nothing from held-out scores."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from smmk.link.held_out import HeldOut
from smmk.link.ladder import Ladder, respond
from smmk.runtime.arrays import Array

_COARSE_H = 20  # a class is rare if its share lies outside the levels of such a ladder
_FLOOR_OF_A_STEP = 0.01  # how near to 0 or 1 the published ladder's tails may come


@dataclass(frozen=True)
class Calibrated:
    """How weighted scores become predictions. `free`, if any, replaces the covariates' effects."""

    weights: Array  # (models, outputs)
    ladders: list[Ladder | None]  # one for each output
    free: Array | None = None  # (outputs, 1 + covariates)
    joint: bool = False  # whether the outputs are the log odds of one softmax


@dataclass(frozen=True)
class Predicted:
    """(n, outputs) predictions for each H, and the probability that the link is not logistic."""

    by_H: dict[int, Array]
    bent: float = 0.0


@dataclass(frozen=True, eq=False)
class Calibration:
    """Works on scores of shape (n, outputs, width). On its own, it leaves them as they are."""

    held_out: HeldOut
    rule: str
    given_H: list[int] | None

    averages: ClassVar[bool] = True  # whether the scores of several models may be added
    learns: ClassVar[bool] = False  # whether it needs held-out scores even if nothing is tuned

    def sizes(self) -> list[int]:
        """The values of H to score, the finest last."""
        return [0]

    def levels(self, sizes: list[int]) -> Array:
        """The levels that a candidate must fit one by one."""
        return np.empty(0)

    def predict(self, path: list[Array], sizes: list[int]) -> list[Predicted]:
        """The held-out predictions of each of several models."""
        return [Predicted({0: scores[:, :, 0]}) for scores in path]

    def finish(self, scores: list[Array], shares: Array, H: int, trust: float) -> Calibrated:
        """For the sum of the scores, each in proportion to its share of the predictions.

        `trust` runs from 0, if they may be noise, to 1.
        """
        weights = shares / [spread_of(part) for part in scores] if len(shares) > 1 else shares
        outputs = self.held_out.training.n_outputs
        return Calibrated(np.outer(weights / weights.sum(), np.ones(outputs)), [None] * outputs)

    @property
    def rare(self) -> bool:
        training = self.held_out.training
        levels = training.response.levels(training, _COARSE_H)
        return training.means.min() < levels[0] or training.means.max() > levels[-1]


def spread_of(scores: Array) -> float:
    return float(scores[:, :, 0].std(axis=0).mean()) or 1.0


class PublishedLadder(Calibration):
    """A score for each level, whose signs are counted."""

    averages = False

    def sizes(self) -> list[int]:
        return sorted(self.given_H or ([10, 20, 100] if self.rare else [5, 10, 20]))

    def _ladder(self, H: int) -> Ladder:
        levels = self.held_out.training.response.levels(self.held_out.training, H)
        return Ladder(levels, None, np.zeros(H - 1), self.rule, _FLOOR_OF_A_STEP / H)

    def levels(self, sizes: list[int]) -> Array:
        """One fine ladder holds the levels of all the coarser ones."""
        if len(sizes) == 1:
            return self._ladder(sizes[0]).levels
        return np.unique(np.concatenate([self._ladder(H).levels for H in sizes]).round(12))

    def predict(self, path: list[Array], sizes: list[int]) -> list[Predicted]:
        fitted = self.levels(self.sizes())
        found = [Predicted({}) for _ in path]
        for H in sizes:
            ladder = self._ladder(H)
            columns = np.abs(fitted - ladder.levels[:, None]).argmin(axis=1)
            for scores, predicted in zip(path, found, strict=True):
                by_output = list(scores[:, :, columns].swapaxes(0, 1))
                predicted.by_H[H] = respond([ladder] * len(by_output), by_output)
        return found

    def finish(self, scores: list[Array], shares: Array, H: int, trust: float) -> Calibrated:
        outputs = self.held_out.training.n_outputs
        return Calibrated(np.ones((1, outputs)), [self._ladder(H)] * outputs)

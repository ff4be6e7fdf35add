"""How a candidate did on the folds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smmk.fitting.setting import Setting
from smmk.runtime.arrays import Array

Path = tuple[float, ...]  # penalty weights, from large to small

_ENOUGH_TO_CLIP = 20  # samples; with fewer, it is unclear what is usual


@dataclass(frozen=True)
class FoldLosses:
    """The loss in each fold, and the folds' shares of the held-out weight."""

    losses: Array
    shares: Array

    @property
    def mean(self) -> float:
        return float(self.shares @ self.losses)

    @property
    def error(self) -> float:
        """The standard error over folds, as in glmnet."""
        spread = self.shares @ (self.losses - self.mean) ** 2
        return float(np.sqrt(spread / max(len(self.losses) - 1, 1)))

    def minus(self, other: "FoldLosses") -> "FoldLosses":
        return FoldLosses(self.losses - other.losses, self.shares)


def best_H(by_H: dict[int, FoldLosses]) -> int:
    return min(by_H, key=lambda H: (by_H[H].mean, H))


@dataclass(eq=False)
class Result:
    """A candidate at the last penalty of `path`, having been warm-started from the others."""

    candidate: Any
    path: Path
    by_fold: list[Array] = field(default_factory=list)  # held-out scores, (n, outputs, width)
    by_H: dict[int, FoldLosses] = field(default_factory=dict)
    is_bent: bool = False  # whether its link is probably not logistic

    @property
    def setting(self) -> Setting:
        return self.candidate.setting

    @property
    def lam(self) -> float:
        return self.path[-1]

    @property
    def scores(self) -> Array:
        """The odd wild one is clipped, or it alone would set the slope of a calibration."""
        scores = np.concatenate(self.by_fold, dtype=float)
        if len(scores) < _ENOUGH_TO_CLIP:
            return scores
        low, high = np.partition(scores, [1, -2], axis=0)[[1, -2]]
        return scores.clip(low - (high - low) / 2, high + (high - low) / 2)

    @property
    def losses(self) -> FoldLosses:
        return self.by_H[best_H(self.by_H)]

    @property
    def loss(self) -> float:
        return self.losses.mean

    def is_close_to(self, leader: "Result", allowance: float = 0.0) -> bool:
        behind = self.losses.minus(leader.losses)
        return behind.mean <= allowance + behind.error


def best_of(results: list[Result]) -> Result:
    return min(results, key=lambda result: result.loss)

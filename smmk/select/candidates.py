"""A candidate, and how it did on the folds."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from smmk.fit.base_model import BaseModel, Path
from smmk.fit.engines import Alternating, Batched, Engine, LevelByLevel, OnKernelTable
from smmk.fit.setting import Setting
from smmk.fit.turning import Turning
from smmk.link.calibration import Calibration, PublishedLadder
from smmk.link.learnt import LearntLink
from smmk.link.turning import TurningLink
from smmk.runtime.arrays import Array

# Each value of `directions` has its way from scores to predictions. The simplest come first.
CALIBRATIONS: dict[str, type[Calibration]] = {
    "single": Calibration,
    "shared": LearntLink,
    "turning": TurningLink,
    "separate": PublishedLadder,
}
ENGINES = {e.name: e for e in (Batched, OnKernelTable, Alternating, Turning, LevelByLevel)}


@dataclass(frozen=True)
class Candidate:
    """A structure, and the engine that fits it."""

    setting: Setting
    directions: str
    engine: type[Engine]

    @classmethod
    def of(cls, base: BaseModel) -> Self:
        """The one that made a fitted model."""
        return cls(base.setting, base.directions, ENGINES[base.engine])

    @property
    def fitter(self) -> Engine:
        return self.engine(self.setting, self.directions)

    @property
    def calibration(self) -> type[Calibration]:
        return CALIBRATIONS[self.directions]

    @property
    def kind(self) -> str:
        """Its name in `cv_results_`."""
        usual = self.directions if self.engine is Alternating else self.engine.name
        return self.setting.form.name or usual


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

    def minus(self, other: FoldLosses) -> FoldLosses:
        return FoldLosses(self.losses - other.losses, self.shares)


def best_H(by_H: dict[int, FoldLosses]) -> int:
    return min(by_H, key=lambda H: (by_H[H].mean, H))


@dataclass(eq=False)
class Result:
    """A candidate at the last penalty of `path`, having been warm-started from the others."""

    candidate: Candidate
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
        return np.concatenate(self.by_fold, dtype=float)

    @property
    def losses(self) -> FoldLosses:
        return self.by_H[best_H(self.by_H)]

    @property
    def loss(self) -> float:
        return self.losses.mean

    def is_close_to(self, leader: Result, allowance: float = 0.0) -> bool:
        behind = self.losses.minus(leader.losses)
        return behind.mean <= allowance + behind.error


def best_of(results: list[Result]) -> Result:
    return min(results, key=lambda result: result.loss)

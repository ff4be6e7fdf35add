"""The published ladder: a classifier of its own for each level."""

from collections.abc import Iterator

import numpy as np

from smmk.calibration.base import PublishedLadder
from smmk.candidates.base import Candidate, Proposal, best_with_ridge, margin_loss
from smmk.candidates.results import Path, Result
from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting.base_model import BaseModel
from smmk.fitting.designs.base import Task
from smmk.fitting.training import level_task
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array


class Separate(Candidate):
    name = directions = "separate"
    calibration = PublishedLadder
    opens_search = follows_path = False

    @classmethod
    def first_losses(cls, work: Workload) -> list[str]:
        return ["logistic", margin_loss(work)]

    @classmethod
    def variants(cls, work: Workload, bests: list[Result]) -> Iterator[Proposal]:
        """On matrices it all but never won. On entries it follows a truth of high rank."""
        if work.space.of_entries and work.grid.directions is None:
            like = best_with_ridge(bests)
            for loss in work.grid.loss or [margin_loss(work)]:
                yield Proposal(cls(like.setting).varied(loss=loss), 1, 1, like)

    def is_valid(self, work: Workload) -> bool:
        return super().is_valid(work) and self.setting.loss != "adaptive"

    def tasks(self, sample: Sample, lam: float, levels: Array, mean: float) -> list[Task]:
        return [level_task(sample, level, lam, self.setting.loss) for level in levels]

    def fit_output(self, fold: FoldCache, sample: Sample, path: Path, whole: bool) -> BaseModel:
        levels, lam, mean = fold.levels, path[-1], sample.means[0]

        def task(h: int) -> Task:
            return self.tasks(sample, lam, levels[h : h + 1], mean)[0]

        # Ties are broken by a label, so that swapping the classes mirrors the whole path.
        balanced = int(np.abs(levels - mean - 1e-9 * (sample.response[0] - 0.5)).argmin())
        return fold.trainer.fit(self.name, self.setting, (lam,), task, len(levels), balanced)[0]

"""The protocol between the search and the kinds of model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, Self

import numpy as np

from smmk.calibration.base import Calibration
from smmk.candidates import neighbours
from smmk.candidates.results import Path, Result
from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting import alternating
from smmk.fitting.base_model import BaseModel
from smmk.fitting.designs.base import Task
from smmk.fitting.penalties import FROBENIUS, PENALTIES, Penalty
from smmk.fitting.setting import Setting
from smmk.fitting.spaces import Space
from smmk.fitting.training import plain_task
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array


@dataclass(frozen=True)
class Proposal:
    """A candidate, and the penalties to try: from `high` to `low` steps off a middling one, or
    off the one that suited a `like` result."""

    candidate: "Candidate"
    high: int = 2
    low: int = -1
    like: Result | None = None


@dataclass(frozen=True)
class Candidate:
    """One setting of one kind of model. In a fold, it is fitted to the training part.

    A kind must name itself and its calibration. By default it is a plain classifier, fitted by
    the alternating loop to each class against the rest.
    """

    setting: Setting

    name: ClassVar[str]  # saved with the model
    directions: ClassVar[str]  # the value of that parameter which asks for this kind
    calibration: ClassVar[type[Calibration]]
    shown: ClassVar[bool] = False  # whether a summary needs the name, beside the setting
    makes_ladder: ClassVar[bool] = True
    opens_search: ClassVar[bool] = True  # or else only `variants` proposes it, unless asked for
    joins_classes: ClassVar[bool] = False  # whether it fits all the classes in one problem
    follows_path: ClassVar[bool] = True  # whether one fit gives a score for each penalty
    batches_folds: ClassVar[bool] = False  # whether one job should hold all its folds

    # What to try

    @classmethod
    def first(cls, work: Workload) -> Iterator[Proposal]:
        """The user's lists, crossed in full with a start for each "auto"."""
        grid = work.grid
        for kernel, support, penalty, effects, loss in product(
            grid.kernel or work.shortlist,
            grid.support or neighbours.first_supports(work.space),
            cls.first_penalties(work),
            grid.effects or [True, False],
            grid.loss or cls.first_losses(work),
        ):
            candidate = cls(Setting(1, loss, kernel, penalty, support, effects))
            for rank in candidate.first_ranks(work):
                yield Proposal(candidate.varied(rank=rank))

    @classmethod
    def first_penalties(cls, work: Workload) -> list[Penalty]:
        penalties = work.grid.penalty or [
            penalty
            for penalty in PENALTIES.values()
            if "entries" in penalty.extends_to or not work.space.of_entries
            if penalty.is_worth_trying(work.clues)
        ]
        return penalties if work.space.of_entries else [p.settled(work.clues) for p in penalties]

    @classmethod
    def first_losses(cls, work: Workload) -> list[str]:
        return ["logistic"]

    def first_ranks(self, work: Workload) -> list[int]:
        return neighbours.first_ranks(self.setting, work)

    def steps(self, work: Workload, high: int, low: int) -> range:
        """Which of a proposal's penalties to try."""
        return range(high, low - 1, -1)

    def neighbours(self, work: Workload, bests: list[Result]) -> Iterator[Self]:
        """What to try next, since this did well. `bests` has each candidate's best result."""
        own = [best for best in bests if type(best.candidate) is type(self)]
        (result,) = (best for best in own if best.candidate == self)
        for nearby in (
            neighbours.ranks,
            neighbours.supports,
            neighbours.kernels,
            neighbours.penalties,
        ):
            yield from map(type(self), nearby(result, own, work))

    @classmethod
    def variants(cls, work: Workload, bests: list[Result]) -> Iterator[Proposal]:
        """What this kind would try once, when no neighbour is left."""
        return iter(())

    def varied(self, **changes: object) -> Self:
        return type(self)(replace(self.setting, **changes))  # type: ignore[arg-type]

    def is_valid(self, work: Workload) -> bool:
        setting = self.setting
        uses = {
            "kernels": setting.kernel,
            "support": setting.support,
            "entries": work.space.of_entries,
        }
        return (
            all(use in setting.penalty.extends_to for use, used in uses.items() if used)
            and not (setting.kernel and setting.support)
            and setting.rank <= neighbours.full_rank(setting, work.space)
            and setting.penalty.allows(setting.rank, work.space.shape, work.space.symmetric)
            and not self._yields_to_symmetric(work)
        )

    def _yields_to_symmetric(self, work: Workload) -> bool:
        """In a network, B is averaged with its transpose, which can double its rank."""
        setting, grid, space = self.setting, work.grid, work.space
        if grid.penalty or space.of_entries or setting.kernel or setting.support:
            return False
        if not space.symmetric or setting.penalty.keeps_symmetry:
            return False
        return setting.penalty == FROBENIUS or bool(grid.rank and setting.rank < min(space.shape))

    def is_safe(self, space: Space) -> bool:
        """Whether this is flat ridge regression, which is hard to beat on a small noisy study."""
        setting = self.setting
        flat = not (setting.kernel or setting.support or space.of_entries)
        smooth = setting.loss == "logistic" and setting.penalty.is_plain
        return flat and smooth and setting.rank >= min(space.shape)

    # How to fit

    def tasks(self, sample: Sample, lam: float, levels: Array, mean: float) -> list[Task]:
        """The convex problems of one output, whose training responses have this `mean`."""
        return [plain_task(sample, lam, self.setting.loss)]

    def total_weight(self, sample: Sample) -> float:
        """Of a task's losses, which the penalty must keep in step with."""
        return float(
            np.mean([
                self.tasks(part, 1.0, part.means, part.means[0])[0].weights.sum()
                for part in sample.outputs()
            ])
        )  # fmt: skip

    def baseline(self, sample: Sample, results: list[alternating.Result]) -> Array | float:
        """What to take off the scores of these fits."""
        return 0.0

    def fit_output(self, fold: FoldCache, sample: Sample, path: Path, whole: bool) -> BaseModel:
        """The model at the last penalty or, if `whole`, with a function for each penalty."""

        def task(k: int) -> Task:
            return self.tasks(sample, path[k], fold.levels, sample.means[0])[0]

        model, results = fold.trainer.fit(
            self.name, self.setting, path, task, len(path), last_only=not whole
        )
        model.shift(-self.baseline(sample, results))
        return model

    def score_output(self, fold: FoldCache, sample: Sample, path: Path) -> Array:
        """(penalties, held-out samples, width)."""
        data = fold.test_inputs, self.covariates(fold)
        if self.follows_path:
            return self.fit_output(fold, sample, path, whole=True).scores(*data).T[:, :, None]
        return np.stack(
            [self.fit_output(fold, sample, (lam,), False).scores(*data) for lam in path]
        )

    def covariates(self, fold: FoldCache) -> Array:
        """For the held-out samples. A calibration that fits their effects gets X's part alone.

        The intercept goes too, since beside a strong covariate it varies widely between folds.
        """
        covariates = fold.work.sample.covariates[fold.test]
        if self.calibration.learns and covariates.shape[1] > 1:
            return np.zeros_like(covariates)
        return covariates

    def held_out(self, folds: list[FoldCache], path: Path) -> list[Array]:
        """For each fold, its scores: (penalties, held-out samples, outputs, width)."""
        return [
            np.stack([self.score_output(fold, part, path) for part in fold.training.outputs()], 2)
            for fold in folds
        ]

    def refit(self, data: FoldCache, path: Path) -> list[BaseModel]:
        """A model for each output, at the last penalty."""
        return [self.fit_output(data, part, path, whole=False) for part in data.training.outputs()]


def best_with_ridge(bests: list[Result]) -> Result:
    """The structure on which to try other losses, which seldom gain from a soft rank."""
    return min(bests, key=lambda best: (best.setting.penalty.on_factors, best.loss))


def margin_loss(work: Workload) -> str:
    """On entries the hinge costs ten times what its square does."""
    return "squared_hinge" if work.space.of_entries else "hinge"

"""Linear models by maximum likelihood: logistic, or multinomial in all the classes at once."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from smmk.calibration.base import Calibration
from smmk.candidates.base import Candidate, Proposal
from smmk.candidates.results import Path, Result, best_of
from smmk.candidates.shared import Shared, is_likelihood
from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting.base_model import BaseModel
from smmk.fitting.least_squares import LeastSquaresFits
from smmk.fitting.likelihood import LikelihoodFits
from smmk.fitting.parametrisations import FullRank, Parametrisation
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array


class Likelihood(Shared):
    """Each class has its own row and column factors."""

    name = "likelihood"
    joins_classes = batches_folds = True

    def is_valid(self, work: Workload) -> bool:
        return Candidate.is_valid(self, work) and is_likelihood(self.setting, work)

    def first_ranks(self, work: Workload) -> list[int]:
        """With many classes each fit is dear, so rank 2 waits until rank 1 has done well."""
        ranks = super().first_ranks(work)
        if work.sample.n_outputs == 1 or work.grid.rank:
            return ranks
        return [ranks[0], ranks[-1]]

    def steps(self, work: Workload, high: int, low: int) -> range:
        """Many classes start with fewer penalties, and fewest where the rank does the work."""
        if work.sample.n_outputs > 1:
            soft = self.setting.penalty.on_factors or self.is_full_rank(work)
            high = min(high, 1 if soft else 0)
        return super().steps(work, high, low)

    def neighbours(self, work: Workload, bests: list[Result]) -> Iterator[Self]:
        """Among many classes, only the leader goes on to a higher rank."""
        if work.sample.n_outputs == 1 or best_of(bests).candidate == self:
            yield from super().neighbours(work, bests)

    def is_full_rank(self, work: Workload) -> bool:
        return self.setting.penalty.is_ridge(self.setting.rank, work.space.shape)

    def parametrise(self, work: Workload, outputs: int, variances: Array) -> Parametrisation:
        if self.is_full_rank(work):
            return FullRank(outputs, variances)
        return self.setting.penalty.parametrise(outputs, variances, self.setting.rank)

    def sample(self, work: Workload) -> Sample:
        """The data to fit. Coefficients on its inputs must serve for X itself."""
        return work.sample

    def _fits(self, work: Workload) -> LikelihoodFits | LeastSquaresFits:
        def parametrise(variances: Array) -> Parametrisation:
            return self.parametrise(work, work.sample.n_outputs, variances)

        sample, full = self.sample(work), self.is_full_rank(work)
        return LikelihoodFits(sample, self.setting, full, parametrise, work.solving)

    def _baseline(self, fits: LikelihoodFits | LeastSquaresFits, fold: FoldCache) -> Array:
        rates = fits.base_rates(fold.train)
        return rates if self.calibration.learns else np.zeros_like(rates)

    def held_out(self, folds: list[FoldCache], path: Path) -> list[Array]:
        fits = self._fits(folds[0].work)
        parts = [(fold.train, fold.test, self.covariates(fold)) for fold in folds]
        found = fits.held_out(parts, np.array(path))
        return [
            (scores - covariates[:, :1] * self._baseline(fits, fold))[..., None]
            for fold, (_, _, covariates), scores in zip(folds, parts, found, strict=True)
        ]

    def refit(self, data: FoldCache, path: Path) -> list[BaseModel]:
        fits = self._fits(data.work)
        models = fits.base_models(self.name, path[-1], data.work.space.symmetric)
        for model, baseline in zip(models, self._baseline(fits, data), strict=True):
            model.shift(-baseline)
        return models


class AsOneClassifier(Likelihood):
    """A batched kind without its ladder. A loss that is named gets the published fits instead."""

    directions = "single"
    calibration = Calibration
    makes_ladder = False

    @classmethod
    def variants(cls, work: Workload, bests: list[Result]) -> Iterator[Proposal]:
        return iter(())

    def is_valid(self, work: Workload) -> bool:
        plain = self.setting.loss in ("logistic", "squared")
        return super().is_valid(work) and work.grid.loss is None and plain


class SingleLikelihood(AsOneClassifier):
    name = "single likelihood"

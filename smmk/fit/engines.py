"""The ways to fit a setting, behind one call."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from smmk.fit.alternating import Outcome, fit_path
from smmk.fit.base_model import BaseModel, Path
from smmk.fit.batched import BatchedFits, LikelihoodFits
from smmk.fit.designs.base import Task
from smmk.fit.functions import LinearFunction
from smmk.fit.least_squares import LeastSquaresFits
from smmk.fit.setting import Setting
from smmk.fit.workload import FoldCache, Workload
from smmk.kernels.table import KernelTable
from smmk.response.sample import Sample
from smmk.runtime.arrays import Array
from smmk.solvers.losses import Loss


@dataclass(frozen=True)
class Engine:
    """Fits one setting along a path of penalties: in folds, or to all the data.

    With a ladder, scores from different folds will be pooled and linked. So each score leaves out
    the level that its own training set gave it.
    """

    setting: Setting
    directions: str

    name: ClassVar[str]  # saved with the model
    batches_folds: ClassVar[bool] = False  # whether it fits all folds and classes in one problem

    def held_out(self, folds: list[FoldCache], path: Path) -> list[Array]:
        """For each fold, its scores: (penalties, held-out samples, outputs, width)."""
        raise NotImplementedError

    def refit(self, data: FoldCache, path: Path) -> list[BaseModel]:
        """A model for each output, at the last penalty."""
        raise NotImplementedError

    def total_weight(self, sample: Sample) -> float:
        """The sum of the weights on the losses, to which a penalty is in proportion."""
        return float(np.mean([self.task(own, 1.0).weights.sum() for own in sample.outputs()]))

    def task(self, sample: Sample, lam: float) -> Task:
        """A loss that learns only one level set gets the one at the mean, where classes balance."""
        loss = self.setting.loss
        if self.is_linked and loss.null_score is None:
            return level_task(sample, sample.means[0], lam, loss)
        return Task(2 * sample.y - 1, sample.shares, lam, loss)

    @property
    def is_linked(self) -> bool:
        return self.directions in ("shared", "turning")

    def covariates(self, fold: FoldCache) -> Array:
        """Those of the held-out samples; or zeros if the link will fit their effects.

        The intercept goes too, since beside a strong covariate it varies widely between folds.
        """
        covariates = fold.work.sample.covariates[fold.test]
        return 0 * covariates if self.is_linked and covariates.shape[1] > 1 else covariates


def level_task(sample: Sample, level: float, lam: float, loss: Loss) -> Task:
    """The weighted classifier whose sign estimates whether E[y | X] exceeds `level`."""
    excess = sample.y - level
    return Task(np.copysign(1.0, excess), sample.shares * np.abs(excess), lam, loss)


class Alternating(Engine):
    """The published algorithm, for any loss, kernel or support. It fits each class on its own."""

    name = "alternating"

    def held_out(self, folds: list[FoldCache], path: Path) -> list[Array]:
        return [
            np.stack([self._scores(fold, own, path) for own in fold.training.outputs()], axis=2)
            for fold in folds
        ]

    def refit(self, data: FoldCache, path: Path) -> list[BaseModel]:
        return [self.fit_output(data, own, path) for own in data.training.outputs()]

    def fit_output(self, fold: FoldCache, sample: Sample, path: Path) -> BaseModel:
        """At the last penalty. No warm start changes a convex fit, or those that move together."""
        design = fold.design(self.setting)
        needed = path[-1:] if design.shares_passes or design.n_blocks == 1 else path
        outcomes = self._along(fold, sample, needed)[-1:]
        return self._centred(self._model(fold, path, outcomes, len(needed)), sample, outcomes)

    def _scores(self, fold: FoldCache, sample: Sample, path: Path) -> Array:
        """(penalties, held-out samples, width)."""
        outcomes = self._along(fold, sample, path)
        model = self._centred(self._model(fold, path, outcomes, len(path)), sample, outcomes)
        return model.scores(fold.test_inputs(self.setting.kernel), self.covariates(fold)).T[
            :, :, None
        ]

    def _along(self, fold: FoldCache, sample: Sample, path: Path) -> list[Outcome]:
        design, solving = fold.design(self.setting), fold.work.solving
        return fit_path(design, lambda k: self.task(sample, path[k]), len(path), solving)

    def _centred(self, model: BaseModel, sample: Sample, outcomes: list[Outcome]) -> BaseModel:
        loss = self.setting.loss
        if self.is_linked and loss.null_score is not None:
            model.shift(-loss.null_score(sample.means))
        elif self.is_linked and not loss.is_smooth:
            model.shift(-np.array([outcome.mean_score for outcome in outcomes]))
        return model

    def _model(self, fold: FoldCache, path: Path, outcomes: list[Outcome], fits: int) -> BaseModel:
        design, solving = fold.design(self.setting), fold.work.solving
        return BaseModel(
            self.setting,
            self.directions,
            self.name,
            path,
            design.function([outcome.state for outcome in outcomes]),
            fold.free[1] @ np.column_stack([outcome.free for outcome in outcomes]),
            objective=np.array([outcome.objective for outcome in outcomes]),
            gap=np.array([outcome.gap for outcome in outcomes]),
            converged=np.array([outcome.converged for outcome in outcomes]),
            history=[np.array(outcome.history) for outcome in outcomes],
            solver="newton" if self.setting.loss.is_smooth else solving.solver_for(design, fits),
        )


class LevelByLevel(Alternating):
    """The published ladder: a classifier of its own for each level."""

    name = "separate"

    def task(self, sample: Sample, lam: float) -> Task:
        return level_task(sample, sample.means[0], lam, self.setting.loss)

    def fit_output(self, fold: FoldCache, sample: Sample, path: Path) -> BaseModel:
        """The fits go outwards from the level at which the classes balance."""
        levels, lam, loss = fold.levels, path[-1], self.setting.loss
        # Ties are broken by a label, so that swapping the classes mirrors the whole path.
        balanced = int(np.abs(levels - sample.means[0] - 1e-9 * (sample.y[0] - 0.5)).argmin())
        outcomes = fit_path(
            fold.design(self.setting),
            lambda h: level_task(sample, levels[h], lam, loss),
            len(levels),
            fold.work.solving,
            balanced,
        )
        return self._model(fold, (lam,), outcomes, len(levels))

    def _scores(self, fold: FoldCache, sample: Sample, path: Path) -> Array:
        data = fold.test_inputs(self.setting.kernel), self.covariates(fold)
        return np.stack([self.fit_output(fold, sample, (lam,)).scores(*data) for lam in path])


class Batched(Engine):
    """Linear models by maximum likelihood. Each pass over X serves all folds and penalties."""

    name = "likelihood"
    batches_folds = True

    def held_out(self, folds: list[FoldCache], path: Path) -> list[Array]:
        fits = self._fits(folds[0].work)
        parts = [(fold.train, fold.test, self.covariates(fold)) for fold in folds]
        found = fits.held_out(parts, np.array(path))
        return [
            (scores - covariates[:, :1] * self._level(fits, train))[..., None]
            for (train, _, covariates), scores in zip(parts, found, strict=True)
        ]

    def refit(self, data: FoldCache, path: Path) -> list[BaseModel]:
        fits = self._fits(data.work)
        make = partial(BaseModel, self.setting, self.directions, self.name, path[-1:])
        models = fits.base_models(make, path[-1])
        for model, level in zip(models, self._level(fits, data.train), strict=True):
            model.shift(-level)
        return models

    def _fits(self, work: Workload) -> BatchedFits:
        setting, space = self.setting, work.space
        is_ridge = setting.form.is_ridge(setting.penalty, setting.rank, space.shape)
        sample = setting.form.fitted_to(work.sample)
        return LikelihoodFits(sample, setting, is_ridge, space.symmetric, work.solving)

    def _level(self, fits: BatchedFits, train: Array | slice) -> Array:
        return fits.null_scores(train) * self.is_linked


class OnKernelTable(Batched):
    """A kernel model of full rank is a linear model on the kernel's table."""

    name = "full-rank kernel"

    def refit(self, data: FoldCache, path: Path) -> list[BaseModel]:
        models = super().refit(data, path)
        linear = [model.function for model in models if isinstance(model.function, LinearFunction)]
        functions = self._table(data.work).functions(
            np.stack([function.coef.ravel() for function in linear]),
            np.concatenate([function.offset for function in linear]),
        )
        return [replace(m, function=own) for m, own in zip(models, functions, strict=True)]

    def _table(self, work: Workload) -> KernelTable:
        assert self.setting.kernel is not None
        sample = work.sample
        return work.tables.of(sample.inputs, self.setting.kernel, work.solving.seed, sample.holes)

    def _fits(self, work: Workload) -> BatchedFits:
        sample = replace(work.sample, inputs=self._table(work).table[:, :, None], holes=None)
        if self.setting.loss.is_likelihood:
            return LikelihoodFits(sample, self.setting, True, False, work.solving)
        return LeastSquaresFits(sample, self.setting)


def one_score_engine(setting: Setting, work: Workload) -> type[Engine]:
    """The batched engines are several times quicker, where they can take the setting."""
    loss, kernel = setting.loss, setting.kernel
    fits_mean = loss.null_score is not None and not (loss.learns_link and work.sample.n_outputs > 1)
    if kernel is None:
        return Batched if fits_mean and loss.is_likelihood and not setting.support else Alternating
    has_table = kernel.n_landmarks == "auto" and setting.rank >= work.space.full_rank(kernel)
    return OnKernelTable if fits_mean and has_table else Alternating

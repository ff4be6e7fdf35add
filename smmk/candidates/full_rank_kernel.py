"""Kernel models of full rank under a smooth loss: linear models on the kernel's table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from smmk.candidates.base import Candidate
from smmk.candidates.likelihood import AsOneClassifier, Likelihood
from smmk.candidates.results import Path, Result
from smmk.candidates.shared import has_table
from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting.base_model import BaseModel
from smmk.fitting.functions import LinearFunction
from smmk.fitting.kernel_table import KernelTable
from smmk.fitting.least_squares import LeastSquaresFits
from smmk.fitting.likelihood import LikelihoodFits
from smmk.inputs.sample import Sample

_LOWER_STEPS = 2  # a kernel often separates the classes, and then wants a far smaller penalty


class FullRankKernel(Likelihood):
    name = "full-rank kernel"

    def is_valid(self, work: Workload) -> bool:
        return Candidate.is_valid(self, work) and has_table(self.setting, work)

    def steps(self, work: Workload, high: int, low: int) -> range:
        """The loss is flat in the penalty, so every other step is enough."""
        shift = self.setting.loss == "squared"  # which has eight times the logistic's curvature
        return range(high + shift, low + shift - _LOWER_STEPS - 2, -2)

    def neighbours(self, work: Workload, bests: list[Result]) -> Iterator[Self]:
        return Candidate.neighbours(self, work, bests)

    def is_full_rank(self, work: Workload) -> bool:
        return True

    def _table(self, work: Workload) -> KernelTable:
        assert self.setting.kernel is not None
        return work.tables.of(work.sample.inputs, self.setting.kernel, work.solving.seed)

    def sample(self, work: Workload) -> Sample:
        return replace(work.sample, inputs=self._table(work).table[:, :, None])

    def _fits(self, work: Workload) -> LikelihoodFits | LeastSquaresFits:
        if self.setting.loss == "squared":
            return LeastSquaresFits(self.sample(work), self.setting)
        return super()._fits(work)

    def refit(self, data: FoldCache, path: Path) -> list[BaseModel]:
        work = replace(data.work, space=replace(data.work.space, symmetric=False))
        models = super().refit(FoldCache(work, None, data.kernel, data.levels), path)
        linear = [model.function for model in models if isinstance(model.function, LinearFunction)]
        functions = self._table(work).functions(
            np.stack([function.coef.ravel() for function in linear]),
            np.concatenate([function.offset for function in linear]),
        )
        return [replace(m, function=own) for m, own in zip(models, functions, strict=True)]


class SingleFullRankKernel(AsOneClassifier, FullRankKernel):
    name = "single full-rank kernel"

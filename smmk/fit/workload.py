"""The data that models are fitted to: all of it, and one fold's part."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from smmk.data.covariates import whitened
from smmk.fit.designs.base import Design
from smmk.fit.setting import Setting
from smmk.fit.solving import SolverSettings
from smmk.fit.space import Designs, Space
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.kernels.table import KernelTables
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Workload:
    """All that a worker needs, and so all that a cluster is sent, once. Nothing changes it."""

    space: Space
    sample: Sample
    solving: SolverSettings
    folds: list[Fold]
    tables: KernelTables = field(default_factory=KernelTables)  # of `sample`, built when needed


class FoldCache:
    """One job's view of one fold, or with no `index`, of all the data. It dies with the job."""

    def __init__(self, work: Workload, index: int | None, levels: Array) -> None:
        self.work, self.levels = work, levels
        self.train: Array | slice = slice(None) if index is None else work.folds[index][0]
        self.test = np.empty(0, int) if index is None else work.folds[index][1]
        self._designs: dict[MatrixKernel | None, Designs] = {}

    @cached_property
    def training(self) -> Sample:
        return self.work.sample.take(self.train)

    def test_inputs(self, kernel: MatrixKernel | None) -> Array:
        return inputs_for(kernel, self.work.sample.take(self.test))

    @cached_property
    def free(self) -> tuple[Array, Array]:
        """The whitened training covariates, and the map back from their coefficients."""
        return whitened(self.training.covariates)

    def design(self, setting: Setting) -> Design:
        """For the alternating loop. The settings of one kernel share their set-up."""
        if setting.kernel not in self._designs:
            self._designs[setting.kernel] = self.work.space.designs(
                inputs_for(setting.kernel, self.training),
                self.free[0],
                setting.kernel,
                self.work.solving,
            )
        return self._designs[setting.kernel](setting)


def inputs_for(kernel: MatrixKernel | None, sample: Sample) -> Array:
    return sample.inputs if kernel is None else kernel.inputs(sample.inputs, sample.holes)

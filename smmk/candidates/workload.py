"""The data that candidates are fitted to: all of it, and one fold's part."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from smmk.calibration.held_out import Fold
from smmk.candidates.grid import Grid
from smmk.fitting.alternating import SolverSettings
from smmk.fitting.clues import Clues
from smmk.fitting.kernel_table import KernelTables
from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.spaces import Space
from smmk.fitting.training import Trainer
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Workload:
    """All that a worker needs, and so all that a cluster is sent, once. Nothing changes it."""

    space: Space
    sample: Sample
    grid: Grid
    solving: SolverSettings
    folds: list[Fold]
    # With kernel="auto", the kernels that passed the screen, and whether low ranks may pay.
    shortlist: dict[MatrixKernel | None, bool] = field(default_factory=dict)
    tables: KernelTables = field(default_factory=KernelTables)  # of `sample`, built when needed

    @cached_property
    def clues(self) -> Clues:
        return Clues(self.sample, self.space.shape, self.space.symmetric)


class FoldCache:
    """One job's view of one fold, or with no `index`, of all the data. It dies with the job."""

    def __init__(
        self, work: Workload, index: int | None, kernel: MatrixKernel | None, levels: Array
    ) -> None:
        self.work, self.kernel, self.levels = work, kernel, levels
        self.train: Array | slice = slice(None) if index is None else work.folds[index][0]
        self.test = np.empty(0, int) if index is None else work.folds[index][1]

    @cached_property
    def training(self) -> Sample:
        return self.work.sample.take(self.train)

    @cached_property
    def test_inputs(self) -> Array:
        return self.work.sample.inputs[self.test]

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.work.space, self.training, self.kernel, self.work.solving)

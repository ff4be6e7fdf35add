"""The tasks that a sample poses, and the alternating loop's fit of them to one training set."""

from collections.abc import Callable

import numpy as np

from smmk.fitting.alternating import Result, SolverSettings, fit_path
from smmk.fitting.base_model import BaseModel
from smmk.fitting.design_cache import design_cache
from smmk.fitting.designs.base import Task
from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.setting import Setting
from smmk.fitting.spaces import Space
from smmk.inputs.covariates import whitened
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array
from smmk.solvers.losses import LOSSES


def _shares(sample: Sample) -> Array:
    return sample.weights * (sample.span / sample.sample_weight.sum())


def plain_task(sample: Sample, lam: float, loss: str) -> Task:
    """The unweighted classifier. A continuous response gives it soft labels."""
    return Task(2 * sample.response - 1, _shares(sample), lam, loss)


def level_task(sample: Sample, level: float, lam: float, loss: str) -> Task:
    """The weighted classifier whose sign estimates whether E[response | X] exceeds `level`."""
    excess = sample.response - level
    return Task(np.copysign(1.0, excess), _shares(sample) * np.abs(excess), lam, loss)


class Trainer:
    """Fits any setting of one kernel, and any response, to one set of inputs and covariates."""

    def __init__(
        self, space: Space, sample: Sample, kernel: MatrixKernel | None, solving: SolverSettings
    ) -> None:
        self.solving = solving
        free, self._back = whitened(sample.covariates)
        self.design = design_cache(space, sample.inputs, free, kernel, solving).design

    def fit(
        self, kind: str, setting: Setting, path: tuple[float, ...], task: Callable[[int], Task],
        count: int, first: int = 0, last_only: bool = False,
    ) -> tuple[BaseModel, list[Result]]:  # fmt: skip
        """Fit the tasks 0 to count - 1, outwards from `first`, and keep all or the last."""
        design = self.design(setting)
        # No warm start changes a convex fit, or one of those that advance together.
        skipped = count - 1 if last_only and (design.shares_passes or design.n_blocks == 1) else 0
        count -= skipped
        results = fit_path(design, lambda k: task(skipped + k), count, self.solving, first)
        results = results[-1:] if last_only else results
        hinge = LOSSES[setting.loss].convex == "hinge"
        model = BaseModel(
            kind,
            setting,
            path,
            design.function([result.state for result in results]),
            self._back @ np.column_stack([result.free for result in results]),
            objective=np.array([result.objective for result in results]),
            gap=np.array([result.gap for result in results]),
            converged=np.array([result.converged for result in results]),
            history=[np.array(result.history) for result in results],
            solver=self.solving.solver_for(design, count) if hinge else "newton",
        )
        return model, results

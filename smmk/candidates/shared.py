"""One score for all the levels, fitted by the alternating loop: any loss, kernel or support."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from scipy.special import logit

from smmk.calibration.base import Calibration
from smmk.calibration.learnt import LearntLink
from smmk.candidates.base import Candidate, Proposal, best_with_ridge, margin_loss
from smmk.candidates.results import Result, best_of
from smmk.candidates.workload import Workload
from smmk.fitting import alternating
from smmk.fitting.designs.base import Task
from smmk.fitting.setting import Setting
from smmk.fitting.training import level_task, plain_task
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array
from smmk.solvers.losses import LOSSES

_LIKELIHOODS = ("logistic", "adaptive")
# A link learnt from the training scores is sound only if they barely overfit.
_SAMPLES_A_PARAMETER = 8


def _has_batched_loss(setting: Setting, work: Workload) -> bool:
    one_score = work.sample.n_outputs == 1
    smooth = {
        "logistic": True,
        "adaptive": one_score,
        "robust_logistic": one_score and work.sample.categorical,
    }
    return smooth.get(setting.loss, False)


def is_likelihood(setting: Setting, work: Workload) -> bool:
    """Whether the setting has batched fits, which are several times quicker than alternation."""
    plain = setting.kernel is None and setting.support is None and not work.space.of_entries
    return plain and _has_batched_loss(setting, work)


def has_table(setting: Setting, work: Workload) -> bool:
    """The same for a kernel, which must have full rank and leave the landmarks to us."""
    kernel = setting.kernel
    if kernel is None or kernel.n_landmarks != "auto":
        return False
    smooth = setting.loss == "squared" or _has_batched_loss(setting, work)
    return smooth and setting.rank >= work.space.full_rank(kernel)


class Shared(Candidate):
    name = directions = "shared"
    calibration: ClassVar[type[Calibration]] = LearntLink

    @classmethod
    def variants(cls, work: Workload, bests: list[Result]) -> Iterator[Proposal]:
        leader, ridge = best_of(bests), best_with_ridge(bests)
        if work.grid.loss is not None:
            return
        by_folds = ridge.setting.kernel and not ridge.candidate.batches_folds
        if (leader.setting.kernel and by_folds) or work.space.of_entries:
            yield Proposal(cls(ridge.setting).varied(loss=margin_loss(work)), 2, 0, ridge)
        if not leader.is_bent:  # the other losses gain only where the link is not logistic
            return
        for like in (leader, ridge) if work.sample.categorical else ():
            yield Proposal(cls(like.setting).varied(loss="robust_logistic"), 0, -3, like)
        rank, sides = ridge.setting.rank, sum(ridge.setting.support or work.space.shape)
        if not ridge.setting.kernel and work.space.n >= _SAMPLES_A_PARAMETER * rank * (
            sides - rank
        ):
            yield Proposal(cls(ridge.setting).varied(loss="adaptive"), 0, -1, ridge)

    def is_valid(self, work: Workload) -> bool:
        batched = is_likelihood(self.setting, work) or has_table(self.setting, work)
        return super().is_valid(work) and not batched

    def tasks(self, sample: Sample, lam: float, levels: Array, mean: float) -> list[Task]:
        """Losses that learn one level set only get the level at the mean, where classes balance."""
        if self.setting.loss in (*_LIKELIHOODS, "squared"):
            return [plain_task(sample, lam, self.setting.loss)]
        return [level_task(sample, mean, lam, self.setting.loss)]

    def baseline(self, sample: Sample, results: list[alternating.Result]) -> Array | float:
        """Scores from different folds are pooled, so each loses the level that its fold set."""
        if self.setting.loss in _LIKELIHOODS:
            return logit(np.clip(sample.means[0], 1e-9, 1 - 1e-9))
        if self.setting.loss == "squared":
            return 2 * sample.means[0] - 1
        if LOSSES[self.setting.loss].convex == "hinge":
            return np.array([result.mean_score for result in results])
        return 0.0

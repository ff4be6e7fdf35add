"""One large-margin classifier, whose score is its decision function."""

from collections.abc import Iterator

from smmk.calibration.base import Calibration
from smmk.candidates.base import Candidate, Proposal, best_with_ridge
from smmk.candidates.full_rank_kernel import SingleFullRankKernel
from smmk.candidates.likelihood import SingleLikelihood
from smmk.candidates.results import Result
from smmk.candidates.workload import Workload

_BATCHED = SingleLikelihood, SingleFullRankKernel


class Single(Candidate):
    name = directions = "single"
    calibration = Calibration
    makes_ladder = False

    @classmethod
    def variants(cls, work: Workload, bests: list[Result]) -> Iterator[Proposal]:
        if work.grid.loss is None:
            like = best_with_ridge(bests)
            yield Proposal(cls(like.setting).varied(loss="hinge"), 2, -1, like)
            yield Proposal(cls(like.setting).varied(loss="robust_logistic"), 0, -3, like)

    def is_valid(self, work: Workload) -> bool:
        taken = any(kind(self.setting).is_valid(work) for kind in _BATCHED)
        return super().is_valid(work) and self.setting.loss != "adaptive" and not taken

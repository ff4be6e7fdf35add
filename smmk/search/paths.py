"""Which penalty weights to try for a candidate."""

from smmk.candidates.base import Candidate, Proposal
from smmk.candidates.results import Path, Result, best_of
from smmk.candidates.workload import Workload
from smmk.fitting.kernels.matrix import MatrixKernel

_MAX_PATH = 12  # penalties, which span seven orders of magnitude
_MAX_FLAT_PATH = 8  # while every fit is shrunk to nothing, as on noise
_MAX_SHIFT = 4  # all large penalties give one direction, so a large choice says little
STEPS_OF_GAIN = 3  # a gain that shrinks at each further step adds up to about this many of the last
_SLIGHT = 1e-3  # a share of the loss that is not worth another round
_SEPARATED = 0.3  # of the worst loss; below it, smaller penalties bring only slow, slight gains


class Paths:
    def __init__(self, work: Workload) -> None:
        self.work = work
        self._variances: dict[MatrixKernel | None, float] = {}

    def _middling(self, candidate: Candidate) -> float:
        space, sample, setting = self.work.space, self.work.sample, candidate.setting
        if setting.kernel not in self._variances:
            self._variances[setting.kernel] = space.variance(sample.inputs, setting.kernel)
        weight = space.middling_weight(setting, self._variances[setting.kernel])
        return weight * candidate.total_weight(sample)

    def first(self, proposal: Proposal) -> Path:
        if self.work.grid.lam is not None:
            return tuple(sorted(self.work.grid.lam, reverse=True))
        centre, like = self._middling(proposal.candidate), proposal.like
        if like is not None:
            centre *= min(like.lam / self._middling(like.candidate), _MAX_SHIFT)
        step = proposal.candidate.setting.penalty.step
        steps = proposal.candidate.steps(self.work, proposal.high, proposal.low)
        return tuple(float(centre * step**k) for k in steps)

    def extension(self, path: list[Result], leader: Result, worst: float) -> Path:
        """More penalties past the edge of a path, if its best is there and could yet lead."""
        best = best_of(path)
        if self.work.grid.lam or not 1 < len(path) < _MAX_PATH or best not in (path[0], path[-1]):
            return ()
        step, upwards = best.setting.penalty.step, best is path[0]
        if path[0].loss == path[-1].loss and len(path) < _MAX_FLAT_PATH:
            return path[-1].lam / step, path[-1].lam / step**2
        gain = path[1 if upwards else -2].loss - best.loss
        scale = max(abs(best.loss), _SEPARATED * abs(worst))
        if gain <= max(_SLIGHT, 1 / len(self.work.sample)) * scale:
            return ()
        if not best.is_close_to(leader, allowance=STEPS_OF_GAIN * gain):
            return ()
        if upwards:
            return best.lam * step**2, best.lam * step
        return best.lam / step, best.lam / step**2

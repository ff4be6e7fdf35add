"""Which penalty weights to try for a candidate."""

from smmk.fit.base_model import Path
from smmk.fit.engines import OnKernelTable
from smmk.fit.workload import Workload, inputs_for
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.select.candidates import Candidate, Result, best_of
from smmk.select.constants import LONGEST_PATH, SLIGHT, STEPS_OF_GAIN
from smmk.select.proposals import Proposal


class Paths:
    def __init__(self, work: Workload, given: list[float] | None) -> None:
        self.work, self.given = work, given
        self._variances: dict[MatrixKernel | None, float] = {}

    def _middling(self, candidate: Candidate) -> float:
        space, sample, setting = self.work.space, self.work.sample, candidate.setting
        if setting.kernel not in self._variances:
            self._variances[setting.kernel] = space.variance(
                inputs_for(setting.kernel, sample), setting.kernel
            )
        weight = space.middling_weight(setting, self._variances[setting.kernel])
        return weight * candidate.fitter.total_weight(sample)

    def first(self, proposal: Proposal) -> Path:
        if self.given is not None:
            return tuple(sorted(self.given, reverse=True))
        centre, like = self._middling(proposal.candidate), proposal.like
        if like is not None:
            centre *= like.lam / self._middling(like.candidate)
        step = proposal.candidate.setting.penalty.step
        return tuple(float(centre * step**k) for k in _steps(proposal))

    def extension(self, path: list[Result], leader: Result) -> Path:
        """More penalties past the edge of a path, if its best is there and could yet lead."""
        best = best_of(path)
        if self.given or not 1 < len(path) < LONGEST_PATH or best not in (path[0], path[-1]):
            return ()
        step, upwards = best.setting.penalty.step, best is path[0]
        gain = path[1 if upwards else -2].loss - best.loss
        if gain <= max(SLIGHT, 1 / len(self.work.sample)) * abs(best.loss):
            return ()
        if not best.is_close_to(leader, allowance=STEPS_OF_GAIN * gain):
            return ()
        if upwards:
            return best.lam * step**2, best.lam * step
        return best.lam / step, best.lam / step**2


def _steps(proposal: Proposal) -> range:
    high, low, candidate = proposal.high, proposal.low, proposal.candidate
    if candidate.engine is not OnKernelTable:
        return range(high, low - 1, -1)
    # A kernel often separates the classes, and then wants a far smaller penalty. Its loss is flat
    # in the penalty, so every other step is enough. Least squares has the greater curvature.
    shift = not candidate.setting.loss.is_likelihood
    return range(high + shift, low + shift - 4, -2)

"""Where the inputs live: what ranks, kernels and penalty weights they allow."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.setting import Setting
from smmk.inputs.structure import probe_of
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_KERNEL_BYTES, check_bytes

_PROBE = 100  # samples that show the total variance well enough for a first guess
_KERNEL_PROBE = 25
_KERNEL_FEATURES = 50  # they have no set number; this is about what a smooth kernel uses
# Exact kernels take a second or so up to these numbers of kernel values and of samples; beyond
# them, landmarks get a budget of features. A search makes a hundred fits, so it has less.
_EXACT_ALONE, _EXACT_IN_SEARCH = (4e8, 1000, 2e7), (2e7, 500, 2e6)


def _middling_weight(setting: Setting, shape: tuple[int, int], variance: float, n: int) -> float:
    """`variance` is the total over the entries."""
    rows, columns = setting.support or shape
    rank = min(setting.rank, rows, columns)
    size = rank * (rows + columns - rank)
    return setting.penalty.middling_weight(shape, size, variance / shape[0] / shape[1], n)


@dataclass(frozen=True)
class MatrixSpace:
    """n matrices of one shape. In a search, exact kernels must be cheaper to count as cheap."""

    n: int
    shape: tuple[int, int]
    symmetric: bool
    searching: bool

    of_entries: ClassVar[bool] = False

    def counts(self, kernel: MatrixKernel) -> list[int]:
        return kernel.counts(self.shape)

    def full_rank(self, kernel: MatrixKernel | None) -> int:
        return min(self.shape) if kernel is None else max(self.counts(kernel))

    def landmarks(self, setting: Setting) -> int | None:
        """How many landmarks a kernel setting uses, or None if it is fitted exactly."""
        kernel = setting.kernel
        assert kernel is not None
        counts = self.counts(kernel)
        if kernel.n_landmarks != "auto" and not any(map(kernel.is_pooled, kernel.sides)):
            return None if kernel.n_landmarks is None else int(kernel.n_landmarks)
        power = 1 if setting.rank >= max(counts) else 2
        values = self.n**2 * sum(count**power for count in counts)
        max_values, max_n, budget = _EXACT_IN_SEARCH if self.searching else _EXACT_ALONE
        if values <= max_values and self.n <= (max_n if power == 2 else 2 * max_n):
            return None
        return int(np.clip(budget / (self.n * sum(counts)), 64, 500 if counts == [1] else 200))

    def check(self, setting: Setting) -> None:
        """Refuse, before any work, a kernel fit that could not be held in memory."""
        if setting.kernel is None:
            return
        counts, landmarks = self.counts(setting.kernel), self.landmarks(setting)
        if landmarks is None:
            needed = 48.0 * self.n**2 + 24.0 * self.n * setting.rank * sum(counts)
            what = f"An exact kernel fit on {self.n:,} samples"
            way_out = "Use landmarks instead, as in MatrixKernel(n_landmarks=200)."
        else:
            landmarks = min(landmarks, self.n * max(counts))
            needed = 4.0 * self.n * sum(counts) * landmarks + 32.0 * landmarks**2
            what = f"A kernel fit on {self.n:,} samples with {landmarks:,} landmarks"
            way_out = "Use a smaller n_landmarks, or one side only."
        check_bytes(needed, MAX_KERNEL_BYTES, what, way_out)

    def variance(self, X: Array, kernel: MatrixKernel | None) -> float:
        """The total variance of the entries, or of the kernel's features."""
        probe = np.ascontiguousarray(probe_of(X, _PROBE), float)
        if kernel is None:
            return float(np.var(probe, axis=0).sum()) or 1.0
        if kernel.sides in ({"windows": "linear"}, {"windows": "rbf"}):  # they are standardised
            return float(self.full_rank(kernel))
        total, probe = 0.0, probe_of(probe, _KERNEL_PROBE)
        for side, function in kernel.settle(probe).items():
            vectors = function.read(probe, side)
            gram = function.additive(vectors, vectors)
            total += max(gram.diagonal().mean() - gram.mean(), 0)
        return total or 1.0

    def middling_weight(self, setting: Setting, variance: float) -> float:
        if setting.kernel is None:
            return _middling_weight(setting, self.shape, variance, self.n)
        rank = self.full_rank(setting.kernel)
        return _middling_weight(setting, (rank, _KERNEL_FEATURES * rank), variance, self.n)


@dataclass(frozen=True)
class EntrySpace:
    """n observed entries of one matrix; an input is a (row, column) pair."""

    n: int
    shape: tuple[int, int]
    symmetric: bool
    covariates: list[Array]  # of the rows, then of the columns

    of_entries: ClassVar[bool] = True

    def full_rank(self, kernel: MatrixKernel | None) -> int:
        return min(self.shape)

    def check(self, setting: Setting) -> None:
        width = setting.rank + 2 + max(side.shape[1] for side in self.covariates)
        needed = 32.0 * max(self.shape) * width**2
        check_bytes(needed, MAX_KERNEL_BYTES, f"Rank {setting.rank}", "Use a lower rank.")

    def variance(self, X: Array, kernel: MatrixKernel | None) -> float:
        return 1.0

    def middling_weight(self, setting: Setting, variance: float) -> float:
        return _middling_weight(setting, self.shape, variance, self.n)


Space = MatrixSpace | EntrySpace

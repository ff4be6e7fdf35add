"""Where the inputs live: what ranks, penalty weights and designs they allow."""

from collections.abc import Callable
from dataclasses import dataclass

from smmk.fit.designs.base import Design
from smmk.fit.setting import Setting
from smmk.fit.solving import SolverSettings
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.runtime.arrays import Array

Designs = Callable[[Setting], Design]


@dataclass(frozen=True)
class Space:
    """There are n inputs, and B has this shape."""

    n: int
    shape: tuple[int, int]
    symmetric: bool

    def full_rank(self, kernel: MatrixKernel | None) -> int:
        return min(self.shape)

    def check(self, setting: Setting) -> None:
        """Refuse, before any work, a fit that could not be held in memory."""
        raise NotImplementedError

    def variance(self, X: Array, kernel: MatrixKernel | None) -> float:
        """The total variance of the entries, or of the kernel's features."""
        raise NotImplementedError

    def middling_weight(self, setting: Setting, variance: float) -> float:
        """A penalty in the middle of those worth trying, for inputs of this total variance."""
        shape = self.feature_shape(setting.kernel)
        rows, columns = setting.support or shape
        rank = min(setting.rank, rows, columns)
        size = rank * (rows + columns - rank)
        return setting.penalty.middling_weight(shape, size, variance / shape[0] / shape[1], self.n)

    def feature_shape(self, kernel: MatrixKernel | None) -> tuple[int, int]:
        return self.shape

    def designs(
        self, X: Array, free: Array, kernel: MatrixKernel | None, solving: SolverSettings
    ) -> Designs:
        """For the alternating loop, on one training set."""
        raise NotImplementedError

"""Penalties on B: what the solvers must know of each, and which weights and ranks suit it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from smmk.runtime.arrays import Array

_PROBE = 64  # samples that show an entry's variance to within a fifth
_UNEVEN = 3  # times by which variances must differ before standardising can matter
_CONSTANT = 1e-24  # of the largest variance, below which an entry holds only rounding


@dataclass(frozen=True)
class Penalty:
    """‖B‖²_F, the published penalty."""

    name: ClassVar[str] = "frobenius"
    nuclear: ClassVar[bool] = False
    degree: ClassVar[int] = 2  # multiplying X by c asks for the weight times c to this power
    step: ClassVar[float] = 4.0  # between weights on a path; it halves a heavily penalised score
    ranks: ClassVar[tuple[int, ...]] = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
    # The models that it extends to, besides linear ones on matrices.
    extends_to: ClassVar[tuple[str, ...]] = ("kernels", "entries", "support", "turning")

    def is_worth_trying(self, inputs: Array, shape: tuple[int, int]) -> bool:
        return True

    def first_ranks(self, full: int) -> list[int]:
        return [1, min(2, full), full]

    def middling_weight(self, shape: tuple[int, int], size: int, variance: float, n: int) -> float:
        """For the logistic loss, `size` parameters, and inputs of this mean variance.

        It stands for a normal prior under which the score has standard deviation 2.
        """
        return variance * size / (8 * n)

    def spreads(self, X: Array, full_rank: bool) -> Array | None:
        """What the entries are divided by before B is penalised."""
        return None


@dataclass(frozen=True)
class Nuclear(Penalty):
    """The sum of B's singular values. The rank only caps how many can be above zero."""

    name = "nuclear"
    nuclear = True
    degree = 1
    step = 2.0
    ranks = (5, 10, 20)
    extends_to = ("entries",)

    def is_worth_trying(self, inputs: Array, shape: tuple[int, int]) -> bool:
        return min(shape) > 1  # on a vector it has the path of the Frobenius penalty

    def first_ranks(self, full: int) -> list[int]:
        return [full if full < self.ranks[1] else self.ranks[0]]

    def middling_weight(self, shape: tuple[int, int], size: int, variance: float, n: int) -> float:
        """Three tenths of the largest singular value that noise gives the gradient."""
        return 0.3 * np.sqrt(variance / (4 * n)) * np.sqrt(shape).sum()


@dataclass(frozen=True)
class Standardised(Penalty):
    """‖B‖²_F for standardised X."""

    name = "standardised"
    degree = 0
    extends_to = ("support", "turning")

    def is_worth_trying(self, inputs: Array, shape: tuple[int, int]) -> bool:
        variances = inputs[:: max(1, len(inputs) // _PROBE)].var(axis=0, dtype=float)
        varying = variances[variances > _CONSTANT * variances.max()]
        if not varying.size:
            return False
        low, high = np.quantile(varying, [0.1, 0.9])
        return bool(max(high, varying.mean()) > _UNEVEN * low)

    def middling_weight(self, shape: tuple[int, int], size: int, variance: float, n: int) -> float:
        return super().middling_weight(shape, size, 1.0, n)

    def spreads(self, X: Array, full_rank: bool) -> Array:
        """A scale for each row times one for each column, which keeps the rank; or one an entry."""
        sums, squares = np.zeros((2, *X.shape[1:]))
        for begin in range(0, len(X), _PROBE):
            piece = np.subtract(X[begin : begin + _PROBE], X[0], dtype=float)
            sums, squares = sums + piece.sum(axis=0), squares + (piece**2).sum(axis=0)
        variances = np.maximum(squares / len(X) - (sums / len(X)) ** 2, 0)
        varying = variances > _CONSTANT * variances.max()
        scales = np.ones_like(variances)
        for axis in (1, 0, 1, 0):
            total = (varying * variances / scales).sum(axis=axis, keepdims=True)
            count = varying.sum(axis, keepdims=True).clip(1)
            scales = scales * np.where(total > 0, total / count, 1)
        # The tenth keeps an entry that rarely varies from being blown up.
        return np.sqrt(0.9 * variances + 0.1 * scales if full_rank else scales)


FROBENIUS = Penalty()
PENALTIES = {penalty.name: penalty for penalty in (FROBENIUS, Nuclear(), Standardised())}

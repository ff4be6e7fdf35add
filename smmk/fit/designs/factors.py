"""A low-rank matrix, and the change of variables that makes each half of it a ridge problem."""

from dataclasses import dataclass

import numpy as np

from smmk.runtime.arrays import TINY, Array


@dataclass(frozen=True, slots=True)
class Factors:
    """B = sides[0] · diag(values) · sides[1]ᵀ with orthonormal sides.

    The penalty is ‖B‖²_F, or the sum of the singular values if `nuclear`. Sweeps start with
    the side `first`.
    """

    sides: tuple[Array, Array]
    values: Array
    nuclear: bool
    first: int = 0

    @classmethod
    def along(cls, left: Array, right: Array, nuclear: bool) -> Factors:
        """B = 0, about to grow in the given directions."""
        # Choosing the order from the data lets transposed input take the same path.
        first = int(np.abs(left[:, 0]).max() > np.abs(right[:, 0]).max())
        return cls((left, right), np.zeros(left.shape[1]), nuclear, first)

    @classmethod
    def leading(cls, matrix: Array, rank: int, nuclear: bool) -> Factors:
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        return cls.along(left[:, :rank], right[:rank].T, nuclear)

    @property
    def penalty(self) -> float:
        return float(self.values.sum() if self.nuclear else self.values @ self.values)

    def matrix(self) -> Array:
        return (self.sides[0] * self.values) @ self.sides[1].T

    def sized(self, size: float) -> Factors:
        """Lift small singular values: under the nuclear penalty they could never grow back."""
        if not self.nuclear:
            return self
        floor = max(0.05 * self.values.max(), size * (self.values.max() < 0.01 * size))
        return Factors(self.sides, np.maximum(self.values, floor), True, self.first)

    def _stretch(self) -> Array | float:
        # ‖B‖_* is the least (‖U‖² + ‖V‖²) / 2 over B = UVᵀ, reached at balanced factors.
        return np.sqrt(2 * self.values + TINY) if self.nuclear else 1.0

    def split(self, side: int) -> tuple[Array, Array]:
        """W and a fixed basis with B (or Bᵀ) = W · basisᵀ, whose penalty varies as ‖W‖²."""
        if not self.nuclear:
            return self.sides[side] * self.values, self.sides[1 - side]
        stretch = self._stretch()
        return self.sides[side] * (self.values / stretch), self.sides[1 - side] * stretch

    def updated(self, side: int, weights: Array) -> Factors:
        """The factors after W has become `weights`."""
        moved, values, turn = np.linalg.svd(weights * self._stretch(), full_matrices=False)
        if values[0] == 0:
            return Factors(self.sides, values, self.nuclear, self.first)
        fixed = self.sides[1 - side] @ turn.T
        sides = (fixed, moved) if side else (moved, fixed)
        return Factors(sides, values, self.nuclear, self.first)


def random_basis(rng: np.random.Generator, length: int, rank: int) -> Array:
    return np.linalg.qr(rng.standard_normal((length, rank)))[0]

"""A low-rank score for each entry of a matrix."""

from dataclasses import dataclass

import numpy as np

from smmk.matrix.ladder.block_features import paired_dots
from smmk.runtime.arrays import Array


@dataclass(frozen=True)
class EntryFunction:
    """Scores (row, column) pairs by left · rightᵀ, whose last columns hold any effects."""

    left: Array  # (K, d1, width)
    right: Array  # (K, d2, width)
    offset: Array
    symmetric: bool

    def __call__(self, pairs: Array) -> Array:
        rows, columns = (np.ascontiguousarray(index, np.uint32) for index in pairs.T)
        factors = zip(*self.factors(), strict=True)
        return np.column_stack([paired_dots(left, rows, right, columns) for left, right in factors])

    def factors(self) -> tuple[Array, Array]:
        """Factors of the matrices that predict: for a network, the symmetric parts."""
        if not self.symmetric:
            return self.left, self.right
        return np.dstack([self.left, self.right]) / 2, np.dstack([self.right, self.left])

    @property
    def coef(self) -> Array:
        """(K, d1, d2), built on each access."""
        left, right = self.factors()
        return left @ right.swapaxes(1, 2)

    @staticmethod
    def side_factor(terms: list[tuple[float, EntryFunction]], k: int, axis: int) -> list[Array]:
        own = np.hstack([weight * function.factors()[axis][k] for weight, function in terms])
        other = np.hstack([function.factors()[1 - axis][k] for _, function in terms])
        return [own @ np.linalg.qr(other).R.T]

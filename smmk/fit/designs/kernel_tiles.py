"""Passes over the n²d² values of a matrix-valued kernel, without holding them all."""

from collections.abc import Callable

import numpy as np

from smmk.kernels.vector import VectorKernel
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted

CACHE_BYTES = 2**30
_TILE_VALUES = 4_000_000
_LARGEST_TILE = 5000  # vectors along a side


class KernelTiles:
    """K(X_i, X_j) for square tiles of samples on or below the diagonal.

    Tiles are kept while they fit in `budget` bytes; the rest are computed anew in each pass.
    One pass serves any number of models.
    """

    def __init__(self, kernel: VectorKernel, vectors: Array, budget: float) -> None:
        self.kernel, self.vectors = kernel, vectors
        self.n, self.count = vectors.shape[:2]
        # Tiles of under 20 samples spend more time on their results than on the kernel values.
        side = max(int(_TILE_VALUES**0.5) // self.count, min(20, _LARGEST_TILE // self.count), 1)
        strips = -(-self.n // min(side, 128))
        cuts = [slice(self.n * k // strips, self.n * (k + 1) // strips) for k in range(strips)]
        self._tiles = [(rows, columns) for k, rows in enumerate(cuts) for columns in cuts[: k + 1]]
        tile_bytes = (self.n / strips * self.count) ** 2 * vectors.itemsize
        self._room = int(budget / tile_bytes)
        self._cache: dict[int, Array] = {}

    def _values(self, index: int) -> Array:
        stop_if_interrupted()
        if index in self._cache:
            return self._cache[index]
        rows, columns = self._tiles[index]
        values = self.kernel.blocks(self.vectors[rows], self.vectors[columns])
        values = values.reshape(*values.shape[:2], -1)
        if index < self._room:
            self._cache[index] = values
        return values

    def _in_halves[T](self, function: Callable[[range], T]) -> list[T]:
        count = len(self._tiles)
        large = count > 1 and (self.n * self.count) ** 2 > _TILE_VALUES
        halves = [range(0, count, 2), range(1, count, 2)] if large else [range(count)]
        return in_threads(function, halves, worth_it=True)

    def grams(self, factors: list[Array]) -> Array:
        """G[k, i, j] = tr(P_kᵀ K(X_i, X_j) P_k)."""
        projections = np.stack([(P @ P.T).ravel() for P in factors], 1).astype(self.vectors.dtype)
        out = np.empty((len(factors), self.n, self.n), self.vectors.dtype)

        def fill(indices: range) -> None:
            for index in indices:
                (rows, columns), values = self._tiles[index], self._values(index)
                block = (values.reshape(-1, len(projections)) @ projections).T
                block = block.reshape(-1, *values.shape[:2])
                out[:, rows, columns], out[:, columns, rows] = block, block.swapaxes(1, 2)

        self._in_halves(fill)
        return out

    def apply(self, duals: Array, factors: Array) -> Array:
        """Z[i, k] = Σ_j duals[k, j] K(X_i, X_j) P_k, of shape (n, K, count, rank)."""
        sizes = np.abs(duals).max(axis=1, keepdims=True) + TINY
        duals, factors = (a.astype(self.vectors.dtype) for a in (duals / sizes, factors))
        square = (-1, len(duals), self.count, self.count)

        def accumulate(indices: range) -> Array:
            total = np.zeros((self.n, *factors.shape))
            for index in indices:
                (rows, columns), values = self._tiles[index], self._values(index)
                total[rows] += (duals[:, columns] @ values).reshape(square) @ factors
                if rows != columns:  # K(X_j, X_i) is the transpose of K(X_i, X_j)
                    mirrored = (duals[:, rows] @ values.swapaxes(0, 1)).reshape(square)
                    total[columns] += mirrored.swapaxes(2, 3) @ factors
            return total

        return np.sum(self._in_halves(accumulate), axis=0) * sizes[:, :, None]

    def moments(self, duals: Array) -> tuple[Array, Array]:
        """Σ_ij b_i a_j K(X_i, X_j) for b = a, and for b = 1/n; a is each row of `duals`."""
        sizes = np.abs(duals).max(axis=1) + TINY
        a = (duals / sizes[:, None]).astype(self.vectors.dtype)

        def accumulate(indices: range) -> Array:
            total = np.zeros((3, len(a), self.count**2))
            for index in indices:
                (rows, columns), values = self._tiles[index], self._values(index)
                share = 0.5 if rows == columns else 1.0
                summed = a[:, columns] @ values
                total[0] += share * np.einsum("ki,ikv->kv", a[:, rows], summed)
                total[1] += share * summed.sum(axis=0)
                total[2] += share * (a[:, rows] @ values.sum(axis=1))
            return total

        total = np.sum(self._in_halves(accumulate), axis=0).reshape(3, -1, self.count, self.count)
        sizes = sizes[:, None, None]
        second = (total[0] + total[0].swapaxes(1, 2)) * sizes**2
        return second, (total[1] + total[2].swapaxes(1, 2)) * sizes / self.n

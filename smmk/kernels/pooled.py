"""A kernel's features of the rows or columns, averaged over segments of them."""

from dataclasses import dataclass

import numpy as np

from smmk.kernels.vector import VectorKernel
from smmk.runtime.arrays import Array, pieces
from smmk.runtime.parallel import in_threads


@dataclass(frozen=True)
class Pooled:
    """Inner products of its vectors are means of κ(x_s, x'_t), by Nyström's method."""

    side: str
    kernel: VectorKernel
    landmarks: Array
    whiten: Array
    bounds: Array  # of the segments

    @property
    def size(self) -> int:
        return len(self.landmarks) * (len(self.bounds) - 1)

    def __call__(self, X: Array) -> Array:
        def pool(samples: slice) -> Array:
            vectors = self.kernel.read(X[samples], self.side)
            values = self.kernel.between(vectors.reshape(-1, vectors.shape[2]), self.landmarks)
            sums = np.add.reduceat(values.reshape(*vectors.shape[:2], -1), self.bounds[:-1], 1)
            means = sums / np.diff(self.bounds)[:, None]
            return (means.reshape(-1, means.shape[2]) @ self.whiten).reshape(*means.shape[:2], -1)

        parts = pieces(len(X), int(self.bounds[-1] * len(self.landmarks)))
        return np.concatenate(in_threads(pool, parts, worth_it=True))

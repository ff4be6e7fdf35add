"""A kernel's features of the rows or columns, averaged over segments of them."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from smmk.fitting.kernels.vector import VectorKernel
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_threads

_PIECE = 200_000  # kernel values handled at a time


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

        step = max(1, _PIECE // int(self.bounds[-1] * len(self.landmarks)))
        return np.concatenate(in_threads(pool, list(gen_batches(len(X), step)), worth_it=True))

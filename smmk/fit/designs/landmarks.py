"""Nyström features, which turn a kernel model into a linear model on wider matrices."""

from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from smmk.fit.designs.working_copy import WorkingCopy
from smmk.kernels.function import KernelFunction, KernelSide, LandmarkSide
from smmk.kernels.vector import VectorKernel
from smmk.runtime.arrays import Array


def _features(
    kernel: VectorKernel, vectors: Array, landmarks: Array, whiten: Array, samples: slice
) -> Array:
    prepared = kernel.prepare(vectors[samples]).reshape(-1, vectors.shape[2])
    return kernel.between(prepared, landmarks) @ whiten


class LandmarkFeatures:
    """For each side, the matrices whose row s is φ(x_s), with φ built on random vectors of X."""

    def __init__(
        self, X: Array, kernels: dict[str, VectorKernel], count: int, dtype: DTypeLike, seed: int
    ) -> None:
        self.kernels, self.copies = kernels, []
        self._maps: list[tuple[Array, Array]] = []
        for side, kernel in kernels.items():
            vectors = kernel.vectors(X, side)
            landmarks = kernel.landmarks(vectors, count, seed)
            self._maps.append((landmarks, kernel.whitening(landmarks)))
            shape = vectors.shape[1], self._maps[-1][1].shape[1]
            features = partial(_features, kernel, vectors, *self._maps[-1])
            self.copies.append(WorkingCopy(features, len(X), shape, dtype))

    def assemble(self, rank: int, coefficients: list[Array]) -> KernelFunction:
        sides: list[KernelSide] = []
        offset = np.zeros(len(coefficients[0]))
        parts = zip(self.kernels.items(), self._maps, self.copies, coefficients, strict=True)
        for (side, kernel), (landmarks, whiten), working, coef in parts:
            values, vectors = np.linalg.eigh(coef @ coef.swapaxes(1, 2))
            factor = (vectors * np.sqrt(values.clip(0))[:, None])[..., ::-1][..., :rank]
            sides.append(LandmarkSide(side, kernel, factor, landmarks, coef @ whiten.T))
            offset -= np.tensordot(coef, working.mean)
        return KernelFunction(sides, offset)

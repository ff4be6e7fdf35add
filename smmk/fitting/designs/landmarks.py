"""Nyström features, which turn a kernel model into a linear model on wider matrices."""

import numpy as np
from numpy.typing import DTypeLike

from smmk.fitting.designs.working_copy import WorkingCopy
from smmk.fitting.functions import KernelFunction, KernelSide, LandmarkSide
from smmk.fitting.kernels import VectorKernel, vectors_of
from smmk.runtime.arrays import TINY, Array


class LandmarkFeatures:
    """For each side, the matrices whose row s is φ(x_s), with φ built on random vectors of X."""

    def __init__(
        self, X: Array, kernels: dict[str, VectorKernel], count: int, dtype: DTypeLike, seed: int
    ) -> None:
        self.kernels, self.copies = kernels, []
        self._maps: list[tuple[Array, Array]] = []
        for side, kernel in kernels.items():
            vectors = vectors_of(X, side)
            n, positions, length = vectors.shape
            chosen = np.random.default_rng(seed).choice(
                n * positions, min(count, n * positions), replace=False
            )
            landmarks = kernel.prepare(vectors[chosen // positions, chosen % positions])
            values, basis = np.linalg.eigh(kernel.between(landmarks, landmarks))
            kept = values >= 1e-10 * values[-1]
            whiten = basis[:, kept] / np.sqrt(values[kept].clip(TINY))
            self._maps.append((landmarks, whiten))

            def features(samples: slice, side: str = side, length: int = length) -> Array:
                (landmarks, whiten), kernel = self._maps[-1], kernels[side]
                prepared = kernel.prepare(vectors_of(X[samples], side)).reshape(-1, length)
                return kernel.between(prepared, landmarks) @ whiten

            self.copies.append(WorkingCopy(features, n, (positions, whiten.shape[1]), dtype))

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

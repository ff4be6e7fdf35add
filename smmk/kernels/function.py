"""Fitted kernel functions, as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from smmk.data.layout import AXES
from smmk.kernels.vector import VectorKernel
from smmk.runtime.arrays import Array, pieces
from smmk.runtime.parallel import in_threads, stop_if_interrupted

_LARGE_PIECE = 1_000_000  # values; each piece reads all the landmarks again


@dataclass(frozen=True)
class KernelSide:
    """One side of K kernel models.

    Position s (a row, say) contributes a function g_s of its vector. With ⟨g_s, g_t⟩ =
    (factor · factorᵀ)[s, t], the factor's columns are the loadings times their strengths.
    """

    side: str
    kernel: VectorKernel
    factor: Array  # (K, count, rank)

    def values_each(self) -> int:
        raise NotImplementedError

    def scores(self, batch: Batch) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class LandmarkSide(KernelSide):
    """f(X) = Σ_s Σ_l coef[s, l] κ(x_s, landmark_l)."""

    landmarks: Array  # (m, length), prepared
    coef: Array  # (K, count, m)

    def values_each(self) -> int:
        return self.coef[0].size

    def scores(self, batch: Batch) -> Array:
        vectors = batch.prepared(self)
        values = self.kernel.between(vectors.reshape(-1, vectors.shape[2]), self.landmarks)
        return values.reshape(len(vectors), -1) @ self.coef.reshape(len(self.coef), -1).T


@dataclass(frozen=True)
class SampleSide(KernelSide):
    """f(X) = Σ_j duals[j] ⟨K(X, X_j), coupling⟩, where no coupling stands for the identity."""

    samples: Array  # (m, count, length), prepared
    duals: Array  # (K, m)
    coupling: Array | None  # (K, count, count)

    def values_each(self) -> int:
        m, count, _ = self.samples.shape
        return m if self.coupling is None else m * count * count // 4

    def scores(self, batch: Batch) -> Array:
        if self.coupling is None:
            return batch.gram(self) @ self.duals.T
        vectors = batch.prepared(self)
        coupling = self.coupling.reshape(len(self.coupling), -1).T
        total = np.zeros((len(vectors), len(self.duals)))
        for chunk in pieces(len(self.samples), len(vectors) * len(coupling) // 4, _LARGE_PIECE):
            blocks = self.kernel.blocks(vectors, self.samples[chunk])
            gram = blocks.reshape(len(vectors), -1, len(coupling)) @ coupling
            total += np.einsum("ijk,kj->ik", gram, self.duals[:, chunk])
        return total


def additive_side(side: str, kernel: VectorKernel, samples: Array, duals: Array) -> SampleSide:
    """At full rank P = I, and each position is its own loading."""
    squares = [(duals @ kernel.between(x, x) * duals).sum(axis=1) for x in samples.swapaxes(0, 1)]
    factor = np.sqrt(np.clip(squares, 0, None)).T[:, None] * np.eye(samples.shape[1])
    return SampleSide(side, kernel, factor, samples, duals, None)


class Batch:
    """Some matrices, and what functions with the same view or samples compute of them."""

    def __init__(self, X: Array, holes: Array | None) -> None:
        self.X, self.holes = X, holes
        self._known: dict[tuple, Array] = {}

    def _once(self, key: tuple, compute: Callable[[], Array]) -> Array:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def prepared(self, side: KernelSide) -> Array:
        kernel, key = side.kernel, (side.side, id(side.kernel.view))
        X, holes = self.X, self.holes
        if side.side == "panel" and holes is not None:
            X = self._once((), lambda: np.where(holes, np.nan, self.X))
        return kernel.prepare(self._once(key, lambda: kernel.vectors(X, side.side)))

    def gram(self, side: SampleSide) -> Array:
        key = id(side.kernel), id(side.samples)
        return self._once(key, lambda: side.kernel.additive(self.prepared(side), side.samples))


@dataclass(frozen=True)
class KernelFunction:
    sides: list[KernelSide]
    offset: Array

    def __call__(self, X: Array) -> Array:
        return evaluate([self], X)[0]

    @staticmethod
    def side_factor(terms: list[tuple[float, KernelFunction]], k: int, axis: int) -> list[Array]:
        """Functions with different kernels count as orthogonal."""
        return [
            weight * side.factor[k]
            for weight, function in terms
            for side in function.sides
            if side.side == AXES[axis] and side.kernel.view is None
        ]


def evaluate(
    functions: Sequence[Callable[[Array], Array]], X: Array, holes: Array | None = None
) -> list[Array]:
    """The scores of each, for matrices whose `holes` have been filled.

    The classes and losses of one kernel share its values.
    """
    sides = [side for f in functions if isinstance(f, KernelFunction) for side in f.sides]
    if not sides:
        return [function(X) for function in functions]

    def part(chunk: slice) -> list[Array]:
        stop_if_interrupted()
        batch = Batch(X[chunk], None if holes is None else holes[chunk])
        return [
            np.sum([side.scores(batch) for side in function.sides], axis=0)
            if isinstance(function, KernelFunction)
            else function(batch.X)
            for function in functions
        ]

    sizes = [side.values_each() for side in sides]
    sizes += [side.kernel.view.size for side in sides if side.kernel.view]
    parts = in_threads(part, pieces(len(X), max(X[0].size, *sizes), _LARGE_PIECE), worth_it=True)
    return [np.concatenate(scores) for scores in zip(*parts, strict=True)]

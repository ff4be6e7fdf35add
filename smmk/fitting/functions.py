"""Fitted functions as plain arrays. Each maps n inputs to an (n, K) array of scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from smmk.fitting.coordinates import Coordinates
from smmk.fitting.kernels.vector import VectorKernel
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted
from smmk.solvers.block_features import paired_dots

_CHUNK_VALUES = 1_000_000


def _chunks(n: int, values_each: int) -> list[slice]:
    step = max(1, _CHUNK_VALUES // max(values_each, 1))
    return [slice(begin, begin + step) for begin in range(0, n, step)]


@dataclass(frozen=True)
class LinearFunction:
    coef: Array  # (K, d1, d2)
    offset: Array  # (K,)
    # What a low rank made of the entries that never varied. It predicts nothing.
    completion: Array | None = None

    @property
    def completed(self) -> Array:
        """The coefficients with the rank, or other structure, that they were fitted with."""
        return self.coef if self.completion is None else self.coef + self.completion

    def __call__(self, X: Array) -> Array:
        coef = self.coef
        if X.swapaxes(1, 2).flags.c_contiguous:  # as R's arrays are
            X, coef = X.swapaxes(1, 2), coef.swapaxes(1, 2)
        whole = X.dtype == float and X.flags.c_contiguous
        flat = coef.reshape(len(coef), -1).T
        scores = np.empty((len(X), len(self.coef)))
        for chunk in [slice(None)] if whole else _chunks(len(X), len(flat)):
            rows = np.ascontiguousarray(X[chunk], float).reshape(-1, len(flat))
            np.matmul(rows, flat, out=scores[chunk])
        return scores


def linear_function(
    coef: Array, mean: Array, coordinates: Coordinates, symmetric: bool
) -> LinearFunction:
    """From coefficients (K, ...) on matrices in these coordinates, from which `mean` was taken."""
    offset, coef = -np.tensordot(coef, mean), coordinates.back(coef)
    if symmetric:  # the same predictions, at a penalty that is no higher
        coef = (coef + coef.swapaxes(1, 2)) / 2
    return LinearFunction(np.ascontiguousarray(coef), offset)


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

    def scores(self, batch: "_Batch") -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class LandmarkSide(KernelSide):
    """f(X) = Σ_s Σ_l coef[s, l] κ(x_s, landmark_l)."""

    landmarks: Array  # (m, length), prepared
    coef: Array  # (K, count, m)

    def values_each(self) -> int:
        return self.coef[0].size

    def scores(self, batch: "_Batch") -> Array:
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

    def scores(self, batch: "_Batch") -> Array:
        if self.coupling is None:
            return batch.gram(self) @ self.duals.T
        vectors = batch.prepared(self)
        coupling = self.coupling.reshape(len(self.coupling), -1).T
        total = np.zeros((len(vectors), len(self.duals)))
        for chunk in _chunks(len(self.samples), len(vectors) * len(coupling) // 4):
            blocks = self.kernel.blocks(vectors, self.samples[chunk])
            gram = blocks.reshape(len(vectors), -1, len(coupling)) @ coupling
            total += np.einsum("ijk,kj->ik", gram, self.duals[:, chunk])
        return total


def additive_side(side: str, kernel: VectorKernel, samples: Array, duals: Array) -> SampleSide:
    """At full rank P = I, and each position is its own loading."""
    squares = [(duals @ kernel.between(x, x) * duals).sum(axis=1) for x in samples.swapaxes(0, 1)]
    factor = np.sqrt(np.clip(squares, 0, None)).T[:, None] * np.eye(samples.shape[1])
    return SampleSide(side, kernel, factor, samples, duals, None)


class _Batch:
    """Some matrices, and what functions with the same view or samples compute of them."""

    def __init__(self, X: Array) -> None:
        self.X = X
        self._known: dict[tuple, Array] = {}

    def _once(self, key: tuple, compute: Callable[[], Array]) -> Array:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def prepared(self, side: KernelSide) -> Array:
        kernel, key = side.kernel, (side.side, id(side.kernel.view))
        return kernel.prepare(self._once(key, lambda: kernel.vectors(self.X, side.side)))

    def gram(self, side: SampleSide) -> Array:
        key = id(side.kernel), id(side.samples)
        return self._once(key, lambda: side.kernel.additive(self.prepared(side), side.samples))


@dataclass(frozen=True)
class KernelFunction:
    sides: list[KernelSide]
    offset: Array

    def __call__(self, X: Array) -> Array:
        return evaluate([self], X)[0]


def evaluate(functions: Sequence["Function"], X: Array) -> list[Array]:
    """The scores of each. The classes and losses of one kernel share its values."""
    sides = [side for f in functions if isinstance(f, KernelFunction) for side in f.sides]
    if not sides:
        return [function(X) for function in functions]

    def part(chunk: slice) -> list[Array]:
        stop_if_interrupted()
        batch = _Batch(X[chunk])
        return [
            np.sum([side.scores(batch) for side in function.sides], axis=0)
            if isinstance(function, KernelFunction)
            else function(batch.X)
            for function in functions
        ]

    sizes = [side.values_each() for side in sides]
    sizes += [side.kernel.view.size for side in sides if side.kernel.view]
    parts = in_threads(part, _chunks(len(X), max(X[0].size, *sizes)), worth_it=True)
    return [np.concatenate(scores) for scores in zip(*parts, strict=True)]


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


Function = LinearFunction | KernelFunction | EntryFunction

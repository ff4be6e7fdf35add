"""Exact matrix-kernel models. docs/kernels.md derives the two steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from smmk.fit.designs.base import Design, Fit, Subproblem, Task
from smmk.fit.designs.factors import random_basis
from smmk.fit.designs.kernel_tiles import KernelTiles
from smmk.kernels.function import KernelFunction, KernelSide, SampleSide, additive_side
from smmk.kernels.gram import GramRoot
from smmk.kernels.vector import VectorKernel
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import stop_if_interrupted
from smmk.solvers.dense_features import DenseFeatures
from smmk.solvers.problem import Problem, Solution

_GRAM_BYTES = 2**28  # for the Gram matrices of the fits that share a pass


@dataclass(frozen=True)
class Expansion:
    """f(X) = Σ_sides Σ_j duals[j] ⟨K(X, X_j), coupling⟩, and the factors P for the next step."""

    duals: Array
    couplings: list[Array]
    factors: list[Array]


def _centred_root(gram: Array, precision: float) -> GramRoot:
    noise = 8 * precision * gram.diagonal().max()
    means = gram.mean(axis=0)
    centred = gram - means - (means - means.mean())[:, None]
    if centred.diagonal().min() < -1e-3 * np.abs(gram).max():
        raise ValueError("The kernel function is not positive semidefinite on these matrices.")
    stop_if_interrupted()  # the factorisation cannot stop part-way
    return GramRoot(centred, noise)


def _duals_of(root: GramRoot, problem: Problem, solution: Solution) -> tuple[Array, float]:
    """Coefficients that sum to zero and give the solution, and its penalty.

    The solver's duals are sparse but only nearly do so. If they are as good as its primal
    point, `solution` is moved to them.
    """
    point, duals = solution.point, solution.point.duals
    duals = duals - duals.sum() * np.abs(duals) / (np.abs(duals).sum() + TINY)
    weights = duals @ root.table
    if problem.loss.has_support_vectors:
        scores = solution.scores + root.table @ (weights - point.weights)
        loss = float(problem.costs @ problem.loss.value(problem.labels * scores))
        if loss + weights @ weights / 2 <= solution.objective * (1 + 3 * solution.gap + 1e-12):
            point.weights, solution.scores, solution.loss = weights, scores, loss
            return duals, point.penalty
    duals = duals + root.expand(point.weights - weights)
    return duals - duals.mean(), point.penalty


def _kept_samples(duals: Array) -> Array:
    used = np.count_nonzero(duals, axis=0) > 0
    used[0] |= not used.any()
    return used


class ExactDesign(Design):
    """Alternates a kernel classifier for fixed P with a linear classifier that gives a new P."""

    shares_passes = True

    def __init__(self, tiles: dict[str, KernelTiles], free: Array, rank: int) -> None:
        self.sides, self.tiles, self.free = list(tiles), list(tiles.values()), free
        self.ranks = [min(rank, side.count) for side in self.tiles]
        self.size = sum((side.n * side.count) ** 2 for side in self.tiles)
        self._precision = float(np.finfo(self.tiles[0].vectors.dtype).eps)
        self._spectral: dict[bytes, list[Array]] = {}

    def preferred_solver(self, n_tasks: int) -> str:
        # Measured in benchmarks/kernels.py: OSQP keeps up only while kernel passes dominate.
        values_a_pair = sum(side.count**2 for side in self.tiles)
        needed = 1800 * max(len(self.free) / 100, 1) ** 2.5 * n_tasks**0.6
        return "osqp" if values_a_pair >= needed else "coordinate"

    def start(self, task: Task, rng: np.random.Generator | None) -> Expansion:
        if rng is not None:
            factors = [
                random_basis(rng, s.count, r) for s, r in zip(self.tiles, self.ranks, strict=True)
            ]
        else:
            # The levels of a ladder have one contrast up to scale, and so share this pass.
            contrast = task.contrast(self.free)
            contrast /= np.abs(contrast).max() or 1.0
            key = (contrast.round(9) + 0.0).tobytes()
            if key not in self._spectral:
                self._spectral[key] = [
                    np.linalg.eigh(side.moments(contrast[None])[0][0])[1][:, ::-1][:, :rank]
                    for side, rank in zip(self.tiles, self.ranks, strict=True)
                ]
            factors = self._spectral[key]
        return Expansion(np.zeros(len(self.free)), [P @ P.T for P in factors], factors)

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Subproblem]:
        together = max(1, _GRAM_BYTES // (8 * len(self.free) ** 2))
        for begin in range(0, len(fits), together):
            states = [fit.state for fit in fits[begin : begin + together]]
            yield from (self._loading_steps if block else self._kernel_steps)(states)

    def _kernel_steps(self, states: list[Expansion]) -> Iterator[Subproblem]:
        grams = [side.grams([s.factors[k] for s in states]) for k, side in enumerate(self.tiles)]

        def finish(
            root: GramRoot, factors: list[Array], problem: Problem, solution: Solution
        ) -> tuple[Expansion, float]:
            duals, penalty = _duals_of(root, problem, solution)
            return Expansion(duals, [P @ P.T for P in factors], factors), penalty

        for state, *parts in zip(states, *grams, strict=True):
            root = _centred_root(np.sum(parts, axis=0, dtype=float), self._precision)
            done = partial(finish, root, state.factors)
            yield Subproblem(
                DenseFeatures(root.table), state.duals @ root.table, done, continues=False
            )

    def _loading_steps(self, states: list[Expansion]) -> Iterator[Subproblem]:
        duals = np.stack([state.duals for state in states])
        applied = [
            side.apply(duals, np.stack([state.factors[k] for state in states]))
            for k, side in enumerate(self.tiles)
        ]
        for index, state in enumerate(states):
            tables, current, rights = [], [], []
            for P, by_state in zip(state.factors, applied, strict=True):
                Z = by_state[:, index] - by_state[:, index].mean(axis=0)
                M = P.T @ np.tensordot(state.duals, Z, 1)
                values, vectors = np.linalg.eigh((M + M.T) / 2)
                alive = values > max(1e3 * self._precision * values[-1], TINY)
                roots = np.sqrt(np.where(alive, values, 1.0))
                whiten = vectors * (alive / roots)
                tables.append((Z.reshape(-1, len(M)) @ whiten).reshape(len(Z), -1))
                current.append((P @ vectors * (alive * roots)).ravel())
                rights.append(P @ whiten)
            # After a rejected kernel step, P and the duals no longer describe the current fit.
            fresh = all(
                np.array_equal(C, P @ P.T)
                for C, P in zip(state.couplings, state.factors, strict=True)
            )
            done = partial(_new_loadings, state, rights)
            yield Subproblem(
                DenseFeatures(np.hstack(tables)), np.concatenate(current), done, None, fresh
            )

    def function(self, states: Sequence[Expansion]) -> KernelFunction:
        duals = np.stack([state.duals for state in states])
        used, offset = _kept_samples(duals), np.zeros(len(states))
        sides: list[KernelSide] = []
        for k, (name, side) in enumerate(zip(self.sides, self.tiles, strict=True)):
            coupling = np.stack([state.couplings[k] for state in states])
            second, mean = side.moments(duals)
            offset -= (mean * coupling).sum(axis=(1, 2))
            values, vectors = np.linalg.eigh(coupling @ second @ coupling.swapaxes(1, 2))
            factor = (vectors * np.sqrt(values.clip(0))[:, None])[..., ::-1][..., : self.ranks[k]]
            samples = side.vectors[used].astype(float)
            sides.append(SampleSide(name, side.kernel, factor, samples, duals[:, used], coupling))
        return KernelFunction(sides, offset)


def _new_loadings(
    state: Expansion, rights: list[Array], _: Problem, solution: Solution
) -> tuple[Expansion, float]:
    weights = solution.point.weights
    parts = np.split(weights, np.cumsum([right.size for right in rights])[:-1])
    couplings, factors = [], []
    for part, right, old in zip(parts, rights, state.factors, strict=True):
        W = part.reshape(right.shape)
        couplings.append(W @ right.T)
        # Directions that died are refilled from the old factor, so the rank can recover.
        mixed = np.hstack([W / (np.abs(W).max() or 1.0), 1e-8 * old])
        factors.append(np.linalg.svd(mixed, full_matrices=False)[0][:, : old.shape[1]])
    return Expansion(state.duals, couplings, factors), solution.point.penalty


class AdditiveDesign(Design):
    """Full rank: one convex problem with the kernel Σ_s κ(x_s, x'_s). A state is (duals, w)."""

    n_blocks = 1

    def __init__(self, kernels: dict[str, VectorKernel], vectors: dict[str, Array], free: Array):
        self.kernels, self.vectors, self.free = kernels, vectors, free
        gram = np.sum([k.additive(vectors[s], vectors[s]) for s, k in kernels.items()], axis=0)
        self._means, self._root = gram.mean(axis=0), _centred_root(gram, 1e-14)
        self.size = 20 * gram.size

    def start(self, task: Task, rng: np.random.Generator | None) -> tuple[Array, Array]:
        return np.zeros(len(self.free)), np.zeros(self._root.table.shape[1])

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Subproblem]:
        def finish(problem: Problem, solution: Solution) -> tuple[tuple[Array, Array], float]:
            duals, penalty = _duals_of(self._root, problem, solution)
            return (duals, solution.point.weights), penalty

        for fit in fits:
            yield Subproblem(DenseFeatures(self._root.table), fit.state[1], finish)

    def function(self, states: Sequence[tuple[Array, Array]]) -> KernelFunction:
        duals = np.stack([duals for duals, _ in states])
        used = _kept_samples(duals)
        sides: list[KernelSide] = [
            additive_side(name, kernel, self.vectors[name][used], duals[:, used])
            for name, kernel in self.kernels.items()
        ]
        return KernelFunction(sides, -duals @ self._means)

"""Where the inputs live: which design serves a setting, and what scale its penalty has."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from smmk.arrays import Array
from smmk.designs.base import Design
from smmk.designs.dense import FullRankDesign, LowRankDesign
from smmk.designs.entries import EntryDesign
from smmk.designs.exact import AdditiveDesign, ExactDesign
from smmk.designs.kernel_tiles import CACHE_BYTES, KernelTiles
from smmk.designs.landmarks import LandmarkPanels
from smmk.designs.panel import Panel
from smmk.designs.sparse import SparseDesign
from smmk.kernels import MatrixKernel, VectorKernel, vectors_of
from smmk.limits import MAX_KERNEL_BYTES, check_bytes
from smmk.scorers import LinearScorer
from smmk.solvers.block_features import Grouping


@dataclass(frozen=True)
class Setting:
    """Everything that defines a candidate model but its penalty weight. No kernel means linear."""

    rank: int
    loss: str
    directions: str = "single"
    kernel: MatrixKernel | None = None
    penalty: str = "frobenius"
    support: tuple[int, int] | None = None
    effects: bool = False


def _penalty_scale(setting: Setting, shape: tuple[float, float], variance: float, n: int) -> float:
    """A middling λ for logistic loss when the inputs' total variance is spread over `shape`."""
    d1, d2 = shape
    if setting.penalty == "nuclear":  # a share of the noise's largest singular value
        return 0.15 * np.sqrt(variance / (d1 * d2 * n)) * (np.sqrt(d1) + np.sqrt(d2))
    s1, s2 = setting.support or shape
    rank = min(setting.rank, s1, s2)
    # The ridge penalty of a prior under which the score has standard deviation 2.
    return variance * rank * (s1 + s2 - rank) / (d1 * d2) / (8 * n)


@dataclass(frozen=True)
class MatrixSpace:
    """n matrices of one shape. In a search, exact kernels must be cheaper to count as cheap."""

    n: int
    shape: tuple[int, int]
    symmetric: bool
    searching: bool
    precise: bool
    seed: int
    _variances: dict[Any, float] = field(default_factory=dict, compare=False)

    def counts(self, kernel: MatrixKernel) -> list[int]:
        return [{"rows": self.shape[0], "columns": self.shape[1]}.get(s, 1) for s in kernel.sides]

    def full_rank(self, kernel: MatrixKernel | None) -> int:
        return min(self.shape) if kernel is None else max(self.counts(kernel))

    def landmarks(self, setting: Setting) -> int | None:
        """How many landmarks a kernel setting uses, or None if it is fitted exactly."""
        kernel = setting.kernel
        assert kernel is not None
        counts = self.counts(kernel)
        if kernel.n_landmarks != "auto":
            return None if kernel.n_landmarks is None else int(kernel.n_landmarks)
        power = 1 if setting.rank >= max(counts) else 2
        values = self.n**2 * sum(count**power for count in counts)
        max_values, max_n, budget = (2e7, 500, 2e6) if self.searching else (4e8, 1000, 2e7)
        if values <= max_values and self.n <= (max_n if power == 2 else 2 * max_n):
            return None
        return int(np.clip(budget / (self.n * sum(counts)), 64, 500 if counts == [1] else 200))

    def check(self, setting: Setting) -> None:
        """Refuse, before any work, a kernel fit that could not be held in memory."""
        if setting.kernel is None:
            return
        counts, landmarks = self.counts(setting.kernel), self.landmarks(setting)
        if landmarks is None:
            needed = 48.0 * self.n**2 + 24.0 * self.n * setting.rank * sum(counts)
            what = f"An exact kernel fit on {self.n:,} samples"
            way_out = "Use landmarks instead, as in MatrixKernel(n_landmarks=200)."
        else:
            landmarks = min(landmarks, self.n * max(counts))
            needed = 4.0 * self.n * sum(counts) * landmarks + 32.0 * landmarks**2
            what = f"A kernel fit on {self.n:,} samples with {landmarks:,} landmarks"
            way_out = "Use a smaller n_landmarks, or one side only."
        check_bytes(needed, MAX_KERNEL_BYTES, what, way_out)

    def penalty_scale(self, setting: Setting, X: Array) -> float:
        kernel = setting.kernel
        if setting.penalty == "standardised":
            return _penalty_scale(setting, self.shape, self.shape[0] * self.shape[1], self.n)
        if kernel not in self._variances:
            self._variances[kernel] = (
                _total_variance(np.ascontiguousarray(X[:: -(-len(X) // 100)], float), kernel) or 1.0
            )
        # A kernel's features have no set number; 50 is about what a smooth one uses.
        shape = (
            self.shape if kernel is None else (self.full_rank(kernel), 50 * self.full_rank(kernel))
        )
        return _penalty_scale(setting, shape, self._variances[kernel], self.n)

    def workbench(self, X: Array, free: Array, kernel: MatrixKernel | None) -> "Workbench":
        return (
            _LinearBench(self, X, free) if kernel is None else _KernelBench(self, X, free, kernel)
        )

    @property
    def dtype(self) -> type:
        return np.float64 if self.precise else np.float32


def unevenness(X: Array) -> float:
    """How many times the entries' larger variances exceed their smaller ones."""
    variances = np.ascontiguousarray(X[:: -(-len(X) // 200)], float).var(axis=0)
    varying = variances[variances > 1e-24 * variances.max()]
    if not varying.size:
        return 1.0
    low, high = np.quantile(varying, [0.1, 0.9])
    return float(max(high, varying.mean()) / low)


def _spreads(variances: Array, by_entry: bool) -> Array:
    """A scale for each row times one for each column, which keeps the rank; or one an entry."""
    varying = variances > 1e-24 * variances.max()
    scales = np.ones_like(variances)
    for axis in (1, 0, 1, 0):
        total = (varying * variances / scales).sum(axis=axis, keepdims=True)
        scales = scales * np.where(total > 0, total / varying.sum(axis, keepdims=True).clip(1), 1)
    # The tenth keeps an entry that rarely varies from being blown up.
    return np.sqrt(0.9 * variances + 0.1 * scales if by_entry else scales)


def _total_variance(X: Array, kernel: MatrixKernel | None) -> float:
    if kernel is None:
        return float(np.var(X, axis=0).sum())
    total = 0.0
    for side, function in kernel.settle(X).items():
        for position in function.prepare(vectors_of(X, side)).swapaxes(0, 1):
            gram = function.between(position, position)
            total += max(gram.diagonal().mean() - gram.mean(), 0)
    return total


@dataclass(frozen=True)
class EntrySpace:
    """n observed entries of one matrix; an input is a (row, column) pair."""

    n: int
    shape: tuple[int, int]
    symmetric: bool

    def full_rank(self, kernel: MatrixKernel | None) -> int:
        return min(self.shape)

    def check(self, setting: Setting) -> None:
        needed = 32.0 * max(self.shape) * (setting.rank + 2) ** 2
        check_bytes(needed, MAX_KERNEL_BYTES, f"Rank {setting.rank}", "Use a lower rank.")

    def penalty_scale(self, setting: Setting, X: Array) -> float:
        return _penalty_scale(setting, self.shape, 1.0, self.n)

    def workbench(self, X: Array, free: Array, kernel: MatrixKernel | None) -> "Workbench":
        return _EntryBench(self, X, free)


Space = MatrixSpace | EntrySpace


class Workbench:
    """Holds what the designs for one training set and one kernel have in common."""

    def design(self, setting: Setting) -> Design:
        raise NotImplementedError


class _LinearBench(Workbench):
    """Works on X / spreads, and reports coefficients for X."""

    def __init__(self, space: MatrixSpace, X: Array, free: Array, spreads: Array | None = None):
        self.space, self.X, self.free, self.spreads = space, X, free, spreads

    @cached_property
    def _panel(self) -> Panel:
        if self.spreads is None:
            return Panel.of(self.X, self.space.dtype)
        return Panel(
            lambda k: self.X[k] / self.spreads, len(self.X), self.space.shape, self.space.dtype
        )

    def _assemble(self, coefficients: list[Array]) -> LinearScorer:
        (coef,) = coefficients
        offset = -np.tensordot(coef, self._panel.mean)
        coef = coef if self.spreads is None else coef / self.spreads
        if self.space.symmetric:  # the same predictions, at a penalty that is no higher
            coef = (coef + coef.swapaxes(1, 2)) / 2
        return LinearScorer(coef, offset)

    @cached_property
    def _full_rank(self) -> Design:
        return FullRankDesign([self._panel], self.free, self._assemble)

    def design(self, setting: Setting) -> Design:
        space, rank, nuclear = self.space, setting.rank, setting.penalty == "nuclear"
        full = rank >= min(space.shape) and not nuclear
        if setting.penalty == "standardised" and self.spreads is None:
            variances = np.subtract(self.X, self.X[0], dtype=float, order="C").var(axis=0)
            return _LinearBench(space, self.X, self.free, _spreads(variances, full)).design(setting)
        if setting.support is not None:
            return SparseDesign(
                self._panel, self.free, rank, setting.support, space.symmetric, self._assemble
            )
        if full:
            return self._full_rank
        return LowRankDesign([self._panel], self.free, rank, nuclear, self._assemble)


class _KernelBench(Workbench):
    def __init__(self, space: MatrixSpace, X: Array, free: Array, kernel: MatrixKernel) -> None:
        self.space, self.X, self.free, self.kernel = space, X, free, kernel
        self.functions: dict[str, VectorKernel] = kernel.settle(X)
        self._landmarks: LandmarkPanels | None = None

    def _vectors(self, side: str, dtype: type) -> Array:
        return self.functions[side].prepare(vectors_of(self.X, side), dtype)

    @cached_property
    def _tiles(self) -> dict[str, KernelTiles]:
        shares = np.square(self.space.counts(self.kernel))
        tiles = {}
        for (side, function), share in zip(self.functions.items(), shares, strict=True):
            # Values of unbounded kernels can leave the range of single precision.
            bounded = function.function in ("rbf", "laplacian")
            vectors = self._vectors(side, self.space.dtype if bounded else np.float64)
            tiles[side] = KernelTiles(function, vectors, CACHE_BYTES * share / shares.sum())
        return tiles

    @cached_property
    def _additive(self) -> Design:
        vectors = {side: self._vectors(side, np.float64) for side in self.functions}
        return AdditiveDesign(self.functions, vectors, self.free)

    def design(self, setting: Setting) -> Design:
        space, count = self.space, self.space.landmarks(setting)
        full = setting.rank >= space.full_rank(self.kernel)
        if count is None:
            return self._additive if full else ExactDesign(self._tiles, self.free, setting.rank)
        if self._landmarks is None:
            self._landmarks = LandmarkPanels(self.X, self.functions, count, space.dtype, space.seed)
        panels, assemble = self._landmarks.panels, partial(self._landmarks.assemble, setting.rank)
        if full:
            return FullRankDesign(panels, self.free, assemble)
        return LowRankDesign(panels, self.free, setting.rank, False, assemble)


class _EntryBench(Workbench):
    def __init__(self, space: EntrySpace, pairs: Array, free: Array) -> None:
        rows, columns = (np.ascontiguousarray(index, np.uint32) for index in pairs.T)
        self.space, self.free = space, free
        self.groupings = (
            Grouping.of(rows, columns, space.shape[0]),
            Grouping.of(columns, rows, space.shape[1]),
        )

    def design(self, setting: Setting) -> Design:
        nuclear, symmetric = setting.penalty == "nuclear", self.space.symmetric
        return EntryDesign(
            self.groupings, self.free, setting.rank, nuclear, setting.effects, symmetric
        )

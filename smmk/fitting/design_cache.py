"""Which design serves a setting. A cache holds what the designs of one training set share."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from smmk.fitting.alternating import SolverSettings
from smmk.fitting.designs.base import Design
from smmk.fitting.designs.dense import FullRankDesign, LowRankDesign
from smmk.fitting.designs.entries import EntryDesign
from smmk.fitting.designs.exact import AdditiveDesign, ExactDesign
from smmk.fitting.designs.kernel_tiles import CACHE_BYTES, KernelTiles
from smmk.fitting.designs.landmarks import LandmarkFeatures
from smmk.fitting.designs.sparse import SparseDesign
from smmk.fitting.designs.working_copy import WorkingCopy
from smmk.fitting.functions import LinearFunction, linear_function
from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.penalties import Penalty
from smmk.fitting.setting import Setting
from smmk.fitting.spaces import EntrySpace, MatrixSpace, Space
from smmk.runtime.arrays import Array
from smmk.solvers.block_features import Grouping


def design_cache(
    space: Space, X: Array, free: Array, kernel: MatrixKernel | None, solving: SolverSettings
) -> "_LinearCache | _KernelCache | _EntryCache":
    if isinstance(space, EntrySpace):
        return _EntryCache(space, X, free)
    if kernel is None:
        return _LinearCache(space, X, free, solving)
    return _KernelCache(space, X, free, kernel, solving)


def _assemble(
    penalty: Penalty, tol: float, finish: Callable[[Array], LinearFunction], parts: list[Array]
) -> LinearFunction:
    """A function, not a method, since a design that held its cache would keep both alive."""
    return finish(penalty.cleaned(parts[0], tol))


class _LinearCache:
    def __init__(self, space: MatrixSpace, X: Array, free: Array, solving: SolverSettings) -> None:
        self.space, self.X, self.free, self.solving = space, X, free, solving
        self._last: tuple[Setting, Design] | None = None

    def design(self, setting: Setting) -> Design:
        """Only the last is kept, for the next class: each holds a copy of X."""
        if self._last is None or self._last[0] != setting:
            self._last = None
            self._last = setting, self._build(setting)
        return self._last[1]

    def _build(self, setting: Setting) -> Design:
        space, X, rank, penalty = self.space, self.X, setting.rank, setting.penalty
        coordinates = penalty.coordinates(X, rank)
        shape = coordinates.forward(X[0]).shape
        copy = WorkingCopy(
            lambda rows: coordinates.forward(X[rows]), len(X), shape, self.solving.dtype
        )
        finish = partial(
            linear_function, mean=copy.mean, coordinates=coordinates, symmetric=space.symmetric
        )
        assemble = partial(_assemble, penalty, self.solving.tol, finish)
        if setting.support is not None:
            return SparseDesign(copy, self.free, rank, setting.support, space.symmetric, assemble)
        return penalty.design(copy, self.free, rank, assemble)


class _KernelCache:
    def __init__(
        self,
        space: MatrixSpace,
        X: Array,
        free: Array,
        kernel: MatrixKernel,
        solving: SolverSettings,
    ) -> None:
        self.dtype, self.seed = solving.dtype, solving.seed
        self.space, self.X, self.free, self.kernel = space, X, free, kernel
        self.functions = kernel.settle(X)
        self._landmarks: LandmarkFeatures | None = None

    def _vectors(self, side: str, dtype: type) -> Array:
        return self.functions[side].read(self.X, side, dtype)

    @cached_property
    def _tiles(self) -> dict[str, KernelTiles]:
        shares = np.square(self.space.counts(self.kernel))
        tiles = {}
        for (side, function), share in zip(self.functions.items(), shares, strict=True):
            # Values of unbounded kernels can leave the range of single precision.
            bounded = function.function in ("rbf", "laplacian")
            vectors = self._vectors(side, self.dtype if bounded else np.float64)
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
            self._landmarks = LandmarkFeatures(self.X, self.functions, count, self.dtype, self.seed)
        copies, assemble = self._landmarks.copies, partial(self._landmarks.assemble, setting.rank)
        if full:
            return FullRankDesign(copies, self.free, assemble)
        return LowRankDesign(copies, self.free, setting.rank, False, assemble)


class _EntryCache:
    def __init__(self, space: EntrySpace, pairs: Array, free: Array) -> None:
        rows, columns = (np.ascontiguousarray(index, np.uint32) for index in pairs.T)
        self.space, self.free = space, free
        self.groupings = (
            Grouping.of(rows, columns, space.shape[0]),
            Grouping.of(columns, rows, space.shape[1]),
        )

    def design(self, setting: Setting) -> Design:
        nuclear, symmetric = setting.penalty.nuclear, self.space.symmetric
        known = [
            np.column_stack([np.ones((len(side), int(setting.effects))), side])
            for side in self.space.covariates
        ]
        return EntryDesign(
            self.groupings, self.free, setting.rank, nuclear, setting.effects, known, symmetric
        )

"""A sample of matrices as the inputs of a fit, and the design that serves each setting."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from smmk.data.structure import probe_of
from smmk.fit.designs.base import Design
from smmk.fit.designs.dense import FullRankDesign, LowRankDesign
from smmk.fit.designs.exact import AdditiveDesign, ExactDesign
from smmk.fit.designs.kernel_tiles import CACHE_BYTES, KernelTiles
from smmk.fit.designs.landmarks import LandmarkFeatures
from smmk.fit.designs.sparse import SparseDesign
from smmk.fit.designs.working_copy import WorkingCopy
from smmk.fit.functions import LinearFunction, linear_function
from smmk.fit.penalties import Penalty
from smmk.fit.setting import Setting
from smmk.fit.solving import SolverSettings
from smmk.fit.space import Designs, Space
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_KERNEL_BYTES, check_bytes

_PROBE = 100  # samples that show the total variance well enough for a first guess
_KERNEL_PROBE = 25
_KERNEL_FEATURES = 50  # they have no set number; this is about what a smooth kernel uses
# Exact kernels take a second or so up to these numbers of kernel values and of samples; beyond
# them, landmarks get a budget of features. A search makes a hundred fits, so it has less.
_EXACT_ALONE, _EXACT_IN_SEARCH = (4e8, 1000, 2e7), (2e7, 500, 2e6)


@dataclass(frozen=True)
class MatrixSpace(Space):
    """In a search, exact kernels must be cheaper to count as cheap."""

    searching: bool

    def counts(self, kernel: MatrixKernel) -> list[int]:
        return kernel.counts(self.shape)

    def full_rank(self, kernel: MatrixKernel | None) -> int:
        return min(self.shape) if kernel is None else max(self.counts(kernel))

    def landmarks(self, setting: Setting) -> int | None:
        """How many landmarks a kernel setting uses, or None if it is fitted exactly."""
        kernel = setting.kernel
        assert kernel is not None
        counts = self.counts(kernel)
        if kernel.n_landmarks != "auto" and not any(map(kernel.is_pooled, kernel.sides)):
            return None if kernel.n_landmarks is None else int(kernel.n_landmarks)
        power = 1 if setting.rank >= max(counts) else 2
        values = self.n**2 * sum(count**power for count in counts)
        max_values, max_n, budget = _EXACT_IN_SEARCH if self.searching else _EXACT_ALONE
        if values <= max_values and self.n <= (max_n if power == 2 else 2 * max_n):
            return None
        return int(np.clip(budget / (self.n * sum(counts)), 64, 500 if counts == [1] else 200))

    def check(self, setting: Setting) -> None:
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

    def variance(self, X: Array, kernel: MatrixKernel | None) -> float:
        probe = np.ascontiguousarray(probe_of(X, _PROBE), float)
        if kernel is None:
            return float(np.var(probe, axis=0).sum()) or 1.0
        if kernel.sides in ({"windows": "linear"}, {"windows": "rbf"}):  # they are standardised
            return float(self.full_rank(kernel))
        total, probe = 0.0, probe_of(probe, _KERNEL_PROBE)
        for side, function in kernel.settle(probe).items():
            vectors = function.read(probe, side)
            gram = function.additive(vectors, vectors)
            total += max(gram.diagonal().mean() - gram.mean(), 0)
        return total or 1.0

    def feature_shape(self, kernel: MatrixKernel | None) -> tuple[int, int]:
        rank = self.full_rank(kernel)
        return self.shape if kernel is None else (rank, _KERNEL_FEATURES * rank)

    def designs(
        self, X: Array, free: Array, kernel: MatrixKernel | None, solving: SolverSettings
    ) -> Designs:
        if kernel is None:
            return _LinearCache(self, X, free, solving).design
        return _KernelCache(self, X, free, kernel, solving).design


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

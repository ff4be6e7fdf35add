"""A full-rank kernel model as a linear model on a table, which all the folds of a search share.

The table comes from X alone, never from y.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import numpy as np

from smmk.data.structure import probe_of
from smmk.kernels.function import KernelFunction, KernelSide, additive_side
from smmk.kernels.gram import GramRoot
from smmk.kernels.matrix_kernel import PROBE, VIEWED, MatrixKernel
from smmk.kernels.vector import VectorKernel, View, vectors_of
from smmk.runtime.arrays import Array, pieces
from smmk.runtime.parallel import in_threads

# The kernel is exact up to this many samples. Beyond, as many are landmarks, so time stays linear.
_LANDMARKS = 500
_FEWEST_LANDMARKS = 100
_TABLE_VALUES = 1e7  # beyond which very many samples get fewer landmarks
_NOISE = 1e-9  # of the largest kernel value


@dataclass(frozen=True)
class KernelTable:
    """The rows of `table` have the kernel's inner products."""

    kernels: dict[str, VectorKernel]
    landmarks: dict[str, Array]  # each side's prepared vectors
    whiten: Array  # from the kernel values at the landmarks to a row of the table
    table: Array

    def functions(self, coef: Array, offsets: Array) -> list[KernelFunction]:
        """From each output's coefficients on the table. They share the landmarks."""
        duals = coef @ self.whiten.T
        sides = [
            additive_side(side, kernel, self.landmarks[side], duals)
            for side, kernel in self.kernels.items()
        ]

        def of_output(k: slice) -> list[KernelSide]:
            return [replace(side, factor=side.factor[k], duals=duals[k]) for side in sides]

        outputs = [slice(k, k + 1) for k in range(len(duals))]
        return [KernelFunction(of_output(k), offsets[k].copy()) for k in outputs]


class KernelTables:
    """Builds the table of each kernel once, for any thread. A copy starts empty."""

    def __init__(self) -> None:
        self._values: dict[Any, Any] = {}
        self._locks: dict[Any, Lock] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return KernelTables, ()

    def _once(self, key: Any, build: Callable[[], Any]) -> Any:
        with self._locks.setdefault(key, Lock()):
            if key not in self._values:
                self._values[key] = build()
            return self._values[key]

    def of(
        self, X: Array, kernel: MatrixKernel, seed: int, holes: Array | None = None
    ) -> KernelTable:
        return self._once(kernel, lambda: self._build(kernel.inputs(X, holes), kernel, seed))

    def _viewed(self, X: Array, kernel: MatrixKernel, side: str) -> tuple[View | None, Array]:
        """Kernels that differ only in κ share the windows, or the covariances."""

        def build() -> tuple[View | None, Array]:
            view = kernel.view(X, side)
            return view, vectors_of(X, side) if view is None else view(X)

        if side in VIEWED:
            changes: dict[str, Any] = {"bandwidth": 1.0, "gamma": "auto"}
            changes |= {} if side == "panel" else {side: "linear"}
            return self._once((side, replace(kernel, **changes)), build)
        return build()

    def _build(self, X: Array, kernel: MatrixKernel, seed: int) -> KernelTable:
        kernels, vectors = {}, {}
        for side in kernel.sides:
            view, vectors[side] = self._viewed(X, kernel, side)
            kernels[side] = kernel.settle_side(side, view, probe_of(vectors[side], PROBE))
        count = int(np.clip(_TABLE_VALUES / len(X), _FEWEST_LANDMARKS, _LANDMARKS))
        chosen = np.sort(np.random.default_rng(seed).permutation(len(X))[:count])
        landmarks = {side: kernels[side].prepare(vectors[side][chosen]) for side in kernels}

        def gram(prepared: dict[str, Array]) -> Array:
            return np.sum([k.additive(prepared[s], landmarks[s]) for s, k in kernels.items()], 0)

        among = gram(landmarks)
        root = GramRoot(among, _NOISE * among.diagonal().max())
        table = np.empty((len(X), root.table.shape[1]))
        table[chosen], others = root.table, np.setdiff1d(np.arange(len(X)), chosen)

        whiten = root.whitening()

        def fill(part: slice) -> None:
            rows = others[part]
            table[rows] = (
                gram({s: k.prepare(vectors[s][rows]) for s, k in kernels.items()}) @ whiten
            )

        in_threads(fill, pieces(len(others), max(count, X[0].size // 10)), worth_it=True)
        return KernelTable(kernels, landmarks, whiten, table)

"""A centred working copy of n matrices, laid out for fast products with thin factors."""

from collections.abc import Callable
from copy import copy

import numpy as np
from numpy.typing import DTypeLike

from smmk.runtime.arrays import Array, compiled
from smmk.runtime.parallel import in_slices, stop_if_interrupted

_LANES = 64  # samples that lie side by side in memory, one in each vector lane
_BLAS_RANK = 10  # from this rank on, BLAS beats the compiled loop


@compiled
def _interleave(X: Array, origin: Array, scale: float, out: Array) -> None:
    """out[entry, lane] = (X[lane, entry] - origin[entry]) / scale, in cache-sized pieces."""
    for begin in range(0, X.shape[1], 64):
        for lane in range(len(X)):
            source, centre = X[lane, begin : begin + 64], origin[begin : begin + 64]
            target = out[begin : begin + 64]
            for entry in range(len(source)):
                target[entry, lane] = (source[entry] - centre[entry]) / scale


@compiled
def _separate(tiles: Array, scale: float, centre: Array, out: Array) -> None:
    """The reverse of `_interleave`, for all the tiles."""
    for tile in range(len(tiles)):
        for begin in range(0, len(centre), 64):
            source, middle = tiles[tile, begin : begin + 64], centre[begin : begin + 64]
            for lane in range(_LANES):
                target = out[tile, lane, begin : begin + 64]
                for entry in range(len(target)):
                    target[entry] = scale * source[entry, lane] - middle[entry]


@compiled
def _project(
    tiles: Array,
    outer: int,
    inner: int,
    basis: Array,
    scale: float,
    centre: Array,
    out: Array,
    column: int,
) -> None:
    """Row i of `out` gets scale * Σ_t X_i[s * outer + t * inner] * basis[t, k] - centre[s, k]."""
    length, rank = basis.shape
    kept = tiles.shape[1] // length
    sums = np.zeros((kept * rank, _LANES), tiles.dtype)
    for tile in range(len(tiles)):
        x = tiles[tile]
        for s in range(kept):
            for k in range(rank):
                row = np.uint64(s * rank + k)
                for lane in range(_LANES):
                    sums[row, lane] = 0
                for t in range(0, length - 3, 4):
                    a, step = np.uint64(s * outer + t * inner), np.uint64(inner)
                    b, c, d = a + step, a + step + step, a + step + step + step
                    u, v, w, z = basis[t, k], basis[t + 1, k], basis[t + 2, k], basis[t + 3, k]
                    for lane in range(_LANES):
                        sums[row, lane] += (
                            u * x[a, lane] + v * x[b, lane] + w * x[c, lane] + z * x[d, lane]
                        )
                for t in range(length - length % 4, length):
                    a, u = np.uint64(s * outer + t * inner), basis[t, k]
                    for lane in range(_LANES):
                        sums[row, lane] += u * x[a, lane]
        for lane in range(min(_LANES, len(out) - tile * _LANES)):
            target = out[tile * _LANES + lane, column:]
            for entry in range(kept * rank):
                target[entry] = scale * sums[entry, lane] - centre[entry]


class WorkingCopy:
    """Matrices X_i = origin + scale · tiles[i // 64, :, i % 64], which it hands out centred.

    Centring is exact, since the intercept absorbs it. The origin is near the mean, which keeps
    a large offset from swamping a single-precision copy.
    """

    def __init__(
        self, read: Callable[[slice], Array], n: int, shape: tuple[int, int], dtype: DTypeLike
    ) -> None:
        self.n, self.shape = n, shape
        self.tiles = np.zeros((-(-n // _LANES), shape[0] * shape[1], _LANES), dtype)

        def flat(samples: slice) -> Array:
            return np.ascontiguousarray(read(samples), float).reshape(-1, self.tiles.shape[1])

        probe = flat(slice(0, n, max(1, n // 16)))
        origin = probe.mean(axis=0)
        self.scale = float(np.abs(probe - origin).max() or np.abs(origin).max() or 1.0)

        def fill(first: int, last: int) -> Array:
            total = np.zeros(len(origin))
            for tile in range(first, last):
                stop_if_interrupted()
                block = flat(slice(tile * _LANES, (tile + 1) * _LANES)).view()
                block.flags.writeable = False  # one compiled version for all input
                _interleave(block, origin, self.scale, self.tiles[tile])
                total += self.tiles[tile] @ np.ones(_LANES, dtype)
            return total

        total = np.sum(in_slices(fill, len(self.tiles), work=self.tiles.size), axis=0)
        self._drift = (self.scale * total / n).reshape(shape)  # from the origin to the mean
        self.mean = origin.reshape(shape) + self._drift

    def project(self, side: int, basis: Array, out: Array, column: int) -> None:
        """Write vec(X_i · basis), or for side 1 vec(X_iᵀ · basis), into `out` from `column` on."""
        (d1, d2), rank = self.shape, basis.shape[1]
        centre = ((self._drift.T if side else self._drift) @ basis).ravel()
        size = float(np.abs(basis).max()) or 1.0
        scale, basis = self.scale * size, np.ascontiguousarray(basis / size, self.tiles.dtype)
        strides = (1, d2) if side else (d2, 1)

        def part(first: int, last: int) -> None:
            rows = out[first * _LANES : last * _LANES]
            if rank < _BLAS_RANK:
                _project(self.tiles[first:last], *strides, basis, scale, centre, rows, column)
                return
            for tile, begin in enumerate(range(0, len(rows), _LANES), first):
                x = self.tiles[tile].reshape(d1, d2, _LANES)[..., : len(rows) - begin]
                sums = (basis.T @ (x.swapaxes(0, 1) if side else x)).reshape(-1, x.shape[2])
                target = rows[begin : begin + _LANES, column : column + len(sums)]
                np.multiply(sums.T, scale, out=target, dtype=float)
                target -= centre

        in_slices(part, len(self.tiles), work=self.tiles.size / 3)

    def combine(self, coefficients: Array) -> Array:
        """Σ coefficients[i] · (X_i - mean)."""
        size = np.abs(coefficients).max() or 1.0
        padded = np.zeros((len(self.tiles), _LANES, 1), self.tiles.dtype)
        padded.reshape(-1)[: self.n] = coefficients / size

        def part(first: int, last: int) -> Array:
            return (self.tiles[first:last] @ padded[first:last]).sum(axis=0, dtype=float)

        total = np.sum(in_slices(part, len(self.tiles), work=self.tiles.size / 3), axis=0)
        return total.reshape(self.shape) * (size * self.scale) - coefficients.sum() * self._drift

    def restricted(self, rows: Array, columns: Array) -> WorkingCopy:
        part = copy(self)
        part.tiles = self.tiles.take((rows[:, None] * self.shape[1] + columns).ravel(), axis=1)
        part.shape, block = (len(rows), len(columns)), np.ix_(rows, columns)
        part.mean, part._drift = self.mean[block], self._drift[block]
        return part

    def flat(self) -> Array:
        """The centred matrices as the rows of a matrix."""
        rows = np.empty((len(self.tiles), _LANES, self.tiles.shape[1]))
        _separate(self.tiles, self.scale, self._drift.ravel(), rows)
        return rows.reshape(-1, rows.shape[2])[: self.n]

    def variances(self) -> Array:
        squares = np.einsum("tel,tel->e", self.tiles, self.tiles).astype(float).reshape(self.shape)
        return np.maximum(squares * (self.scale**2 / self.n) - self._drift**2, 0)

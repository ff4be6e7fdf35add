"""A working copy of all the matrices, turned so that its entries are nearly uncorrelated.

Turning rows and columns keeps the rank and the penalties, so it changes no solution. It lets a
diagonal stand in for the Hessian.
"""

import numpy as np
from numpy.typing import DTypeLike

from smmk.data.structure import is_symmetric
from smmk.fit.coordinates import Coordinates
from smmk.runtime.arrays import Array, pieces
from smmk.runtime.parallel import stop_if_interrupted
from smmk.solvers.dense_features import inner_products

_PROBE = 32  # samples that show the rows' and columns' correlations well enough
_VECTORS_A_DIMENSION = 10  # and at least this many vectors for each dimension of a side
_LONGEST_SIDE = 600  # beyond this, an eigendecomposition costs more than the passes that it saves
_UNEVEN = 6  # a side whose eigenvalues differ by less than this is left as it is


class RotatedCopy:
    """`table` has a row for each sample, whose columns are the entries of a `shape` matrix."""

    def __init__(self, X: Array, coordinates: Coordinates, rotate: bool, dtype: DTypeLike) -> None:
        n, sides = len(X), X.shape[1:]
        enough = max(_PROBE, _VECTORS_A_DIMENSION * max(sides) // min(sides))
        probe = X[:: max(1, n // enough)].astype(float)
        # Subtracting an origin first keeps a large offset from swamping single precision.
        origin = probe.mean(axis=0)
        probe = coordinates.forward(probe - origin)
        self.scale = float(probe.std() or np.abs(coordinates.forward(X - origin)).max() or 1.0)
        self.shape = self._unturned_shape = _, d2 = probe.shape[1:]
        self._right = _axes(probe) if rotate else None
        self._left = self._right  # which keeps symmetric matrices symmetric
        if rotate and not is_symmetric(probe):
            self._left = _axes(probe.swapaxes(1, 2))
        self._components: Array | None = None
        turned = np.empty((n, *self.shape), dtype)
        for rows in pieces(n, X[0].size):
            stop_if_interrupted()
            piece, moved = turned[rows], X[rows] - origin
            np.multiply(coordinates.forward(moved), 1 / self.scale, out=piece, casting="unsafe")
            if self._left is not None:
                piece[:] = self._left.T.astype(dtype) @ piece
            if self._right is not None:
                piece[:] = (piece.reshape(-1, d2) @ self._right.astype(dtype)).reshape(piece.shape)
        self.table = turned.reshape(n, -1)
        drift = np.ones(n, dtype) @ self.table / n
        self.table -= drift
        drift = self._turned_back(drift.reshape(self.shape).astype(float))
        self.mean = coordinates.forward(origin) + self.scale * drift

    def to_components(self) -> None:
        """Go on to the principal components, of which there are at most n. Only for full rank."""
        values, vectors = np.linalg.eigh(inner_products(self.table).astype(float))
        kept = values > values[-1] * np.finfo(self.table.dtype).eps
        if kept.any():
            vectors, roots, dtype = vectors[:, kept], np.sqrt(values[kept]), self.table.dtype
            self._entries, self._components = self.table, (vectors / roots).astype(dtype)
            self.table, self.shape = (vectors * roots).astype(dtype, order="C"), (len(roots), 1)

    def variances(self) -> Array:
        squares = np.einsum("ij,ij->j", self.table, self.table)
        return squares.reshape(self.shape).astype(float) / len(self.table)

    def original(self, coef: Array) -> Array:
        """The coefficients (..., d1, d2) on X itself, in the given coordinates."""
        if self._components is not None:
            duals = coef[..., 0].astype(self.table.dtype) @ self._components.T
            coef = (duals @ self._entries).reshape(*coef.shape[:-2], *self._unturned_shape)
        return self._turned_back(coef.astype(float)) / self.scale

    def _turned_back(self, matrices: Array) -> Array:
        matrices = matrices if self._left is None else self._left @ matrices
        return matrices if self._right is None else matrices @ self._right.T


def _axes(probe: Array) -> Array | None:
    """The eigenvectors of the covariance along the last axis, if it is worth turning to them."""
    if probe.shape[2] > _LONGEST_SIDE:
        return None
    vectors = probe.reshape(-1, probe.shape[2])
    values, axes = np.linalg.eigh(vectors.T @ vectors)
    return axes if values[-1] > _UNEVEN * values[0] else None

"""Linear maps of X, after which a structured penalty is a plain one."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct, idct

from smmk.runtime.arrays import Array, pieces

CONSTANT = 1e-24  # of the largest variance, below which an entry holds only rounding


class Coordinates:
    """The identity. Arrays are (..., d1, d2), and ⟨B, forward(X)⟩ = ⟨back(B), X⟩."""

    def forward(self, X: Array) -> Array:
        return X

    def back(self, coef: Array) -> Array:
        return coef


@dataclass(frozen=True)
class Scaled(Coordinates):
    spreads: Array

    def forward(self, X: Array) -> Array:
        return X / self.spreads

    def back(self, coef: Array) -> Array:
        return coef / self.spreads


@dataclass(frozen=True)
class Frequencies(Coordinates):
    """The cosine transform along one axis of scaled channels, with high frequencies damped."""

    spreads: Array
    axis: int
    damping: Array

    def forward(self, X: Array) -> Array:
        return dct(X / self.spreads, axis=self.axis, norm="ortho") * self.damping

    def back(self, coef: Array) -> Array:
        return idct(coef * self.damping, axis=self.axis, norm="ortho") / self.spreads


@dataclass(frozen=True)
class Margins(Coordinates):
    """The row sums above the column sums, as one column; each over the root of its length."""

    rows: int
    columns: int

    def forward(self, X: Array) -> Array:
        by_row, by_column = X.sum(axis=-1, dtype=float), X.sum(axis=-2, dtype=float)
        sums = [by_row / np.sqrt(self.columns), by_column / np.sqrt(self.rows)]
        return np.concatenate(sums, axis=-1)[..., None]

    def back(self, coef: Array) -> Array:
        by_row, by_column = coef[..., : self.rows, :], coef[..., None, self.rows :, 0]
        return by_row / np.sqrt(self.columns) + by_column / np.sqrt(self.rows)


def entry_variances(X: Array) -> Array:
    sums, squares = np.zeros((2, *X.shape[1:]))
    for rows in pieces(len(X), X[0].size):
        piece = np.subtract(X[rows], X[0], dtype=float)
        sums, squares = sums + piece.sum(axis=0), squares + np.einsum("ist,ist->st", piece, piece)
    return np.maximum(squares / len(X) - (sums / len(X)) ** 2, 0)


def side_variances(variances: Array, axes: tuple[int, ...]) -> Array:
    """Products of scales, each of which evens out the variances averaged over one of `axes`."""
    varying, scales = variances > CONSTANT * variances.max(), np.ones_like(variances)
    for axis in axes:
        total = (varying * variances / scales).sum(axis=axis, keepdims=True)
        count = varying.sum(axis, keepdims=True).clip(1)
        scales = scales * np.where(total > 0, total / count, 1)
    return scales

"""What a fitted function is, and the linear one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from smmk.fit.coordinates import Coordinates
from smmk.runtime.arrays import Array, pieces


class Function(Protocol):
    """K fitted functions, as plain arrays."""

    @property
    def offset(self) -> Array:
        """(K,) constants, which the call leaves out."""

    def __call__(self, inputs: Array, /) -> Array:
        """(n, K) scores."""

    @staticmethod
    def side_factor(terms: list, k: int, axis: int) -> list[Array]:
        """For score k of a sum of (weight, function) terms, the blocks of a matrix F.

        F Fᵀ holds the inner products of the rows' (or columns') contributions.
        """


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
        for chunk in [slice(None)] if whole else pieces(len(X), len(flat)):
            rows = np.ascontiguousarray(X[chunk], float).reshape(-1, len(flat))
            np.matmul(rows, flat, out=scores[chunk])
        return scores

    @staticmethod
    def side_factor(terms: list[tuple[float, LinearFunction]], k: int, axis: int) -> list[Array]:
        total = np.sum([weight * function.completed[k] for weight, function in terms], axis=0)
        return [total.swapaxes(0, axis)]


def linear_function(
    coef: Array, mean: Array, coordinates: Coordinates, symmetric: bool
) -> LinearFunction:
    """From coefficients (K, ...) on matrices in these coordinates, from which `mean` was taken."""
    offset, coef = -np.tensordot(coef, mean), coordinates.back(coef)
    if symmetric:  # the same predictions, at a penalty that is no higher
        coef = (coef + coef.swapaxes(1, 2)) / 2
    return LinearFunction(np.ascontiguousarray(coef), offset)

"""Ways to write the coefficients (outputs, d1, d2) of many linear models as vectors."""

from dataclasses import dataclass

import numpy as np

from smmk.runtime.arrays import TINY, Array

_LEAST_SHARE = 0.1  # of the first singular value; a component that starts at zero stays there


@dataclass(frozen=True)
class Parametrisation:
    """Arrays have a first axis of models."""

    outputs: int
    variances: Array  # (d1, d2), of the entries

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outputs, *self.variances.shape

    def along(self, contrasts: Array) -> Array:
        """Parameters whose coefficients resemble the contrasts."""
        raise NotImplementedError

    def scaled(self, points: Array, factors: Array) -> Array:
        """The parameters of the coefficients times these factors."""
        raise NotImplementedError

    def coefficients(self, points: Array) -> Array:
        raise NotImplementedError

    def pull_back(
        self, points: Array, gradient: Array, curvature: Array, ridge: Array
    ) -> tuple[Array, Array]:
        """The gradient in the parameters, and a guess at the diagonal of the Hessian.

        The Hessian in a coefficient is about `curvature` times its entry's variance, plus `ridge`.
        """
        raise NotImplementedError


class FullRank(Parametrisation):
    def along(self, contrasts: Array) -> Array:
        return contrasts.reshape(len(contrasts), -1)

    def scaled(self, points: Array, factors: Array) -> Array:
        return points * factors[:, None]

    def coefficients(self, points: Array) -> Array:
        return points.reshape(-1, *self.shape)

    def pull_back(
        self, points: Array, gradient: Array, curvature: Array, ridge: Array
    ) -> tuple[Array, Array]:
        diagonal = np.outer(curvature, np.tile(self.variances.ravel(), self.outputs))
        return gradient.reshape(points.shape), diagonal + ridge[:, None]


@dataclass(frozen=True)
class OwnFactors(Parametrisation):
    """B_k = U_k V_kᵀ for each output k."""

    rank: int

    def _split(self, points: Array) -> tuple[Array, Array]:
        outputs, d1, _ = self.shape
        stacked = points.reshape(len(points), outputs, -1, self.rank)
        return stacked[:, :, :d1], stacked[:, :, d1:]

    def along(self, contrasts: Array) -> Array:
        left, values, right = leading_triples(contrasts, self.rank)
        roots = np.sqrt(np.maximum(values, _LEAST_SHARE * values[..., :1]))[..., None, :]
        return (np.concatenate([left, right], axis=2) * roots).reshape(len(contrasts), -1)

    def scaled(self, points: Array, factors: Array) -> Array:
        return points * np.sqrt(factors)[:, None]

    def coefficients(self, points: Array) -> Array:
        left, right = self._split(points)
        return product(left, right)

    def pull_back(
        self, points: Array, gradient: Array, curvature: Array, ridge: Array
    ) -> tuple[Array, Array]:
        left, right = self._split(points)
        slopes = np.concatenate([gradient @ right, gradient.swapaxes(2, 3) @ left], axis=2)
        diagonal = self._diagonal(left, right, curvature, ridge)
        return slopes.reshape(points.shape), diagonal.reshape(points.shape)

    def _diagonal(self, left: Array, right: Array, curvature: Array, ridge: Array) -> Array:
        """For the two factors, stacked."""
        curvature, ridge = curvature[:, None, None, None], ridge[:, None, None, None]
        parts = []
        for variances, other in ((self.variances, right**2), (self.variances.T, left**2)):
            parts.append(curvature * (variances @ other) + ridge * other.sum(axis=2, keepdims=True))
        return np.concatenate(parts, axis=2)


class EntryFactors(Parametrisation):
    """B = U ∘ V, entry by entry. The least (‖U‖² + ‖V‖²) / 2 is the sum of B's absolute entries."""

    def _split(self, points: Array) -> Array:
        return points.reshape(len(points), 2, *self.shape).swapaxes(0, 1)

    def along(self, contrasts: Array) -> Array:
        """The largest entries stand out. V starts above |U|, so that U can pass through zero."""
        largest = np.abs(contrasts).max(axis=(1, 2, 3), keepdims=True) + TINY
        coef = contrasts * (contrasts / largest) ** 2
        right = np.sqrt(np.abs(coef) + _LEAST_SHARE * largest)
        return np.stack([coef / right, right], axis=1).reshape(len(contrasts), -1)

    def scaled(self, points: Array, factors: Array) -> Array:
        return points * np.sqrt(factors)[:, None]

    def coefficients(self, points: Array) -> Array:
        left, right = self._split(points)
        return left * right

    def pull_back(
        self, points: Array, gradient: Array, curvature: Array, ridge: Array
    ) -> tuple[Array, Array]:
        others = self._split(points)[::-1].swapaxes(0, 1)
        diagonal = (others**2 * self.variances).reshape(points.shape) * curvature[:, None]
        return (others * gradient[:, None]).reshape(points.shape), diagonal


class SymmetricFactors(OwnFactors):
    """B_k = U_k diag(s_k) U_kᵀ."""

    def along(self, contrasts: Array) -> Array:
        values, vectors = leading_eigenpairs(contrasts, self.rank)
        sizes = np.cbrt(np.maximum(np.abs(values), _LEAST_SHARE * np.abs(values[..., :1])))
        stacked = np.concatenate([vectors, np.copysign(1, values)[..., None, :]], axis=2)
        return (stacked * sizes[..., None, :]).reshape(len(contrasts), -1)

    def scaled(self, points: Array, factors: Array) -> Array:
        return points * np.cbrt(factors)[:, None]

    def coefficients(self, points: Array) -> Array:
        vectors, values = self._split(points)
        return product(vectors * values, vectors)

    def pull_back(
        self, points: Array, gradient: Array, curvature: Array, ridge: Array
    ) -> tuple[Array, Array]:
        vectors, values = self._split(points)
        applied = (gradient + gradient.swapaxes(2, 3)) @ vectors
        slopes = [applied * values, (applied * vectors).sum(axis=2, keepdims=True) / 2]
        side = self._diagonal(vectors, vectors, curvature, ridge)[:, :, : self.shape[1]]
        diagonal = [2 * side * values**2, (side * vectors**2).sum(axis=2, keepdims=True)]
        return np.dstack(slopes).reshape(points.shape), np.dstack(diagonal).reshape(points.shape)


def leading_eigenpairs(matrices: Array, rank: int) -> tuple[Array, Array]:
    """The eigenvalues of largest size of symmetric matrices, and their vectors."""
    values, vectors = np.linalg.eigh(matrices)
    order = np.argsort(-np.abs(values), axis=-1)[..., :rank]
    return np.take_along_axis(values, order, -1), np.take_along_axis(
        vectors, order[..., None, :], -1
    )


def product(left: Array, right: Array) -> Array:
    # NumPy's matmul leaves BLAS, and is ten times slower, when the inner size is one.
    return left * right.swapaxes(2, 3) if left.shape[3] == 1 else left @ right.swapaxes(2, 3)


def unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def leading_triples(matrices: Array, rank: int) -> tuple[Array, Array, Array]:
    """The first singular vectors and values of a stack of matrices, well enough for a start."""
    if matrices.shape[-1] > matrices.shape[-2]:
        right, values, left = leading_triples(matrices.swapaxes(-1, -2), rank)
        return left, values, right
    right = np.linalg.eigh(matrices.swapaxes(-1, -2) @ matrices)[1][..., : -rank - 1 : -1]
    left = (matrices @ right).swapaxes(-1, -2)
    return unit(left).swapaxes(-1, -2), np.linalg.norm(left, axis=-1), right

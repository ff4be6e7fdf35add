"""The channels' covariance, or a matrix that is one already, as a vector in a flat geometry."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smmk.inputs.order import as_series
from smmk.inputs.structure import is_symmetric
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted

GEOMETRIES = ("tangent", "log-euclidean")

_PROBE = 100  # samples from which the constants are taken
_PIECE = 100_000  # values handled at a time
_ROUNDING = 1e-4  # of the largest eigenvalue; a saved table of correlations can lose this much
_SINGULAR = 1e-8  # of the mean eigenvalue
_SHRINKAGE = 0.1  # times channels over times; the smallest eigenvalues are mostly noise
_FLOOR = 1e-6  # of the typical variance, which keeps a flat recording's logarithm finite


def _of_eigenvalues(function: Callable[[Array], Array], matrices: Array) -> Array:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.swapaxes(-1, -2)


def _are_semidefinite(values: Array) -> Array:
    return values[:, 0] >= -_ROUNDING * values[:, -1]


def are_covariances(X: Array) -> bool:
    """Whether the matrices are symmetric and positive semidefinite."""
    if not is_symmetric(X) or (np.diagonal(X, 0, 1, 2) < 0).any():
        return False
    probe = X[:: -(-len(X) // _PROBE)].astype(float)
    return bool(_are_semidefinite(np.linalg.eigvalsh(probe)).all())


@dataclass(frozen=True)
class Covariance:
    """log(W C W), for C the covariance of the scaled channels plus a multiple of the identity."""

    along: str | None  # None if the matrices are covariances themselves
    spread: Array  # (channels, 1)
    shrinkage: float  # the multiple is this share of C's mean eigenvalue,
    floor: float  # plus this
    whiten: Array

    @classmethod
    def learn(cls, X: Array, along: str | None, geometry: str) -> "Covariance":
        probe = X[:: -(-len(X) // _PROBE)]
        count, length = as_series(probe, along or "columns").shape[1:]
        spread, identity = np.ones((count, 1)), np.eye(count)
        matrices = _covariances(probe, along, spread)
        if geometry == "tangent":  # which makes the shrinkage, too, ignore the channels' units
            variances = np.diagonal(matrices, 0, 1, 2)
            typical = np.median(variances, axis=0)
            typical = np.where(typical > 0, typical, variances.mean(axis=0))
            spread = np.sqrt(np.where(typical > 0, typical, np.inf))[:, None]
            matrices = matrices / spread / spread.T
        values = np.linalg.eigvalsh(matrices)
        shrinkage, floor = _SHRINKAGE * count / length, _FLOOR * np.median(values.mean(axis=1))
        if along is None and (values[:, 0] > _SINGULAR * values.mean(axis=1)).all():
            shrinkage, floor = 0.0, _SINGULAR * _FLOOR * floor
        view = cls(along, spread, shrinkage, floor or 1.0, identity)
        if geometry == "log-euclidean":
            return view
        mean = view._logarithms(probe).mean(axis=0)
        whiten = _of_eigenvalues(lambda values: np.exp(-values / 2), mean)
        return cls(along, spread, shrinkage, view.floor, whiten)

    @property
    def size(self) -> int:
        return self.whiten.size

    def _logarithms(self, X: Array) -> Array:
        stop_if_interrupted()
        matrices, count = _covariances(X, self.along, self.spread), len(self.whiten)
        added = self.shrinkage * np.trace(matrices, 0, 1, 2) / count + self.floor
        matrices += added[:, None, None] * np.eye(count)
        return _of_eigenvalues(_checked_log, self.whiten @ matrices @ self.whiten)

    def __call__(self, X: Array) -> Array:
        """(n, 1, length): the upper triangle, weighted so that it keeps the Frobenius norm."""
        pieces = np.array_split(X, min(len(X), 1 + X.size // _PIECE))
        logarithms = np.concatenate(in_threads(self._logarithms, pieces, worth_it=True))
        rows, columns = np.triu_indices(len(self.whiten))
        return (logarithms[:, rows, columns] * np.where(rows == columns, 1, np.sqrt(2)))[:, None]


def _checked_log(values: Array) -> Array:
    if not _are_semidefinite(values).all():
        raise ValueError(
            "This covariance kernel reads the matrices as covariances, since its training "
            "matrices were positive semidefinite, but one of these has a negative eigenvalue."
        )
    return np.log(np.maximum(values, np.finfo(float).eps * values[:, -1:]))


def _covariances(X: Array, along: str | None, spread: Array) -> Array:
    if along is None:
        return np.ascontiguousarray(X, float) / spread / spread.T
    series = np.ascontiguousarray(as_series(X, along), float)
    series = series - series[..., :1]  # so that a flat channel is exactly zero
    series = (series - series.mean(axis=2, keepdims=True)) / spread
    return series @ series.swapaxes(1, 2) / series.shape[2]

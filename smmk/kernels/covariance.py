"""The channels' covariance, or a matrix that is one already, as a vector in a flat geometry."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from smmk.data.order import as_series
from smmk.data.structure import is_symmetric, probe_of
from smmk.runtime.arrays import Array, pieces
from smmk.runtime.parallel import in_threads, stop_if_interrupted

GEOMETRIES = ("tangent", "log-euclidean")

_PROBE = 100  # samples from which the constants are taken
# Of the largest eigenvalue: how far below zero rounded correlations go, and what none could.
_ROUNDING, _INDEFINITE = 0.01, 0.1
# A flat recording would lie so far out as to decide a fit alone. So log eigenvalues may pass those
# of all but this share of the training samples only by this margin.
_UNUSUAL, _MARGIN = 0.05, 2.0
_SINGULAR = 1e-8  # of the mean eigenvalue
_SHRINKAGE = 0.1  # times channels over times; the smallest eigenvalues are mostly noise
_FLOOR = 1e-6  # of the typical variance, which keeps a flat recording's logarithm finite


def _of_eigenvalues(function: Callable[[Array], Array], matrices: Array) -> Array:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.swapaxes(-1, -2)


def _are_semidefinite(values: Array, slack: float) -> bool:
    return bool((values[:, 0] >= -slack * values[:, -1]).all())


def are_covariances(X: Array) -> bool:
    """Whether the matrices are symmetric and positive semidefinite."""
    if not is_symmetric(X) or (np.diagonal(X, 0, 1, 2) < 0).any():
        return False
    spectra = (np.linalg.eigvalsh(X[rows].astype(float)) for rows in pieces(len(X), X[0].size))
    return all(_are_semidefinite(values, _ROUNDING) for values in spectra)


@dataclass(frozen=True)
class Covariance:
    """log(W C W), for C the covariance of the scaled channels plus a multiple of the identity."""

    along: str | None  # None if the matrices are covariances themselves
    spread: Array  # (channels, 1)
    shrinkage: float  # the multiple is this share of C's mean eigenvalue,
    floor: float  # plus this
    whiten: Array
    limits: tuple[float, float]  # of the log eigenvalues

    @classmethod
    def learn(cls, X: Array, along: str | None, geometry: str) -> Covariance:
        probe = probe_of(X, _PROBE)
        count, length = as_series(probe, along or "columns").shape[1:]
        spread, identity = np.ones((count, 1)), np.eye(count)
        matrices = _covariances(probe, along, spread)
        if geometry == "tangent":  # which makes the shrinkage, too, ignore the channels' units
            variances = np.diagonal(matrices, 0, 1, 2)
            typical = np.median(variances, axis=0)
            typical = np.where(typical > 0, typical, variances.mean(axis=0))
            if not typical.all():  # a channel may stir in a sample that the probe missed
                overall = (
                    np.abs(np.diagonal(X, 0, 1, 2)) if along is None else as_series(X, along).var(2)
                )
                typical = np.where(typical > 0, typical, overall.mean(axis=0))
            spread = np.sqrt(np.where(typical > 0, typical, np.inf))[:, None]
            matrices = matrices / spread / spread.T
        values = np.linalg.eigvalsh(matrices)
        shrinkage, floor = _SHRINKAGE * count / length, _FLOOR * np.median(values.mean(axis=1))
        if along is None and (values[:, 0] > _SINGULAR * values.mean(axis=1)).all():
            shrinkage, floor = 0.0, _SINGULAR * _FLOOR * floor
        view = cls(along, spread, shrinkage, floor or 1.0, identity, (-np.inf, np.inf))
        if geometry == "tangent":
            mean = view._logarithms(probe).mean(axis=0)
            view = replace(view, whiten=_of_eigenvalues(lambda logs: np.exp(-logs / 2), mean))
        spectra = np.linalg.eigvalsh(view._logarithms(probe))
        low = np.quantile(spectra[:, 0], _UNUSUAL, method="higher")
        high = np.quantile(spectra[:, -1], 1 - _UNUSUAL, method="lower")
        return replace(view, limits=(float(low) - _MARGIN, float(high) + _MARGIN))

    @property
    def size(self) -> int:
        return self.whiten.size

    def _logarithms(self, X: Array) -> Array:
        stop_if_interrupted()
        matrices, count = _covariances(X, self.along, self.spread), len(self.whiten)
        if self.along is None and not _are_semidefinite(np.linalg.eigvalsh(matrices), _INDEFINITE):
            raise ValueError(
                "This model reads the matrices as covariances, since its training matrices were "
                "positive semidefinite, but one of these has a large negative eigenvalue."
            )
        added = self.shrinkage * np.trace(matrices, 0, 1, 2) / count + self.floor
        matrices += added[:, None, None] * np.eye(count)
        return _of_eigenvalues(self._log, self.whiten @ matrices @ self.whiten)

    def _log(self, values: Array) -> Array:
        return np.log(np.maximum(values, np.finfo(float).eps * values[:, -1:])).clip(*self.limits)

    def __call__(self, X: Array) -> Array:
        """(n, 1, length): the upper triangle, weighted so that it keeps the Frobenius norm."""
        parts = [X[rows] for rows in pieces(len(X), X[0].size)]
        logarithms = np.concatenate(in_threads(self._logarithms, parts, worth_it=True))
        rows, columns = np.triu_indices(len(self.whiten))
        return (logarithms[:, rows, columns] * np.where(rows == columns, 1, np.sqrt(2)))[:, None]


def _covariances(X: Array, along: str | None, spread: Array) -> Array:
    if along is None:
        return np.ascontiguousarray(X, float) / spread / spread.T
    series = np.ascontiguousarray(as_series(X, along), float)
    series = series - series[..., :1]  # so that a flat channel is exactly zero
    series = (series - series.mean(axis=2, keepdims=True)) / spread
    return series @ series.swapaxes(1, 2) / series.shape[2]

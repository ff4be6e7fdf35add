"""Missing entries, filled with their expected values given the rest of their own matrix.

The entries are taken to be jointly normal, with a correlation between rows times one between
columns; small matrices may depart from that product as far as the data show. No label is used.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy.linalg import toeplitz
from sklearn.utils import gen_even_slices

from smmk.data.structure import has_holes, probe_of
from smmk.prepare.steps import Step
from smmk.runtime.arrays import TINY, Array, pieces
from smmk.runtime.parallel import in_threads, stop_if_interrupted

_LONGEST = 256  # a longer axis is cut into blocks, which keeps the time linear in its length
_MOST_JOINT = 200  # entries whose correlations are estimated one by one
# Multiplications spent on the correlations, with and without holes in the training data.
_WORK, _WORK_IF_COMPLETE = 2e9, 2e7
_FEWEST, _MOST = 8, 2000  # samples from which they are estimated
_LEAST_SEEN = 5  # samples; fewer values show too little of an entry to use it
_NUGGET = 0.01  # the least eigenvalue of a correlation matrix
_QUIET = 0.3  # of the mean square; samples count in inverse proportion to theirs, plus this
_STEPS = 20  # of conjugate gradients; a fixed number, so that no sample waits on another


def _blocks(shape: tuple[int, ...]) -> list[tuple[slice, slice]]:
    rows, columns = (list(gen_even_slices(side, -(-side // _LONGEST))) for side in shape)
    return list(product(rows, columns))


def _shrunk(vectors: Array, seen: Array, target: Callable[[Array, Array], Array]) -> Array:
    """The correlations of columns over the rows where both are seen, shrunk towards a simpler
    `target` by as much as noise explains their distance from it."""
    counts = (seen.T @ seen).astype(float)
    found = vectors.T @ vectors / np.maximum(counts, 1)
    roots = np.sqrt(np.where(found.diagonal() > 0, found.diagonal(), 1))
    found = (found / np.outer(roots, roots)).clip(-1, 1)
    simple = target(found, counts)
    noise = np.sum((1 - simple**2) ** 2 * (counts > 0))
    kept = max(1 - noise / (np.sum(counts * (found - simple) ** 2) + TINY), 0)
    # A pair that is seldom seen together says less.
    shrunk = simple + kept * np.minimum(counts / (np.median(counts) + 1), 1) * (found - simple)
    np.fill_diagonal(shrunk, 1)
    return shrunk


def _by_lag(found: Array, counts: Array) -> Array:
    """What a stationary series would have. For an axis without order, all lags are alike."""
    lags = toeplitz(np.arange(len(found))).ravel()
    means = np.bincount(lags, (found * counts).ravel()) / (np.bincount(lags, counts.ravel()) + 1)
    return toeplitz(np.append(1, means[1:]))


def _correlations(Z: Array, seen: Array, jointly: bool) -> list[Array]:
    """Between rows and between columns; or one matrix, between all the entries."""
    n, d1, d2 = Z.shape
    rows = _shrunk(Z.swapaxes(1, 2).reshape(-1, d1), seen.swapaxes(1, 2).reshape(-1, d1), _by_lag)
    columns = _shrunk(Z.reshape(-1, d2), seen.reshape(-1, d2), _by_lag)
    if not jointly or d1 * d2 > _MOST_JOINT:
        return [rows, columns]
    return [_shrunk(Z.reshape(n, -1), seen.reshape(n, -1), lambda *_: np.kron(rows, columns))]


def _precision(correlations: Array) -> Array:
    """Pairwise estimates can have negative eigenvalues, whose size shows that of the noise."""
    values, vectors = np.linalg.eigh(correlations)
    return vectors / np.maximum(values, _NUGGET - min(values[0], 0)) @ vectors.T


@dataclass(frozen=True)
class Imputer(Step):
    centre: Array  # (d1, d2), like the next two
    spread: Array
    unseen: Array  # entries that hardly any training sample had, which are therefore ignored
    correlations: list[list[Array]]  # for each block
    symmetric: bool

    @classmethod
    def learn(cls, X: Array, symmetric: bool) -> Self:
        holed = has_holes(X)
        each = X[0].size * sum(min(side, _LONGEST) for side in X.shape[1:])
        count = np.clip((_WORK if holed else _WORK_IF_COMPLETE) // each, _FEWEST, _MOST)
        probe = probe_of(X, int(count)).astype(float)
        if holed:
            probe, means = mirrored(probe, symmetric), entry_means(X, symmetric)
        else:
            means = X.mean(axis=0, dtype=float)
        unseen, origin = np.isnan(means), _with_stand_ins(means)
        seen = ~np.isnan(probe) & ~unseen
        Z = np.where(seen, probe - origin, 0)
        Z *= np.fmax.reduce(probe, axis=0) > np.fmin.reduce(probe, axis=0)  # or it is rounding
        centre, own = np.zeros_like(origin), np.ones(len(Z))
        spread = _spread(Z, seen, own)
        for _ in range(2 if holed else 0):  # so that a few loud samples do not set the model
            squares = (((Z - centre) * seen / spread) ** 2).sum(axis=(1, 2))
            own = 1 / (_QUIET + squares / np.maximum(seen.sum(axis=(1, 2)), 1))
            centre = np.tensordot(own, Z, 1) / (np.tensordot(own, seen, 1) + TINY)
            spread = _spread((Z - centre) * seen, seen, own)
        Z = ((Z - centre) * seen * np.sqrt(own)[:, None, None] / spread).astype(np.float32)
        marks = seen.astype(np.float32)
        found = [_correlations(Z[:, *b], marks[:, *b], holed) for b in _blocks(X.shape[1:])]
        return cls(origin + centre, spread, unseen, found, symmetric)

    def relearn(self, X: Array) -> Self:
        """An entry that the fold hardly sees gets the same constant as in every other."""
        own = self.learn(X, self.symmetric)
        unseen = own.unseen | self.unseen
        return replace(own, centre=np.where(unseen, self.centre, own.centre), unseen=unseen)

    def ignoring(self, entries: Array) -> Self:
        return replace(self, unseen=self.unseen | entries)

    def changes(self, X: Array) -> bool:
        return has_holes(X) or bool(self.unseen.any())

    @cached_property
    def _precisions(self) -> list[list[Array]]:
        return [[_precision(part) for part in block] for block in self.correlations]

    @cached_property
    def _useful(self) -> Array:
        return np.isfinite(self.spread) & ~self.unseen

    def _holes(self, X: Array) -> Array:
        return np.isnan(mirrored(X, self.symmetric))

    def share_missing(self, X: Array) -> Array:
        return self._holes(X)[:, self._useful].sum(axis=1) / max(self._useful.sum(), 1)

    def empty(self, X: Array) -> Array:
        """The positions of the matrices that have none of the entries that vary."""
        if X.dtype.kind != "f" or not self._useful.any():
            return np.empty(0, int)
        row, column = np.argwhere(self._useful)[0]
        (maybe,) = np.nonzero(np.isnan(X[:, row, column]))
        return maybe[self.share_missing(X[maybe]) == 1]

    def _for_holed(self, X: Array, function: Callable[[Array], None]) -> None:
        """Call the function on the positions of the matrices with holes, a few at a time."""
        (holed,) = np.nonzero((np.isnan(X) & ~self.unseen).any(axis=(1, 2)))
        if len(holed) and self._precisions:  # which the threads then share
            parts = pieces(len(holed), 2 * X[0].size)
            in_threads(function, [holed[rows] for rows in parts], worth_it=True)

    def _solved(self, holes: Array, known: Array, pull: Array) -> Array:
        stop_if_interrupted()
        found, holes = np.empty(holes.shape), holes | self.unseen
        for block, precision in zip(_blocks(holes.shape[1:]), self._precisions, strict=True):
            found[:, *block] = _minimised(
                precision, holes[:, *block], known[:, *block], pull[block]
            )
        return found

    def apply(self, X: Array) -> Array:
        """A copy of X without holes. Each matrix is filled from its own entries alone."""
        filled = X.astype(np.result_type(X.dtype, np.float32))
        filled[:, self.unseen] = self.centre[self.unseen]

        def fill_some(rows: Array) -> None:
            given = mirrored(filled[rows], self.symmetric)
            known = np.nan_to_num((given - self.centre) / self.spread)
            Z = self._solved(np.isnan(given), known, np.zeros_like(self.centre))
            guess = self.centre + Z * np.where(self._useful, self.spread, 0)
            guess = (guess + guess.swapaxes(1, 2)) / 2 if self.symmetric else guess
            filled[rows] = np.where(np.isnan(given), guess, given)

        self._for_holed(X, fill_some)
        return filled

    def distances(self, X: Array) -> tuple[Array, Array]:
        """(n,): each matrix's squared Mahalanobis distance for one entry; and its entries."""

        def measure(rows: slice) -> Array:
            given = mirrored(X[rows], self.symmetric)
            holes = np.isnan(given) | ~self._useful
            Z = np.where(holes, 0, (given - self.centre) / self.spread)
            if (holed := (holes & self._useful).any(axis=(1, 2))).any():
                Z[holed] = self._solved(holes[holed], Z[holed], np.zeros_like(self.centre))
            blocks = zip(_blocks(X.shape[1:]), self._precisions, strict=True)
            squares = sum((Z[:, *b] * _times(own, Z[:, *b])).sum(axis=(1, 2)) for b, own in blocks)
            counts = (~holes).sum(axis=(1, 2))
            return np.stack([squares / np.maximum(counts, 1), counts])

        parts = pieces(len(X), 2 * X[0].size) if self._precisions else []
        distances, counts = np.hstack(in_threads(measure, parts, worth_it=True))
        return distances, counts

    def covariance(self, coef: Array) -> Array:
        """(K, K): of the scores ⟨coef[k], X⟩, where nothing is known of X."""
        pulls = coef * np.where(self._useful, self.spread, 0)
        everything, nothing = np.ones((1, *coef.shape[1:]), bool), np.zeros((1, *coef.shape[1:]))
        solved = np.concatenate([self._solved(everything, nothing, pull) for pull in pulls])
        found = np.tensordot(solved, pulls, ([1, 2], [1, 2]))
        return (found + found.T) * (1 if self.symmetric else 0.5)

    def variances(self, X: Array, coef: Array) -> Array:
        """(n,): of ⟨coef, X⟩, given the entries that each matrix has."""
        pull, variances = coef * np.where(self._useful, self.spread, 0), np.zeros(len(X))

        def measure(rows: Array) -> None:
            holes = self._holes(X[rows])
            variances[rows] = np.tensordot(self._solved(holes, np.zeros(holes.shape), pull), pull)

        self._for_holed(X, measure)
        return variances * (2 if self.symmetric else 1)  # an edge's two entries are one


def _spread(deviations: Array, seen: Array, weights: Array) -> Array:
    """Infinite for an entry that never varies, which then says nothing and is filled as it is."""
    squares, counts = np.tensordot(weights, deviations**2, 1), np.tensordot(weights, seen, 1)
    spread = np.sqrt(squares / (counts + TINY))
    return np.where(
        (spread > 0) & (seen.sum(axis=0) >= min(_LEAST_SEEN, len(seen) / 4)), spread, np.inf
    )


def _times(precision: list[Array], Z: Array) -> Array:
    if len(precision) == 1:
        return (Z.reshape(len(Z), -1) @ precision[0]).reshape(Z.shape)
    return precision[0] @ (Z.reshape(-1, Z.shape[2]) @ precision[1]).reshape(Z.shape)


def _minimised(precision: list[Array], holes: Array, known: Array, pull: Array) -> Array:
    """The z that minimises zᵀQz / 2 - ⟨pull, z⟩ over its holes, by conjugate gradients."""

    def dots(first: Array, second: Array) -> Array:
        return np.einsum("ist,ist->i", first, second)[:, None, None]

    Z, holes = np.where(holes, 0.0, known), holes * 1.0
    direction = residual = (pull - _times(precision, Z)) * holes
    size = dots(residual, residual)
    floor = 1e-20 * size + TINY  # past convergence, the steps would be rounding over rounding
    earlier = np.empty((len(Z), _STEPS, Z[0].size))
    for step in range(_STEPS):
        earlier[:, step] = (residual / np.sqrt(size + floor)).reshape(len(Z), -1)
        pushed = _times(precision, direction) * holes
        length = size / (dots(direction, pushed) + floor)
        Z += length * direction
        residual = residual - length * pushed
        # Left to rounding, the residuals lose their right angles, and a sample's batch shows.
        basis = earlier[:, : step + 1]
        residual -= (np.matvec(basis, residual.reshape(len(Z), -1))[:, None] @ basis).reshape(
            Z.shape
        )
        size, before = dots(residual, residual), size
        direction = residual + size / (before + floor) * direction
    return Z


def mirrored(X: Array, symmetric: bool) -> Array:
    """An edge that is missing on one side of the diagonal only is not missing."""
    return np.where(np.isnan(X), X.swapaxes(1, 2), X) if symmetric else X


def entry_means(X: Array, symmetric: bool) -> Array:
    """NaN where too little is seen. An entry that never varies gets its exact value."""
    first = np.fmax.reduce(X, axis=0).astype(float)
    first = np.fmax(first, first.T) if symmetric else first
    totals, counts = np.zeros((2, *X.shape[1:]))
    for rows in pieces(len(X), X[0].size):
        piece = mirrored(X[rows], symmetric) - first
        totals, counts = totals + np.nansum(piece, axis=0), counts + (~np.isnan(piece)).sum(axis=0)
    enough = counts >= min(_LEAST_SEEN, len(X) / 4)
    return np.where(enough, first + totals / np.maximum(counts, 1), np.nan)


def _with_stand_ins(means: Array) -> Array:
    """Any constant would serve an entry that is never seen, but a wild one would upset windows."""
    seen = ~np.isnan(means)
    return np.where(seen, means, np.median(means[seen]) if seen.any() else 0.0)


def with_means(X: Array, symmetric: bool) -> Array:
    """The plainest filling, in which an entry borrows nothing from the others."""
    X = mirrored(X, symmetric)
    means = entry_means(X, False)
    return np.where(np.isnan(X) | np.isnan(means), _with_stand_ins(means).astype(X.dtype), X)

"""Bounded influence, cell by cell: typing errors, fill codes, and values beyond all known ones."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smmk.data.structure import probe_of
from smmk.prepare.steps import Step
from smmk.prepare.tails import LEAST_SAMPLES, fences
from smmk.prepare.variables import Variables
from smmk.runtime.arrays import TINY, Array, pieces

_PROBE_VALUES, _LEAST_PROBE = 1e6, 200  # values and samples from which the tails are read
_MARGIN = 0.25  # of a variable's range, by which a new value may pass it
_COMMON_ZEROS = 0.05  # of the cells; zero then means "none", and is never wild
_NINES = r"-?9[9.]*9(0*|\.0)"  # as in -99, 999.9 and 9990
_HUGE = 2**15 - 1  # from here on, a repeated extreme may be the end of a type's range
_OFTEN_APART = 0.25  # of the entries
_NEVER_REAL = 999  # from this size on, a code is one even among real values
_RELATED = 3.0  # standard errors


@dataclass(frozen=True)
class Bounds(Step):
    """A wild cell lies beyond its fences. If wild cells are errors, it becomes a hole.

    Every other cell is clipped to its limits, which leave the usual training values as they are.
    """

    fences: Array  # (2, d1, d2), like the limits
    limits: Array
    codes: Array  # values such as -999, which stand for holes
    are_errors: bool = True

    @classmethod
    def learn(cls, X: Array, symmetric: bool) -> Self:
        everything = np.multiply.outer([-np.inf, np.inf], np.ones(X.shape[1:]))
        if len(X) < LEAST_SAMPLES:
            return cls(everything, everything, np.empty(0))
        probe = probe_of(X, max(int(_PROBE_VALUES / X[0].size), _LEAST_PROBE))
        ends, variables = _range(X), Variables.of(X, symmetric)
        suspects = _suspects(ends, probe)
        found = _outwards(fences(_without(probe, suspects)), variables)
        found = np.where(np.isnan(found), everything, found)
        if np.mean(probe == 0) > _COMMON_ZEROS:
            found = np.stack([np.minimum(found[0], 0), np.maximum(found[1], 0)])
        codes = _codes(suspects, ends, probe, found, variables)
        if len(codes) or _beyond(ends, found).any():
            ends = _range(X, found, codes)
        low, high = variables.pooled(ends[0], np.min), variables.pooled(ends[1], np.max)
        margin = _MARGIN * (high - low)
        limits = np.stack([np.fmax(low - margin, found[0]), np.fmin(high + margin, found[1])])
        return cls(found, limits, codes)

    @classmethod
    def of_covariates(cls, columns: Array, targets: Array | None = None) -> Self:
        """For (n, q, 1) covariates, whose tails have nothing in common. One whose wild values go
        with the targets, as a top dose may, keeps them."""

        def of_one(column: Array) -> Bounds:
            own = cls.learn(column, False)
            if targets is None or own.judged(column, targets).are_errors:
                return own
            ends = _range(column, codes=own.codes)
            limits = ends + _MARGIN * (ends - ends[::-1])
            reached = _beyond(ends, own.fences)
            fences, limits = np.where(reached, limits, [own.fences, own.limits])
            return cls(fences, limits, own.codes)

        each = [of_one(columns[:, [k]]) for k in range(columns.shape[1])]
        fences, limits = np.concatenate([[own.fences, own.limits] for own in each], axis=2)
        return cls(fences, limits, np.concatenate([own.codes for own in each]))

    def judged(self, X: Array, targets: Array) -> Self:
        """Wild cells that go with y, as spikes may, are no errors. They are only clipped."""
        if not self.changes(X):
            return self
        counts = np.log1p((self.wild(X) & ~self.coded(X)).sum(axis=(1, 2)))
        counts, targets = counts - counts.mean(), targets - targets.mean(axis=0)
        errors = np.linalg.norm(counts) * targets.std(axis=0) + TINY
        if (np.abs(counts @ targets) < _RELATED * errors).all():
            return self
        reached = _beyond(_range(X, codes=self.codes), self.fences)
        return replace(self, limits=np.where(reached, self.fences, self.limits), are_errors=False)

    def ignoring(self, entries: Array) -> Self:
        everything = np.array([-np.inf, np.inf])[:, None, None]
        fences, limits = (np.where(entries, everything, own) for own in (self.fences, self.limits))
        return replace(self, fences=fences, limits=limits)

    def changes(self, X: Array) -> bool:
        if len(X) and _beyond(_range(X), self.limits).any():
            return True
        return bool(self._sure_codes(X).any())

    def count(self, X: Array) -> int:
        """Of the wild cells."""
        parts = pieces(len(X), X[0].size) if self.changes(X) else []
        return sum(int(self.wild(X[rows]).sum()) for rows in parts)

    def changed(self, X: Array) -> Array:
        """A mask of the cells that `apply` changes."""
        return _beyond(X, self.limits) | self._sure_codes(X)

    def wild(self, X: Array) -> Array:
        return _beyond(X, self.fences) | self.coded(X)

    def coded(self, X: Array) -> Array:
        """A mask of the fill codes, with any that the training data did not have."""
        nines = nines_among(X[_beyond(X, self.fences)])
        return np.isin(X, np.append(self.codes, nines).astype(X.dtype)) & self.changed(X)

    def _sure_codes(self, X: Array) -> Array:
        sure = self.codes[np.abs(self.codes) >= _NEVER_REAL].astype(X.dtype)
        return np.isin(X, sure) & np.isfinite(self.limits[0]) if len(sure) else np.zeros(1, bool)

    def apply(self, X: Array) -> Array:
        bounded = np.empty(X.shape, np.result_type(X.dtype, np.float32))
        for rows in pieces(len(X), X[0].size):
            errors = self.wild(X[rows]) if self.are_errors else self.coded(X[rows])
            bounded[rows] = np.where(errors, np.nan, X[rows].clip(*self.limits))
        return bounded


def _beyond(values: Array, ends: Array) -> Array:
    return (values < ends[0]) | (values > ends[1])


def _without(X: Array, values: Array) -> Array:
    return np.where(np.isin(X, values), np.nan, X) if len(values) else X


def _range(X: Array, within: Array | None = None, codes: Array | None = None) -> Array:
    """(2, d1, d2): each entry's least and greatest value, but for the ones to be left out."""
    ends = np.full((2, *X.shape[1:]), np.nan)
    for rows in pieces(len(X), X[0].size):
        part = X[rows] if codes is None else _without(X[rows], codes)
        part = part if within is None else np.where(_beyond(part, within), np.nan, part)
        ends[0] = np.fmin(ends[0], np.fmin.reduce(part))
        ends[1] = np.fmax(ends[1], np.fmax.reduce(part))
    return ends


def _suspects(ends: Array, probe: Array) -> Array:
    """Extremes that look like fill codes. These may be too many to pass for outliers."""
    huge = np.unique(ends[np.abs(ends) >= _HUGE])
    if len(huge):
        found, counts = np.unique(probe[np.isin(probe, huge)], return_counts=True)
        huge = found[counts > 1]
    return np.union1d(nines_among(ends), huge)


def nines_among(values: Array) -> Array:
    values = np.unique(values[np.abs(values) >= 9.9])
    values = values[values.round(3) == values.round(2)]
    return values[[re.fullmatch(_NINES, f"{value:.7g}") is not None for value in values]]


def _codes(suspects: Array, ends: Array, probe: Array, found: Array, variables: Variables) -> Array:
    """The suspects that stand apart from the other values, in many of the entries that they end."""
    if not len(suspects):
        return suspects
    others = _range(probe, codes=suspects)
    low, high = variables.pooled(others[0], np.min), variables.pooled(others[1], np.max)
    gaps = _beyond(ends, np.stack([2 * low - high, 2 * high - low])) & (high > low)
    apart = _beyond(ends, found) | gaps
    return suspects[[apart[ends == code].mean() > _OFTEN_APART for code in suspects]]


def _outwards(found: Array, variables: Variables) -> Array:
    """An entry that is seldom seen shows its tails badly, so its variable's fences count too."""
    low, high = (variables.pooled(own, np.median) for own in found)
    return np.stack([np.fmin(found[0], low), np.fmax(found[1], high)])

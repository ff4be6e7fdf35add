"""Covariates of the rows, or of the columns, of one binary matrix."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.data.covariates import CovariateCode
from smmk.data.labels import Names, is_numbering, places_in
from smmk.data.pairing import in_order, named_by, read_described
from smmk.prepare.bounds import Bounds
from smmk.runtime.arrays import Array

SIDES = ("row", "column")


@dataclass(frozen=True)
class SideCovariates:
    """They are standardised, and then scaled to a total variance of about one."""

    code: CovariateCode
    scales: Array
    terms: Array  # (rows, terms), those of the fit
    bounds: Bounds | None = None  # of the encoded columns

    @classmethod
    def of(cls, table: pd.DataFrame | None, length: int, axis: int) -> SideCovariates:
        if table is None:
            return cls(CovariateCode(None, []), np.zeros(0), np.zeros((length, 0)))
        code = CovariateCode.of(table, length)
        encoded = code.encode(table, length)
        bounds = Bounds.of_covariates(encoded[:, 1:, None])
        encoded = _bounded(encoded, bounds, code, table.index, axis)
        encoded = np.where(np.isnan(encoded), np.nanmean(encoded, axis=0), encoded)
        means, spreads = encoded.mean(axis=0), encoded.std(axis=0)[1:]
        varies = spreads > 1e-13 * np.abs(means[1:])
        # A rare level is no reason to expect a large effect, so all indicators count as even ones.
        low, high = encoded.min(axis=0), encoded.max(axis=0)
        is_binary = ((encoded == low) | (encoded == high)).all(axis=0)
        spreads = np.where(is_binary[1:], (high - low)[1:] / 2, spreads)
        scales = 1 / np.where(varies, spreads * np.sqrt(max(int(varies.sum()), 1)), np.inf)
        code = replace(code, means=means)
        return cls(code, scales, (encoded - means)[:, 1:] * scales, bounds)

    def are_those_of(self, table: pd.DataFrame, axis: int) -> bool:
        terms = self.new_terms(table, len(self.terms), axis, False, quiet=True)
        clipped = terms.clip(self.terms.min(axis=0), self.terms.max(axis=0))
        return np.allclose(clipped, self.terms, atol=1e-5)

    def new_terms(
        self, table: pd.DataFrame | None, length: int, axis: int, average_new: bool,
        quiet: bool = False,
    ) -> Array:  # fmt: skip
        name = f"{SIDES[axis]}_covariates"
        if (table is None) == bool(self.code.levels):
            raise ValueError(
                f"This model was fitted with {name}; pass those of the new {SIDES[axis]}s too."
                if table is None
                else f"This model was fitted without {name}, so it cannot use them."
            )
        if table is None:
            return np.zeros((length, 0))
        encoded = self.code.encode(table, length, average_new)
        if self.bounds is not None:
            encoded = _bounded(
                encoded, self.bounds, self.code, None if quiet else table.index, axis
            )
        return np.nan_to_num(encoded - self.code.means)[:, 1:] * self.scales


def _bounded(
    encoded: Array, bounds: Bounds, code: CovariateCode, labels: pd.Index | None, axis: int
) -> Array:
    """With NaN for wild values, of which there is a warning if the lines have `labels`."""
    bounded = np.insert(bounds.apply(encoded[:, 1:, None])[:, :, 0], 0, 1.0, axis=1)
    if labels is not None and len(wild := np.argwhere(np.isnan(bounded))):
        line, column = wild[0]
        warnings.warn(
            f"{len(wild):,} value(s) of the covariates lie far beyond all the usual ones, such as "
            f"{encoded[line, column]:g} for {code.names[column - 1]!r} in the {SIDES[axis]} "
            f"{labels.tolist()[line]!r}. They were taken for errors, and replaced by the mean.",
            stacklevel=6,
        )
    return bounded


def read_side(covariates: Any, axis: int, columns: Names = None) -> Any:
    """A Series or dict is one covariate by label, or one line if it has the fitted `columns`."""
    if covariates is not None and np.isscalar(covariates):
        raise ValueError(f"Covariates must have a line for each row or column; got {covariates!r}.")
    return read_described(covariates, f"{SIDES[axis]}_covariates", columns)


def labels_of(covariates: Any) -> pd.Index | None:
    """The rows that the covariates name, unless they have only pandas' default index."""
    index = named_by([covariates])
    return None if isinstance(index, pd.RangeIndex) and is_numbering(index) else index


def in_order_of(
    covariates: Any, labels: pd.Index | None, length: int, axis: int, ordered: bool
) -> pd.DataFrame | None:
    """A table with a line for each row. Only if the rows came `ordered` may it go by position."""
    if covariates is None:
        return None
    side, name = SIDES[axis], f"{SIDES[axis]}_covariates"
    wanted = pd.RangeIndex(length) if labels is None else labels
    if labels is None and ordered and labels_of(covariates) is not None:
        places_in(labels_of(covariates), None, f"{side}s of Y and of {name}")
    if not ordered and isinstance(covariates, (list, np.ndarray)) and len(covariates) == length:
        covariates = pd.DataFrame(covariates)  # whose line k is for the identifier k
    table = pd.DataFrame(in_order(covariates, wanted, name, side, ordered or is_numbering(wanted)))
    if len(table) != length:
        raise ValueError(f"{name} has {len(table)} lines for {length} {side}s.")
    return table.set_axis(wanted)

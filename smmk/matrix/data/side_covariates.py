"""Covariates of the rows, or of the columns, of one binary matrix."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.data.covariates import CovariateCode
from smmk.data.labels import Names, is_numbering, places_in
from smmk.data.pairing import in_order, named_by, read_described
from smmk.prepare.bounds import without_wild_samples
from smmk.runtime.arrays import Array

SIDES = ("row", "column")

_FURTHEST = 100  # times as far out as in the fit, beyond which a value is surely an error


@dataclass(frozen=True)
class SideCovariates:
    """They are standardised, and then scaled to a total variance of about one."""

    code: CovariateCode
    scales: Array
    terms: Array  # (rows, terms), those of the fit

    @classmethod
    def of(cls, table: pd.DataFrame | None, length: int, axis: int) -> SideCovariates:
        if table is None:
            return cls(CovariateCode(None, []), np.zeros(0), np.zeros((length, 0)))
        _check_complete(table, axis)
        code = CovariateCode.of(table, length)
        encoded = code.encode(table, length)
        for k, name in enumerate(code.names, 1):
            column, what = encoded[:, k, None, None], f"Covariate {name!r}"
            if len(np.unique(column)) > 2:
                encoded[:, k] = without_wild_samples(column, table.index.to_numpy(), what).ravel()
        means, spreads = encoded.mean(axis=0), encoded.std(axis=0)[1:]
        varies = spreads > 1e-13 * np.abs(means[1:])
        # A rare level is no reason to expect a large effect, so all indicators count as even ones.
        low, high = encoded.min(axis=0), encoded.max(axis=0)
        is_binary = ((encoded == low) | (encoded == high)).all(axis=0)
        spreads = np.where(is_binary[1:], (high - low)[1:] / 2, spreads)
        scales = 1 / np.where(varies, spreads * np.sqrt(max(int(varies.sum()), 1)), np.inf)
        code = replace(code, means=means)
        return cls(code, scales, (encoded - means)[:, 1:] * scales)

    def new_terms(
        self, table: pd.DataFrame | None, length: int, axis: int, average_new: bool
    ) -> Array:
        terms = self._encoded(table, length, axis, average_new)
        if len(far := np.argwhere(abs(terms) > _FURTHEST * abs(self.terms).max(axis=0))):
            raise ValueError(
                f"Covariate {self.code.names[far[0, 1]]!r} lies over {_FURTHEST} times further out "
                f"in new {SIDES[axis]} number {far[0, 0] + 1} than anywhere in the fit. "
                "Check its units, and for a code that means missing."
            )
        return terms

    def are_those_of(self, table: pd.DataFrame, axis: int) -> bool:
        terms = self._encoded(table, len(self.terms), axis, False)
        clipped = terms.clip(self.terms.min(axis=0), self.terms.max(axis=0))
        return np.allclose(clipped, self.terms, atol=1e-5)

    def _encoded(
        self, table: pd.DataFrame | None, length: int, axis: int, average_new: bool
    ) -> Array:
        name = f"{SIDES[axis]}_covariates"
        if (table is None) == bool(self.code.levels):
            raise ValueError(
                f"This model was fitted with {name}; pass those of the new {SIDES[axis]}s too."
                if table is None
                else f"This model was fitted without {name}, so it cannot use them."
            )
        if table is None:
            return np.zeros((length, 0))
        _check_complete(table, axis)
        return (self.code.encode(table, length, average_new) - self.code.means)[:, 1:] * self.scales


def _check_complete(table: pd.DataFrame, axis: int) -> None:
    if len(holes := np.argwhere(table.isna().to_numpy())):
        label, name = table.index.tolist()[holes[0, 0]], table.columns.tolist()[holes[0, 1]]
        raise ValueError(f"Covariate {name!r} is missing for the {SIDES[axis]} {label!r}.")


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

"""Covariates of the rows, or of the columns, of one binary matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smmk.inputs.covariates import CovariateCode
from smmk.inputs.labels import as_text, is_numbering, order_of
from smmk.runtime.arrays import Array

SIDES = ("row", "column")


@dataclass(frozen=True)
class SideCovariates:
    """They are standardised, and then scaled to a total variance of one."""

    code: CovariateCode
    scales: Array
    terms: Array  # (rows, terms), those of the fit

    @classmethod
    def of(cls, table: pd.DataFrame | None, length: int, axis: int) -> "SideCovariates":
        if table is None:
            return cls(CovariateCode(None, []), np.zeros(0), np.zeros((length, 0)))
        _check_complete(table, axis)
        code = CovariateCode.of(table, length)
        encoded = code.encode(table, length)
        means, spreads = encoded.mean(axis=0), encoded.std(axis=0)[1:]
        varies = spreads > 1e-13 * np.abs(means[1:])
        scales = 1 / np.where(varies, spreads * np.sqrt(max(varies.sum(), 1)), np.inf)
        code = CovariateCode(code.columns, code.levels, means)
        return cls(code, scales, (encoded - means)[:, 1:] * scales)

    def new_terms(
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


def as_table(covariates: Any) -> pd.DataFrame | None:
    """A dict of single values gives one covariate by label."""
    if covariates is None:
        return None
    if isinstance(covariates, Mapping) and all(map(np.isscalar, covariates.values())):
        return pd.Series(covariates).to_frame()
    if np.isscalar(covariates):
        raise ValueError(f"Covariates must have a line for each row or column; got {covariates!r}.")
    return pd.DataFrame(covariates)


def is_labelled(table: pd.DataFrame) -> bool:
    return not isinstance(table.index, pd.RangeIndex) or not is_numbering(table.index[:2])


def in_order_of(
    table: pd.DataFrame | None, labels: pd.Index | None, length: int, axis: int, ordered: bool
) -> pd.DataFrame | None:
    """The table's line for each row. Only if the rows came `ordered` may it go by position."""
    if table is None:
        return None
    side, name = SIDES[axis], f"{SIDES[axis]}_covariates"
    wanted = pd.RangeIndex(length) if labels is None else labels
    have, need = as_text(table.index), as_text(wanted)
    by_position = ordered and (not is_labelled(table) or is_numbering(wanted))
    if len(table) == length and (by_position or have.equals(need)):
        if is_labelled(table):
            table = table.iloc[order_of(table.index, labels, f"{side}s of Y and of {name}")]
        return table.set_axis(wanted)
    if by_position and not (is_labelled(table) and need.isin(have).all()):
        raise ValueError(f"{name} has {len(table)} lines for {length} {side}s.")
    if not have.is_unique:
        raise ValueError(f"{name} has the label {have[have.duplicated()][0]!r} more than once.")
    places = have.get_indexer(need)
    if places.min() < 0:
        raise ValueError(
            f"{name} has nothing for the {side} {wanted[places < 0].tolist()[0]!r}. "
            f"Index it by the {side}s' labels."
        )
    return table.iloc[places]

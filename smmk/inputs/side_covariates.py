"""Covariates of the rows, or of the columns, of one binary matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smmk.inputs.covariates import CovariateCode
from smmk.inputs.labels import Names, as_text, is_numbering, order_of
from smmk.inputs.outliers import without_wild_samples
from smmk.runtime.arrays import Array

SIDES = ("row", "column")

BY_POSITION = "position"  # names the index that an array is given, which has no labels in it
_FURTHEST = 100  # times as far out as in the fit, beyond which a value is surely an error


@dataclass(frozen=True)
class SideCovariates:
    """They are standardised, and then scaled to a total variance of about one."""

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
        scales = 1 / np.where(varies, spreads * np.sqrt(max(varies.sum(), 1)), np.inf)
        code = CovariateCode(code.columns, code.levels, means)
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


def as_table(covariates: Any, names: Names = None) -> pd.DataFrame | None:
    """A Series or dict is one covariate by label, or one line if it has the fitted `names`."""
    if covariates is None:
        return None
    if isinstance(covariates, Mapping) and all(np.ndim(own) == 0 for own in covariates.values()):
        covariates = pd.Series(covariates)
    if np.isscalar(covariates):
        raise ValueError(f"Covariates must have a line for each row or column; got {covariates!r}.")
    table = pd.DataFrame(covariates)
    if not isinstance(covariates, (pd.Series, pd.DataFrame, Mapping)):
        table = table.rename_axis(BY_POSITION)
    elif isinstance(covariates, pd.Series) and _has_names(table.index, names):
        table = table.T.infer_objects()
        table = table.reset_index(drop=True) if covariates.name is None else table
    return table.apply(_in_days) if table.size else table


def _has_names(index: pd.Index, names: Names) -> bool:
    return names is not None and not is_numbering(names) and set(names) <= set(as_text(index))


def _in_days(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz and "UTC")
    return column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column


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
    by_number = (
        table.index.name != BY_POSITION and not is_numbering(wanted) and need.isin(have).all()
    )
    if by_position and by_number:
        if len(table) == length:  # the numbering is as likely to come from reset_index
            raise ValueError(
                f"The {side}s of Y and {name} have the same index in different orders, so it is "
                "unclear how they pair up. Put them in one order with .loc, or pass an array."
            )
        by_position = False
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

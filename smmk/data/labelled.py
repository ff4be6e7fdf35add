"""An array whose axes may have names and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.runtime.arrays import Array

_UNINDEXED = "smmk: has no index"

RESHAPE_HINT = (
    "If it is a long table, name its columns sample, row, column and value; or in pandas pass "
    "X.set_index([sample, row, column])[value], or with a column for each measurement, "
    "X.set_index([sample, time]).stack()."
)


@dataclass(frozen=True, eq=False)
class Labelled:
    """A dense or sparse array. An axis without labels, or without a name, has None."""

    values: Any
    labels: tuple[pd.Index | None, ...]
    dims: tuple[str | None, ...]  # what each axis is, such as channel or time
    # Whether the first axis came in an order that an array could follow; a long table's may not.
    ordered: bool = field(default=True, kw_only=True)

    @classmethod
    def of(cls, value: Any, name: str) -> Labelled:
        """From an array, a pandas object or nested lists of numbers."""
        if isinstance(value, Labelled):
            return value
        if isinstance(value, (pd.Series, pd.DataFrame)):
            dims = tuple(None if axis.name is None else str(axis.name) for axis in value.axes)
            return cls(real_values(value, name), (index_of(value), *value.axes[1:]), dims)
        values = value if sparse.issparse(value) else np.asanyarray(value)
        return cls(values, (None,) * values.ndim, (None,) * values.ndim)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def ndim(self) -> int:
        return self.values.ndim

    def matrix(self, position: int) -> Labelled:
        """One sample, of an array that has the samples first."""
        return Labelled(self.values[position], self.labels[1:], self.dims[1:])

    def arranged(self, dims: Sequence[str | None] | None) -> Self:
        """Transposed, so that any axes named in `dims` stand where they do there.

        `dims` names the last axes. The other axes keep their order.
        """
        wanted = [*[None] * self.ndim, *(dims or ())][-self.ndim :]
        named = [dim for dim in wanted if dim and self.dims.count(dim) == wanted.count(dim) == 1]
        others = iter(k for k, dim in enumerate(self.dims) if dim not in named)
        order = [self.dims.index(dim) if dim in named else next(others) for dim in wanted]
        if order == sorted(order):
            return self
        labels, names = (tuple(own[k] for k in order) for own in (self.labels, self.dims))
        values = self.values.transpose(order)
        return replace(self, values=values, labels=labels, dims=names)  # type: ignore[arg-type]

    def to_pandas(self) -> pd.Series | pd.DataFrame:
        axes = [
            pd.RangeIndex(length) if labels is None else labels
            for labels, length in zip(self.labels, self.shape, strict=True)
        ]
        axes = [
            axis if axis.nlevels > 1 else axis.rename(dim)
            for axis, dim in zip(axes, self.dims, strict=True)
        ]
        values = self.values.toarray() if sparse.issparse(self.values) else self.values
        table = (pd.Series if self.ndim == 1 else pd.DataFrame)(values, *axes)
        return unindexed(table) if self.labels[0] is None else table


def unindexed(table: Any) -> Any:
    """Mark a table that the reader has made, whose index is only pandas' stand-in for none."""
    table.attrs[_UNINDEXED] = True
    return table


def index_of(table: pd.DataFrame | pd.Series) -> pd.Index | None:
    made_up = table.attrs.get(_UNINDEXED) and isinstance(table.index, pd.RangeIndex)
    return None if made_up else table.index


def real_values(table: pd.DataFrame | pd.Series, name: str) -> Array:
    """Numbers, with NaN for what is missing. pandas would drop an imaginary part in silence."""
    values = table.to_numpy()
    if values.dtype.kind in "biuf":
        return values
    kind = pd.api.types.infer_dtype(values.ravel())
    if values.dtype.kind in "cmM" or kind == "complex":
        raise ValueError(f"{name} must hold real numbers, not {kind} values.")
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError) as error:
        hint = f" {RESHAPE_HINT}" if name == "X" and values.ndim == 2 else ""
        raise ValueError(f"{name} must hold real numbers: {error}.{hint}") from None

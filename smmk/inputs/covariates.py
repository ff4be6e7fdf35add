"""Unpenalised covariates, with categorical columns as indicators against their first level."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from smmk.arrays import Array
from smmk.inputs.matrices import Names, names_of, order_of


def _frame(covariates: Any, n: int) -> pd.DataFrame:
    frame = pd.DataFrame(covariates).infer_objects()
    if len(frame) != n:
        raise ValueError(f"covariates has {len(frame)} rows for {n} samples.")
    for row, column in np.argwhere((frame.isna() | frame.isin([np.inf, -np.inf])).to_numpy())[:1]:
        raise ValueError(
            f"Covariate {frame.columns[column]!r} is missing or infinite in sample {row}."
        )
    return frame


def _levels(column: pd.Series) -> list[str] | None:
    if is_numeric_dtype(column):
        return None
    levels = [str(level) for level in pd.Categorical(column).remove_unused_categories().categories]
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    numbers = (
        not declared
        and len(levels) > 2
        and pd.to_numeric(pd.Series(levels), "coerce").notna().all()
    )
    if numbers or len(levels) > max(10, len(column) // 2):
        raise ValueError(
            f"Covariate {column.name!r} is not numeric and has {len(levels)} distinct values, such "
            f"as {levels[0]!r}. Convert it to numbers, or to a category with few levels."
        )
    return levels


@dataclass(frozen=True)
class CovariateCode:
    """How the training covariates were encoded. A numeric column has None for its levels."""

    columns: Names
    levels: list[list[str] | None]

    @classmethod
    def of(cls, covariates: Any, n: int) -> "CovariateCode":
        if covariates is None:
            return cls(None, [])
        frame = _frame(covariates, n)
        return cls(names_of(frame.columns), [_levels(column) for _, column in frame.items()])

    @property
    def names(self) -> list[str]:
        names = []
        for k, levels in enumerate(self.levels):
            name = self.columns[k] if self.columns else f"z{k}"
            names += [name] if levels is None else [f"{name}[{level}]" for level in levels[1:]]
        return names

    def encode(self, covariates: Any, n: int) -> Array:
        """A column of ones, then the columns that `names` lists."""
        if covariates is None:
            if self.levels:
                raise ValueError("This model was fitted with covariates; pass covariates= too.")
            return np.ones((n, 1))
        frame = _frame(covariates, n)
        if self.columns and set(self.columns) <= set(names := names_of(frame.columns) or []):
            frame = frame.loc[:, np.isin(names, self.columns)]
        if frame.shape[1] != len(self.levels):
            raise ValueError(
                f"Got {frame.shape[1]} covariates, but the model has {len(self.levels)}."
            )
        order = order_of(names_of(frame.columns), self.columns, "covariates and those of the fit")
        parts = [np.ones((n, 1))]
        for (name, column), levels in zip(frame.iloc[:, order].items(), self.levels, strict=True):
            if levels is None:
                parts.append(column.to_numpy(float)[:, None])
                continue
            text = pd.Index([str(value) for value in column])
            codes = pd.Index(levels).get_indexer(text)
            if codes.min() < 0:
                raise ValueError(
                    f"Covariate {name!r} has the level {text[codes.argmin()]!r}, new since the fit."
                )
            parts.append(codes[:, None] == np.arange(1, len(levels)))
        return np.hstack(parts)

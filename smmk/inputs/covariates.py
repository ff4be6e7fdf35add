"""Unpenalised covariates, with categorical columns as indicators against their first level."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from smmk.inputs.containers import real_values
from smmk.inputs.labels import Names, as_text, is_numbering, names_of, order_of
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_COVARIATES, MAX_DENSE_BYTES, check_bytes


def _frame(covariates: Any, n: int) -> pd.DataFrame:
    frame = pd.DataFrame(covariates).infer_objects()
    if len(frame) != n:
        raise ValueError(f"covariates has {len(frame)} rows for {n} samples.")
    unusable = np.argwhere((frame.isna() | frame.isin([np.inf, -np.inf])).to_numpy())
    if len(unusable):
        row, column = unusable[0]
        raise ValueError(
            f"Covariate {frame.columns[column]!r} is missing or infinite in sample {row}."
        )
    return frame


def _column_names(covariates: Any) -> Names:
    columns = pd.DataFrame(covariates).columns
    is_array = not isinstance(covariates, pd.DataFrame) and is_numbering(columns)
    return None if is_array else names_of(columns)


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
    means: Array | None = None  # of the encoded training covariates

    @classmethod
    def of(cls, covariates: Any, n: int) -> "CovariateCode":
        if covariates is None:
            return cls(None, [])
        frame = _frame(covariates, n)
        code = cls(_column_names(covariates), [_levels(column) for _, column in frame.items()])
        count = len(code.names)
        if count > MAX_COVARIATES:
            sizes = [len(levels or ()) for levels in code.levels]
            widest = frame.columns[np.argmax(sizes)]
            cause = f"; {widest!r} has {max(sizes):,} levels" if max(sizes) else ""
            raise ValueError(
                f"The covariates make {count:,} columns, over the limit of {MAX_COVARIATES:,}"
                f"{cause}. Merge rare levels, or pass identifiers as groups=."
            )
        check_bytes(8.0 * n * count, MAX_DENSE_BYTES, "The covariates", "Merge rare levels.")
        return code

    @property
    def names(self) -> list[str]:
        names = []
        columns = None if is_numbering(self.columns or []) else self.columns
        for k, levels in enumerate(self.levels):
            name = columns[k] if columns else f"z{k}"
            names += [name] if levels is None else [f"{name}[{level}]" for level in levels[1:]]
        return names

    def encode(self, covariates: Any, n: int, average_new: bool = False) -> Array:
        """A column of ones, then the columns that `names` lists.

        With `average_new`, a level that the fit has not seen is a mixture of those that it has.
        """
        if covariates is None:
            if self.levels:
                raise ValueError(
                    "This model was fitted with covariates; pass covariates= too. Some "
                    "scikit-learn tools pass nothing on when they predict: use "
                    "smmk.cross_validate for cross_val_predict and named scorers, and "
                    "best_estimator_ for a search's predictions. A LevelSetClassifier needs no "
                    "CalibratedClassifierCV."
                )
            return np.ones((n, 1))
        frame = _frame(covariates, n)
        names = _column_names(covariates)
        named = self.columns and not is_numbering(self.columns)
        if names and named and set(self.columns or []) <= set(names):  # others are left aside
            frame = frame.loc[:, np.isin(names, self.columns or [])]
            names = names_of(frame.columns)
        if frame.shape[1] != len(self.levels):
            raise ValueError(
                f"Got {frame.shape[1]} covariates, but the model has {len(self.levels)}."
            )
        order = order_of(names, self.columns, "covariates and those of the fit")
        parts = [np.ones((n, 1))]
        for (name, column), levels in zip(frame.iloc[:, order].items(), self.levels, strict=True):
            if levels is None:
                parts.append(real_values(column, f"Covariate {name!r}")[:, None])
                continue
            text = pd.Index([str(value) for value in column])
            codes = pd.Index(levels).get_indexer(text)
            if codes.min() < 0 and as_text(levels).is_unique:
                codes = as_text(levels).get_indexer(as_text(text))
            if codes.min() < 0 and not average_new:
                raise ValueError(
                    f"Covariate {name!r} has the level {text[codes.argmin()]!r}, new since the "
                    "fit. To predict for an average level, set new_levels='average'."
                )
            first = sum(part.shape[1] for part in parts)
            own = slice(first, first + len(levels) - 1)
            shares = 1 / len(levels) if self.means is None else self.means[own]
            parts.append(
                np.where(codes[:, None] < 0, shares, codes[:, None] == np.arange(1, len(levels)))
            )
        return np.hstack(parts)

    def as_if_new(self, encoded: Array, training: Array) -> Array:
        """Encoded covariates, in which the levels that `training` lacks are averaged."""
        encoded, first = encoded.copy(), 1
        for levels in self.levels:
            own = slice(first, first + (1 if levels is None else len(levels) - 1))
            first = own.stop
            if levels is not None:
                place = np.arange(1, len(levels))
                new = ~np.isin(encoded[:, own] @ place, training[:, own] @ place)
                encoded[new, own] = training[:, own].mean(axis=0)
        return encoded


def whitened(covariates: Array) -> tuple[Array, Array]:
    """Uncorrelated unit-variance columns of the same span, ones first; and the map to them."""
    if covariates.shape[1] == 1:
        return np.ascontiguousarray(covariates), np.ones((1, 1))
    varying = covariates[:, 1:]
    mean, spread = varying.mean(axis=0), varying.std(axis=0)
    spread[spread <= 1e-13 * np.abs(mean)] = np.inf
    left, values, right = np.linalg.svd((varying - mean) / spread, full_matrices=False)
    kept, root_n = values > 1e-9 * values[0], np.sqrt(len(covariates))
    turn = right[kept].T / values[kept] / spread[:, None] * root_n
    back = np.block([[np.ones((1, 1)), -mean[None] @ turn], [np.zeros((len(turn), 1)), turn]])
    return np.column_stack([covariates[:, 0], left[:, kept] * root_n]).copy(order="C"), back

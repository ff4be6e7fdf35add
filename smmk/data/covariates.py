"""Unpenalised covariates, with categorical columns as indicators against their first level."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from smmk.data.labelled import real_values
from smmk.data.labels import Names, is_numbering, keys_of, names_of, order_of_features
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_COVARIATES, MAX_DENSE_BYTES, check_bytes

_DATES = ("datetime64", "datetime", "date", "period")
_DATE_AS_TEXT = r"\d{4}-\d\d-\d\d([ T].*)?"


def _frame(covariates: Any, n: int) -> pd.DataFrame:
    frame = pd.DataFrame(covariates).infer_objects()
    if len(frame) != n:
        raise ValueError(f"covariates has {len(frame)} rows for {n} samples.")
    return frame


def _check_usable(column: pd.Series) -> None:
    known = column.dropna()
    if is_numeric_dtype(known) and np.isinf(real_values(known, f"Covariate {column.name!r}")).any():
        raise ValueError(f"Covariate {column.name!r} is infinite. If it is missing, make it NaN.")


def _numbers(column: pd.Series) -> Array:
    """With NaN where it is missing."""
    values, known = np.full(len(column), np.nan), column.notna().to_numpy()
    if known.any():
        own = _in_days(column[known].infer_objects())
        values[known] = real_values(own, f"Covariate {column.name!r}")
    return values


def _unit(column: pd.Series) -> str:
    kind = infer_dtype(column)
    return "dates" if kind in _DATES else "durations" if kind.startswith("timedelta") else "numbers"


def _in_days(column: pd.Series) -> pd.Series:
    """A date or a duration as a number of days, and anything else as it is."""
    kind = infer_dtype(column)
    if _unit(column) == "dates":
        dates = pd.PeriodIndex(column).to_timestamp() if kind == "period" else column
        since = pd.to_datetime(pd.Index(dates), utc=True) - pd.Timestamp(0, tz="UTC")
        return pd.Series(since / pd.Timedelta(days=1), column.index, name=column.name)
    if _unit(column) == "durations":
        return pd.to_timedelta(column) / pd.Timedelta(days=1)
    return column.astype(float) if kind == "decimal" else column


def _column_names(covariates: Any) -> Names:
    columns = pd.DataFrame(covariates).columns
    is_array = not isinstance(covariates, pd.DataFrame) and is_numbering(columns)
    return None if is_array else names_of(columns)


def _levels(column: pd.Series) -> list[str] | None:
    _check_usable(column)
    if column.isna().all():
        raise ValueError(f"Covariate {column.name!r} is missing in every sample.")
    column = column.dropna().infer_objects()
    if is_numeric_dtype(_in_days(column)):
        return None
    levels = [str(level) for level in pd.Categorical(column).remove_unused_categories().categories]
    text, declared = pd.Series(levels), isinstance(column.dtype, pd.CategoricalDtype)
    quantities = pd.to_numeric(text, "coerce").notna() | text.str.fullmatch(_DATE_AS_TEXT)
    numbers = not declared and len(levels) > 2 and quantities.all()
    if numbers or len(levels) > max(10, len(column) // 2):
        raise ValueError(
            f"Covariate {column.name!r} is not numeric and has {len(levels)} distinct values, such "
            f"as {levels[0]!r}. Convert it to numbers or dates, or to a category with few levels."
        )
    return levels


@dataclass(frozen=True)
class CovariateCode:
    """How the training covariates were encoded. A numeric column has None for its levels."""

    columns: Names
    levels: list[list[str] | None]
    means: Array | None = None  # of the encoded training covariates
    units: list[str] | None = None  # whether each holds dates, durations or numbers
    fills: list[Array] | None = None  # each one's encoded value, where it is missing
    flagged: list[int] = field(default_factory=list)  # those with an indicator of being missing

    @classmethod
    def of(cls, covariates: Any, n: int) -> CovariateCode:
        if covariates is None:
            return cls(None, [])
        frame = _frame(covariates, n)
        columns = [column for _, column in frame.items()]
        code = cls(
            _column_names(covariates), list(map(_levels, columns)), units=list(map(_unit, columns))
        )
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
        return code._with_fills(columns)

    def _with_fills(self, columns: list[pd.Series]) -> CovariateCode:
        """A number is filled by its median, and a category or indicator by its levels' shares.
        Covariates that are missing together share an indicator."""
        fills: list[Array] = []
        flagged: dict[bytes, int] = {}
        for k, (column, levels) in enumerate(zip(columns, self.levels, strict=True)):
            if column.isna().any():
                flagged.setdefault(column.isna().to_numpy().tobytes(), k)
            if levels is None:
                middle = np.nanmean if column.nunique() == 2 else np.nanmedian
                fills.append(middle(_numbers(column), keepdims=True))
            else:
                shares = column.dropna().infer_objects().map(str).value_counts(normalize=True)
                fills.append(shares.reindex(levels[1:], fill_value=0).to_numpy())
        return replace(self, fills=fills, flagged=list(flagged.values()))

    @property
    def names(self) -> list[str]:
        columns = None if is_numbering(self.columns or []) else self.columns
        own, names = columns or [f"z{k}" for k in range(len(self.levels))], []
        for name, levels in zip(own, self.levels, strict=True):
            names += [name] if levels is None else [f"{name}[{level}]" for level in levels[1:]]
        return names + [f"{own[k]}[missing]" for k in self.flagged]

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
        frame = frame.iloc[:, order_of_features(names, self.columns, "covariates")]
        parts, missing = [np.ones((n, 1))], frame.isna().to_numpy()
        for k, (_, column) in enumerate(frame.items()):
            _check_usable(column)
            first, known = sum(part.shape[1] for part in parts), column[~missing[:, k]]
            values = self._encoded(known.infer_objects(), k, first, average_new)
            parts.append(np.empty((n, values.shape[1])))
            parts[-1][~missing[:, k]] = values
            if missing[:, k].any():
                parts[-1][missing[:, k]] = self._fill(column, k, missing)
        return np.hstack([*parts, missing[:, self.flagged]])

    def _fill(self, column: pd.Series, k: int, missing: Array) -> Array:
        if self.fills is None:
            raise ValueError(
                f"Covariate {column.name!r} is missing, and this model was saved without a way to "
                "fill it. Fit it again."
            )
        if not missing[missing[:, k]][:, self.flagged].any(axis=1).all():
            warnings.warn(
                f"Covariate {column.name!r} is missing in {missing[:, k].sum():,} sample(s), as it "
                "was not in the fit. It was given its usual value.",
                stacklevel=6,
            )
        return self.fills[k]

    def _encoded(self, column: pd.Series, k: int, first: int, average_new: bool) -> Array:
        """The columns of covariate k, which start at `first`, for values that are not missing."""
        name, levels = column.name, self.levels[k]
        if levels is None:
            if self.units and len(column) and _unit(column) != self.units[k]:
                raise ValueError(f"Covariate {name!r} must hold {self.units[k]}, as in the fit.")
            return _numbers(column)[:, None]
        text = pd.Index([str(value) for value in column], object)
        codes = pd.Index(levels).get_indexer(text)
        if (codes < 0).any() and (keys := keys_of(levels, text))[0].is_unique:
            codes = keys[0].get_indexer(keys[1])
        if (codes < 0).any() and not average_new:
            raise ValueError(
                f"Covariate {name!r} has the level {text[codes.argmin()]!r}, new since the "
                "fit. To predict for an average level, set new_levels='average'."
            )
        own = slice(first, first + len(levels) - 1)
        shares = 1 / len(levels) if self.means is None else self.means[own]
        return np.where(codes[:, None] < 0, shares, codes[:, None] == np.arange(1, len(levels)))

    def _indicators(self) -> list[slice]:
        """The columns of each categorical covariate among the encoded ones."""
        widths = [1 if levels is None else len(levels) - 1 for levels in self.levels]
        ends = 1 + np.cumsum(widths, dtype=int)
        triples = zip(ends, widths, self.levels, strict=True)
        return [slice(end - width, end) for end, width, levels in triples if levels is not None]

    def as_if_new(self, held_out: Array, training: Array) -> tuple[Array, Array]:
        """Encoded covariates, in which the levels that `training` lacks are averaged.

        Also `training` as it would be if it were held out too: where every held-out level is new,
        as when a site is left out, its own levels are averaged.
        """
        held_out, alike = held_out.copy(), training.copy()
        for own in self._indicators():
            place, average = np.arange(1, 1 + own.stop - own.start), training[:, own].mean(axis=0)
            new = ~np.isin(held_out[:, own] @ place, training[:, own] @ place)
            held_out[new, own] = average
            if new.all():
                alike[:, own] = average
        return held_out, alike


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

"""Arguments with one value for each sample: responses, weights and groups."""

from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from smmk.data.labelled import real_values
from smmk.runtime.arrays import Array


def read_vector(values: Any, name: str, n: int | None = None) -> Array:
    if values is None:
        raise ValueError(
            f"This estimator requires {name} to be passed, but the target {name} is None."
        )
    if np.ma.is_masked(values):
        values = values.astype(object).filled(np.nan)
    elif isinstance(values, (list, tuple)) and pd.isna(np.array(values, object)).any():
        values = np.array(values, object)  # or NaN among strings would become the label "nan"
    elif isinstance(values, (list, tuple)) and any(isinstance(v, Enum) for v in values[:1]):
        values = np.array(values, object)  # or NumPy would cut their text short
    values = np.asarray(values)
    if values.dtype.kind == "T":
        values = values.astype(object)
    missing = np.flatnonzero(pd.isna(values))
    if len(missing):
        raise ValueError(f"{name} contains NaN or a missing value, first at position {missing[0]}.")
    if values.size != np.prod(values.shape[:1]) and name != "y":
        raise ValueError(f"{name} must have one value for each sample; got shape {values.shape}.")
    values = column_or_1d(values, warn=True)
    if n is not None and len(values) != n:
        raise ValueError(f"{name} has {len(values)} values for {n} samples.")
    return np.asarray(pd.Series(values).infer_objects()) if values.dtype == object else values


def read_numbers(values: Any, name: str, n: int | None = None) -> Array:
    numbers = real_values(pd.Series(read_vector(values, name, n)), name)
    return check_array(numbers, ensure_2d=False, dtype=float, input_name=name)


def read_weights(sample_weight: Any, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    weights = read_numbers(sample_weight, "sample_weight", n)
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, and some weight must be non-zero.")
    return weights


def read_groups(groups: Any, n: int) -> Array | None:
    return None if groups is None else pd.factorize(read_vector(groups, "groups", n))[0]


def effective(weights: Array) -> Array:
    """The weights, scaled to sum to Kish's effective number of samples."""
    weights = weights / weights.max()
    return weights * (weights.sum() / (weights @ weights))

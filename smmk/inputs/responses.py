"""Labels, continuous responses, weights and groups."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from smmk.arrays import Array


def read_vector(values: Any, name: str, n: int | None = None) -> Array:
    if values is None:
        raise ValueError(
            f"This estimator requires {name} to be passed, but the target {name} is None."
        )
    if np.ma.is_masked(values):
        values = values.astype(object).filled(np.nan)
    elif isinstance(values, (list, tuple)) and pd.isna(np.array(values, object)).any():
        values = np.array(values, object)  # or NaN among strings would become the label "nan"
    values = np.asarray(values)
    for position in np.flatnonzero(pd.isna(values))[:1]:
        raise ValueError(f"{name} contains NaN or a missing value, first at position {position}.")
    if values.size != np.prod(values.shape[:1]) and name != "y":
        raise ValueError(f"{name} must have one value for each sample; got shape {values.shape}.")
    values = column_or_1d(values, warn=True)
    if n is not None and len(values) != n:
        raise ValueError(f"{name} has {len(values)} values for {n} samples.")
    return np.asarray(pd.Series(values).infer_objects()) if values.dtype == object else values


def read_numbers(values: Any, name: str, n: int | None = None) -> Array:
    return check_array(read_vector(values, name, n), ensure_2d=False, dtype=float, input_name=name)


def read_weights(sample_weight: Any, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    weights = read_numbers(sample_weight, "sample_weight", n)
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, and some weight must be non-zero.")
    return weights


def read_groups(groups: Any, n: int) -> Array | None:
    return None if groups is None else pd.factorize(read_vector(groups, "groups", n))[0]


def encode_labels(y: Array, order: Array | None = None) -> tuple[Array, Array]:
    """The classes, sorted or in the given order, and each sample's index among them."""
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes labels of different types, such as text and numbers.") from None
    if len(classes) != 2:
        check_classification_targets(y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; at least two are needed.")
    if order is None:
        return classes, codes
    present = order[np.isin(order, classes)]
    if len(present) < len(classes):
        raise ValueError(f"y has labels other than those of the fit, {order.tolist()}.")
    return present, pd.Index(present).get_indexer(pd.Index(classes))[codes]


def response_range(y: Array, weights: Array) -> tuple[float, float]:
    """The range that a regression's levels span. Gross outliers lie outside, and are clipped."""
    low, high = np.quantile(y, [0.1, 0.9], weights=weights, method="inverted_cdf")
    fence = 3 * (high - low) or np.inf
    outside = (y < low - fence) | (y > high + fence)
    inside = y[~outside]
    return float(inside.min()), float(inside.max())

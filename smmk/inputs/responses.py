"""Labels, continuous responses, weights and groups."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from smmk.inputs.labelled import real_values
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


def encode_labels(y: Array, order: Array | None = None) -> tuple[Array, Array]:
    """The classes, sorted or in the given order, and each sample's index among them."""
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes labels of different types, such as text and numbers.") from None
    if len(classes) != 2 and y.dtype.kind == "f":
        check_classification_targets(y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; at least two are needed.")
    if order is None:
        return classes, codes
    present = order[class_codes(order, classes) >= 0]
    if len(present) < len(classes):
        raise ValueError(f"y has labels other than those of the fit, {order.tolist()}.")
    return present, class_codes(classes, present)[codes]


def class_codes(y: Array, classes: Array) -> Array:
    """Each label's index among the classes, or -1."""
    return pd.Index(classes, dtype=object).get_indexer(pd.Index(y, dtype=object))


def class_weights(class_weight: Any, classes: Array, codes: Array, weights: Array) -> Array:
    """A multiplier for each class. scikit-learn's own takes the label "1" for the number 1."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return weights.sum() / (len(classes) * np.bincount(codes, weights))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None; got {class_weight!r}.")
    keys = np.fromiter(class_weight, object)
    positions = class_codes(keys, classes)
    known = positions >= 0
    # A fold may lack a class, so spare keys are an error only beside a class that has none.
    if not known.all() and np.count_nonzero(known) < len(classes):
        raise ValueError(
            f"class_weight names {keys[~known][0]!r}, but the classes are {classes.tolist()}."
        )
    by_class = np.ones(len(classes))
    by_class[positions[known]] = np.array(list(class_weight.values()), float)[known]
    if not (np.isfinite(by_class) & (by_class > 0)).all():
        raise ValueError(f"class_weight must be positive; got {class_weight!r}.")
    return by_class


def declared_order(y: Any) -> Array | None:
    """The categories of an ordered categorical."""
    dtype = y.dtypes.iloc[0] if isinstance(y, pd.DataFrame) else getattr(y, "dtype", None)
    ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    return np.asarray(dtype.categories) if ordered else None  # type: ignore[union-attr]

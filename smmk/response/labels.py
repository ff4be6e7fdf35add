"""Class labels, and the weights and the order that users give them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from smmk.runtime.arrays import Array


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

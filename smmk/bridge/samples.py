"""Fits to samples of matrices."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.bridge.arguments import (
    labelled,
    matrices,
    names,
    new_estimator,
    option,
    options_of,
    restore,
    state_of,
    vector,
)
from smmk.bridge.description import describe, result_fields
from smmk.data.containers import gathered
from smmk.data.labelled import Labelled
from smmk.data.labels import names_of
from smmk.data.layout import Layout
from smmk.estimators.scaler import MatrixScaler
from smmk.estimators.training import read_training
from smmk.prepare.bounds import Bounds, nines_among
from smmk.response.classes import Classes
from smmk.runtime.arrays import Array

RUNNING = ("random_state", "n_jobs", "verbose")


def fit(
    name: str, options: dict[str, Any], X: dict[str, Any], y: Any, classes: Any, **data: Any
) -> dict[str, Any]:
    """`classes` are in R's order, so that the second level is the event."""
    estimator, classes = new_estimator(name, options), vector(classes)
    if isinstance(weights := options.get("class_weight"), dict):
        weighted = classes[vector(weights["which"]).astype(int) - 1].tolist()
        estimator.class_weight = dict(zip(weighted, vector(weights["values"]), strict=True))
    known = None if classes is None else Classes(classes, np.empty(0))
    training = read_training(
        estimator, matrices(X), vector(y), cv=estimator.cv, known=known, **data
    )
    if features := names(X.get("features")):  # which Python lists row by row
        layout = training.state.layout
        by_row = np.reshape(features, layout.shape, order="F").ravel().tolist()
        layout = replace(layout, tabular=True, features=by_row)
        training = replace(training, state=replace(training.state, layout=layout))
    estimator._fit(training)._warn_of_training(training)
    fitted = estimator._respond(matrices(X), data["covariates"], quiet=True)
    return describe(state_of(estimator)) | {"fitted.values": fitted}


def predict(state: bytes, what: str, X: dict[str, Any], covariates: Any, options: Any) -> Any:
    """`what` is "response", "margin" or "sign"."""
    estimator = copy(restore(state)).set_params(**options_of(options))
    if what == "response":
        return estimator._respond(matrices(X), covariates)
    method = estimator.predict_signs if what == "sign" else estimator.level_margins
    return method(matrices(X), covariates)


def model_matrices(state: bytes, X: dict[str, Any]) -> Array:
    return np.moveaxis(restore(state).model_matrices(matrices(X)), 0, -1)


def bounded_cells(state: bytes, X: dict[str, Any], covariates: Any) -> pd.DataFrame:
    table = restore(state)._bounded_cells(matrices(X), covariates, first=1)
    mixed = table.columns[table.dtypes.eq(object)]  # R's columns have one type
    return table.astype(dict.fromkeys(mixed, "str"))


def score(state: bytes, X: dict[str, Any], y: Any, sample_weight: Any, covariates: Any) -> float:
    return restore(state).score(matrices(X), vector(y), vector(sample_weight), covariates)


def ready_to_run(state: bytes, options: dict[str, Any]) -> Any:
    """A copy of the fit, with the `options` that say how to run, which are taken out of them."""
    running = {name: options.pop(name) for name in RUNNING if name in options}
    return copy(restore(state)).set_params(**running)


def infer(
    state: bytes, method: str, X: dict[str, Any], y: Any, options: Any, new: Any, **data: Any
) -> dict[str, Any]:
    options = options_of(options)
    estimator = ready_to_run(state, options)
    if new is not None:
        options |= {"X_new": matrices(new["X"]), "covariates_new": new["covariates"]}
    result = getattr(estimator, method)(matrices(X), vector(y), **data, **options)
    return {"state": state_of(estimator), "result": result_fields(estimator.state_, result)}


def from_long(keys: list, are_text: Any, values: Any, for_fit: bool) -> dict[str, Any]:
    """`keys` are three factors. The rows and columns that were text get Python's natural order."""
    levels = [
        key.categories if text else pd.CategoricalIndex(key.categories, key.categories)
        for key, text in zip(keys, are_text, strict=True)
    ]
    index = pd.MultiIndex(levels, [key.codes for key in keys])
    fitted = Layout((0, 0)) if for_fit else None  # new samples need have no labels in common
    return _array(gathered(pd.Series(vector(values), index), fitted))


def _array(X: Labelled) -> dict[str, Any]:
    rows, columns = map(names_of, X.labels[1:])
    return {"X": np.moveaxis(X.values, 0, -1), "row_names": rows, "column_names": columns}


def fill_codes(values: Any) -> Array:
    """Those of one variable, which a formula's functions would disguise."""
    return nines_among(Bounds.learn(vector(values).astype(float)[:, None, None], False).codes)


def scaler(X: dict[str, Any], by: str) -> dict[str, Any]:
    return describe_scaler(MatrixScaler(by).fit(matrices(X)))


def describe_scaler(fitted: MatrixScaler) -> dict[str, Any]:
    layout = fitted.layout_
    return {
        "estimator": "MatrixScaler",
        "by": fitted.by,
        "mean": fitted.mean_,
        "scale": fitted.scale_,
        "dim": layout.shape,
        "dimnames": [layout.rows, layout.columns],
        "axes": layout.axes,
        "state": state_of(fitted),
    }


def rescale(state: bytes, X: dict[str, Any], inverse: bool) -> dict[str, Any]:
    fitted = restore(state)
    given = fitted._read(matrices(X)).values
    values = fitted.inverse_transform(given) if inverse else fitted.transform(given)
    layout = fitted.layout_
    return _array(labelled(np.reshape(values, given.shape), vars(layout)))


def kernel_gram(
    kernel: dict[str, Any], X: dict[str, Any], Y: dict[str, Any], rows: Any, columns: Any
) -> Any:
    return option(kernel).gram(matrices(X), matrices(Y), rows=rows, columns=columns)


def kernel_value(kernel: dict[str, Any], A: Any, B: Any, side: Any) -> Any:
    first, second = (labelled(X["values"][:, :, 0], X) for X in (A, B))
    return option(kernel)(first, second, side)

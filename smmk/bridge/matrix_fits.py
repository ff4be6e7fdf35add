"""Fits to one binary matrix."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.bridge.arguments import new_estimator, options_of, restore, state_of
from smmk.bridge.description import describe, result_fields
from smmk.bridge.matrix_arguments import are_triplets, entries, folds, keys_at, side_covariates
from smmk.bridge.samples import ready_to_run
from smmk.data.labels import names_of
from smmk.matrix.state import MatrixState


def fit_matrix(options: dict[str, Any], Y: dict[str, Any], covariates: list) -> dict[str, Any]:
    estimator = new_estimator("ProbabilityMatrix", options)
    estimator.cv = folds(estimator.cv)
    of_rows, of_columns = map(side_covariates, covariates)
    own = estimator.fit(entries(Y), row_covariates=of_rows, column_covariates=of_columns).state_
    if are_triplets(Y):
        # Even 0, 1, 2, ... are labels here, since R counts positions from 1.
        pairs = zip(own.labels, own.layout.shape, strict=True)
        rows, columns = (pd.Index(np.arange(size)) if ids is None else ids for ids, size in pairs)
        layout = replace(own.layout, rows=names_of(rows), columns=names_of(columns))
        estimator.state_ = replace(own, labels=(rows, columns), layout=layout)
    return describe(state_of(estimator))


def _pairs(state: MatrixState, rows: Any, columns: Any) -> tuple:
    return () if rows is None else (keys_at(state, 0, rows), keys_at(state, 1, columns))


def predict_entries(state: bytes, rows: Any, columns: Any) -> Any:
    """`rows` and `columns` are positions from 1; with neither, the whole matrix."""
    estimator = restore(state)
    if rows is None:
        return np.asarray(estimator.probability_)
    return estimator.predict_proba(*_pairs(estimator.state_, rows, columns))


def predict_new(state: bytes, axis: float, Y: Any, covariates: Any, options: Any) -> Any:
    """The probabilities of new rows (`axis` 1) or columns (2), and their names."""
    estimator = copy(restore(state)).set_params(**options_of(options))
    given, table = entries(Y, estimator.state_), side_covariates(covariates)
    if axis == 1:
        found = estimator.predict_rows(given, row_covariates=table)
    else:
        found = estimator.predict_columns(given, column_covariates=table)
    labels = pd.DataFrame(found).axes[int(axis) - 1]
    unnamed = isinstance(labels, pd.RangeIndex) and not are_triplets(Y)
    return {"values": np.asarray(found), "names": None if unnamed else names_of(labels)}


def observed(state: bytes, Y: dict[str, Any]) -> Any:
    """Y in the rows and columns of the fit; the mean, where an entry has several trials."""
    estimator = restore(state)
    return estimator._entries_of(entries(Y, estimator.state_)).dense()


def score_entries(state: bytes, Y: dict[str, Any]) -> float:
    estimator = restore(state)
    return estimator.score(entries(Y, estimator.state_))


def entry_intervals(state: bytes, Y: Any, rows: Any, columns: Any, options: Any) -> Any:
    options = options_of(options)
    estimator = ready_to_run(state, options)
    own = estimator.state_
    found = estimator.intervals(entries(Y, own), *_pairs(own, rows, columns), **options)
    return {name: np.asarray(value) for name, value in result_fields(own, found).items()}


def validate_entries(state: bytes, Y: dict[str, Any], options: Any) -> dict[str, Any]:
    options = options_of(options)
    estimator = ready_to_run(state, options)
    options["cv"] = folds(options["cv"])
    result = estimator.cross_validate(entries(Y, estimator.state_), **options)
    return {"state": state_of(estimator), "result": result_fields(estimator.state_, result)}

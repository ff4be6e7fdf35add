"""What was odd in some data, and what the model did about it: as a table, and as warnings."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from smmk.fitted.prediction import Prepared
from smmk.fitted.state import SampleState
from smmk.prepare.bounds import Bounds
from smmk.prepare.steps import prepared
from smmk.runtime.arrays import Array

_COLUMNS = {"sample": "O", "row": "O", "column": "O", "value": float, "used": float, "wild": bool}


def bounded_cells(
    state: SampleState, X: Array, covariates: Array | None, samples: Array, first: int = 0
) -> pd.DataFrame:
    """A line for each cell of X, and each value of a covariate, that the bounds change."""
    if tables := _tables(state, X, covariates, samples, first):
        return pd.concat(tables, ignore_index=True)
    return pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)


def _tables(
    state: SampleState, X: Array, covariates: Array | None, samples: Array, first: int = 0
) -> list[pd.DataFrame]:
    layout, tables = state.layout, []
    sides = zip((layout.rows, layout.columns), layout.shape, strict=True)
    parts: list[tuple] = [(state.bounds, X, *(own or range(first, first + d) for own, d in sides))]
    if covariates is not None and state.covariate_steps:
        columns = covariates[:, 1:, None]
        parts.append((state.covariate_steps[0], columns, state.covariates.names, [None]))
    for bounds, values, rows, columns in parts:
        if bounds is not None and bounds.changes(values):
            tables.append(_cells(bounds, values, samples, rows, columns))
    return tables


def _cells(
    bounds: Bounds, X: Array, samples: Array, rows: Sequence, columns: Sequence
) -> pd.DataFrame:
    (odd,) = np.nonzero(bounds.changed(X).any(axis=(1, 2)))
    X = X[odd]
    where = np.nonzero(bounds.changed(X))
    labels = zip((samples[odd], rows, columns), where, strict=True)
    found = [
        pd.Index(names, object, tupleize_cols=False).to_numpy()[places] for names, places in labels
    ]
    found += [values[where] for values in (X, prepared([bounds], X), bounds.wild(X))]
    return pd.DataFrame(dict(zip(_COLUMNS, found, strict=True)))


def warn_of_errors(state: SampleState, X: Array, covariates: Array, samples: Array) -> None:
    if not (tables := _tables(state, X, covariates, samples)):
        return
    table = pd.concat(tables)
    errors = table[table.used.isna()]
    if len(errors):
        sample, row, column, value, *_ = next(errors.itertuples(index=False))
        place = f"covariate {row!r}" if pd.isna(column) else f"row {row!r}, column {column!r}"
        warnings.warn(
            f"{len(errors):,} value(s) lie far beyond all the usual ones, such as {value:g} in "
            f"sample {sample!r}, {place}. They were taken for errors, and treated as missing. "
            "bounded_cells lists them.",
            stacklevel=5,
        )


def warn_of_responses(state: SampleState, y: Array, samples: Array) -> None:
    for message in state.response.warnings(y, samples):
        warnings.warn(message, stacklevel=4)


def warn_of_new_data(
    state: SampleState, X: Array, covariates: Array, new: Prepared, samples: Array
) -> None:
    unusual = new.familiar < 1
    if state.novelty is not None and unusual.any():
        worst = new.familiar.argmin()
        warnings.warn(
            f"{unusual.sum():,} of {len(X):,} samples are unlike all the training ones, so their "
            f"predictions rest less on X, or not at all. In sample {samples.item(worst)!r}, "
            f"{state.novelty.cause(X[worst])}.",
            stacklevel=5,
        )
        X, covariates, samples = X[~unusual], covariates[~unusual], samples[~unusual]
    warn_of_errors(state, X, covariates, samples)
    _warn_of_rows(state, X)


def _warn_of_rows(state: SampleState, X: Array) -> None:
    """One row in other units does not make its matrices unlike all the others."""
    if state.bounds is None or not state.bounds.changes(X):
        return
    clipped = (state.bounds.changed(X) & ~state.bounds.wild(X)).sum(axis=(0, 2))
    (rows,) = np.nonzero(clipped > np.maximum((~np.isnan(X)).sum(axis=(0, 2)) / 2, 2))
    if len(rows):
        name = state.layout.rows[rows[0]] if state.layout.rows else int(rows[0])
        warnings.warn(
            f"Most values of {len(rows)} row(s), such as row {name!r}, lie outside the range of "
            "the training data, and were clipped to it. Check their units.",
            stacklevel=6,
        )

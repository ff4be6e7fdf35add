"""What R shows of a fit: its fields, coefficients, tables and summary."""

from dataclasses import fields
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from smmk.bridge.arguments import restore
from smmk.data.labels import has_numbers
from smmk.fitted.state import SampleState, State
from smmk.inference.results import CrossValidation
from smmk.matrix.data.side_covariates import SIDES
from smmk.matrix.state import MatrixState
from smmk.reporting import curves
from smmk.reporting.frames import Frames, SideFrames
from smmk.response.classes import Classes
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes

_ATTRIBUTES = [
    *("rank", "lam", "loss", "H", "levels", "directions", "intercept", "objective", "n_iter"),
    *("row_loadings", "column_loadings", "covariate_coef", "covariate_names", "cv_results"),
    *("method", "row_coordinates", "column_coordinates", "row_importances", "column_importances"),
]
_ONLY_FOR_PYTHON = ("frames", "samples", "positions", "labels")


def describe(state: bytes) -> dict[str, Any]:
    """The fields of R's fit."""
    estimator = restore(state)
    own = estimator.state_
    found: dict[str, Any] = {name: getattr(estimator, f"{name}_", None) for name in _ATTRIBUTES}
    if found["cv_results"].empty:
        found["cv_results"] = None
    found |= {kind: result_fields(own, result) for kind, result in own.inference.items()}
    classes, labels = _classes(own), own.labels if isinstance(own, MatrixState) else (None, None)
    facts = estimator._report().facts()
    if isinstance(own, SampleState):
        found["kernel_shares"] = estimator.kernel_shares_.reset_index()
        found["covariate_columns"] = own.covariates.columns
        found["needs_covariates"] = bool(own.covariates.levels)
    return found | {
        "parts": parts(state),
        "estimator": type(estimator).__name__,
        "state": state,
        "classes": None if classes is None else np.array(classes.tolist()),
        "dim": own.layout.shape,
        "dimnames": list(
            map(_dimnames, (own.layout.rows, own.layout.columns), labels, strict=True)
        ),
        "axes": own.layout.axes,
        "features": _features(own),
        "numbered": np.array([are_identifiers(side) for side in labels]),
        "symmetric": own.symmetric,
        "nobs": own.n_samples,
        "linear": not (isinstance(own, SampleState) and own.has_kernel),
        "cv_loss": own.validations[0].loss if len(own.validations) == 1 else np.nan,
        "facts": {name: _with_r_logicals(own, fact) for name, fact in facts.items()},
    }


def _classes(state: State) -> Array | None:
    """R makes a factor of them."""
    return state.response.labels if isinstance(state.response, Classes) else None


def _with_r_logicals(state: State, text: str) -> str:
    """A class is followed by its count, as in "True (74)"."""
    if (classes := _classes(state)) is None or classes.dtype != bool:
        return text
    return text.replace("True (", "TRUE (").replace("False (", "FALSE (")


def _features(state: State) -> Any:
    """The columns of a flat table, in R's order."""
    layout = state.layout
    return layout.features and np.reshape(layout.features, layout.shape).ravel("F")


def _dimnames(names: list[str] | None, labels: pd.Index | None) -> list[str] | None:
    """The identifiers 1, 2, 3, ... say no more than R's positions do."""
    counted = labels is not None and labels.equals(pd.RangeIndex(1, len(labels) + 1))
    return None if counted else names


def are_identifiers(labels: pd.Index | None) -> bool:
    """Whether numbers in `predict` are labels, rather than positions."""
    return labels is not None and not isinstance(labels, pd.RangeIndex) and has_numbers(labels)


def importances(state: bytes) -> dict[str, Any]:
    estimator = restore(state)
    return {
        "row_importances": estimator.row_importances_,
        "column_importances": estimator.column_importances_,
    }


def parts(state: bytes) -> pd.DataFrame:
    """A line for each model that was fitted and is in the average, the largest share first."""
    return restore(state)._report().parts().drop(columns="solver", errors="ignore")


def result_fields(state: State, result: Any) -> dict[str, Any]:
    """Of an inference method, counting from 1."""
    names = [field.name for field in fields(result) if field.name not in _ONLY_FOR_PYTHON]
    found = {name: getattr(result, name) for name in names}
    for name in ("coef", "coef_low", "coef_high"):
        if np.ndim(found.get(name, [])) == 3:  # the class comes last, as in coef()
            found[name] = np.moveaxis(found[name], 0, -1)
    if isinstance(result, CrossValidation):
        found["scores"] = result.scores.rename_axis("measure").reset_index()
        if (classes := _classes(state)) is not None:
            found["observed"] = classes[result.observed]
        if result.by_fold is not None and result.predictions is not None:
            numbered = isinstance(result.by_fold.index, pd.RangeIndex)
            found["by_fold"] = result.by_fold.rename(
                index=lambda k: k + 1 if numbered else k
            ).reset_index()
            found["predictions"] = _from_one(state, result.predictions, numbered)
    return found


def _from_one(state: State, predictions: pd.DataFrame, numbered_folds: bool) -> pd.DataFrame:
    counted = ["fold"] if numbered_folds else []
    if isinstance(state, MatrixState):
        sides = zip(SIDES, state.labels, strict=True)
        counted += [side for side, labels in sides if labels is None]
    elif predictions["sample"].dtype.kind == "i":
        counted.append("sample")
    return predictions.assign(**{name: predictions[name] + 1 for name in counted})


def coef(state: bytes) -> dict[str, Any]:
    """B as (d1, d2, levels, classes), without the axes on which it does not vary."""
    own = restore(state).state_
    if isinstance(own, SampleState) and own.has_kernel:
        raise ValueError(
            "A kernel model has no coefficient matrix. See its loadings, and importance_table()."
        )
    by_level = not own.outputs[0].is_one_score
    count = len(own.outputs) * (len(own.outputs[0].intercepts()) if by_level else 1)
    needed = 8.0 * count * prod(own.layout.shape)
    check_bytes(needed, MAX_DENSE_BYTES, "The coefficient matrix", "See the fit's loadings.")
    values = np.stack([output.coefficients() for output in own.outputs])
    values = values[0] if len(values) == 1 else values
    return {"values": np.swapaxes(values.T, 0, 1), "by_level": by_level}


def coef_table(state: bytes) -> pd.DataFrame:
    return Frames(restore(state).state_, first=1).coef_table()


def importance_table(state: bytes, axis: float) -> pd.DataFrame:
    return SideFrames(restore(state).state_, first=1).importance_table(int(axis) - 1)


def row_curves(state: bytes) -> pd.DataFrame:
    return curves.row_curves(restore(state).state_, first=1)


def summary(state: bytes) -> dict[str, Any]:
    from smmk.reporting.summary import summarise  # statsmodels is slow to import

    estimator = restore(state)
    name, report = type(estimator).__name__, estimator._report(first=1)
    named = {str(table.columns[0]): table for table in report.tables() if len(table)}
    text = summarise(name, report).as_text()
    return {"text": _with_r_logicals(estimator.state_, text), "tables": named}

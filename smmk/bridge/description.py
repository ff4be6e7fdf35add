"""What R shows of a fit: its fields, coefficients, tables and summary."""

from dataclasses import fields
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from smmk.bridge.arguments import restore
from smmk.inference.results import CrossValidation
from smmk.inputs.labels import has_numbers
from smmk.inputs.side_covariates import SIDES
from smmk.reporting import tables
from smmk.reporting.coefficients import covariate_effects, level_coefficients, main_coefficients
from smmk.reporting.frames import Frames
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes
from smmk.search.state import State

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
    if not own.of_entries:
        found["kernel_shares"] = estimator.kernel_shares_.reset_index()
        if _has_one_score(own):
            found["covariate_coef"] = _without_lone_class(covariate_effects(own))
    found |= {kind: result_fields(own, result) for kind, result in own.inference.items()}
    return found | {
        "parts": parts(state),
        "estimator": type(estimator).__name__,
        "state": state,
        "classes": None if own.classes is None else np.array(own.classes.tolist()),
        "dim": own.layout.shape,
        "dimnames": list(map(_dimnames, (own.layout.rows, own.layout.columns), own.labels)),
        "axes": own.layout.axes,
        "features": _features(own),
        "covariate_columns": own.covariates.columns,
        "numbered": np.array([are_identifiers(labels) for labels in own.labels]),
        "symmetric": own.symmetric,
        "nobs": own.n_samples,
        "linear": not any(model.has_kernel for model in own.models),
        "cv_loss": own.validations[0].loss if len(own.validations) == 1 else np.nan,
        "facts": {name: _with_r_logicals(own, fact) for name, fact in tables.facts(own).items()},
    }


def _with_r_logicals(state: State, text: str) -> str:
    """A class is followed by its count, as in "True (74)"."""
    if state.classes is None or state.classes.dtype != bool:
        return text
    return text.replace("True (", "TRUE (").replace("False (", "FALSE (")


def _has_one_score(state: State) -> bool:
    """Whether the levels differ only in their thresholds."""
    ladders = [(model, model.ladder) for model in state.models]
    return not any(m.score_for_each_level or (own and own.is_tilted) for m, own in ladders)


def _without_lone_class(values: Any) -> Any:
    return values[0] if len(values) == 1 else values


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
    own, lines = restore(state).state_, []
    searches = tables.searches(own)
    for k, model in enumerate(searches):
        for share, base in sorted(
            zip(model.shares, model.base_models, strict=True), key=lambda pair: -pair[0]
        ):
            line = {"class": own.classes[k]} if len(searches) > 1 else {}
            line |= {"share": share, "model": tables.described(base), "rank": base.setting.rank}
            lines.append(line | {"loss": base.setting.loss, "lam": base.lam})
    table = pd.DataFrame(lines)
    if own.posterior is not None:  # which has neither a loss nor a penalty
        return table.assign(model=tables.facts(own)["Model"], loss=None, lam=np.nan)
    return table


def result_fields(state: State, result: Any) -> dict[str, Any]:
    """Of an inference method, counting from 1."""
    names = [field.name for field in fields(result) if field.name not in _ONLY_FOR_PYTHON]
    found = {name: getattr(result, name) for name in names}
    for name in ("coef", "coef_low", "coef_high"):
        if np.ndim(found.get(name, [])) == 3:  # the class comes last, as in coef()
            found[name] = np.moveaxis(found[name], 0, -1)
    if isinstance(result, CrossValidation):
        found["scores"] = result.scores.rename_axis("measure").reset_index()
        if state.classes is not None:
            found["observed"] = state.classes[result.observed]
        if result.by_fold is not None and result.predictions is not None:
            numbered = isinstance(result.by_fold.index, pd.RangeIndex)
            found["by_fold"] = result.by_fold.rename(
                index=lambda k: k + 1 if numbered else k
            ).reset_index()
            found["predictions"] = _from_one(state, result.predictions, numbered)
    return found


def _from_one(state: State, predictions: pd.DataFrame, numbered_folds: bool) -> pd.DataFrame:
    counted = ["fold"] if numbered_folds else []
    if state.of_entries:
        sides = zip(SIDES, state.labels, strict=True)
        counted += [side for side, labels in sides if labels is None]
    elif predictions["sample"].dtype.kind == "i":
        counted.append("sample")
    return predictions.assign(**{name: predictions[name] + 1 for name in counted})


def coef(state: bytes) -> dict[str, Any]:
    """B as (d1, d2, levels, classes), without the axes on which it does not vary."""
    own = restore(state).state_
    if any(model.has_kernel for model in own.models):
        raise ValueError(
            "A kernel model has no coefficient matrix. See its loadings, and importance_table()."
        )
    by_level = not _has_one_score(own)
    count = len(own.models) * (len(own.models[0].intercepts()) if by_level else 1)
    needed = 8.0 * count * prod(own.layout.shape)
    check_bytes(needed, MAX_DENSE_BYTES, "The coefficient matrix", "See the fit's loadings.")
    of_model = level_coefficients if by_level else main_coefficients
    values = _without_lone_class(np.stack([of_model(model) for model in own.models]))
    return {"values": np.swapaxes(values.T, 0, 1), "by_level": by_level}


def coef_table(state: bytes) -> pd.DataFrame:
    return Frames(restore(state).state_, first=1).coef_table()


def importance_table(state: bytes, axis: float) -> pd.DataFrame:
    return Frames(restore(state).state_, first=1).importance_table(int(axis) - 1)


def summary(state: bytes) -> dict[str, Any]:
    from smmk.reporting.summary import summarise  # statsmodels is slow to import

    estimator = restore(state)
    name, own = type(estimator).__name__, estimator.state_
    named = {str(table.columns[0]): table for table in tables.tables(own, 1) if len(table)}
    return {"text": _with_r_logicals(own, summarise(name, own, 1).as_text()), "tables": named}

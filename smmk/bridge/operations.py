"""What R can ask for. A model travels as the bytes of its saved file."""

from copy import copy
from dataclasses import fields, replace
from functools import lru_cache
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk import __version__, datasets
from smmk.estimators import loading
from smmk.estimators.loading import ESTIMATORS, read_estimator
from smmk.estimators.training import read_training
from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.inference.results import CrossValidation
from smmk.inputs.containers import NamedMatrices
from smmk.inputs.labels import has_numbers, names_of
from smmk.inputs.matrices import Layout
from smmk.reporting import tables, views
from smmk.reporting.frames import Frames
from smmk.saving import files
from smmk.search.state import State

_FITTED = [
    *("rank", "lam", "loss", "H", "levels", "directions", "intercept", "objective"),
    *("row_loadings", "column_loadings", "row_importances", "column_importances"),
    *("covariate_coef", "covariate_names", "cv_results"),
]


@lru_cache(maxsize=4)
def restore(state: bytes) -> Any:
    return read_estimator(BytesIO(state))


def state_of(estimator: Any) -> bytes:
    stream = BytesIO()
    files.write(stream, estimator._record())
    return stream.getvalue()


def _names(names: Any) -> list[str] | None:
    return None if names is None else [str(name) for name in np.atleast_1d(names)]


def matrices(X: dict[str, Any]) -> NamedMatrices:
    """R's d1 x d2 x n array, without a copy."""
    return NamedMatrices(np.moveaxis(X["values"], -1, 0), _names(X["rows"]), _names(X["columns"]))


def _option(value: Any) -> Any:
    """R has no literal integers to speak of, and no tuples."""
    if isinstance(value, dict) and "n_landmarks" in value:
        return MatrixKernel(**{name: _option(item) for name, item in value.items()})
    if isinstance(value, (list, np.ndarray)):
        return [_option(item) for item in (value if isinstance(value, list) else value.tolist())]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _estimator(name: str, options: dict[str, Any]) -> Any:
    estimator = ESTIMATORS[name]()
    if unknown := sorted(set(options) - set(estimator.get_params())):
        raise ValueError(
            f"There is no option {unknown[0]!r}; see the help page for those there are."
        )
    return estimator.set_params(**{key: _option(value) for key, value in options.items()})


def _labels(y: Any) -> Any:
    return y if isinstance(y, pd.Categorical) else np.atleast_1d(y)


def _from_one(samples: pd.Series) -> pd.Series:
    return samples + 1 if samples.dtype.kind == "i" else samples


def _result(state: State, result: Any) -> dict[str, Any]:
    found = {field.name: getattr(result, field.name) for field in fields(result)}
    found = {name: value for name, value in found.items() if name not in ("frames", "samples")}
    if isinstance(result, CrossValidation):
        found["scores"] = result.scores.rename_axis("measure").reset_index()
        if state.classes is not None:
            found["observed"] = state.classes[result.observed]
        if result.by_fold is not None and result.predictions is not None:  # R counts from 1
            found["by_fold"] = result.by_fold.rename(index=lambda k: k + 1).reset_index()
            found["predictions"] = result.predictions.assign(
                sample=_from_one(result.predictions["sample"]),
                fold=result.predictions.fold + 1,
            )
    return found


def describe(state: bytes) -> dict[str, Any]:
    """The fields of R's fit."""
    estimator = restore(state)
    own, name = estimator.state_, type(estimator).__name__
    found: dict[str, Any] = {field: getattr(estimator, f"{field}_", None) for field in _FITTED}
    found["cv_results"] = found["cv_results"] if len(found["cv_results"]) else None
    for kind, result in own.inference.items():
        found[kind] = _result(own, result)
    one_search = len(own.models) == 1 or len(own.validations) == 1
    validation = own.validation_of(0) if one_search else None
    classes = own.classes
    return found | {
        "estimator": name,
        "state": state,
        "classes": None if classes is None else np.array(classes.tolist()),
        "dim": own.layout.shape,
        "dimnames": list(map(_dimnames, (own.layout.rows, own.layout.columns), own.labels)),
        "numbered": np.array([_are_identifiers(labels) for labels in own.labels]),
        "nobs": own.n_samples,
        "linear": not any(model.has_kernel for model in own.models),
        "cv_loss": np.nan if validation is None else validation.loss,
        "facts": tables.facts(own),
    }


def fit(
    name: str, options: dict[str, Any], X: dict[str, Any], y: Any, classes: Any, **data: Any
) -> dict[str, Any]:
    """`classes` are in R's order, so that the second level is the event."""
    estimator = _estimator(name, options)
    if isinstance(weights := options.get("class_weight"), dict):
        estimator.class_weight = dict(
            zip(
                _labels(classes)[np.atleast_1d(weights["which"]).astype(int) - 1].tolist(),
                np.atleast_1d(weights["values"]),
                strict=True,
            )
        )
    order = None if classes is None else _labels(classes)
    estimator._fit(
        read_training(estimator, matrices(X), _labels(y), cv=estimator.cv, classes=order, **data)
    )
    fitted = estimator._respond(matrices(X), data["covariates"])
    return describe(state_of(estimator)) | {"fitted.values": fitted}


def _entries(Y: dict[str, Any]) -> Any:
    if "values" in Y:
        return NamedMatrices(Y["values"], _names(Y["rows"]), _names(Y["columns"]))
    table = Y["triplets"]
    if "shape" in Y:
        where = table["row"].astype(int) - 1, table["column"].astype(int) - 1
        return sparse.coo_array((table["value"], where), shape=_option(Y["shape"]))
    return table


def fit_matrix(options: dict[str, Any], Y: dict[str, Any]) -> dict[str, Any]:
    estimator = _estimator("ProbabilityMatrix", options)
    if isinstance(estimator.cv, list):
        estimator.cv = np.array(estimator.cv)
    own = estimator.fit(_entries(Y)).state_
    if "triplets" in Y and "shape" not in Y:
        # Even 0, 1, 2, ... are labels here, since R counts positions from 1.
        pairs = zip(own.labels, own.layout.shape, strict=True)
        rows, columns = (pd.Index(np.arange(size)) if ids is None else ids for ids, size in pairs)
        layout = Layout(own.layout.shape, names_of(rows), names_of(columns))
        estimator.state_ = replace(own, labels=(rows, columns), layout=layout)
    return describe(state_of(estimator))


def _dimnames(names: list[str] | None, labels: pd.Index | None) -> list[str] | None:
    """The identifiers 1, 2, 3, ... say no more than R's positions do."""
    counted = labels is not None and labels.equals(pd.RangeIndex(1, len(labels) + 1))
    return None if counted else names


def _are_identifiers(labels: pd.Index | None) -> bool:
    """Whether numbers in `predict` are labels, rather than positions."""
    return labels is not None and not isinstance(labels, pd.RangeIndex) and has_numbers(labels)


def predict(state: bytes, X: dict[str, Any], covariates: Any) -> Any:
    return restore(state)._respond(matrices(X), covariates)


def predict_entries(state: bytes, rows: Any, columns: Any) -> Any:
    """`rows` and `columns` are positions from 1; with neither, the whole matrix."""
    estimator = copy(restore(state))
    estimator.state_ = replace(estimator.state_, labels=(None, None))
    if rows is None:
        return estimator.probability_
    return estimator.predict_proba(*(np.asarray(index, int) - 1 for index in (rows, columns)))


def predict_rows(state: bytes, Y: dict[str, Any]) -> Any:
    return np.asarray(restore(state).predict_rows(_entries(Y)))


def coef(state: bytes) -> Any:
    return restore(state).coef_


def coef_table(state: bytes) -> pd.DataFrame:
    return Frames(restore(state).state_, first=1).coef_table()


def summary(state: bytes) -> dict[str, Any]:
    from smmk.reporting.summary import summarise  # statsmodels is slow to import

    estimator = restore(state)
    name, own = type(estimator).__name__, estimator.state_
    parts = tables.tables(own, 1)
    named = {str(table.columns[0]): table for table in parts if len(table)}
    return {
        "text": summarise(name, own, 1).as_text(),
        "tables": named,
    }


def infer(
    state: bytes, method: str, X: dict[str, Any], y: Any, options: Any, new: Any, **data: Any
) -> dict[str, Any]:
    estimator = copy(restore(state))
    options = {name: _option(value) for name, value in dict(options).items()}
    estimator.set_params(random_state=options.pop("random_state"), verbose=options.pop("verbose"))
    if new is not None:
        options |= {"X_new": matrices(new["X"]), "covariates_new": new["covariates"]}
    getattr(estimator, method)(matrices(X), _labels(y), **data, **options)
    return describe(state_of(estimator))


def view(
    state: bytes, which: str, label: Any, X: Any, y: Any, covariates: Any, Y: Any, level: Any
) -> Any:
    """The numbers behind the plot `which`."""
    estimator = restore(state)
    own = estimator.state_
    X, y = X and matrices(X), None if y is None else _labels(y)
    if which in ("lam", "rank", "H"):
        return views.cv_curves(views.validation_of(own, label), which)
    if which in ("rows", "columns"):
        return views.leading_sides(own, label, which, 20, 1)
    model = views.model_of(own, label)
    if which in ("coefficients", "levels"):
        table = (
            views.across_levels(own, model, 1)
            if which == "levels"
            else views.coefficients(own, model, level, 1)
        )
        return {
            "values": table.to_numpy(),
            "rows": np.array(table.index),
            "columns": np.array(table.columns),
        }
    if which == "reliability":
        return views.reliability(estimator, X, y, covariates, label, 10)
    if which == "link":
        return dict(
            zip(
                ("score", "estimate", "response"),
                views.link(estimator, X, y, covariates, label),
                strict=True,
            )
        )
    if which == "matrix":
        data = Y and estimator._entries_of(_entries(Y)).dense()
        return {"data": data, "order": [order + 1 for order in views.matrix_order(model)]}
    return views.convergence(model)


def save(state: bytes, path: str) -> None:
    restore(state).save(path)


def load(path: str) -> dict[str, Any]:
    return describe(state_of(loading.load(path)))


def kernel_gram(
    kernel: dict[str, Any], X: dict[str, Any], Y: dict[str, Any], rows: Any, columns: Any
) -> Any:
    return _option(kernel).gram(matrices(X), matrices(Y), rows=rows, columns=columns)


def dataset(name: str) -> dict[str, Any]:
    data = dict(getattr(datasets, f"load_{name}")())
    if "Y" in data:
        return data | {
            "Y": data["Y"].to_numpy(),
            "row_names": data["Y"].index,
            "column_names": data["Y"].columns,
        }
    return data | {"X": np.moveaxis(data["X"], 0, -1)}


def version() -> str:
    return __version__


OPERATIONS: dict[str, Any] = {
    operation.__name__: operation
    for operation in (
        *(fit, fit_matrix, describe, predict, predict_entries, predict_rows, coef, summary),
        *(coef_table, infer, view, save, load, kernel_gram, dataset, version),
    )
}

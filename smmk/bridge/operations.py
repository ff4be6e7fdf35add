"""What R can ask for."""

from typing import Any

import numpy as np
import pandas as pd

from smmk import __version__, datasets
from smmk.bridge import description, matrix_fits, plots, samples
from smmk.bridge.arguments import options_of, restore, state_of
from smmk.bridge.description import describe
from smmk.estimators import loading
from smmk.estimators.scaler import MatrixScaler


def save(state: bytes, path: str) -> None:
    restore(state).save(path)


def load(path: str) -> dict[str, Any]:
    found = loading.load(path)
    if isinstance(found, MatrixScaler):
        return samples.describe_scaler(found)
    return describe(state_of(found))


def dataset(name: str, options: Any) -> dict[str, Any]:
    """What a loader or generator returns, with R's order of axes."""
    data = dict(getattr(datasets, name)(**options_of(options)))
    if isinstance(Y := data.get("Y"), pd.DataFrame):
        data |= {"Y": Y.to_numpy(), "row_names": Y.index, "column_names": Y.columns}
    if "patients" in data:
        data["patients"] = data["patients"].reset_index()
    stacks = [name for name in ("X", "B") if np.ndim(data.get(name, [])) == 3]
    return data | {name: np.moveaxis(data[name], 0, -1) for name in stacks}


def version() -> str:
    return __version__


OPERATIONS: dict[str, Any] = {
    operation.__name__: operation
    for operation in (
        *(samples.fit, samples.predict, samples.score, samples.infer, samples.from_long),
        *(samples.scaler, samples.rescale, samples.kernel_gram, samples.kernel_value),
        *(matrix_fits.fit_matrix, matrix_fits.predict_entries, matrix_fits.predict_new),
        *(matrix_fits.observed, matrix_fits.score_entries, matrix_fits.entry_intervals),
        *(matrix_fits.validate_entries, description.importances, description.parts),
        *(description.coef, description.coef_table, description.importance_table),
        *(samples.model_matrices, samples.bounded_cells, samples.fill_codes),
        *(description.row_curves, description.summary, plots.view, save, load, dataset, version),
    )
}

"""The curves of a panel kernel: what each variable's value adds to the score."""

import numpy as np
import pandas as pd

from smmk.data.layout import AXES
from smmk.data.order import as_series
from smmk.fitted.model import Model
from smmk.fitted.state import SampleState
from smmk.kernels.function import KernelFunction
from smmk.kernels.panel import Panel

_OUTER = 10  # of a table's knots at each end, which have 1% of the values and are not drawn


def row_curves(state: SampleState, first: int = 0) -> pd.DataFrame:
    tables = [output_curves(state, model, first) for model in state.models]
    if state.response.outputs is None:
        return tables[0]
    table = pd.concat(tables, keys=state.response.outputs, names=["class", None])
    return table.reset_index("class").reset_index(drop=True)


def output_curves(state: SampleState, model: Model, first: int = 0) -> pd.DataFrame:
    parts = [
        (weight, base.function, view)
        for weight, base in zip(model.weights, model.base_models, strict=True)
        if isinstance(base.function, KernelFunction)
        and isinstance(view := base.function.sides[0].kernel.view, Panel)
    ]
    if not parts:
        raise ValueError("Only a model with a panel kernel has curves. Use kernel='panel'.")
    view = parts[0][2]
    values = view.tables[:, 0, _OUTER:-_OUTER]
    count = values.shape[1]
    effects, middle = np.zeros(values.shape), [count // 2]
    medians = np.empty((count, *state.layout.shape))
    as_series(medians, view.along)[:] = values[:, middle]
    given = medians.copy()
    for variable, own in enumerate(values):
        X = medians.copy()
        for matrices in (X, given):
            as_series(matrices, view.along)[:, variable] = own[:, None]
        for weight, function, _ in (part for part in parts if part[2].along == view.along):
            effects[variable] += weight * function(X)[:, model.main_score]
    given = given if state.scale is None else state.scale.invert(given)
    names = state.layout.names(1 - AXES.index(view.along), first)
    columns = {
        "row": np.repeat(np.array(names, object), count),
        "value": as_series(given, view.along)[:, :, -1].T.ravel(),
        "effect": (effects - effects[:, middle]).ravel(),
    }
    return pd.DataFrame(columns).drop_duplicates(["row", "value"], ignore_index=True)

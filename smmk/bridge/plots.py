"""The numbers behind R's plots."""

from typing import Any

import numpy as np
import pandas as pd

from smmk.bridge.arguments import matrices, option, restore, vector
from smmk.bridge.matrix_arguments import entries
from smmk.bridge.matrix_fits import observed
from smmk.data.checks import whole
from smmk.reporting import views


def _grid(table: pd.DataFrame) -> dict[str, Any]:
    rows, columns = (np.array(labels) for labels in table.axes)
    return {"values": table.to_numpy(), "rows": rows, "columns": columns}


def view(
    state: bytes, which: str, label: Any = None, X: Any = None, y: Any = None,
    covariates: Any = None, Y: Any = None, level: Any = None, standardised: bool = False,
    alpha: Any = None, top: Any = None, bins: float = 10, sort: bool = True,
) -> Any:  # fmt: skip
    """`X` is a sample of matrices, and `Y` entries of a probability matrix."""
    estimator = restore(state)
    own = estimator.state_
    X = entries(Y, own) if X is None else matrices(X)
    if which in ("lam", "rank", "H"):
        return views.cv_curves(views.validation_of(own, label), which)
    if which in ("rows", "columns"):
        return views.leading_sides(own, label, which, option(20 if top is None else top), 1)
    if which == "curves":
        return views.leading_curves(own, label, option(views.CURVES if top is None else top), 1)
    if which == "reliability":
        count = whole(1)(option(bins), "bins")
        return views.reliability(estimator, X, vector(y), covariates, label, count)
    if which == "link":
        score, estimate, response = views.link(estimator, X, vector(y), covariates, label)
        return {"score": score, "estimate": estimate, "response": response}
    model = views.model_of(own, label)
    if which == "levels":
        return _grid(views.across_levels(own, model, 1))
    if which == "coefficients":
        found = _grid(views.coefficients(own, model, level, 1, standardised))
        if alpha is not None:
            found["marked"] = np.column_stack(views.significant_entries(own, alpha)) + 1
        return found
    if which == "matrix":
        orders = views.matrix_order(model) if sort else map(np.arange, own.layout.shape)
        return {"data": Y and observed(state, Y), "order": [order + 1 for order in orders]}
    return views.convergence(model)

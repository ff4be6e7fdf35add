"""The numbers behind each plot, so that matplotlib and R draw the same thing."""

from typing import Any

import numpy as np
import pandas as pd

from smmk.data.checks import fraction, one_of, whole
from smmk.data.layout import AXES
from smmk.data.vectors import read_vector
from smmk.fitted.model import Model
from smmk.fitted.score import Score
from smmk.fitted.state import SampleState, State
from smmk.fitted.validation import Validation
from smmk.reporting.curves import output_curves
from smmk.reporting.frames import SideFrames, over_classes, whole_effects
from smmk.runtime.arrays import Array

CURVES = 9  # that a plot shows by default
_PATHS = 5
_NO_COEFFICIENTS = "Only linear models of matrices have this plot; plot the importances instead."


def position_of(state: State, label: Any) -> int:
    """Of the one fit or, with three or more classes, of the fit for class `label`."""
    if len(state.outputs) == 1:
        return 0
    classes = np.asarray(state.response.outputs).tolist()
    if label not in classes:
        raise ValueError(f"Choose a class with label=, one of {classes}.")
    return classes.index(label)


def model_of(state: State, label: Any) -> Score:
    return state.outputs[position_of(state, label)]


def validation_of(state: State, label: Any) -> Validation:
    if not state.validations:
        raise ValueError("Nothing was cross-validated, since every choice was fixed.")
    one_search = len(state.validations) == 1
    return state.validations[0 if one_search else position_of(state, label)]


def coefficients(
    state: State, model: Score, level: float | None, first: int = 0, standardised: bool = False
) -> pd.DataFrame:
    """The effects at the level nearest to `level`; by default, on the shared score or the middle
    level. An edge has its whole effect."""
    if not (isinstance(state, SampleState) and isinstance(model, Model) and model.linear):
        raise ValueError(_NO_COEFFICIENTS)
    coef = model.main_coefficients()
    if level is not None and model.ladder is not None:
        coef = model.level_coefficients()[
            np.abs(state.response.decoded(model.ladder.levels) - level).argmin()
        ]
    coef = whole_effects(state, coef) * (_spreads(state) if standardised else 1)
    return pd.DataFrame(coef, state.layout.names(0, first), state.layout.names(1, first))


def _spreads(state: SampleState) -> Array:
    if state.spreads is None:
        raise ValueError("This model was saved without the spreads of X. Fit it again.")
    return state.spreads


def leading_entries(
    coef: Array, state: SampleState, count: int, first: int = 0
) -> tuple[tuple, list[str]]:
    """The positions and names of the entries that move the score most; an edge comes once."""
    spreads = ~state.constant if state.spreads is None else state.spreads
    size = np.abs(np.triu(coef) if state.symmetric else coef) * spreads
    top = np.argsort(-size.ravel(), kind="stable")[:count]
    where = np.unravel_index(top[size.ravel()[top] > 0], coef.shape)
    rows, columns = state.layout.names(0, first), state.layout.names(1, first)
    return where, [f"{rows[s]} : {columns[t]}" for s, t in zip(*where, strict=True)]


def significant_entries(state: State, alpha: float) -> tuple[Array, ...]:
    fraction(alpha, "alpha")
    p_values = getattr(state.inference.get("permutation_test"), "entry_p_values", None)
    if p_values is None:
        raise ValueError("Call permutation_test first, whose p-values say what is significant.")
    return np.nonzero(p_values <= alpha)


def across_levels(state: State, model: Score, first: int = 0) -> pd.DataFrame:
    """The leading entries of B / ‖B‖ (columns) at each level (rows)."""
    if not (isinstance(state, SampleState) and isinstance(model, Model) and model.linear):
        raise ValueError(_NO_COEFFICIENTS)
    if model.ladder is None:
        raise ValueError("Only ladders have levels.")
    coef = model.level_coefficients()
    norms = np.linalg.norm(coef, axis=(1, 2))
    # A level that is all but constant has no direction to show.
    coef = coef / np.where(norms > 0.01 * norms.max(), norms, np.nan)[:, None, None]
    (rows, columns), names = leading_entries(np.nansum(np.abs(coef), axis=0), state, _PATHS, first)
    return pd.DataFrame(coef[:, rows, columns], state.response.decoded(model.ladder.levels), names)


def leading_sides(state: State, label: Any, side: str, top: int, first: int = 0) -> pd.DataFrame:
    """Columns `name` and `importance`; and `low` and `high` once inference has found them. With
    several classes and no `label`, the mean over the classes."""
    axis = AXES.index(one_of(*AXES)(side, "side"))
    table, length = SideFrames(state, first).importance_table(axis), state.layout.shape[axis]
    if len(state.outputs) > 1 and label is None:
        table = over_classes(table, length)
    else:
        table = table[position_of(state, label) * length :][:length]
    table = table.rename(columns={side[:-1]: "name"}).filter(["name", "importance", "low", "high"])
    return table.nlargest(whole(1)(top, "top"), "importance").reset_index(drop=True)


def cv_curves(validation: Validation, over: str) -> pd.DataFrame:
    """Columns `curve`, `x`, `cv_loss`, `cv_se` and `chosen`: the best candidate at each x."""
    if over not in ("lam", "rank", "H"):
        raise ValueError(f"over must be 'lam', 'rank' or 'H'; got {over!r}.")
    table = validation.table
    if "lam" not in table:
        raise ValueError("A posterior has no search to plot. For one, use method='ladder'.")
    if over == "H" and not table.H.any():
        raise ValueError("Only ladders have levels.")
    names = table.loss + ", " + table.penalty + ", rank " + table["rank"].astype(str)
    for column in ("kernel", "support", "effects", "kind"):
        unusual = table[column] != table[column].iloc[0]
        prefix = f", {column} " if column in ("support", "effects") else ", "
        names += (prefix + table[column].astype(str)).where(unusual, "")
    leader = table.share.idxmax()
    if over == "rank":
        shown = table.assign(curve=table.penalty)[table.kernel == table.kernel[leader]]
    elif over == "H":
        shown = table.assign(curve=names)[
            (names == names[leader]) & (table.lam == table.lam[leader])
        ]
    else:  # the paths in the average, or if there is only one, its nearest rivals' too
        ranked = names[table.sort_values(["share", "cv_loss"], ascending=[False, True]).index]
        shown = table.assign(curve=names)[
            names.isin(ranked.unique()[: max(3, (table.share > 0).sum())])
        ]
    best = shown.assign(x=shown[over], chosen=shown.share > 0)
    best = best.sort_values(["chosen", "cv_loss"], ascending=[False, True])
    best = best.drop_duplicates(["curve", "x"]).sort_values(["curve", "x"])
    return best[["curve", "x", "cv_loss", "cv_se", "chosen"]]


def _indicator(state: State, y: Any, n: int, label: Any) -> Array:
    targets = state.response.targets(read_vector(y, "y", n))
    return state.response.decoded(targets[:, position_of(state, label)])


def leading_curves(state: State, label: Any, top: int, first: int = 0) -> pd.DataFrame:
    """The `top` curves of a panel kernel, those that move the score most first."""
    if not isinstance(state, SampleState):
        raise ValueError("A probability matrix has no curves.")
    curves = output_curves(state, state.models[position_of(state, label)], first)
    reach = curves.groupby("row", sort=False).effect.agg(np.ptp).nlargest(whole(1)(top, "top"))
    return curves.set_index("row").loc[reach.index].reset_index()


def link(
    estimator: Any, X: Any, y: Any, covariates: Any, label: Any
) -> tuple[Array, Array, Array | None]:
    """Each matrix's score, its estimate and, if y is given, its response."""
    state = estimator._state
    if not isinstance(state, SampleState):
        raise ValueError("This plot is for samples of matrices. Plot the reliability instead.")
    X, y, covariates = estimator._paired(X, y=y, covariates=covariates)
    position, by_output = position_of(state, label), estimator._scores(X, covariates)
    model, scores = state.models[position], by_output[position]
    if model.ladder is None:
        raise ValueError("Only ladders estimate a link.")
    estimate = estimator._respond(X, covariates, quiet=True)[:, position]
    response = None if y is None else _indicator(state, y, len(scores), label)
    return scores[:, model.main_score], estimate, response


def reliability(
    estimator: Any, X: Any, y: Any, covariates: Any, label: Any, bins: int
) -> pd.DataFrame:
    """Equal-count bins: the mean prediction, the share of ones, and its Wilson 95% interval."""
    state = estimator._state
    if not state.response.gives_probabilities:
        raise ValueError("A reliability diagram needs a model that gives probabilities.")
    if X is not None and not isinstance(state, SampleState):
        if y is not None or covariates is not None:
            raise ValueError("A probability matrix takes its held-out entries alone, with no y.")
        predicted, observed = estimator._predicted_and_observed(X)
        predicted = predicted[:, None]
    elif X is not None:
        X, y, covariates = estimator._paired(X, y=y, covariates=covariates)
        predicted = estimator._respond(X, covariates)
        observed = _indicator(state, y, len(predicted), label)
    elif report := state.inference.get("cross_validation"):
        predicted = report.predicted.reshape(len(report.observed), -1)
        held_out = ~np.isnan(predicted[:, 0])
        predicted, labels = predicted[held_out], state.response.labels[report.observed[held_out]]
        observed = _indicator(state, labels, len(predicted), label)
    else:
        raise ValueError("Pass held-out X and y, or call cross_validate first.")
    frame = pd.DataFrame(
        {"predicted": predicted[:, position_of(state, label)], "observed": observed}
    )
    groups = frame.groupby(np.ceil(frame.predicted.rank(pct=True) * bins))
    table, n, z = groups.mean(), groups.size(), 1.96
    centre = (n * table.observed + z**2 / 2) / (n + z**2)
    reach = z * np.sqrt(n * table.observed * (1 - table.observed) + z**2 / 4) / (n + z**2)
    return table.assign(low=centre - reach, high=centre + reach)


def convergence(model: Score) -> list[Array]:
    """Each fit's objective after each sweep, relative to where it ended."""
    return [history / (history[-1] or 1.0) for history in model.histories]


def matrix_order(model: Score) -> list[Array]:
    """Rows and columns sorted by their first loading, which brings out the structure."""
    return [np.argsort(model.loadings(axis)[:, 0], kind="stable") for axis in range(2)]

"""What a summary says, as plain tables of text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from smmk.candidates import kind_named
from smmk.fitting.functions import EntryFunction, KernelFunction, LandmarkSide
from smmk.reporting.coefficients import importances, loadings, main_coefficients
from smmk.search.model import Model
from smmk.search.state import State

_SHOWN = 5
_BEYOND_CHANCE = 5.5  # the gain in log likelihood that noise reaches in about one search of 20
_LEVELS_SHOWN = 19


def text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, (float, np.floating)) else str(value)


def overview(state: State) -> dict[str, str]:
    entries = isinstance(state.models[0].base_models[0].function, EntryFunction)
    shape = "{} x {}".format(*state.layout.shape)
    if state.symmetric:
        shape += ", symmetric"
    facts = {"Matrix" if entries else "Matrices": shape}
    facts["Observed entries" if entries else "Samples"] = f"{state.n_samples:,}"
    if state.classes is None or state.class_counts is None:
        facts["Response range"] = f"{state.low:.4g} to {state.low + state.span:.4g}"
    elif len(state.classes) == 2:
        for k, role in ((1, "Positive class"), (0, "Negative class")):
            facts[role] = f"{state.classes[k]} ({state.class_counts[k]:,})"
    else:
        model = state.models[0]
        jointly = model.joint or kind_named(model.base_models[0].kind).joins_classes
        how = "fitted jointly" if jointly else "each against the rest"
        facts["Classes"] = f"{len(state.classes)}, {how}"
    return facts


def is_informative(state: State, position: int) -> bool:
    validation = state.validation_of(position)
    return validation is None or validation.gain >= _BEYOND_CHANCE


def has_own_settings(state: State, position: int) -> bool:
    """After one search for all the classes, the first speaks for the rest."""
    return position == 0 or len(state.validations) != 1


def model_facts(state: State, position: int) -> dict[str, str]:
    model = state.models[position]
    base_models = model.base_models
    facts = {}
    if model.ladder is not None:
        facts["Directions"] = kind_named(base_models[0].kind).directions
        facts["Levels"] = f"{len(model.ladder.levels)} (H = {len(model.ladder.levels) + 1})"
        facts["Rule"] = model.ladder.rule
    converged = np.concatenate([base.converged for base in base_models])
    facts["Solver"] = ", ".join(dict.fromkeys(base.solver for base in base_models))
    facts["Converged"] = f"{converged.sum()} of {len(converged)} fits"
    facts["Largest gap"] = f"{max(base.gap.max() for base in base_models):.1e}"
    if (validation := state.validation_of(position)) is not None:
        facts["Candidates"] = f"{len(validation.table)}, on {validation.n_folds} folds"
        facts[f"CV {validation.metric}"] = f"{validation.loss:.4g} ({validation.error:.2g})"
    if not is_informative(state, position):
        facts["X"] = "adds nothing"
    return facts


def _base_models(model: Model) -> pd.DataFrame:
    rows = []
    for k, (base, share) in enumerate(zip(model.base_models, model.shares, strict=True), 1):
        setting = base.setting
        row: dict[str, Any] = {
            "Member": k,
            "share": float(share),
            "loss": setting.loss,
            "rank": setting.rank,
        }
        row["penalty"] = str(setting.penalty) + (" + effects" if setting.effects else "")
        row["lam"] = base.lam
        if model.joint:
            row["kind"] = base.kind
        if setting.support:
            row["support"] = "{} x {}".format(*setting.support)
        row["kernel"] = str(setting.kernel or "linear")
        if isinstance(base.function, KernelFunction):
            side = base.function.sides[0]
            how = f"{len(side.landmarks)} landmarks" if isinstance(side, LandmarkSide) else "exact"
            row["kernel"] += f" ({how})"
        if len(base.objective) == 1:
            row |= {"objective": base.objective[0], "sweeps": len(base.history[0])}
        rows.append(row)
    return pd.DataFrame(rows)


def _leading_sides(position: int, state: State, first: int) -> Iterator[pd.DataFrame]:
    model = state.models[position]
    if not model.has_kernel:
        values = loadings(model, 0)[1][:_SHOWN]
        yield pd.DataFrame([["", *values]], columns=["Singular values", *range(1, len(values) + 1)])
    for axis, title in enumerate(
        ["Leading nodes"] if state.symmetric else ["Leading rows", "Leading columns"]
    ):
        shares, names = (
            importances(state, axis)[position],
            state.layout.names(axis, first),
        )
        top = [k for k in np.argsort(-shares, kind="stable")[:_SHOWN] if shares[k] > 1e-12]
        if top and len(shares) > 1:
            columns = {"importance": shares[top]}
            yield pd.DataFrame({title: [names[k] for k in top], **columns})


def leading_entries(coef: np.ndarray, state: State, first: int) -> tuple[tuple, list[str]]:
    """The positions and names of the largest entries; an edge of a network comes once.

    Low rank gives coefficients to entries that never vary too, but they mean nothing.
    """
    size = np.abs(np.triu(coef) if state.symmetric else coef).ravel() * ~state.constant.ravel()
    top = np.argsort(-size, kind="stable")[:_SHOWN]
    where = np.unravel_index(top[size[top] > 0], coef.shape)
    rows, columns = state.layout.names(0, first), state.layout.names(1, first)
    return where, [f"{rows[s]} : {columns[t]}" for s, t in zip(*where, strict=True)]


def _levels(model: Model, state: State) -> pd.DataFrame:
    assert model.ladder is not None
    base, levels = model.base_models[0], model.ladder.levels
    table = pd.DataFrame(
        {"Level": state.low + state.span * levels, "intercept": model.intercepts()}
    )
    if model.ladder.mixing is None:
        table["objective"], table["gap"] = base.objective, base.gap
        table["sweeps"] = [len(history) for history in base.history]
    step = -(-(len(levels) + 1) // (_LEVELS_SHOWN + 1))
    return table.iloc[step - 1 :: step]


def model_tables(state: State, position: int, first: int) -> Iterator[pd.DataFrame]:
    """Each table's first column names it. Unnamed rows and columns count from `first`."""
    model = state.models[position]
    if has_own_settings(state, position):
        yield _base_models(model)
    if is_informative(state, position):
        yield from _leading_sides(position, state, first)
    if model.linear and is_informative(state, position):
        coef = main_coefficients(model)
        where, names = leading_entries(coef, state, first)
        yield pd.DataFrame({"Leading entries": names, "coefficient": coef[where]})
    free = model.free()[1:, model.main_score]
    yield pd.DataFrame({"Covariate": state.covariates.names, "coefficient": free})
    if model.ladder is not None:
        yield _levels(model, state)


def inference_tables(state: State, first: int) -> Iterator[pd.DataFrame]:
    if report := state.inference.get("cross_validation"):
        yield report.scores.rename_axis("Nested cross-validation").reset_index()
    if test := state.inference.get("permutation_test"):
        row = {"Permutation test": "X adds nothing", "resamples": test.n_permutations}
        yield pd.DataFrame([row | {"p-value": test.p_value}])
    boot = state.inference.get("bootstrap")
    if boot is None or len(state.models) > 1 or not is_informative(state, 0):
        return
    if boot.coef is not None:
        where, names = leading_entries(boot.coef, state, first)
        columns = {"B / |B|": boot.coef, "low": boot.coef_low, "high": boot.coef_high}
        title = f"Bootstrap, {boot.level:.0%}"
        yield pd.DataFrame({title: names} | {key: values[where] for key, values in columns.items()})
    frequencies = [boot.row_frequency] + ([] if state.symmetric else [boot.column_frequency])
    for axis, frequency in enumerate(frequencies):
        top, names = np.argsort(-frequency, kind="stable")[:_SHOWN], state.layout.names(axis, first)
        title = f"{('Rows', 'Columns')[axis]} selected"
        yield pd.DataFrame({title: [names[k] for k in top], "share of resamples": frequency[top]})


def notes(state: State) -> Iterator[str]:
    model = state.models[0]
    if not is_informative(state, 0):
        beyond = "the covariates" if state.covariates.names else "the base rate"
        yield (
            f"X adds nothing to {beyond} that chance does not explain, so no rows or columns "
            "are listed."
        )
    if model.ladder is not None:
        which = (
            "middle level"
            if model.score_for_each_level
            else "score that the levels share, in about logit units"
        )
        yield f"Loadings and coefficients are those of the {which}."
    if state.validations:
        yield (
            "CV: cross-validated, with its standard error. The same folds chose this model, so "
            "the score is optimistic; for an unbiased one, hold out data or nest the folds."
        )
    if "bootstrap" in state.inference:
        yield (
            "Bootstrap intervals show sampling variation at the chosen settings. They leave out "
            "the penalty's bias, so they are not confidence intervals."
        )

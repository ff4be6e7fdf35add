"""What a summary says, as plain tables of text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from smmk.model import Model
from smmk.scorers import KernelScorer, LandmarkSide
from smmk.state import State, importance, loadings, main_channel, main_coefficients
from smmk.tuning.tuner import Tuned

_SHOWN = 5
_LEVELS_SHOWN = 19


def text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, (float, np.floating)) else str(value)


def overview(name: str, state: State) -> dict[str, str]:
    entries = name == "ProbabilityMatrix"
    shape = "{} x {}".format(*state.layout.shape) + ", symmetric" * state.symmetric
    facts = {"Matrix" if entries else "Matrices": shape}
    facts["Observed entries" if entries else "Samples"] = f"{state.n_samples:,}"
    if state.classes is None or state.class_counts is None:
        facts["Response range"] = f"{state.low:.4g} to {state.low + state.span:.4g}"
    elif len(state.classes) == 2:
        for k, role in ((1, "Positive class"), (0, "Negative class")):
            facts[role] = f"{state.classes[k]} ({state.class_counts[k]:,})"
    else:
        facts["Classes"] = f"{len(state.classes)}, each against the rest"
    return facts


def model_facts(fit: Tuned) -> dict[str, str]:
    model, members = fit.model, fit.model.members
    facts = {}
    if model.ladder is not None:
        facts["Directions"] = members[0].setting.directions
        facts["Levels"] = f"{len(model.ladder.levels)} (H = {len(model.ladder.levels) + 1})"
        facts["Rule"] = model.ladder.rule
    converged = np.concatenate([member.converged for member in members])
    facts["Solver"] = ", ".join(dict.fromkeys(member.solver for member in members))
    facts["Converged"] = f"{converged.sum()} of {len(converged)} fits"
    facts["Largest gap"] = f"{max(member.gap.max() for member in members):.1e}"
    if (validation := fit.validation) is not None:
        facts["Candidates"] = f"{len(validation.table)}, on {validation.n_folds} folds"
        facts[f"CV {validation.metric}"] = f"{validation.loss:.4g} ({validation.error:.2g})"
    return facts


def _members(fit: Tuned) -> pd.DataFrame:
    rows = []
    for k, (member, share) in enumerate(zip(fit.model.members, fit.shares, strict=True), 1):
        setting = member.setting
        row: dict[str, Any] = {
            "Member": k,
            "share": float(share),
            "loss": setting.loss,
            "rank": setting.rank,
        }
        row |= {"penalty": setting.penalty + " + effects" * setting.effects, "lam": member.lam}
        if setting.support:
            row["support"] = "{} x {}".format(*setting.support)
        row["kernel"] = str(setting.kernel or "linear")
        if isinstance(member.scorer, KernelScorer):
            side = member.scorer.sides[0]
            how = f"{len(side.landmarks)} landmarks" if isinstance(side, LandmarkSide) else "exact"
            row["kernel"] += f" ({how})"
        if len(member.objective) == 1:
            row |= {"objective": member.objective[0], "sweeps": len(member.history[0])}
        rows.append(row)
    return pd.DataFrame(rows)


def _leading_sides(model: Model, state: State, first: int) -> Iterator[pd.DataFrame]:
    if model.linear or not any(member.setting.kernel for member in model.members):
        values = loadings(model, 0)[1][:_SHOWN]
        yield pd.DataFrame([["", *values]], columns=["Singular values", *range(1, len(values) + 1)])
    for axis, title in enumerate(
        ["Leading nodes"] if state.symmetric else ["Leading rows", "Leading columns"]
    ):
        shares, names = (
            importance(model, axis, state.layout.shape[axis]),
            state.layout.names(axis, first),
        )
        top = [k for k in np.argsort(-shares, kind="stable")[:_SHOWN] if shares[k] > 1e-12]
        if top and len(shares) > 1:
            vectors = loadings(model, axis)[0]
            columns = {"importance": shares[top], "first loading": vectors[top, 0]}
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
    member, levels = model.members[0], model.ladder.levels
    table = pd.DataFrame(
        {"Level": state.low + state.span * levels, "intercept": model.intercepts()}
    )
    if model.ladder.mixing is None:
        table["objective"], table["gap"] = member.objective, member.gap
        table["sweeps"] = [len(history) for history in member.history]
    step = -(-(len(levels) + 1) // (_LEVELS_SHOWN + 1))
    return table.iloc[step - 1 :: step]


def model_tables(fit: Tuned, state: State, first: int) -> Iterator[pd.DataFrame]:
    """Each table's first column names it. Unnamed rows and columns count from `first`."""
    model = fit.model
    yield _members(fit)
    yield from _leading_sides(model, state, first)
    if model.linear:
        coef = main_coefficients(model)
        where, names = leading_entries(coef, state, first)
        yield pd.DataFrame({"Leading entries": names, "coefficient": coef[where]})
    free = model.total([member.free[1:, main_channel(model)] for member in model.members])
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
    if boot is None or len(state.fits) > 1:
        return
    if boot.coef is not None:
        where, names = leading_entries(boot.coef, state, first)
        columns = {"B / |B|": boot.coef, "low": boot.coef_low, "high": boot.coef_high}
        title = f"Bootstrap, {boot.level:.0%}"
        yield pd.DataFrame({title: names} | {key: values[where] for key, values in columns.items()})
    for axis, frequency in enumerate(
        [boot.row_frequency, boot.column_frequency][: 2 - state.symmetric]
    ):
        top, names = np.argsort(-frequency, kind="stable")[:_SHOWN], state.layout.names(axis, first)
        title = f"{('Rows', 'Columns')[axis]} selected"
        yield pd.DataFrame({title: [names[k] for k in top], "share of resamples": frequency[top]})


def notes(state: State) -> Iterator[str]:
    fit = state.fits[0]
    if fit.model.ladder is not None:
        which = (
            "middle level"
            if fit.model.ladder.mixing is None
            else "score that the levels share, in about logit units"
        )
        yield f"Loadings and coefficients are those of the {which}."
    if fit.validation is not None:
        yield (
            "CV: cross-validated, with its standard error. The same folds chose this model, so "
            "the score is optimistic; for an unbiased one, hold out data or nest the folds."
        )
    if "bootstrap" in state.inference:
        yield (
            "Bootstrap intervals show sampling variation at the chosen settings. They leave out "
            "the penalty's bias, so they are not confidence intervals."
        )

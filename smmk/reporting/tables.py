"""What a summary says, as plain tables of text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from smmk.candidates import kind_named
from smmk.fitting.base_model import BaseModel
from smmk.fitting.functions import KernelFunction, LandmarkSide, SampleSide
from smmk.reporting.frames import Frames, over_classes, strongest
from smmk.search.model import Model
from smmk.search.state import State

_SHOWN = 5
_BEYOND_CHANCE = 5.5  # the gain in log likelihood that noise reaches in about one search of 20
_PARTS_SHOWN = 3
_SIGNIFICANT = 0.05
_MEASURES_NOT_SHOWN = ["Brier score", "accuracy", "calibration gap"]


def text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, (float, np.floating)) else str(value)


def overview(state: State) -> dict[str, str]:
    entries = state.of_entries
    shape = "{} x {}".format(*state.layout.shape)
    if state.symmetric:
        shape += ", symmetric"
    facts = {"Matrix" if entries else "Matrices": shape}
    facts["Observed entries" if entries else "Samples"] = f"{state.n_samples:,}"
    for side, own in zip(("Row", "Column"), state.side_covariates or [], strict=False):
        if names := own.code.names:
            facts[f"{side} covariates"] = ", ".join(names) if len(names) <= 2 else str(len(names))
    if state.missing:
        facts["Missing"] = f"{state.missing:.1%} of entries"
    if state.classes is None or state.class_counts is None:
        own_levels = state.parameters.get("levels") is not None
        title = "Range of y and levels" if own_levels else "Response range"
        facts[title] = f"{state.low:.4g} to {state.low + state.span:.4g}"
    elif len(state.classes) == 2:
        for k, role in ((1, "Positive class"), (0, "Negative class")):
            facts[role] = f"{state.classes[k]} ({state.class_counts[k]:,})"
    else:
        model = state.models[0]
        jointly = model.joint or kind_named(model.base_models[0].kind).joins_classes
        how = "fitted jointly" if jointly else "each against the rest"
        facts["Classes"] = f"{len(state.classes)}, {how}"
    return facts


def is_informative(state: State) -> bool:
    return not state.validations or max(v.gain for v in state.validations) >= _BEYOND_CHANCE


def described(base: BaseModel) -> str:
    """All of a base model's setting but its loss and λ."""
    setting = base.setting
    if isinstance(base.function, KernelFunction):
        side = base.function.sides[0]
        landmarks = f", {len(side.landmarks)} landmarks" if isinstance(side, LandmarkSide) else ""
        return f"{setting.kernel}, rank {setting.rank}{landmarks}"
    parts = [f"rank {setting.rank}", str(setting.penalty)]
    if setting.effects:
        parts.append("effects")
    if setting.support:
        parts.append("support {} x {}".format(*setting.support))
    if kind_named(base.kind).shown:
        parts.append(base.kind)
    return ", ".join(parts)


def searches(state: State) -> list[Model]:
    """One model for each search; in format 1, each class had its own."""
    return state.models if len(state.validations) > 1 else state.models[:1]


def facts(state: State) -> dict[str, str]:
    found, model = overview(state), state.models[0]
    if state.posterior is not None:
        (base,), (validation,) = model.base_models, state.validations
        return found | {
            "Model": f"posterior, rank up to {base.setting.rank}",
            "Draws": f"{len(state.posterior.links)}, R-hat {1 + base.gap[0]:.2f}",
            "Leave-one-out log loss": f"{validation.loss:.4g} ({validation.error:.2g})",
        }
    if len(searches(state)) > 1:
        found["Model"] = "one for each class"
    elif len(model.base_models) > 1:
        found["Model"] = f"an average of {len(model.base_models)}"
    else:
        found["Model"] = "a single fit"
    if model.ladder is not None:
        directions = kind_named(model.base_models[0].kind).directions
        found["Levels"] = f"{len(model.ladder.levels)}, {directions}, {model.ladder.rule}"
    if len(state.validations) == 1:
        (validation,) = state.validations
        found[f"CV {validation.metric}"] = f"{validation.loss:.4g} ({validation.error:.2g})"
    if not is_informative(state):
        found["X"] = "adds nothing"
    bases = [base for own in state.models for base in own.base_models]
    converged = np.concatenate([base.converged for base in bases])
    found["Converged"] = f"{converged.sum()} of {len(converged)} fits"
    return found


def _parts(state: State) -> pd.DataFrame:
    lines = []
    for k, model in enumerate(searches(state)):
        for base, share in zip(model.base_models, model.shares, strict=True):
            line: dict[str, Any] = {"Model": described(base)}
            if len(searches(state)) > 1 and state.classes is not None:
                line["class"] = state.classes[k]
            line |= {"loss": base.setting.loss, "lam": base.lam, "solver": base.solver}
            lines.append(line | {"share": float(share)})
    table = pd.DataFrame(lines)
    if len(table) == 1:
        return table.drop(columns="share")
    table = table.rename(columns={"Model": "Parts of the model"})
    return _cut(table.sort_values("share", ascending=False, kind="stable"), _PARTS_SHOWN)


def _cut(table: pd.DataFrame, count: int) -> pd.DataFrame:
    if len(table) <= count + 1:
        return table
    rest = pd.DataFrame({table.columns[0]: [f"and {len(table) - count} more"]})
    return pd.concat([table[:count].astype(object), rest], ignore_index=True)


def _titled(table: pd.DataFrame, names: str, title: str) -> pd.DataFrame:
    table = table[[names, *table.columns.drop([names, "row", "column"], errors="ignore")]]
    return table.rename(
        columns={names: title, "p_value": "adjusted p", "joint_p_value": "joint adjusted p"}
    ).reset_index(drop=True)


def _leading(state: State, frames: Frames) -> Iterator[pd.DataFrame]:
    titles = ["Leading nodes"] if state.symmetric else ["Leading rows", "Leading columns"]
    for axis, title in enumerate(titles):
        table = frames.importance_table(axis)
        if len(state.models) > 1:
            table = over_classes(table, state.layout.shape[axis])
        table = table[table.importance > 1e-12].nlargest(_SHOWN, "importance")
        if state.layout.shape[axis] > 1:
            yield _titled(table, table.columns[0], title)
    if all(model.linear for model in state.models):
        yield _titled(strongest(frames.entry_table(), _SHOWN), "term", "Leading entries")


def tables(state: State, first: int) -> Iterator[pd.DataFrame]:
    """Each table's first column names it. Unnamed rows and columns count from `first`."""
    frames, test = Frames(state, first), state.inference.get("permutation_test")
    if report := state.inference.get("cross_validation"):
        scores = report.scores.drop(_MEASURES_NOT_SHOWN, errors="ignore")
        yield scores.rename_axis("Nested cross-validation").reset_index()
    if test:
        row = {"Permutation test": state.null_hypothesis, "resamples": test.n_permutations}
        yield pd.DataFrame([row | {"p-value": test.p_value}])
    if state.covariates.names:
        table = frames.covariate_table()
        if len(table) > _SHOWN + 1:
            table = table.loc[table.get("standardised", table.estimate).abs().argsort()[::-1]]
        yield _cut(_titled(table, "term", "Covariate"), _SHOWN)
    if is_informative(state) or (test and test.p_value <= _SIGNIFICANT):
        yield from _leading(state, frames)
    if state.posterior is None:
        yield _parts(state)


def _held_samples(state: State) -> str:
    """What a kernel model keeps of its training data, in words; or nothing."""
    functions = [base.function for model in state.models for base in model.base_models]
    sides = [side for own in functions if isinstance(own, KernelFunction) for side in own.sides]
    if counts := [len(side.samples) for side in sides if isinstance(side, SampleSide)]:
        return f"{max(counts):,} training samples, its landmarks"
    return "parts of training samples, its landmarks" if sides else ""


def notes(state: State) -> Iterator[str]:
    model = state.models[0]
    if state.posterior is not None:
        yield "The leave-one-out loss is estimated from the draws, without refitting."
        return
    if not is_informative(state):
        beyond = "the covariates" if state.covariates.names else "the base rate"
        yield f"In cross-validation, X adds no more to {beyond} than chance could."
    if model.ladder is not None and (model.linear or state.covariates.names):
        yield (
            "Effects are those of the middle level."
            if model.score_for_each_level
            else "Effects are in about logit units."
        )
    if held := _held_samples(state):
        yield f"To predict, it holds {held}: share it as you would the data."
    if state.validations and "cross_validation" not in state.inference:
        yield "The CV score is optimistic, since its folds chose the model."
    if found := state.inference.get("intervals"):
        yield f"low, high: {found.level:.0%} credible intervals."
    elif getattr(state.inference.get("bootstrap"), "row_importance_range", None) is not None:
        yield "low, high: the range of 95% of the resamples."
    if getattr(state.inference.get("permutation_test"), "row_p_values", None) is not None:
        yield "adjusted p: for association with y, not for B."

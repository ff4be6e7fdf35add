"""What a summary says, as plain tables of text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from smmk.fit.base_model import BaseModel
from smmk.fit.engines import Batched, OnKernelTable
from smmk.fitted.state import ModelState, SampleState, State
from smmk.kernels.function import KernelFunction, LandmarkSide, SampleSide
from smmk.reporting.frames import Frames, SideFrames, over_classes, strongest

_SHOWN = 5
_BEYOND_CHANCE = 5.5  # the gain in log likelihood that noise reaches in about one search of 20
_PARTS_SHOWN = 3
_SIGNIFICANT = 0.05
_JOINT_ENGINES = Batched.name, OnKernelTable.name
_MEASURES_NOT_SHOWN = ["Brier score", "accuracy", "calibration gap"]


def text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, (float, np.floating)) else str(value)


class Report:
    """Each table's first column names it. Unnamed rows and columns count from `first`."""

    def __init__(self, state: State, first: int = 0) -> None:
        self.state, self.first = state, first

    def facts(self) -> dict[str, str]:
        raise NotImplementedError

    def tables(self) -> Iterator[pd.DataFrame]:
        if report := self.state.inference.get("cross_validation"):
            scores = report.scores.drop(_MEASURES_NOT_SHOWN, errors="ignore")
            yield scores.rename_axis("Nested cross-validation").reset_index()
        yield from self._findings()

    def notes(self) -> Iterator[str]:
        raise NotImplementedError

    def parts(self) -> pd.DataFrame:
        """A line for each model in the average, the largest share first."""
        raise NotImplementedError

    @property
    def shape(self) -> str:
        return "{} x {}".format(*self.state.layout.shape) + ", symmetric" * self.state.symmetric

    @property
    def is_informative(self) -> bool:
        gains = [validation.gain for validation in self.state.validations]
        return max(gains, default=np.inf) >= _BEYOND_CHANCE

    def _findings(self) -> Iterator[pd.DataFrame]:
        if self.is_informative:
            yield from self._leading()

    def _leading(self) -> Iterator[pd.DataFrame]:
        state = self.state
        titles = ["Leading nodes"] if state.symmetric else ["Leading rows", "Leading columns"]
        for axis, title in enumerate(titles):
            table = SideFrames(state, self.first).importance_table(axis)
            if len(state.outputs) > 1:
                table = over_classes(table, state.layout.shape[axis])
            table = table[table.importance > 1e-12].nlargest(_SHOWN, "importance")
            if state.layout.shape[axis] > 1:
                yield _titled(table, table.columns[0], title)


class ModelReport(Report):
    """Of penalised models, and of the search for them."""

    state: ModelState

    _null_model = "the base rate"

    def facts(self) -> dict[str, str]:
        state, model = self.state, self.state.models[0]
        found, parts = state.response.facts(), len(model.base_models)
        if len(state.models) > 1:
            jointly = model.joint or model.base_models[0].engine in _JOINT_ENGINES
            found["Classes"] += ", fitted jointly" if jointly else ", each against the rest"
        found["Model"] = f"an average of {parts}" if parts > 1 else "a single fit"
        if len(state.searched) > 1:
            found["Model"] = "one for each class"
        if model.ladder is not None:
            directions = model.base_models[0].directions
            found["Levels"] = f"{len(model.ladder.levels)}, {directions}, {model.ladder.rule}"
        if len(state.validations) == 1:
            (validation,) = state.validations
            found[f"CV {validation.metric}"] = f"{validation.loss:.4g} ({validation.error:.2g})"
        if not self.is_informative:
            found["X"] = "adds nothing"
        converged = np.concatenate([base.converged for base in state.base_models])
        return found | {"Converged": f"{converged.sum()} of {len(converged)} fits"}

    def tables(self) -> Iterator[pd.DataFrame]:
        yield from super().tables()
        table = self.parts().sort_values("share", ascending=False, kind="stable")
        table = table.filter(["model", "class", "loss", "lam", "solver", "share"])
        if len(table) == 1:
            yield table.rename(columns={"model": "Model"}).drop(columns="share")
        else:
            yield _cut(table.rename(columns={"model": "Parts of the model"}), _PARTS_SHOWN)

    def parts(self) -> pd.DataFrame:
        lines, labels = [], self.state.response.outputs
        for k, model in enumerate(self.state.searched):
            for place in np.argsort(-model.shares, kind="stable"):
                base, several = model.base_models[place], len(self.state.searched) > 1
                line = {"class": labels[k]} if several and labels is not None else {}
                line |= {"share": float(model.shares[place]), "model": _described(base)}
                line |= {"rank": base.setting.rank, "loss": base.setting.loss.name}
                lines.append(line | {"lam": base.lam, "solver": base.solver})
        return pd.DataFrame(lines)

    def notes(self) -> Iterator[str]:
        if not self.is_informative:
            yield f"In cross-validation, X adds no more to {self._null_model} than chance could."
        if self.state.validations and "cross_validation" not in self.state.inference:
            yield "The CV score is optimistic, since its folds chose the model."


class SampleReport(ModelReport):
    state: SampleState

    @property
    def _null_model(self) -> str:  # type: ignore[override]
        return "the covariates" if self.state.terms else "the base rate"

    def facts(self) -> dict[str, str]:
        found = {"Matrices": self.shape, "Samples": f"{self.state.n_samples:,}"}
        if self.state.missing:
            found["Missing"] = f"{self.state.missing:.1%} of entries"
        if (bounds := self.state.bounds) and self.state.n_wild:
            fate = "treated as missing" if bounds.are_errors else "clipped"
            found["Wild cells"] = f"{self.state.n_wild:,}, {fate}"
        if scale := self.state.scale:
            found["Scale"] = scale.described(self.state.layout.shape)
        found |= super().facts()
        if self.state.pattern and not self.is_informative:
            found["X"] = "adds only its holes"
        return found

    def _findings(self) -> Iterator[pd.DataFrame]:
        state, frames = self.state, Frames(self.state, self.first)
        if test := state.inference.get("permutation_test"):
            row = {"Permutation test": state.null_hypothesis, "resamples": test.n_permutations}
            yield pd.DataFrame([row | {"p-value": test.p_value}])
        if state.terms:
            table = frames.covariate_table()
            if len(table) > _SHOWN + 1:
                table = table.loc[table.get("standardised", table.estimate).abs().argsort()[::-1]]
            yield _cut(_titled(table, "term", "Covariate"), _SHOWN)
        if self.is_informative or (test and test.p_value <= _SIGNIFICANT):
            yield from self._leading()
            if not state.has_kernel:
                yield _titled(strongest(frames.entry_table(), _SHOWN), "term", "Leading entries")

    def notes(self) -> Iterator[str]:
        state, model = self.state, self.state.models[0]
        yield from super().notes()
        if model.ladder is not None and (model.linear or state.terms):
            yield (
                "Effects are those of the middle level."
                if model.score_for_each_level
                else "Effects are in about logit units."
            )
        if (scale := state.scale) and model.linear:
            yield f"Entries' effects are for a unit of the {scale.name}; see coef_table."
        if scale := state.covariate_scale:
            yield f"These enter as logarithms: {', '.join(np.array(state.terms)[scale.mapped])}."
        if state.pattern:
            yield "holes: a standardised score for the pattern of missing entries."
        if held := _held_samples(state):
            yield f"To predict, it holds {held}: share it as you would the data."
        if found := state.inference.get("intervals"):
            yield f"low, high: {found.level:.0%} credible intervals."
        elif getattr(state.inference.get("bootstrap"), "row_importance_range", None) is not None:
            yield "low, high: the range of 95% of the resamples."
        if getattr(state.inference.get("permutation_test"), "row_p_values", None) is not None:
            yield "adjusted p: for association with y, not for B."


def _described(base: BaseModel) -> str:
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
    if setting.form.name:
        parts.append(setting.form.name)
    return ", ".join(parts)


def _cut(table: pd.DataFrame, count: int) -> pd.DataFrame:
    if len(table) <= count + 1:
        return table
    rest = pd.DataFrame({table.columns[0]: [f"and {len(table) - count} more"]})
    return pd.concat([table[:count].astype(object), rest], ignore_index=True)


def _titled(table: pd.DataFrame, names: str, title: str) -> pd.DataFrame:
    table = table[[names, *table.columns.drop([names, "row", "column", "scale"], errors="ignore")]]
    return table.rename(
        columns={names: title, "p_value": "adjusted p", "joint_p_value": "joint adjusted p"}
    ).reset_index(drop=True)


def _held_samples(state: ModelState) -> str:
    """What a kernel model keeps of its training data, in words; or nothing."""
    functions = [base.function for base in state.base_models]
    sides = [side for own in functions if isinstance(own, KernelFunction) for side in own.sides]
    if counts := [len(side.samples) for side in sides if isinstance(side, SampleSide)]:
        return f"{max(counts):,} training samples, its landmarks"
    return "parts of training samples, its landmarks" if sides else ""

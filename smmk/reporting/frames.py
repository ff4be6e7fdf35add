"""Arrays of results as frames under the user's names."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from smmk.fitted.state import SampleState, State
from smmk.prepare.scales import AS_GIVEN, Scale
from smmk.runtime.arrays import Array

Columns = dict[str, Array | None]  # those that are None are left out


@dataclass(frozen=True, eq=False)
class SideFrames:
    """With three or more classes, arrays have a first axis and frames a column `class`."""

    state: State
    first: int = 0  # the number of the first row or column, if they have no names

    def _long(self, labels: dict[str, Array], columns: Columns) -> pd.DataFrame:
        state, count = self.state, len(next(iter(labels.values())))
        values = {name: np.ravel(own) for name, own in columns.items() if own is not None}
        classes = max((len(own) // max(count, 1) for own in values.values()), default=1)
        named = {name: np.tile(own, classes) for name, own in labels.items()}
        if classes > 1 and state.response.outputs is not None:
            named = {"class": np.repeat(state.response.outputs, count)} | named
        return pd.DataFrame(named | {k: np.resize(v, classes * count) for k, v in values.items()})

    def _names(self, axis: int) -> Array:
        return np.array(self.state.layout.names(axis, self.first), object)

    def side(self, axis: int, columns: Columns) -> pd.DataFrame:
        return self._long({("row", "column")[axis]: self._names(axis)}, columns)

    def _found(self, method: str, name: str) -> Array | None:
        return getattr(self.state.inference.get(method), name, None)

    @property
    def _p_name(self) -> str:
        """With several classes there is one test for them all."""
        return "p_value" if len(self.state.outputs) == 1 else "joint_p_value"

    def importance_table(self, axis: int) -> pd.DataFrame:
        side = ("row", "column")[axis]
        columns: Columns = {"importance": self.state.importances(axis)}
        for method in ("bootstrap", "intervals"):  # the second wins if there are both
            if (ends := self._found(method, f"{side}_importance_range")) is not None:
                columns |= {"low": ends[0], "high": ends[1]}
        columns["frequency"] = self._found("bootstrap", f"{side}_frequency")
        columns[self._p_name] = self._found("permutation_test", f"{side}_p_values")
        return self.side(axis, columns)


class Frames(SideFrames):
    """For a sample of matrices, which has entries and covariates too."""

    state: SampleState

    def covariates(self, columns: Columns) -> pd.DataFrame:
        return self._long({"term": np.array(self.state.terms, object)}, columns)

    def entries(self, effects: Columns, others: Columns) -> pd.DataFrame:
        """A network has each edge once, with its whole effect, and no constant diagonal."""
        state = self.state
        shown = np.ones(state.layout.shape, bool)
        if state.symmetric:
            shown = np.triu(shown) & ~(np.eye(len(shown), dtype=bool) & state.constant)
        rows, columns = np.nonzero(shown)
        names = self._names(0)[rows], self._names(1)[columns]
        terms = names[0] if state.layout.flat else names[0] + " : " + names[1]
        if state.layout.features:
            terms = np.array(state.layout.features, object).reshape(shown.shape)[rows, columns]
        given = {k: None if v is None else whole_effects(state, v) for k, v in effects.items()}
        return self._long(
            {"term": terms, "row": names[0], "column": names[1]},
            {k: v[..., rows, columns] for k, v in (given | others).items() if v is not None},
        )

    def entry_table(self) -> pd.DataFrame:
        state = self.state
        coef = state.coef()
        effects: Columns = {"estimate": coef}
        effects["standardised"] = None if state.spreads is None else coef * state.spreads
        effects |= {end: self._found("intervals", f"coef_{end}") for end in ("low", "high")}
        others = {self._p_name: self._found("permutation_test", "entry_p_values")}
        return self.entries(effects, others | {"scale": self._units(state.scale, coef.shape[1:])})

    def _units(self, scale: Scale | None, shape: tuple) -> Array | None:
        """Only a model that rescaled something has a column for them."""
        if scale is not None:
            return scale.units(shape)
        rescaled = self.state.scale or self.state.covariate_scale
        return np.full(shape, AS_GIVEN, object) if rescaled else None

    def covariate_table(self) -> pd.DataFrame:
        effects, spreads = self.state.covariate_effects(), self.state.covariate_spreads
        columns: Columns = {"estimate": effects}
        columns["standardised"] = None if spreads is None else effects * spreads
        columns |= {end: self._found("intervals", f"covariate_{end}") for end in ("low", "high")}
        columns["scale"] = self._units(self.state.covariate_scale, (len(self.state.terms), 1))
        return self.covariates(columns)

    def coef_table(self) -> pd.DataFrame:
        parts = [self.covariate_table()] if self.state.terms else []
        if not self.state.has_kernel:
            parts.append(self.entry_table())
        if not parts:
            raise ValueError("A kernel model has no coefficients. See the importances instead.")
        return pd.concat(parts, ignore_index=True)[parts[-1].columns]


def whole_effects(state: State, coef: Array) -> Array:
    """An edge of a network stands in X twice, so its effect is twice its entry of B."""
    return coef * (2 - np.eye(coef.shape[-1])) if state.symmetric else coef


def strongest(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """The lines of a table of effects that move the score most."""
    sizes = table.get("standardised", table.estimate).abs()
    return table.loc[sizes[sizes > 0].nlargest(count).index]


def over_classes(table: pd.DataFrame, length: int) -> pd.DataFrame:
    """The means over the classes of a table of importances, without the ranges of single ones."""
    means = table.select_dtypes(float).groupby(np.arange(len(table)) % length).mean()
    means = means.drop(columns=["class", "low", "high"], errors="ignore")
    return pd.concat([table.iloc[:length, [1]], means], axis=1)

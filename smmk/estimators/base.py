"""What all four estimators share: parameters, fitted attributes, summary and saving."""

import warnings
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from math import prod
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from smmk.candidates import kind_named
from smmk.estimators.parameters import read_tuner
from smmk.inputs.pairing import read_cv
from smmk.reporting.coefficients import importances, level_coefficients, loadings
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes
from smmk.saving import files
from smmk.saving.values import is_plain
from smmk.search.metrics import LogLoss, Metric
from smmk.search.model import Model
from smmk.search.state import State
from smmk.search.tuner import TABLE_COLUMNS, Tuner

if TYPE_CHECKING:
    from statsmodels.iolib.summary2 import Summary

_ENTRIES_TO_SHOW = 10_000


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    """A fit sets the one attribute `state_`, last, so a failed fit leaves nothing half done."""

    rank: Any = "auto"
    lam: Any = "auto"
    loss: Any = "auto"
    penalty: Any = "auto"
    solver: str = "auto"
    cv: Any = None
    scoring: Any = None
    select: str = "average"
    n_init: int = 1
    tol: float = 1e-3
    max_iter: int = 200
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: int | None = None

    _metric: ClassVar[type[Metric]] = LogLoss

    def __dir__(self) -> list[str]:
        """Notebooks read every listed attribute, so those that are dear to build are left out."""
        large = "state_" in vars(self) and prod(self.state_.layout.shape) > _ENTRIES_TO_SHOW
        hidden = ["coef_", "probability_"] if large else []
        if "state_" in vars(self) and self.state_.probe is not None:
            hidden += ["row_importances_", "column_importances_"]
        return [name for name in object.__dir__(self) if name not in hidden and hasattr(self, name)]

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _tuner(self, shape: tuple[int, int]) -> Tuner:
        return read_tuner(vars(self), shape, self._metric, self._seed())

    def _as_fitted(self) -> Self:
        """A copy with the parameters of the fit, but for those that only say how to run."""
        running = {name: getattr(self, name) for name in ("n_jobs", "random_state", "verbose")}
        return copy(self).set_params(**self._state.parameters | running)

    def _finish(self, state: State) -> None:
        base_models = [base for model in state.models for base in model.base_models]
        converged = np.concatenate([base.converged for base in base_models])
        if not converged.all() and state.posterior is not None:
            warnings.warn(
                f"The sampler's chains disagree (R-hat {1 + base_models[0].gap[0]:.2f}), so the "
                "estimates depend on the seed more than they should. Raise n_draws.",
                ConvergenceWarning,
                stacklevel=3,
            )
        elif not converged.all():
            gap = np.concatenate([base.gap for base in base_models])[~converged].max()
            sweeps = max(len(history) for base in base_models for history in base.history)
            warnings.warn(
                f"{np.count_nonzero(~converged)} of {len(converged)} fits did not converge: after "
                f"{sweeps} sweeps the relative duality gap or Newton decrement was {gap:.2g} "
                f"(tol={self.tol:g}). The objective may still fall. Raise max_iter, lam or tol.",
                ConvergenceWarning,
                stacklevel=4,
            )
        # Lists and arrays are copied, as their owner may go on to change them.
        parameters = {
            name: value.copy() if isinstance(value, (list, np.ndarray, pd.Series)) else value
            for name, value in self._parameters().items()
        }
        self.state_ = replace(state, parameters=parameters)

    def _parameters(self) -> dict[str, Any]:
        """With fold labels in a form that can be saved."""
        given = self.get_params(deep=False)
        return given if isinstance(self.cv, Iterator) else given | {"cv": read_cv(self.cv)}

    @property
    def _state(self) -> State:
        check_is_fitted(self, "state_")
        return self.state_

    def _per_model(self, function: Callable[[Model], Any]) -> Any:
        """A model's attribute; with three or more classes, stacked along a first axis."""
        values = [function(model) for model in self._state.models]
        if len(values) == 1:
            return values[0]
        uniform = all(isinstance(v, (np.ndarray, float, int, str)) for v in values)
        return np.array(values) if uniform and len(set(map(np.shape, values))) == 1 else values

    def _squeeze(self, model: Model, values: Any) -> Any:
        return values[0] if model.ladder is None else values

    @property
    def rank_(self) -> Any:
        """The rank limit of the fit. For a linear average, the sum over its parts."""

        def rank(model: Model) -> int:
            ranks = [base.setting.rank for base in model.base_models]
            if model.has_kernel:
                return ranks[0]
            if self._state.symmetric and model.linear:  # B is averaged with its transpose
                doubled = [not base.setting.penalty.keeps_symmetry for base in model.base_models]
                ranks = [r * (1 + twice) for r, twice in zip(ranks, doubled, strict=True)]
            further_scores = 0 if model.score_for_each_level else model.free().shape[1] - 1
            total = sum(ranks) + further_scores  # each of rank one
            total = min(total, *self._state.layout.shape)
            given = self._state.parameters["rank"]
            listed = np.ravel([] if isinstance(given, str) else given)
            return int(min((r for r in listed if r >= total), default=total))

        return self._per_model(rank)

    @property
    def lam_(self) -> Any:
        """The penalty weight; for an average, that of its largest part."""
        return self._per_model(lambda model: model.base_models[0].lam)

    @property
    def loss_(self) -> Any:
        """The loss; for an average, that of its largest part."""
        return self._per_model(lambda model: model.base_models[0].setting.loss)

    @property
    def cv_results_(self) -> pd.DataFrame:
        """A row for each candidate: its settings, `cv_loss`, `cv_se` and `share` of the model."""
        state = self._state
        tables = [validation.table for validation in state.validations]
        if len(tables) < 2:
            return tables[0].copy() if tables else pd.DataFrame(columns=TABLE_COLUMNS)
        joined = pd.concat(tables, keys=state.classes, names=["class"])
        return joined.reset_index(level=0).reset_index(drop=True)

    @property
    def coef_(self) -> Array:
        """B, of shape (d1, d2), or (H - 1, d1, d2) for a ladder. Linear models only.

        After a fit to an (n, d) table it is (d,) or (k, d), which is how scikit-learn reads it.
        """
        state = self._state
        if any(model.has_kernel for model in state.models):
            raise AttributeError(
                "A kernel model has no coef_. See row_loadings_, column_loadings_, "
                "row_importances_ and column_importances_."
            )
        needed = 8.0 * np.prod(state.layout.shape, dtype=float) * np.size(self.intercept_)
        check_bytes(needed, MAX_DENSE_BYTES, "coef_", "See row_loadings_ and column_loadings_.")
        coef = self._per_model(lambda model: self._squeeze(model, level_coefficients(model).copy()))
        if not state.layout.flat:
            return coef
        return coef[:, 0] if coef.ndim == 2 else coef.reshape(-1, state.layout.shape[0])

    @property
    def intercept_(self) -> Any:
        """b: a number, or (H - 1,) for a ladder."""
        return self._per_model(lambda model: self._squeeze(model, model.intercepts()))

    @property
    def objective_(self) -> Any:
        """The objective reached: a number, or (H - 1,) for separate directions."""

        def objective(model: Model) -> Any:
            values = model.base_models[0].objective
            return values if model.score_for_each_level else float(values[0])

        return self._per_model(objective)

    @property
    def objective_history_(self) -> Any:
        """The objective after each sweep; for a ladder, a list with an array for each fit."""
        return self._per_model(lambda model: self._squeeze(model, model.base_models[0].history))

    @property
    def n_iter_(self) -> int:
        """The most sweeps that any one fit took."""
        return max(
            len(h) for model in self._state.models for m in model.base_models for h in m.history
        )

    @property
    def row_loadings_(self) -> Array:
        """(d1, rank) orthonormal loadings of the shared score, or else of the middle level."""
        return self._per_model(lambda model: loadings(model, 0)[0])

    @property
    def column_loadings_(self) -> Array:
        """(d2, rank), like `row_loadings_`."""
        return self._per_model(lambda model: loadings(model, 1)[0])

    @property
    def row_importances_(self) -> Array:
        """(d1,) each row's share of the variance that the rows give that score."""
        return self._importances(0)

    @property
    def column_importances_(self) -> Array:
        """(d2,), like `row_importances_`."""
        return self._importances(1)

    def _importances(self, axis: int) -> Array:
        shares = importances(self._state, axis)
        return shares[0] if len(shares) == 1 else shares

    def summary(self) -> "Summary":
        """A statsmodels Summary, with `as_text`, `as_html` and `as_latex`."""
        from smmk.reporting.summary import summarise  # statsmodels is slow to import

        return summarise(type(self).__name__, self._state)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, which `smmk.load` reads."""
        files.write_file(path, self._record())

    def _record(self) -> dict[str, Any]:
        state = replace(
            self._state.without_probe(), parameters=_without_code(self._state.parameters)
        )
        parameters = _without_code(self._parameters())
        return {"estimator": type(self).__name__, "parameters": parameters, "state": state}


def _without_code(parameters: dict[str, Any]) -> dict[str, Any]:
    """Splitters, scorers and generators are code. They play no part in predicting."""
    return {name: value if is_plain(value) else None for name, value in parameters.items()}


@dataclass(eq=False, repr=False, kw_only=True)
class LadderEstimator(Estimator):
    H: Any = "auto"
    directions: Any = "auto"
    rule: str = "auto"

    @property
    def levels_(self) -> Array:
        """(H - 1,) the levels, in the units of the response."""
        state = self._state
        assert state.models[0].ladder is not None
        return state.low + state.span * state.models[0].ladder.levels

    @property
    def H_(self) -> int:
        """One more than the number of levels."""
        return len(self.levels_) + 1

    @property
    def directions_(self) -> Any:
        """The value of `directions` that the fit has."""
        return self._per_model(lambda model: kind_named(model.base_models[0].kind).directions)

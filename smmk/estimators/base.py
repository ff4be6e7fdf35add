"""What all the estimators share: parameters, fitted attributes, summary and saving."""

from __future__ import annotations  # so that they can be read without the imports that they name

import warnings
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from math import prod
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from smmk.data.checks import one_of, positive, whole
from smmk.data.pairing import read_cv
from smmk.estimators.parameters import Choices, Folds, Pair, read_grid, read_n_jobs, read_rule
from smmk.fit.base_model import BaseModel
from smmk.fit.solving import SolverSettings
from smmk.fitted.score import Score
from smmk.fitted.state import State
from smmk.fitted.validation import TABLE_COLUMNS
from smmk.reporting.tables import Report
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes
from smmk.saving import files
from smmk.saving.values import is_plain
from smmk.select.scoring import Scorer
from smmk.select.tuner import Tuner

if TYPE_CHECKING:
    from statsmodels.iolib.summary2 import Summary

_ENTRIES_TO_SHOW = 10_000


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    """A fit sets the one attribute `state_`, last, so a failed fit leaves nothing half done."""

    rank: Choices[int] = "auto"
    lam: Choices[float] = "auto"
    loss: Choices[str] = "auto"
    penalty: Choices[str] = "auto"
    solver: Literal["auto", "coordinate", "osqp"] = "auto"
    cv: Folds | None = None
    scoring: Scorer | None = None
    select: Literal["average", "best", "1se"] = "average"
    n_init: int = 1
    tol: float = 1e-3
    max_iter: int = 200
    n_jobs: int | None = -1
    random_state: int | np.random.RandomState | None = None
    verbose: int | None = None

    def __dir__(self) -> list[str]:
        """Notebooks read every listed attribute, so those that are dear to build are left out."""
        hidden = self._dear_attributes() if "state_" in vars(self) else []
        return [name for name in object.__dir__(self) if name not in hidden and hasattr(self, name)]

    def _dear_attributes(self) -> list[str]:
        return (
            ["coef_", "probability_"] if prod(self.state_.layout.shape) > _ENTRIES_TO_SHOW else []
        )

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _choices(self) -> dict[str, Any]:
        """The parameters that a search may choose among, as `read_grid` takes them."""
        return {"rank": self.rank, "lam": self.lam, "loss": self.loss, "penalty": self.penalty}

    def _tuner(self, shape: Pair) -> Tuner:
        grid = read_grid(shape, **self._choices())
        if isinstance(self.cv, Real):
            whole(2)(self.cv, "cv")
        if self.scoring is not None:
            get_scorer(self.scoring)
        solving = SolverSettings(
            solver=one_of("auto", "coordinate", "osqp")(self.solver, "solver"),
            tol=positive(self.tol, "tol"),
            max_iter=whole(1)(self.max_iter, "max_iter"),
            n_init=whole(1)(self.n_init, "n_init"),
            seed=self._seed(),
        )
        select = one_of("best", "1se", "average")(self.select, "select")
        return Tuner(grid, solving, self.scoring, select, read_n_jobs(self.n_jobs), self.verbose)

    def _as_fitted(self) -> Self:
        """A copy with the parameters of the fit, but for those that only say how to run."""
        running = {name: getattr(self, name) for name in ("n_jobs", "random_state", "verbose")}
        return copy(self).set_params(**self._state.parameters | running)

    def _finish(self, state: State) -> None:
        # Lists and arrays are copied, as their owner may go on to change them.
        parameters = {
            name: value.copy() if isinstance(value, (list, np.ndarray, pd.Series)) else value
            for name, value in self._parameters().items()
        }
        state = replace(state, parameters=parameters)
        if problem := state.unconverged():
            warnings.warn(problem, ConvergenceWarning, stacklevel=4)
        self.state_: Any = state

    def _parameters(self) -> dict[str, Any]:
        """With fold labels in a form that can be saved."""
        given = self.get_params(deep=False)
        return given if isinstance(self.cv, Iterator) else given | {"cv": read_cv(self.cv)}

    @property
    def _state(self) -> State:
        check_is_fitted(self, "state_")
        return self.state_

    def _per_output(self, function: Callable[[Any], Any]) -> Any:
        """An attribute of the score; with three or more classes, stacked along a first axis."""
        values = [function(output) for output in self._state.outputs]
        if len(values) == 1:
            return values[0]
        uniform = all(isinstance(v, (np.ndarray, float, int, str)) for v in values)
        return np.array(values) if uniform and len(set(map(np.shape, values))) == 1 else values

    def _of_largest_part(self, function: Callable[[BaseModel], Any]) -> Any:
        return self._per_output(lambda model: function(model.base_models[0]))

    @property
    def rank_(self) -> Any:
        """The rank limit of the fit. For a linear average, the sum over its parts."""
        return self._per_output(self._state.rank)

    @property
    def lam_(self) -> Any:
        """The penalty weight; for an average, that of its largest part."""
        return self._of_largest_part(lambda base: base.lam)

    @property
    def loss_(self) -> Any:
        """The loss; for an average, that of its largest part."""
        return self._of_largest_part(lambda base: base.setting.loss.name)

    @property
    def cv_results_(self) -> pd.DataFrame:
        """A row for each candidate: its settings, `cv_loss`, `cv_se` and `share` of the model."""
        state = self._state
        tables = [validation.table for validation in state.validations]
        if len(tables) < 2:
            return tables[0].copy() if tables else pd.DataFrame(columns=TABLE_COLUMNS)
        joined = pd.concat(tables, keys=state.response.outputs, names=["class"])
        return joined.reset_index(level=0).reset_index(drop=True)

    @property
    def coef_(self) -> Array:
        """B, of shape (d1, d2); or (H - 1, d1, d2), if each level has its own direction.

        After a fit to an (n, d) table it is (d,) or (k, d), which is how scikit-learn reads it.
        """
        state = self._state
        each = [1 if own.is_one_score else len(own.intercepts()) for own in state.outputs]
        needed = 8.0 * prod(state.layout.shape) * sum(each)
        check_bytes(needed, MAX_DENSE_BYTES, "coef_", "See row_loadings_ and column_loadings_.")
        coef = self._per_output(lambda output: output.coefficients().copy())
        if not state.layout.flat:
            return coef
        return coef[:, 0] if coef.ndim == 2 else coef.reshape(-1, state.layout.shape[0])

    @property
    def intercept_(self) -> Any:
        """b: a number, or (H - 1,) for a ladder."""
        return self._per_output(lambda output: _by_level(output, output.intercepts()))

    @property
    def objective_(self) -> Any:
        """The objective reached: a number, or (H - 1,) for separate directions."""
        return self._per_output(lambda output: output.objective)

    @property
    def objective_history_(self) -> Any:
        """The objective after each sweep; for a ladder, a list with an array for each fit."""
        return self._per_output(lambda output: _by_level(output, output.histories))

    @property
    def n_iter_(self) -> int:
        """The most sweeps that any one fit took."""
        return max(len(history) for output in self._state.outputs for history in output.histories)

    @property
    def row_loadings_(self) -> Array:
        """(d1, rank) orthonormal loadings of the shared score, or else of the middle level."""
        return self._per_output(lambda output: output.loadings(0))

    @property
    def column_loadings_(self) -> Array:
        """(d2, rank), like `row_loadings_`."""
        return self._per_output(lambda output: output.loadings(1))

    @property
    def row_importances_(self) -> Array:
        """(d1,) each row's share of the variance that the rows give that score."""
        return self._importances(0)

    @property
    def column_importances_(self) -> Array:
        """(d2,), like `row_importances_`."""
        return self._importances(1)

    def _importances(self, axis: int) -> Array:
        shares = self._state.importances(axis)
        return shares[0] if len(shares) == 1 else shares

    def _report(self, first: int = 0) -> Report:
        raise NotImplementedError

    def summary(self) -> Summary:
        """A statsmodels Summary, with `as_text`, `as_html` and `as_latex`."""
        from smmk.reporting.summary import summarise  # statsmodels is slow to import

        return summarise(type(self).__name__, self._report())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, which `smmk.load` reads."""
        files.write_file(path, self._record())

    def _record(self) -> dict[str, Any]:
        state = replace(self._state.for_sharing(), parameters=_without_code(self._state.parameters))
        parameters = _without_code(self._parameters())
        return {"estimator": type(self).__name__, "parameters": parameters, "state": state}


def _by_level(output: Score, values: Any) -> Any:
    return values[0] if output.levels is None else values


def _without_code(parameters: dict[str, Any]) -> dict[str, Any]:
    """Splitters, scorers and generators are code. They play no part in predicting."""
    return {name: value if is_plain(value) else None for name, value in parameters.items()}


@dataclass(eq=False, repr=False, kw_only=True)
class LadderEstimator(Estimator):
    H: Choices[int] = "auto"
    directions: Choices[str] = "auto"
    rule: Literal["auto", "count", "wang_shen_liu", "interpolate"] = "auto"

    def _choices(self) -> dict[str, Any]:
        return super()._choices() | {
            "directions": "" if self.directions is None else self.directions,
            "H": self.H,
        }

    def _tuner(self, shape: Pair) -> Tuner:
        tuner = super()._tuner(shape)
        return replace(tuner, rule=read_rule(self.rule, tuner.grid))

    @property
    def levels_(self) -> Array:
        """(H - 1,) the levels, in the units of the response."""
        levels = self._state.outputs[0].levels
        assert levels is not None
        return self._state.response.decoded(levels).copy()

    @property
    def H_(self) -> int:
        """One more than the number of levels."""
        return len(self.levels_) + 1

    @property
    def directions_(self) -> Any:
        """The value of `directions` that the fit has."""
        return self._of_largest_part(lambda base: base.directions)

"""Fitting and predicting on one binary matrix."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from smmk.data.checks import one_of, whole
from smmk.data.pairing import in_sample_order
from smmk.data.reader import read
from smmk.estimators.base import LadderEstimator
from smmk.estimators.parameters import Auto, Choices, read_shape
from smmk.fit.base_model import BaseModel
from smmk.matrix.data.binary_matrix import check_stores_zeros, is_listed, is_sparse, read_matrix
from smmk.matrix.data.entries import Entries, Labels
from smmk.matrix.data.in_fit import (
    has_no_fitted_row,
    names_fitted_rows,
    positions_in,
    read_in_fit,
    read_new,
)
from smmk.matrix.data.side_covariates import SIDES, in_order_of, labels_of, read_side
from smmk.matrix.data.training import MatrixData, read_data
from smmk.matrix.ladder.fit import fit_ladder
from smmk.matrix.posterior.fit import fit_posterior
from smmk.matrix.posterior.new_rows import predict_rows
from smmk.matrix.report import LadderReport, PosteriorReport
from smmk.matrix.state import MatrixState, check_count, coordinates
from smmk.matrix.validation import Fitter, are_other_rows, of_new_rows
from smmk.reporting.tables import Report
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_RESAMPLES
from smmk.runtime.parallel import using_cores

_FEWEST_DRAWS = 40
# The parameters that mean something to the posterior. All the others set up a ladder.
_OF_POSTERIOR = (
    *("method", "rank", "n_draws", "symmetric", "unstored", "new_levels"),
    *("n_jobs", "random_state", "verbose"),
)

# These say how a ladder is solved. No one who sets them is asking for another statistical model.
_OF_SOLVER = ("solver", "tol", "max_iter", "n_init")


@dataclass(eq=False, repr=False, kw_only=True)
class OneMatrixEstimator(LadderEstimator):
    method: Literal["auto", "posterior", "ladder"] = "auto"
    n_draws: int | Auto = "auto"
    effects: Choices[bool] = "auto"
    symmetric: bool | Auto = "auto"
    unstored: Literal["missing", "zero"] = "missing"
    new_levels: Literal["error", "average"] = "error"

    @property
    def _state(self) -> MatrixState:
        check_is_fitted(self, "state_")
        return self.state_

    def _choices(self) -> dict[str, Any]:
        if "turning" in np.ravel(np.array(self.directions, object)):
            raise ValueError("A probability matrix takes directions='shared' or 'separate'.")
        return super()._choices() | {"effects": self.effects}

    def _report(self, first: int = 0) -> Report:
        return (LadderReport if self.method_ == "ladder" else PosteriorReport)(self._state, first)

    def _of_largest_part(self, function: Callable[[BaseModel], Any]) -> Any:
        self._check_is_ladder()
        return super()._of_largest_part(function)

    def _check_is_ladder(self) -> None:
        if self.method_ != "ladder":
            raise AttributeError("Only a ladder has lam_, loss_, H_ and directions_.")

    @property
    def H_(self) -> int:
        """One more than the number of a ladder's levels."""
        self._check_is_ladder()
        return super().H_

    def fit(
        self, Y: Any, y: None = None, *, shape: tuple[int, int] | None = None,
        row_covariates: Any = None, column_covariates: Any = None,
    ) -> Self:  # fmt: skip
        """Fit to the observed entries.

        Parameters
        ----------
        Y : array, masked array, DataFrame or sparse matrix of shape (d1, d2); triplets; or a graph
            Values are 0/1, -1/1 or booleans; NaN, NA and masked entries are missing. Triplets
            are a tuple (rows, columns, values), a list of such tuples, or a DataFrame with the
            columns "row", "column" and "value"; a repeated pair is a repeated trial. In a
            networkx graph, an edge is a one and any other pair of nodes a zero.
        y : None
            Only for scikit-learn's tools.
        shape : (int, int), optional
            Makes the whole numbers in triplets positions in a matrix of this shape. Without it
            they are labels, and only those that occur get a row or column.
        row_covariates, column_covariates : DataFrame, Series or array, optional
            A line for each row, or each column, matched by name. Text is categorical.
        """
        if y is not None:
            raise ValueError("Y holds the responses, so there is no y. Name the other arguments.")
        data = self._read(read_matrix(Y), shape, [row_covariates, column_covariates])
        self._finish(self._fitter(data)(data))
        return self

    def _read(self, Y: Any, shape: Any, covariates: list[Any]) -> MatrixData:
        symmetric = one_of("auto", False, True)(self.symmetric, "symmetric")
        unstored = one_of("missing", "zero")(self.unstored, "unstored")
        return read_data(Y, read_shape(shape), covariates, symmetric, unstored, self.cv)

    def _ladder_settings(self) -> list[str]:
        """The parameters that were set, and that only a ladder has."""
        given = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        found = [
            name
            for name, (value, default) in given.items()
            if name not in _OF_POSTERIOR and (np.ndim(value) or value != default)
        ]
        return found + (["rank"] if np.ndim(self.rank) else [])

    def _fitter(self, data: MatrixData) -> Fitter:
        method = one_of("auto", "posterior", "ladder")(self.method, "method")
        one_of("error", "average")(self.new_levels, "new_levels")
        tuner, settings = self._tuner(data.entries.shape), self._ladder_settings()
        n_draws = None
        if self.n_draws != "auto":
            n_draws = whole(_FEWEST_DRAWS, MAX_RESAMPLES)(self.n_draws, "n_draws")
        if method != "ladder" and not settings:
            return self._sampler(max(tuner.grid.rank) if tuner.grid.rank else None, n_draws)
        if method == "auto" and set(settings) <= set(_OF_SOLVER):
            raise ValueError(
                f"{settings[0]} is for a ladder's solver, and the default model is a posterior, "
                "whose effort is set by n_draws. Leave it out, or add method='ladder'."
            )
        if method == "posterior" or n_draws:
            raise ValueError(
                f"The given {settings[0] if settings else 'method'} is for a ladder, and the given "
                f"{'n_draws' if n_draws else 'method'} is for the posterior. Leave one of them out."
            )
        return partial(fit_ladder, tuner=tuner)

    def _sampler(self, max_rank: int | None, n_draws: int | None) -> Fitter:
        return partial(
            fit_posterior, max_rank=max_rank, n_draws=n_draws, seed=self._seed(),
            n_jobs=self.n_jobs, verbose=self.verbose,
        )  # fmt: skip

    @property
    def method_(self) -> str:
        """Either "posterior" or "ladder"."""
        return self._state.method

    def _positions(self, rows: Any, columns: Any) -> tuple[Array, ...]:
        state, given = self._state, (read(rows, "rows"), read(columns, "columns"))
        if all(isinstance(keys, pd.Series) for keys in given):
            in_sample_order(None, rows=given[0], columns=given[1])  # which must agree
        return np.broadcast_arrays(
            *(positions_in(keys, state.layout, state.labels, k) for k, keys in enumerate(given))
        )

    def _everywhere(self) -> tuple[Array, ...]:
        return np.broadcast_arrays(*np.indices(self._state.layout.shape, sparse=True))

    def _at(self, rows: Array, columns: Array) -> Array:
        check_count(rows.size)
        with using_cores(self.n_jobs):
            return self._state.probabilities(rows, columns)

    def predict_proba(self, rows: Any, columns: Any) -> Array:
        """P(Y[row, column] = 1) for pairs of positions or labels, which broadcast together.

        Integers are positions, unless the fitted labels are themselves numbers.
        """
        return self._at(*self._positions(rows, columns))

    @property
    def probability_(self) -> Any:
        """The (d1, d2) probabilities, built on each access; a DataFrame if Y had labels."""
        return labelled_matrix(self._at(*self._everywhere()), self._state.labels)

    def predict_rows(self, Y: Any = None, *, row_covariates: Any = None) -> Any:
        """(m, d2) probabilities for new rows, from their entries and covariates, without refitting.

        Y takes the forms that it does in `fit`. One row may be a vector, a Series or a dict, and
        with labels it needs only the columns that it has entries in. What a sparse row, triplets
        or a dict leave out is as `unstored` says. Leave Y out if only the covariates are known.
        """
        return self._predict_new(Y, row_covariates, 0)

    def predict_columns(self, Y: Any = None, *, column_covariates: Any = None) -> Any:
        """(d1, m) probabilities for new columns, as `predict_rows` gives them for rows."""
        return self._predict_new(Y, column_covariates, 1)

    def _predict_new(self, Y: Any, covariates: Any, axis: int) -> Any:
        state, fitted = self._state, self._state.side_covariates[axis]
        table, Y = read_side(covariates, axis, fitted.code.columns), read_matrix(Y)
        shape, unstored = state.layout.shape, state.parameters["unstored"]
        if Y is not None:
            entries, ordered = read_new(Y, state.layout, state.labels, unstored, axis)
            entries = entries.transposed() if axis else entries
        elif table is not None:
            labels = labels_of(table), state.labels[1 - axis]
            size = len(pd.DataFrame(table)), shape[1 - axis]
            entries, ordered = Entries(np.zeros((0, 2), np.uint32), np.zeros(0), size, labels), True
        else:
            raise ValueError(
                f"Pass the entries of the new {SIDES[axis]}s, their covariates, or both."
            )
        if not ordered and (named := labels_of(table)) is not None:
            entries = entries.with_labels(0, named)
        (count, length), average = entries.shape, self.new_levels == "average"
        check_count(count * length)
        table = in_order_of(table, entries.labels[0], count, axis, ordered)
        terms = fitted.new_terms(table, count, axis, average)
        with using_cores(self.n_jobs):
            posterior = state.for_new_rows()
            posterior = posterior.transposed() if axis else posterior
            found = predict_rows(posterior, entries, terms, [np.arange(length)] * count)
        matrix = labelled_matrix(np.reshape(found, entries.shape), entries.labels)
        return matrix.T if axis else matrix

    def _entries_of(self, Y: Any, unstored: str | None = None) -> Entries:
        state = self._state
        unstored = unstored or state.parameters["unstored"]
        return read_in_fit(read_matrix(Y), state.layout, state.labels, unstored, state.symmetric)

    def _predicted_and_observed(self, Y: Any) -> tuple[Array, Array]:
        state, Y = self._state, read_matrix(Y)
        if not state.symmetric and has_no_fitted_row(Y, state.layout, state.labels):
            return self._of_new_rows(Y)
        unstored = "missing" if is_listed(Y) else state.parameters["unstored"]
        entries = self._entries_of(Y, unstored)
        if is_sparse(Y) and unstored == "missing":
            check_stores_zeros(entries)
        if state.symmetric:
            entries = entries.take(np.flatnonzero(entries.is_distinct()))
        if not len(entries.values):
            raise ValueError("Y has no observed entries.")
        predicted = self._at(entries.pairs[:, 0], entries.pairs[:, 1])
        named = is_listed(Y) or names_fitted_rows(Y, state.layout, state.labels)
        if not (named or state.symmetric) and are_other_rows(state, entries, predicted):
            warnings.warn(
                "Y's rows could go by position, but they are not like the fit's, so they are "
                "scored as new ones. To score the fitted rows, pass triplets.",
                stacklevel=3,
            )
            return self._of_new_rows(Y)
        return predicted, entries.values

    def _of_new_rows(self, Y: Any) -> tuple[Array, Array]:
        state = self._state
        if state.side_covariates[0].code.levels:
            raise ValueError(
                "The rows of Y are not those of the fit, and new rows need their covariates. Use "
                "predict_rows, or cross_validate(over='rows')."
            )
        entries, _ = read_new(Y, state.layout, state.labels, state.parameters["unstored"], 0)
        if is_sparse(Y) and state.parameters["unstored"] == "missing":
            check_stores_zeros(entries)
        if not len(entries.values):
            raise ValueError("Y has no observed entries.")
        with using_cores(self.n_jobs):
            return of_new_rows(state.for_new_rows(), entries), entries.values

    def score(self, Y: Any, y: None = None) -> float:
        """The mean log likelihood of Y's observed entries, which is minus the log loss.

        Y holds entries of the fitted matrix, best those that the fit has not seen. Of triplets,
        only those listed count. Or it holds new rows, as scikit-learn's `cross_val_score` passes:
        then each half of a row's entries is predicted from the other half.
        """
        if y is not None:
            raise ValueError("Y holds the responses, so there is no y.")
        predicted, observed = self._predicted_and_observed(Y)
        return float(np.log(np.where(observed == 1, predicted, 1 - predicted)).mean())

    @property
    def row_coordinates_(self) -> pd.DataFrame:
        """A line for each row: its `effect`, then "factor 1" and so on, strongest first.

        Up to a constant, an entry's score is the sum of its row's and its column's effects and of
        the products of their factors. Each is centred. A factor's sign is arbitrary.
        """
        return self._coordinates(0)

    @property
    def column_coordinates_(self) -> pd.DataFrame:
        """A line for each column, like `row_coordinates_`."""
        return self._coordinates(1)

    def _coordinates(self, axis: int) -> pd.DataFrame:
        values = coordinates(*self._state.factors())[axis]
        names = ["effect", *(f"factor {k}" for k in range(1, values.shape[1]))]
        return pd.DataFrame(values, self._state.labels[axis], names)


def labelled_matrix(matrix: Array, labels: Labels) -> Any:
    if labels[0] is None and labels[1] is None:
        return matrix
    return pd.DataFrame(matrix, index=labels[0], columns=labels[1])

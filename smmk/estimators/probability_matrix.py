"""The estimator for one binary matrix, with its intervals and cross-validation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.data.checks import fraction, one_of
from smmk.estimators.docs import documented
from smmk.estimators.one_matrix import OneMatrixEstimator, labelled_matrix
from smmk.inference.results import CrossValidation
from smmk.matrix.data.binary_matrix import read_matrix
from smmk.matrix.data.side_covariates import SIDES, in_order_of, read_side
from smmk.matrix.data.training import MatrixData, by_entry, by_row
from smmk.matrix.intervals import EntryIntervals, bounds, draws_needed
from smmk.matrix.posterior.fit import r_hat
from smmk.matrix.state import check_count
from smmk.matrix.validation import validate_matrix
from smmk.runtime.parallel import using_cores


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ProbabilityMatrix(OneMatrixEstimator):
    """Every p_ij = P(Y_ij = 1), from one binary matrix whose entries may be mostly missing.

    By default it averages over a Bayesian low-rank model that learns its link, and how rows and
    columns are distributed. `method="ladder"` fits the published ladder of classifiers instead.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    probability_ : array or DataFrame of shape (d1, d2)
        The estimates.
    row_coordinates_, column_coordinates_ : DataFrame
        Each row's or column's effect, and its place on each factor.
    method_ : str
        The method that was used.
    {attributes}

    Examples
    --------
    >>> from smmk.datasets import make_probability_matrix
    >>> data = make_probability_matrix((60, 50), random_state=0)
    >>> model = ProbabilityMatrix(random_state=0).fit(data.Y)
    >>> bool(abs(model.probability_ - data.P).mean() < 0.12)
    True
    """

    def _read_again(self, Y: Any, covariates: list[Any]) -> MatrixData:
        state, entries = self._state, self._entries_of(Y)
        found = entries.fingerprint()
        same = np.allclose(found, state.fingerprint.get("Y", found), rtol=0, atol=1e-6)
        if len(entries.values) != state.n_samples or not same:
            raise ValueError("Pass the same Y as to fit.")
        self._check_covariates(covariates)
        cv = by_entry(state.parameters["cv"], Y, entries, state.layout)
        return MatrixData(entries, state.symmetric, state.side_covariates, cv, state.layout)

    def _check_covariates(self, covariates: list[Any]) -> None:
        """The model keeps them, so they need not be given again. But they may not change."""
        state = self._state
        for axis, fitted in enumerate(state.side_covariates):
            length, table = state.layout.shape[axis], read_side(covariates[axis], axis)
            table = in_order_of(table, state.labels[axis], length, axis, True)
            if table is not None and not fitted.are_those_of(table, axis):
                raise ValueError(f"Pass the same {SIDES[axis]}_covariates as to fit, or none.")

    def intervals(
        self, Y: Any = None, rows: Any = None, columns: Any = None, *, level: float = 0.95,
        row_covariates: Any = None, column_covariates: Any = None,
    ) -> EntryIntervals:  # fmt: skip
        """Credible intervals for every probability, or for pairs of `rows` and `columns`.

        They come from the posterior. A ladder has none, so it needs the Y of `fit` again.
        """
        state, level = self._state, fraction(level, "level")
        if (rows is None) != (columns is None):
            raise ValueError("Give both rows and columns, or neither.")
        places = self._everywhere() if rows is None else self._positions(rows, columns)
        check_count(3 * places[0].size)
        covariates, is_ladder = [row_covariates, column_covariates], self.method_ == "ladder"
        if Y is not None:
            data = self._read_again(read_matrix(Y), covariates)
        elif is_ladder:
            raise ValueError("A ladder keeps no draws, so pass the Y that it was fitted to.")
        self._check_covariates(covariates)
        with using_cores(self.n_jobs):
            posterior = (self._sampler(None, None)(data) if is_ladder else state).for_new_rows()
            if (n_draws := len(posterior.links)) < draws_needed(level):
                raise ValueError(
                    f"level={level:g} needs {draws_needed(level):,} draws, and there are "
                    f"{n_draws}. Fit the posterior with a larger n_draws."
                )
            estimate, n = self._at(*places), state.n_samples / (2 if state.symmetric else 1)
            low, high = bounds(posterior, places[0], places[1], level, n)
            ratio = r_hat(posterior, *places)
        found = [estimate, np.minimum(low, estimate), np.maximum(high, estimate)]
        found = [labelled_matrix(part, state.labels) for part in found] if rows is None else found
        names = [
            pd.RangeIndex(length) if labels is None else labels
            for labels, length in zip(state.labels, state.layout.shape, strict=True)
        ]
        return EntryIntervals(level, n_draws, ratio, found[0], found[1], found[2], places, names)

    def cross_validate(
        self, Y: Any, *, over: str = "entries", known: float | None = None, cv: Any = None,
        row_covariates: Any = None, column_covariates: Any = None,
    ) -> CrossValidation:  # fmt: skip
        """Held-out scores: the whole fit is repeated without each fold. `summary()` gains them.

        Parameters
        ----------
        Y : array, DataFrame, sparse matrix, triplets or graph
            That of the fit. The model keeps its covariates, so they may be left out.
        over : "entries", "rows" or "columns"
            What a fold holds. Whole rows are predicted as `predict_rows` would.
        known : int or float, optional
            How many of a held-out row's entries the model is told, or what share; by default
            half. The rest are scored.
        cv : int, splitter or fold labels, optional
            Five folds by default, or over entries the fit's own. Labels are shaped like Y, or
            there is one for each row.
        """
        Y = read_matrix(Y)
        data = self._read_again(Y, [row_covariates, column_covariates])
        found = self._as_fitted()._validate(Y, data, over, known, cv)
        self.state_ = replace(self._state, inference={"cross_validation": found})
        return found

    def _validate_as_it_is(
        self, Y: Any, *, cv: Any, over: str = "entries", known: Any = None, shape: Any = None,
        row_covariates: Any = None, column_covariates: Any = None,
    ) -> CrossValidation:  # fmt: skip
        Y, covariates = read_matrix(Y), [row_covariates, column_covariates]
        if hasattr(self, "state_"):
            return self._as_fitted()._validate(Y, self._read_again(Y, covariates), over, known, cv)
        return self._validate(Y, self._read(Y, shape, covariates), over, known, cv)

    def _validate(
        self, Y: Any, data: MatrixData, over: str, known: Any, cv: Any
    ) -> CrossValidation:
        axes = {"entries": None, "rows": 0, "columns": 1}
        axis = axes[one_of(*axes)(over, "over")]
        if axis is None:
            cv = by_entry(cv, Y, data.entries, data.layout)
        else:
            cv = by_row(cv, Y, data.layout, axis)
        fit = self._fitter(data)
        return validate_matrix(fit, data, axis, cv, known, self._seed(), self.n_jobs, self.verbose)

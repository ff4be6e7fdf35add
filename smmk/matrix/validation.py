"""Cross-validation of a probability matrix, over its entries or over whole rows or columns."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from smmk.data.pairing import in_sample_order
from smmk.inference.results import CrossValidation
from smmk.inference.validation import Study, cross_validation
from smmk.matrix.data.entries import Entries
from smmk.matrix.data.side_covariates import SIDES
from smmk.matrix.data.training import MatrixData
from smmk.matrix.posterior.draws import Posterior
from smmk.matrix.posterior.new_rows import predict_rows
from smmk.matrix.state import MatrixState
from smmk.response.numbers import Numbers
from smmk.response.sample import Fold
from smmk.runtime.arrays import Array
from smmk.select.constants import DEFAULT_FOLDS
from smmk.select.folds import fold_names, is_counted, make_folds

Fitter = Callable[[MatrixData], MatrixState]

_KNOWN = 0.5  # of a held-out row's entries, by default


class _EntryStudy(Study):
    """With an `axis`, a fold also lists the entries of its rows that the model is told."""

    def __init__(self, fit: Fitter, data: MatrixData, axis: int | None) -> None:
        self.fit, self.data, self.axis, entries = fit, data, axis, data.entries
        self.response, self.y = data.response, entries.values.astype(int)
        self.weights = np.ones(len(self.y))
        self.units = entries.unordered_pairs() if axis is None else entries.pairs[:, axis]

    def predict(self, fold: tuple, blind: bool) -> tuple[Array, Array]:
        train, test, *known = fold
        state, entries = self.fit(self.data.take(train)), self.data.entries
        if self.axis is None:
            predicted = state.probabilities(*entries.pairs[test].T)
        else:
            predicted = _of_rows(state.for_new_rows(), self.data, test, known[0], self.axis)
        return predicted[:, None], entries.values[train].mean(keepdims=True)

    def describe(self, held: Array, folds: pd.Index) -> pd.DataFrame:
        entries = self.data.entries
        places = {
            name: entries.names(axis).to_numpy()[entries.pairs[held, axis]]
            for axis, name in enumerate(SIDES)
        }
        return pd.DataFrame(places | {"fold": folds, "observed": self.y[held]}, held)

    def in_order(self, held: Array, predicted: Array) -> tuple[Array, Array]:
        order = np.argsort(held, kind="stable")
        return self.y[held[order]], predicted[order]


def _of_rows(posterior: Posterior, data: MatrixData, test: Array, known: Array, axis: int) -> Array:
    """`test` is sorted by row."""
    entries = data.entries
    if axis:
        posterior, entries = posterior.transposed(), entries.transposed()
    held, starts = np.unique(entries.pairs[test, 0], return_index=True)
    given = entries.take(known[np.isin(entries.pairs[known, 0], held)])
    given = given.moved(0, np.searchsorted(held, np.arange(entries.shape[0])), len(held), None)
    wanted = np.split(entries.pairs[test, 1], starts[1:])
    return np.concatenate(predict_rows(posterior, given, data.terms[axis][held], wanted))


def of_new_rows(posterior: Posterior, entries: Entries) -> Array:
    """Each entry's probability, given the half of its row that it is not in."""
    rows, columns = entries.pairs.T
    first_half = _is_known(rows, entries.keys(), _KNOWN, np.random.default_rng(0))
    predicted, no_covariates = np.empty(len(rows)), np.zeros((entries.shape[0], 0))
    for known in (first_half, ~first_half):
        (test,) = np.nonzero(~known)
        test = test[np.argsort(rows[test], kind="stable")]
        wanted = np.split(
            columns[test], np.searchsorted(rows[test], np.arange(1, entries.shape[0]))
        )
        given = entries.take(np.flatnonzero(known))
        predicted[test] = np.concatenate(predict_rows(posterior, given, no_covariates, wanted))
    return predicted


def are_other_rows(state: MatrixState, entries: Entries, predicted: Array) -> bool:
    """Whether a matrix without labels has other rows than those of the fit.

    Entries that were held out do not meet the fit's own. Those that do are of the same rows only
    if they follow what the fit has learnt about each row, with a slope nearer to one than to zero.
    """
    if not np.isin(state.fingerprint.get("cells", []), entries.keys()).any():
        return False
    by_column = pd.DataFrame({"y": entries.values, "p": predicted}).groupby(entries.pairs[:, 1])
    y, p = (by_column.obj - by_column.transform("mean")).to_numpy().T
    return bool(y @ p < p @ p / 2)


def _is_known(rows: Array, cells: Array, known: Any, rng: np.random.Generator) -> Array:
    """Some of each row's entries, at random. Repeated trials go together."""
    _, first, inverse = np.unique(cells, return_index=True, return_inverse=True)
    draws = pd.Series(rng.random(len(first))).groupby(rows[first])
    if isinstance(known, Integral) and not isinstance(known, bool) and int(known) >= 0:
        return (draws.rank() <= known).to_numpy()[inverse]
    if isinstance(known, Real) and 0 <= float(known) < 1:
        return (draws.rank(pct=True) <= known).to_numpy()[inverse]
    raise ValueError(f"known must be a number of entries, or a share below 1; got {known!r}.")


def _row_folds(data: MatrixData, cv: Any, known: Any, axis: int, seed: int) -> list[tuple]:
    entries = data.entries
    own, other = entries.pairs[:, axis], entries.pairs[:, 1 - axis]
    positions = np.arange(float(entries.shape[axis]))
    is_known = _is_known(own, entries.keys(), known, np.random.default_rng(seed))
    folds = []
    for kept, held in make_folds(cv, positions, Numbers(), None, None, seed, outer=True):
        # A node that is held out leaves the columns too.
        visible = np.isin(other, kept) if data.symmetric else True
        inside = np.isin(own, held) & visible
        test = np.flatnonzero(inside & ~is_known)
        test = test[np.argsort(own[test], kind="stable")]
        train = np.flatnonzero(np.isin(own, kept) & visible)
        if len(test):
            folds.append((train, test, np.flatnonzero(inside & is_known)))
    if not folds:
        raise ValueError(f"With known={known!r}, no entries are left to predict.")
    return folds


def _entry_folds(data: MatrixData, cv: Any, seed: int) -> list[Fold]:
    folds = data.folds(seed, cv, outer=True)
    if not data.symmetric:
        return folds
    distinct = data.entries.is_distinct()
    return [(train, test[distinct[test]]) for train, test in folds]


def validate_matrix(
    fit: Fitter, data: MatrixData, axis: int | None, cv: Any, known: Any,
    seed: int, n_jobs: int | None, verbose: int | None,
) -> CrossValidation:  # fmt: skip
    """`axis` is None to hold out single entries."""
    entries = data.entries
    folds: list[tuple]
    if axis is not None:
        known = _KNOWN if known is None else known
        (cv,) = in_sample_order(entries.names(axis), cv=DEFAULT_FOLDS if cv is None else cv)
        folds = _row_folds(data, cv, known, axis, seed)
    elif known is not None:
        raise ValueError("known is about held-out rows or columns, so pass over= too.")
    elif not is_counted(data.cv) and cv is not None and is_counted(cv):
        raise ValueError(
            "This model has its own folds, which random ones would break. Leave cv out."
        )
    else:
        own = DEFAULT_FOLDS if is_counted(data.cv) else data.cv
        cv = own if cv is None else cv
        folds = _entry_folds(data, cv, seed)
    if isinstance(data.cv, list):  # its pairs of positions mean nothing within a fold
        data = replace(data, cv=None)
    firsts = [own[1][0] if axis is None else entries.pairs[own[1][0], axis] for own in folds]
    names = fold_names(cv, None, firsts)
    return cross_validation(_EntryStudy(fit, data, axis), folds, names, n_jobs, verbose)

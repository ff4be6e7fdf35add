"""The arguments of a fit to one matrix, checked and put in one order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.data.graphs import Graph
from smmk.data.labelled import Labelled
from smmk.data.labels import names_of
from smmk.data.layout import Layout
from smmk.data.pairing import read_cv
from smmk.matrix.data.binary_matrix import (
    as_labelled,
    in_triplet_order,
    is_listed,
    is_sparse,
    read_network,
)
from smmk.matrix.data.entries import Entries
from smmk.matrix.data.side_covariates import SideCovariates, in_order_of, labels_of, read_side
from smmk.response.classes import Probabilities
from smmk.response.sample import Fold
from smmk.runtime.arrays import Array
from smmk.select.folds import is_counted, make_folds


@dataclass(frozen=True)
class MatrixData:
    """A network's entries are mirrored, and its columns have its rows' covariates by default."""

    entries: Entries
    symmetric: bool
    covariates: list[SideCovariates]
    cv: Any  # None, a count, a splitter, or a fold label for each entry
    layout: Layout

    @property
    def terms(self) -> list[Array]:
        return [side.terms for side in self.covariates]

    @property
    def response(self) -> Probabilities:
        return Probabilities(
            np.arange(2), np.bincount(self.entries.values.astype(int), minlength=2)
        )

    def take(self, index: Array) -> MatrixData:
        cv = self.cv[index] if isinstance(self.cv, np.ndarray) else self.cv
        return replace(self, entries=self.entries.take(index), cv=cv)

    def folds(self, seed: int, cv: Any, outer: bool = False) -> list[Fold]:
        """Mirrored entries stay together in any square matrix, as it may be nearly symmetric."""
        pairs, values = self.entries.unordered_pairs(), self.entries.values
        if not self.symmetric and not is_counted(cv):
            return make_folds(cv, values, self.response, None, None, seed, outer=outer)
        first = np.unique(pairs, return_index=True)[1]
        if getattr(cv, "shape", None) == pairs.shape:
            cv = np.asarray(cv)[first]
        folds = make_folds(cv, values[first], self.response, None, None, seed, outer=outer)
        return [
            (np.flatnonzero(np.isin(pairs, a)), np.flatnonzero(np.isin(pairs, b))) for a, b in folds
        ]


def by_entry(cv: Any, Y: Any, entries: Entries, layout: Layout) -> Any:
    """Fold labels that are shaped like Y, as a label for each entry."""
    cv = in_triplet_order(Y, read_cv(cv))
    if isinstance(cv, np.ndarray) and cv.ndim == 2 and not is_listed(Y):
        cv = replace(as_labelled(Y), values=cv) if cv.shape == as_labelled(Y).shape else cv
    if isinstance(cv, (pd.DataFrame, Labelled)):
        cv = as_labelled(cv).arranged(layout.axes)
        if cv.shape != layout.shape:
            raise ValueError(f"cv has the shape {cv.shape}, where Y has {layout.shape}.")
        places = [layout.places(axis, cv.labels[axis], "cv") for axis in (0, 1)]
        rows, columns = (slice(None) if own is None else own.argsort() for own in places)
        cv = cv.values[rows][:, columns]
    if getattr(cv, "shape", None) == entries.shape:
        return np.asarray(cv)[tuple(entries.pairs.T)]
    return np.asarray(cv) if isinstance(cv, pd.Series) else cv


def by_row(cv: Any, Y: Any, layout: Layout, axis: int) -> Any:
    """Fold labels that go by position follow the Y beside them, whatever order the fit had."""
    cv = read_cv(cv)
    if is_listed(Y) or not isinstance(cv, (list, np.ndarray)):
        return cv
    labels = as_labelled(Y).arranged(layout.axes).labels[axis]
    are_labels = labels is not None and len(cv) == len(labels) and all(map(np.isscalar, cv))
    return pd.Series(cv, labels) if are_labels else cv


def read_data(
    Y: Any, shape: tuple[int, int] | None, covariates: list[Any], symmetric: bool | str,
    unstored: str, cv: Any,
) -> MatrixData:  # fmt: skip
    given, symmetric = read_network(Y, shape, symmetric, unstored)
    entries = given.with_columns_as_rows() if symmetric else given
    reordered = entries is not given
    tables = [read_side(own, axis) for axis, own in enumerate(covariates)]
    listed = is_listed(Y) and shape is None
    sides: list[pd.DataFrame | None] = []
    for axis, table in enumerate(tables):
        # Triplets cannot list a row without entries, so the covariates say which there are.
        if listed and unstored == "missing" and (named := labels_of(table)) is not None:
            for own in (0, 1) if symmetric else (axis,):
                given = entries = entries.with_labels(own, named)
        ordered = not listed and not isinstance(Y, Graph)
        sides.append(in_order_of(table, given.labels[axis], given.shape[axis], axis, ordered))
    if reordered and sides[1] is not None:
        sides[1] = sides[1].loc[entries.labels[1]]
    if symmetric and (sides[0] is None) != (sides[1] is None):
        sides = [sides[0] if sides[1] is None else sides[1]] * 2
    learnt = [SideCovariates.of(sides[axis], entries.shape[axis], axis) for axis in (0, 1)]
    dims = (None,) if is_listed(Y) else as_labelled(Y).dims
    axes = None if None in dims or dims[0] == dims[1] else [str(dim) for dim in dims]
    rows, columns = map(names_of, entries.labels)
    layout = Layout(
        entries.shape, rows, columns, axes=axes, symmetric=symmetric, reordered=reordered
    )
    if symmetric:
        entries = entries.as_network(dense=not is_listed(Y) and not is_sparse(Y))
    return MatrixData(entries, symmetric, learnt, by_entry(cv, Y, entries, layout), layout)

"""Entries that come after a fit, placed in its rows and columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.inputs.binary_matrix import from_triplets, is_sparse, read_entries, triplet_parts
from smmk.inputs.entries import Entries, Labels
from smmk.inputs.graphs import is_graph
from smmk.inputs.labels import are_whole_numbers, as_text, is_numbering, order_of, positions_of
from smmk.inputs.side_covariates import SIDES
from smmk.runtime.arrays import Array


def _places(
    own: pd.Index | None, length: int, fitted: pd.Index | None, size: int, axis: int
) -> Array:
    """Where a table's rows (or columns) stand in the fit. With labels, it may have only some."""
    side = SIDES[axis]
    by_number = all(labels is not None and are_whole_numbers(labels) for labels in (own, fitted))
    if length == size and not (by_number and set(as_text(own)) != set(as_text(fitted))):
        return np.argsort(np.arange(size)[order_of(own, fitted, f"{side}s of Y and of the fit")])
    if own is None or (isinstance(own, pd.RangeIndex) and is_numbering(own) and not by_number):
        raise ValueError(
            f"Y has {length} {side}s; the fit has {size}. To give only some, label them."
        )
    known = as_text(range(size) if fitted is None else fitted)
    if not known.is_unique:
        raise ValueError(f"The {side} labels of the fit repeat, so Y must have every {side}.")
    places = known.get_indexer(as_text(own))
    if (places < 0).any():
        label = own[places < 0].tolist()[0]
        raise ValueError(f"There is no {side} {label!r} among the {size} of the fit.")
    return places


def _placed(entries: Entries, shape: tuple[int, int], labels: Labels, axis: int) -> Entries:
    places = _places(entries.labels[axis], entries.shape[axis], labels[axis], shape[axis], axis)
    return entries.moved(axis, places, shape[axis], labels[axis])


def _positions(keys: Any, shape: tuple[int, int], labels: Labels, axis: int) -> Array:
    keys = list(keys) if isinstance(keys, tuple) else keys
    return positions_of(keys, labels[axis], shape[axis], SIDES[axis])


def read_in_fit(
    Y: Any, shape: tuple[int, int], labels: Labels, unstored: str, network: bool
) -> Entries:
    """Any entries of the fitted matrix."""
    if (parts := triplet_parts(Y, shape)) is not None:
        places = [_positions(parts[k], shape, labels, k) for k in (0, 1)]
        return replace(from_triplets((*places, parts[2]), shape, unstored, network), labels=labels)
    entries = read_entries(Y, None, unstored, network and (is_sparse(Y) or is_graph(Y)))
    entries = _placed(_placed(entries, shape, labels, 0), shape, labels, 1)
    return entries.without_blanks() if network and not is_sparse(Y) else entries


def read_new(
    Y: Any, shape: tuple[int, int], labels: Labels, unstored: str, axis: int
) -> tuple[Entries, bool]:
    """New rows in the columns of the fit, or the reverse; and whether they came in an order."""
    other = 1 - axis
    if is_graph(Y):
        raise ValueError("Give the new nodes' edges as a table, or as triplets; not as a graph.")
    if (parts := triplet_parts(Y, shape)) is not None:
        parts = list(parts)
        parts[other] = _positions(parts[other], shape, labels, other)
        sizes = (shape[0], None) if axis else (None, shape[1])
        entries = from_triplets(parts, sizes, unstored, False)
        return entries.moved(other, np.arange(shape[other]), shape[other], labels[other]), False
    if isinstance(Y, Mapping) and not sparse.issparse(Y):
        places = _positions(list(Y), shape, labels, other)
        row = np.full(shape[other], 0 if unstored == "zero" else np.nan, object)
        row[places] = list(Y.values())
        Y = pd.Series(row, labels[other])
    if isinstance(Y, pd.Series):
        Y = Y.to_frame() if axis else Y.to_frame().T
    elif np.ndim(Y) == 1:
        lone = (-1, 1) if axis else (1, -1)
        Y = Y.tocoo().reshape(lone) if sparse.issparse(Y) else np.ma.asarray(Y).reshape(lone)
    return _placed(read_entries(Y, unstored=unstored), shape, labels, other), True

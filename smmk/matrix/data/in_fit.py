"""Entries that come after a fit, placed in its rows and columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.data.graphs import Graph
from smmk.data.labels import are_positions, are_whole_numbers, find, is_numbering, positions_of
from smmk.data.layout import Layout
from smmk.matrix.data.binary_matrix import (
    as_labelled,
    from_triplets,
    is_sparse,
    read_entries,
    triplet_parts,
)
from smmk.matrix.data.entries import Entries, Labels
from smmk.matrix.data.side_covariates import SIDES
from smmk.runtime.arrays import Array


def _placed(entries: Entries, layout: Layout, labels: Labels, axis: int) -> Entries:
    """With labels, a table may have only some of the rows (or columns) of the fit."""
    own, length, size = entries.labels[axis], entries.shape[axis], layout.shape[axis]
    if own is not None and labels[axis] is None and length != size and not is_numbering(own):
        places: Array | None = positions_of(own, None, size, SIDES[axis])
    else:
        places = layout.places(axis, own, "Y")
    if places is None and length != size:
        side = SIDES[axis]
        raise ValueError(
            f"Y has {length} {side}s; the fit has {size}. To give only some, label them."
        )
    return entries.moved(axis, np.arange(size) if places is None else places, size, labels[axis])


def positions_in(keys: Any, layout: Layout, labels: Labels, axis: int) -> Array:
    if are_positions(keys, labels[axis]):
        layout.check_positions(axis)
    return positions_of(keys, labels[axis], layout.shape[axis], SIDES[axis])


def _listed_positions(keys: Any, layout: Layout, labels: Labels, axis: int) -> Array:
    return positions_in(list(keys) if isinstance(keys, tuple) else keys, layout, labels, axis)


def read_in_fit(Y: Any, layout: Layout, labels: Labels, unstored: str, network: bool) -> Entries:
    """Any entries of the fitted matrix; for a `network`, mirrored."""
    if (parts := triplet_parts(Y, layout.shape)) is not None:
        places = [_listed_positions(parts[k], layout, labels, k) for k in (0, 1)]
        entries = from_triplets((*places, parts[2]), layout.shape, unstored, network)
        entries = replace(entries, labels=labels)
        return entries.as_network(dense=False) if network else entries
    Y = as_labelled(Y).arranged(layout.axes)
    entries = read_entries(Y, None, unstored, network and sparse.issparse(Y.values))
    entries = _placed(_placed(entries, layout, labels, 0), layout, labels, 1)
    return entries.as_network(dense=not is_sparse(Y)) if network else entries


def names_fitted_rows(Y: Any, layout: Layout, labels: Labels) -> bool:
    """Whether Y and the fit both name their rows. Numbers may be what subsetting has left."""
    sides = as_labelled(Y).arranged(layout.axes).labels[0], labels[0]
    return all(own is not None and not are_whole_numbers(own) for own in sides)


def has_no_fitted_row(Y: Any, layout: Layout, labels: Labels) -> bool:
    """Whether the labels of Y's rows, or without labels their number, show that all are new."""
    if isinstance(Y, Graph) or triplet_parts(Y, layout.shape) is not None:
        return False
    Y = as_labelled(Y).arranged(layout.axes)
    if Y.ndim != 2:
        return False
    own, other_count = Y.labels[0], Y.shape[0] != layout.shape[0]
    if own is None or labels[0] is None:
        return other_count and (own is None or is_numbering(own))
    by_position = not other_count and (is_numbering(own) or is_numbering(labels[0]))
    if by_position and not (own.dtype.kind == labels[0].dtype.kind == "i"):
        return False
    return bool((find(own, labels[0], "The fit") < 0).all())


def read_new(
    Y: Any, layout: Layout, labels: Labels, unstored: str, axis: int
) -> tuple[Entries, bool]:
    """New rows in the columns of the fit, or the reverse; and whether they came in an order."""
    other, shape = 1 - axis, layout.shape
    if isinstance(Y, Graph):
        raise ValueError("Give the new nodes' edges as a table, or as triplets; not as a graph.")
    if (parts := triplet_parts(Y, shape)) is not None:
        parts = list(parts)
        parts[other] = _listed_positions(parts[other], layout, labels, other)
        sizes = (shape[0], None) if axis else (None, shape[1])
        entries = from_triplets(parts, sizes, unstored, False)
        return entries.moved(other, np.arange(shape[other]), shape[other], labels[other]), False
    if isinstance(Y, dict) and not sparse.issparse(Y):
        row = np.full(shape[other], 0 if unstored == "zero" else np.nan, object)
        row[positions_in(list(Y), layout, labels, other)] = list(Y.values())
        Y = pd.Series(row, labels[other])
    if isinstance(Y, pd.Series):
        Y = Y.to_frame() if axis else Y.to_frame().T
    elif np.ndim(Y) == 1:
        lone = (-1, 1) if axis else (1, -1)
        Y = Y.tocoo().reshape(lone) if sparse.issparse(Y) else np.ma.asarray(Y).reshape(lone)
    else:
        Y = as_labelled(Y).arranged(layout.axes)
    return _placed(read_entries(Y, unstored=unstored), layout, labels, other), True

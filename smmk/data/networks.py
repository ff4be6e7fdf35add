"""Undirected networks, in whichever convention they come, as whole symmetric matrices."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from smmk.data.labels import names_of, order_as_rows, same_labels, union_of
from smmk.data.layout import Layout
from smmk.data.structure import FEWEST_EDGES, has_holes, is_symmetric, probe_of
from smmk.runtime.arrays import Array, pieces

_PROBE = 30  # samples that show how the edges are laid out


def _has_value(X: Array) -> Array:
    return (X != 0) & (X == X)


def _are_one_sided(X: Array) -> Array:
    """For each square matrix, whether it has edges, and each on one side of the diagonal only."""
    found, off_diagonal = np.zeros(len(X), bool), ~np.eye(X.shape[1], dtype=bool)
    # One pair of opposite entries, in which both have values, settles most matrices at once.
    (unsettled,) = np.nonzero(~(_has_value(X[:, 0, -1]) & _has_value(X[:, -1, 0])))
    for rows in (unsettled[part] for part in pieces(len(unsettled), X[0].size)):
        edges = _has_value(X[rows]) & off_diagonal
        found[rows] = edges.any(axis=(1, 2)) & ~(edges & edges.swapaxes(1, 2)).any(axis=(1, 2))
    return found


def made_whole(X: Array) -> Array:
    """X, or a copy in which each network that has every edge once, as a triangle does, is whole."""
    if not (one_sided := _are_one_sided(X)).any():
        return X
    whole = X.copy()
    for k in np.flatnonzero(one_sided):
        own, edges = X[k], _has_value(X[k])
        opposite = own.T[edges & ~np.eye(len(own), dtype=bool)]
        if np.isnan(opposite).mean() > 0.5:  # the other side is blank with NaN, or else with zeros
            whole[k] = np.where(np.isnan(own), own.T, own)
        else:
            whole[k] = np.where((own == 0) | edges.T, own.T, own)
    return whole


def _lose_no_direction(one_sided: Array) -> bool:
    """Whether matrices that have each edge once are triangles, rather than directed networks.

    They are if an edge lies on the same side in all, or if each is a well-filled triangle in its
    own order of the nodes.
    """
    ever = _has_value(one_sided).any(axis=0) & ~np.eye(one_sided.shape[1], dtype=bool)
    if not (ever & ever.T).any():
        return True

    def is_triangle(matrix: Array) -> bool:
        edges = _has_value(matrix) & ~np.eye(len(matrix), dtype=bool)
        as_given = not (np.triu(edges).any() and np.tril(edges).any())
        acyclic = connected_components(edges, connection="strong")[0] == len(edges)
        well_filled = edges.sum() >= FEWEST_EDGES
        return bool(well_filled and (as_given or (acyclic and edges.mean() > 0.25)))

    return bool(np.mean(list(map(is_triangle, probe_of(one_sided, _PROBE)))) > 0.5)


def _on_one_set_of_nodes(X: Array, layout: Layout) -> tuple[Array, Layout]:
    """With the same labels in the same order on both sides, if they are the same nodes."""
    rows, columns = layout.rows, layout.columns
    if rows is None or columns is None or same_labels(rows, columns):
        return X, layout
    if (order := order_as_rows(rows, columns)) is not None:
        return X[:, :, order], replace(layout, columns=[columns[k] for k in order], reordered=True)
    nodes, places = union_of([pd.Index(rows), pd.Index(columns)])
    if len(nodes) != len(rows) + 1 or len(rows) < 3:
        return X, layout
    # A list of the pairs i < j lacks the last node as a row, and the first as a column.
    whole = np.full((len(X), len(nodes), len(nodes)), np.nan)
    whole[:, places[0][:, None], places[1]] = X
    return whole, replace(
        layout, shape=whole.shape[1:], rows=names_of(nodes), columns=names_of(nodes)
    )


def _agrees_where_seen(X: Array) -> bool:
    if not has_holes(X):
        return is_symmetric(X)
    seen = ~np.isnan(X)
    both = seen & seen.swapaxes(1, 2)
    return bool(np.triu(both.any(axis=0), 1).any()) and is_symmetric(np.where(both, X, 0))


def as_networks(X: Array, layout: Layout) -> tuple[Array, Layout]:
    """If X holds undirected networks, they are made whole and the layout says so."""
    if layout.shape[0] != layout.shape[1] or layout.shape[0] < 2:
        return X, layout
    whole, of_nodes = _on_one_set_of_nodes(X, layout)
    are_nodes = None in (of_nodes.rows, of_nodes.columns) or same_labels(
        of_nodes.rows, of_nodes.columns
    )
    if are_nodes and len(whole[0]) > 2:
        one_sided = _are_one_sided(whole)
        if one_sided.any() and _lose_no_direction(whole[one_sided]):
            whole = made_whole(whole)
    return (whole, replace(of_nodes, symmetric=True)) if _agrees_where_seen(whole) else (X, layout)

"""R's forms of a binary matrix, and of its covariates, as `ProbabilityMatrix` takes them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.bridge.arguments import labelled, option, vector
from smmk.data.graphs import Graph, graph_of
from smmk.matrix.data.side_covariates import SIDES
from smmk.matrix.state import MatrixState


def _graph(Y: dict[str, Any]) -> Graph:
    """In igraph, types that are TRUE and FALSE, or 0 and 1, declare a graph to have two modes."""
    nodes, edges = pd.Index(option(vector(Y["nodes"]))), Y["edges"]
    types = [None] * len(nodes) if Y["parts"] is None else vector(Y["parts"])
    ends = edges[["from", "to"]].to_numpy(int) - 1
    return graph_of(nodes, ends, edges["weight"], Y["directed"], types, set(types) == {0, 1})


def are_triplets(Y: dict[str, Any] | None) -> bool:
    """A sparse matrix travels as triplets too, but with its shape."""
    return Y is not None and "triplets" in Y and "shape" not in Y


def lists_labels(Y: dict[str, Any] | None) -> bool:
    """Whether the numbers in Y are the user's identifiers, rather than positions."""
    return Y is not None and ("edges" in Y or (are_triplets(Y) and "placed" not in Y))


def keys_at(state: MatrixState, axis: int, positions: Any) -> Any:
    """What picks R's `positions` in the fit: its labels, if they tell its rows apart."""
    positions, labels = np.asarray(positions, int) - 1, state.labels[axis]
    return labels.to_numpy()[positions] if labels is not None and labels.is_unique else positions


def entries(Y: dict[str, Any] | None, fitted: MatrixState | None = None) -> Any:
    """Along the axes that are `placed`, triplets hold positions in the `fitted` matrix."""
    if Y is None:
        return None
    if "edges" in Y:
        return _graph(Y)
    if "values" in Y:
        return labelled(Y["values"], Y)
    table = Y["triplets"]
    if "shape" in Y:
        where = table["row"].astype(int) - 1, table["column"].astype(int) - 1
        stored: Any = sparse.coo_array((table["value"], where), shape=option(Y["shape"]))
        return labelled(stored, Y)
    if fitted is not None:
        for axis in np.flatnonzero(Y["placed"]):
            table[SIDES[axis]] = keys_at(fitted, int(axis), table[SIDES[axis]])
    return table


def side_covariates(given: dict[str, Any] | None) -> Any:
    """Indexed by R's row names, or else as bare columns, which go by position."""
    if given is None:
        return None
    if given["labels"] is None:
        return {name: column.array for name, column in given["table"].items()}
    return given["table"].set_axis(pd.Index(option(vector(given["labels"]))))


def folds(cv: Any) -> Any:
    """A matrix of fold labels is matched by its dimnames."""
    if not isinstance(cv, dict):
        return cv
    unnamed = cv["rows"] is None and cv["columns"] is None
    return cv["values"] if unnamed else labelled(cv["values"], cv).to_pandas()

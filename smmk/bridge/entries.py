"""R's forms of a binary matrix, and of its covariates, as `ProbabilityMatrix` takes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.bridge.arguments import names, option, vector
from smmk.inputs.containers import NamedMatrices
from smmk.inputs.labels import has_numbers
from smmk.inputs.side_covariates import BY_POSITION, SIDES
from smmk.search.state import State


@dataclass(frozen=True)
class _Graph:
    """As much of a networkx graph as is read, so that one rule serves both languages."""

    labels: list
    parts: list  # 0 or 1 in a bipartite graph, or else None
    weighted_edges: list[tuple]
    directed: bool

    def __iter__(self) -> Any:
        return iter(self.labels)

    def is_multigraph(self) -> bool:
        return True

    def is_directed(self) -> bool:
        return self.directed

    def nodes(self, data: str) -> Any:
        return zip(self.labels, self.parts, strict=True)

    def edges(self, data: str, default: float) -> list[tuple]:
        return self.weighted_edges


def _graph(Y: dict[str, Any]) -> _Graph:
    labels, edges = option(vector(Y["nodes"])), Y["edges"]
    parts = [None] * len(labels) if Y["parts"] is None else option(vector(Y["parts"]))
    ends = ([labels[int(k) - 1] for k in edges[end]] for end in ("from", "to"))
    return _Graph(labels, parts, list(zip(*ends, edges["weight"], strict=True)), Y["directed"])


def are_triplets(Y: dict[str, Any] | None) -> bool:
    """A sparse matrix travels as triplets too, but with its shape."""
    return Y is not None and "triplets" in Y and "shape" not in Y


def lists_labels(Y: dict[str, Any] | None) -> bool:
    """Whether the numbers in Y are the user's identifiers, rather than positions."""
    return Y is not None and ("edges" in Y or (are_triplets(Y) and "placed" not in Y))


def keys_at(state: State, axis: int, positions: Any) -> Any:
    """What picks R's `positions` in the fit: numeric labels if it has them, or else positions."""
    positions, labels = np.asarray(positions, int) - 1, state.labels[axis]
    return labels.to_numpy()[positions] if labels is not None and has_numbers(labels) else positions


def entries(Y: dict[str, Any] | None, fitted: State | None = None) -> Any:
    """Along the axes that are `placed`, triplets hold positions in the `fitted` matrix."""
    if Y is None:
        return None
    if "edges" in Y:
        return _graph(Y)
    rows, columns = names(Y.get("rows")), names(Y.get("columns"))
    if "values" in Y:
        return NamedMatrices(Y["values"], rows, columns)
    table = Y["triplets"]
    if "shape" in Y:
        where = table["row"].astype(int) - 1, table["column"].astype(int) - 1
        stored: Any = sparse.coo_array((table["value"], where), shape=option(Y["shape"]))
        return NamedMatrices(stored, rows, columns)
    if fitted is not None:
        for axis in np.flatnonzero(Y["placed"]):
            table[SIDES[axis]] = keys_at(fitted, int(axis), table[SIDES[axis]])
    return table


def side_covariates(given: dict[str, Any] | None) -> pd.DataFrame | None:
    """Indexed by R's row names, which are numbers beside numeric identifiers."""
    if given is None:
        return None
    if given["labels"] is None:
        return given["table"].rename_axis(BY_POSITION)
    return given["table"].set_axis(pd.Index(option(vector(given["labels"]))))


def folds(cv: Any) -> Any:
    """A matrix of fold labels is matched by its dimnames."""
    if not isinstance(cv, dict):
        return cv
    if cv["rows"] is None and cv["columns"] is None:
        return cv["values"]
    return pd.DataFrame(cv["values"], names(cv["rows"]), names(cv["columns"]))

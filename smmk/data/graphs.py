"""Graphs as labelled matrices."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.data.labelled import Labelled
from smmk.runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Graph(Labelled):
    """Its values are sparse, with an entry for each edge. A two-mode graph has one mode a side."""

    undirected: bool
    two_mode: bool
    other_weight: Any = None  # an attribute that may hold the weights, if no edge has a "weight"


def from_networkx(graph: Any) -> Graph:
    nodes = pd.Index(list(graph), tupleize_cols=False)
    position = {node: k for k, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([(position[a], position[b]) for a, b, _ in edges], int).reshape(-1, 2)
    weights = [attributes.get("weight", 1) for _, _, attributes in edges]
    if strange := [weight for weight in weights if not isinstance(weight, (Real, np.bool_))]:
        raise ValueError(f"An edge has the weight {strange[0]!r}, which is not a number.")
    numeric = {key for *_, own in edges for key, value in own.items() if isinstance(value, Real)}
    other_weight = None if "weight" in numeric else min(numeric, key=str, default=None)

    marks = [mark for _, mark in graph.nodes(data="bipartite")]
    declared = any(mark is not None for mark in marks)
    types = marks if declared else [mark for _, mark in graph.nodes(data="type")]
    return graph_of(nodes, ends, weights, graph.is_directed(), types, declared, other_weight)


def graph_of(
    nodes: pd.Index, ends: Array, weights: Any, directed: bool, types: Any, declared: bool,
    other_weight: Any = None,
) -> Graph:  # fmt: skip
    """`ends` has two positions among the `nodes` for each edge.

    The graph has two modes if its nodes are of two `types` and every edge joins one of each. If
    the types are `declared` to be modes, anything else is an error.
    """
    weights, modes = np.asarray(weights, float), _modes(nodes, ends, types, declared)
    if modes is None:
        if not directed:
            mirrored = ends[:, 0] != ends[:, 1]
            ends, weights = (
                np.vstack([ends, ends[mirrored, ::-1]]),
                np.r_[weights, weights[mirrored]],
            )
        labels = nodes, nodes
    else:
        ends = np.where(modes[ends[:, :1]], ends[:, ::-1], ends)
        ends = np.where(modes, modes.cumsum(), (~modes).cumsum())[ends] - 1
        labels = nodes[~modes], nodes[modes]
    values = sparse.coo_array((weights, tuple(ends.T)), shape=(len(labels[0]), len(labels[1])))
    undirected = modes is None and not directed
    return Graph(values, labels, (None, None), undirected, modes is not None, other_weight)


def _modes(nodes: pd.Index, ends: Array, types: Any, declared: bool) -> Array | None:
    """Which nodes are of the second type, and so the columns; or None for a graph of one mode."""
    codes, kinds = pd.factorize(pd.Series(types), sort=True)
    if len(kinds) == 2 and codes.min() >= 0:
        within = codes[ends[:, 0]] == codes[ends[:, 1]]
        if not within.any() and (declared or len(ends)):
            return codes == 1
        if declared:
            a, b = nodes[ends[within.argmax()]].tolist()
            raise ValueError(
                f"The edge from {a!r} to {b!r} lies within one part of a bipartite graph."
            )
    elif declared and (len(kinds) > 2 or codes.min() < 0):
        raise ValueError("In a bipartite graph, every node must be marked as in one of two parts.")
    return None

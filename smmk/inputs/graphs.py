"""A networkx graph as a binary matrix. networkx need not be installed."""

from typing import Any

import numpy as np
import pandas as pd

from smmk.inputs.entries import Entries
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes


def is_graph(Y: Any) -> bool:
    return callable(getattr(type(Y), "is_multigraph", None))


def _parts(graph: Any) -> list[list]:
    """The rows' nodes and the columns', if all have networkx's attribute for a bipartite graph."""
    marks = dict(graph.nodes(data="bipartite"))
    if set(marks.values()) != {0, 1}:
        return []
    return [[node for node, mark in marks.items() if mark == part] for part in (0, 1)]


def is_undirected(Y: Any) -> bool:
    return is_graph(Y) and not Y.is_directed() and not _parts(Y)


def graph_entries(graph: Any, undirected: bool) -> Entries:
    """An edge is a one, and any other pair of different nodes a zero."""
    parts = _parts(graph)
    nodes = parts or [list(graph)] * 2
    shape = len(nodes[0]), len(nodes[1])
    check_bytes(100.0 * shape[0] * shape[1], MAX_DENSE_BYTES, "This graph", "Sample its non-edges.")
    rows, columns = ({node: k for k, node in enumerate(side)} for side in nodes)
    matrix, both_ways = np.zeros(shape), undirected or bool(parts) or not graph.is_directed()
    for a, b, weight in graph.edges(data="weight", default=1):
        if not weight > 0:
            raise ValueError(
                f"The edge from {a!r} to {b!r} has the weight {weight!r}. Every edge counts as a "
                "one, so remove those that are not."
            )
        ends = [(s, t) for s, t in [(a, b), (b, a)][: 1 + both_ways] if s in rows and t in columns]
        if not ends:
            raise ValueError(
                f"The edge from {a!r} to {b!r} lies within one part of a bipartite graph."
            )
        for s, t in ends:
            matrix[rows[s], columns[t]] = 1
    seen = np.ones(shape, bool) if parts else ~np.eye(len(matrix), dtype=bool)
    pairs = np.asfortranarray(np.argwhere(seen), np.uint32)
    return Entries(pairs, matrix[seen], shape, (pd.Index(nodes[0]), pd.Index(nodes[1])))

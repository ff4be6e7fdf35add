"""One binary matrix, from any of the forms that it may come in."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.data.graphs import Graph
from smmk.data.labelled import Labelled, index_of
from smmk.data.labels import is_numbering, keys_of, order_as_rows, same_labels
from smmk.data.pairing import in_sample_order
from smmk.data.reader import read
from smmk.matrix.data.entries import Entries
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, MAX_SIDE, check_bytes

_TRIPLET_COLUMNS = ["row", "column", "value"]
_EACH_ONCE = (
    "Y looks like a network with each edge listed once. Pass symmetric=True if it is undirected, "
    "and otherwise symmetric=False."
)


def read_matrix(Y: Any) -> Any:
    """Y through the reader. The other functions here take it in the form that this returns."""
    Y = read(Y, "Y")
    if sparse.issparse(Y):
        return Y
    if isinstance(Y, dict) and any(np.ndim(own) or isinstance(own, dict) for own in Y.values()):
        return pd.DataFrame(Y)
    if isinstance(Y, list) and any(isinstance(own, (pd.Series, dict)) for own in Y):
        return pd.DataFrame(Y)
    if isinstance(Y, pd.Series) and Y.index.nlevels == 2:
        return Y.rename_axis(_TRIPLET_COLUMNS[:2]).reset_index(name="value")
    return Y


def read_entries(
    Y: Any, shape: tuple[int, int] | None = None, unstored: str = "missing", network: bool = False
) -> Entries:
    """In a `network`, rows and columns are one set of nodes, and (i, j) also stands for (j, i)."""
    if (parts := triplet_parts(Y, shape)) is not None:
        return from_triplets(parts, shape, unstored, network)
    matrix = as_labelled(Y)
    _check_shape(matrix.shape, shape)
    labels = matrix.labels[0], matrix.labels[1]
    if isinstance(matrix, Graph):
        return _from_graph(matrix, network)
    if sparse.issparse(matrix.values):
        stored = matrix.values.tocoo()
        parts = stored.row, stored.col, stored.data
        return replace(from_triplets(parts, matrix.shape, unstored, network), labels=labels)
    return _binary(_from_dense(_numbers(matrix.values), labels))


def read_network(
    Y: Any, shape: tuple[int, int] | None, symmetric: bool | str, unstored: str
) -> tuple[Entries, bool]:
    """The entries for a fit, and whether they are those of an undirected network."""
    entries = read_entries(Y, shape, unstored, symmetric is True)
    if isinstance(Y, Graph):
        return entries, Y.undirected if symmetric == "auto" else bool(symmetric)
    stored = is_sparse(Y) or is_listed(Y)
    if stored and unstored == "missing":
        check_stores_zeros(entries)
    if symmetric == "auto" and stored and unstored == "zero" and entries.looks_like_edge_list():
        raise ValueError(_EACH_ONCE)
    entries = _on_nodes(Y, entries, shape, symmetric, unstored)
    if symmetric == "auto":
        aligned = entries.with_columns_as_rows()
        symmetric = aligned.looks_symmetric() or aligned.is_triangle()
        if not symmetric and aligned.has_each_pair_once():
            raise ValueError(_EACH_ONCE)
    return entries, bool(symmetric)


def _on_nodes(
    Y: Any, entries: Entries, shape: tuple[int, int] | None, symmetric: bool | str, unstored: str
) -> Entries:
    """A network lacks a row for a node that starts no pair, and a column for one that ends none."""
    if shape is not None or (is_listed(Y) and symmetric is True):
        return entries
    if is_listed(Y) and unstored == "zero":
        if not entries.joins_one_set(directed=symmetric is False):
            return entries
        nodes = from_triplets(triplet_parts(Y, shape), shape, unstored, False, one_set=True)
        return nodes.take(np.flatnonzero((np.diff(nodes.pairs)[:, 0] != 0) | (nodes.values == 1)))
    rows, columns = entries.names(0), entries.names(1)
    if symmetric is False or abs(len(rows) - len(columns)) > max(entries.shape) / 2:
        return entries
    if not (rows.is_unique and columns.is_unique) or order_as_rows(rows, columns) is not None:
        return entries
    if same_labels(rows, columns) or not entries.joins_one_set(directed=symmetric is True):
        return entries
    nodes = entries.on_all_nodes()
    return nodes if nodes.is_triangle() or nodes.has_each_pair_once() else entries


def check_stores_zeros(entries: Entries) -> None:
    off_diagonal = entries.values[entries.pairs[:, 0] != entries.pairs[:, 1]]
    if len(off_diagonal) and off_diagonal.all():
        raise ValueError(
            "The stored entries are all ones, and entries that are not stored count as "
            "missing, so there is nothing to tell apart. If they are zeros, "
            "fit with unstored='zero'."
        )


def as_labelled(Y: Any) -> Labelled:
    """A frame's values stay as they are, so that a strange one can be shown with its place."""
    if isinstance(Y, pd.DataFrame):
        dims = tuple(None if axis.name is None else str(axis.name) for axis in Y.axes)
        return Labelled(Y.to_numpy(), (index_of(Y), Y.columns), dims)
    return Labelled.of(Y, "Y")


def _from_dense(matrix: Array, labels: Any) -> Entries:
    seen = ~np.isnan(matrix)
    pairs = np.empty((np.count_nonzero(seen), 2), np.uint32, order="F")
    pairs[:, 0] = np.repeat(np.arange(len(matrix), dtype=np.uint32), seen.sum(axis=1))
    pairs[:, 1] = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.uint32), matrix.shape)[seen]
    return Entries(pairs, matrix[seen], (matrix.shape[0], matrix.shape[1]), labels)


def _from_graph(graph: Graph, undirected: bool) -> Entries:
    """An edge is a one, and any other pair of different nodes a zero."""
    (d1, d2), edges = graph.shape, graph.values
    check_bytes(100.0 * d1 * d2, MAX_DENSE_BYTES, "This graph", "Sample its non-edges.")
    if len(strange := np.flatnonzero(~(edges.data > 0))):
        k, (rows, columns) = strange[0], graph.to_pandas().axes
        raise ValueError(
            f"The edge from {rows.tolist()[edges.row[k]]!r} to {columns.tolist()[edges.col[k]]!r} "
            f"has the weight {edges.data[k]:g}. Every edge counts as a one, so remove those that "
            "are not."
        )
    matrix = np.zeros((d1, d2))
    matrix[edges.row, edges.col] = 1
    if not graph.two_mode:
        matrix = np.maximum(matrix, matrix.T) if undirected else matrix
        np.fill_diagonal(matrix, np.nan)
    return _from_dense(matrix, graph.labels)


def is_sparse(Y: Any) -> bool:
    """R's sparse matrices come with names. A graph says what all its pairs are."""
    return not isinstance(Y, Graph) and sparse.issparse(Y.values if isinstance(Y, Labelled) else Y)


def is_listed(Y: Any) -> bool:
    """Whether Y is triplets, which give the rows and the columns no order."""
    return triplet_parts(Y, (0, 0)) is not None


def in_triplet_order(Y: Any, cv: Any) -> Any:
    """Fold labels for a frame of triplets follow its index."""
    return in_sample_order(index_of(Y), cv=cv)[0] if _is_triplet_frame(Y) else cv


def _is_triplet_frame(Y: Any) -> bool:
    return isinstance(Y, pd.DataFrame) and set(Y.columns) == set(_TRIPLET_COLUMNS)


def _check_shape(found: tuple[int, ...], shape: tuple[int, int] | None) -> None:
    if len(found) != 2 or shape not in (None, found):
        raise ValueError(f"Y must be a matrix{f' of shape {shape}' if shape else ''}; got {found}.")


def triplet_parts(Y: Any, shape: tuple[int, int] | None) -> Any:
    """The rows, columns and values, if Y is in one of the forms of triplets."""
    if _is_triplet_frame(Y):
        return [Y[name] for name in _TRIPLET_COLUMNS]
    if isinstance(Y, tuple) and len(Y) == 3 and all(np.ndim(part) == 1 for part in Y):
        parts: tuple = Y
    elif isinstance(Y, list) and Y and all(isinstance(row, tuple) and len(row) == 3 for row in Y):
        parts = tuple(zip(*Y, strict=True))
    else:
        return None
    if shape is None and all(
        pd.Index(part).dropna().isin([-1, 0, 1, False, True]).all() for part in parts[:2]
    ):
        raise ValueError(
            "Y could be triplets, or a binary matrix made of tuples. Pass shape= with triplets, "
            "or np.array(Y) for a matrix."
        )
    return in_sample_order(None, rows=parts[0], columns=parts[1], values=parts[2])


def _numbers(values: Any) -> Array:
    """Floats, with NaN for missing values and infinity for what is no number."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, _numbers(values.data))
    values = np.asarray(values)
    if values.dtype.kind in "biuf":
        return values.astype(float, copy=False)
    flat = pd.Series(values.ravel(), dtype=object)
    numbers = flat.map(
        lambda v: (
            float(v) if isinstance(v, (int, float, np.integer, np.floating, np.bool_)) else np.inf
        )
    )
    return numbers.mask(flat.isna()).to_numpy(float).reshape(values.shape)


def _binary(entries: Entries) -> Entries:
    values = entries.values
    ones, zeros = values == 1, values == 0
    if np.count_nonzero(ones) + np.count_nonzero(zeros) == len(values):
        return entries

    def place(k: int | np.integer) -> str:
        row, column = (
            int(index) if labels is None else labels.tolist()[index]
            for index, labels in zip(entries.pairs[k], entries.labels, strict=True)
        )
        return f"row {row!r}, column {column!r}"

    strange = ~ones & ~zeros & (values != -1)
    if strange.any():
        k = strange.argmax()
        found = f"the value {values[k]:g}" if np.isfinite(values[k]) else "text or infinity"
        hint = " Pass triplets as a tuple (rows, columns, values)." if entries.shape[1] == 3 else ""
        if (
            np.count_nonzero(strange & (entries.pairs[:, 1] == entries.pairs[k, 1]))
            == entries.shape[0]
        ):
            hint += " If that column names the rows, make it the index."
        raise ValueError(
            f"Y has {found} at {place(k)}; use 0/1, -1/1 or booleans, and NaN for missing.{hint}"
        )
    if zeros.any():
        raise ValueError(
            f"Y has both 0 (at {place(zeros.argmax())}) and -1 (at {place(values.argmin())}). "
            "If one of them means missing, replace it with NaN."
        )
    return replace(entries, values=ones.astype(float))


def from_triplets(
    parts: Any, shape: tuple | None, unstored: str, network: bool, one_set: bool = False
) -> Entries:
    """With `one_set`, the rows and the columns are the same nodes even if it is no `network`."""
    listed = _listed(parts, shape, network or one_set)
    entries = _binary(listed.take(np.flatnonzero(~np.isnan(listed.values))))
    return _with_zeros(entries, listed.pairs, network) if unstored == "zero" else entries


def _listed(parts: Any, shape: tuple | None, one_set: bool) -> Entries:
    """The triplets as they stand, with any values."""
    rows, columns, values = pd.Index(parts[0]), pd.Index(parts[1]), _numbers(parts[2])
    if not len(rows) == len(columns) == len(values):
        raise ValueError(f"Triplets need equal lengths; got {[len(p) for p in parts]}.")
    if pd.isna(rows.to_numpy()).any() or pd.isna(columns.to_numpy()).any():
        raise ValueError("A triplet's row or column is missing.")
    sizes = shape or (None, None)
    if one_set and sizes[0] == sizes[1]:
        codes, nodes, size = _coded(rows.append(columns), sizes[0], "rows")
        pairs, labels, shape = codes.reshape(2, -1).T, (nodes, nodes), (size, size)
    else:
        by_row, row_labels, d1 = _coded(rows, sizes[0], "rows")
        by_column, column_labels, d2 = _coded(columns, sizes[1], "columns")
        pairs, labels = np.column_stack([by_row, by_column]), (row_labels, column_labels)
        shape = d1, d2
    if max(shape) > MAX_SIDE:
        raise ValueError(
            f"Y would have shape {shape}, over the limit of {MAX_SIDE:,} rows or columns."
        )
    return Entries(np.asfortranarray(pairs, np.uint32), values, shape, labels)


def _coded(index: pd.Index, size: int | None, side: str) -> tuple[Array, pd.Index | None, int]:
    """Positions, labels and their number. Whole numbers are positions only in a given `size`."""
    if size is not None and index.dtype.kind in "iuf":
        numbers = index.to_numpy()
        if (numbers < 0).any() or (numbers >= size).any() or (numbers % 1).any():
            raise ValueError(
                f"With shape=, the {side} are positions from 0 to {size - 1}, but they run from "
                f"{numbers.min()} to {numbers.max()}. If they are identifiers, leave shape out."
            )
        return numbers.astype(np.int64), None, size
    codes, labels = pd.factorize(index, sort=True)  # which keeps the order of categories
    if labels.inferred_type not in ("integer", "string"):  # 3 and "3" are one label
        (keys,) = keys_of(labels, distinct=labels[:0] if labels.dtype == object else labels)
        codes, labels = keys.factorize()[0][codes], labels[~keys.duplicated()]
    labels = labels.to_numpy()
    if size not in (None, len(labels)):
        raise ValueError(f"The triplets have {len(labels)} {side}, not {size}.")
    if labels.dtype.kind == "f" and not (labels % 1).any():
        labels = labels.astype(np.int64)
    # The labels 0, 1, 2, ... with no gap say no more than the positions do.
    plain = labels.dtype.kind in "iu" and is_numbering(labels)
    return codes, None if plain else pd.Index(labels).infer_objects(), len(labels)


def _with_zeros(entries: Entries, listed: Array, network: bool) -> Entries:
    d1, d2 = entries.shape
    check_bytes(100.0 * d1 * d2, MAX_DENSE_BYTES, "unstored='zero'", "Sample the zeros.")
    absent = np.ones(entries.shape, bool)
    absent[tuple(listed.T)] = False
    if network and d1 == d2:
        absent = absent & absent.T
    zeros = np.argwhere(absent).astype(np.uint32)
    pairs = np.asfortranarray(np.concatenate([entries.pairs, zeros]))
    values = np.concatenate([entries.values, np.zeros(len(zeros))])
    return replace(entries, pairs=pairs, values=values)

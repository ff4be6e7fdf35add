"""Matrices that recur: copies of one sample, which would leak, or the trials of a design."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from smmk.data.structure import constant_entries, is_symmetric, probe_of
from smmk.runtime.arrays import PIECE, Array, pieces

_OFTEN = 10  # times that a matrix recurs; more than repeated ratings of one subject would give
_FEW_CELLS = 20  # distinct matrices, too few to be a sample of subjects if each recurs often
_FILLED = 0.6  # of the combinations of a setting and a response, which a table of counts lists
_REPEATS_BY_CHANCE = 5  # with as many expected, a survey has none less than one time in a hundred
# A table of counts is laid out as at most this many samples and values. They then share its weight.
_MOST_TRIALS, _MOST_VALUES = 100_000, 3e7

_DIRECTIONS = 6  # on which matrices are compared; a tree is slow to search in many more
_PROBE = 200  # samples that show how far apart different ones are
_NEAR = 0.05  # of the distance to the tenth neighbour; rounding to two digits stays below it


def copies_of(X: Array) -> Array | None:
    """A label that matrices share if they are equal but for rounding; or None if all differ."""
    labels = _equal(X)
    first = np.unique(labels, return_index=True)[1]
    if len(first) > _OFTEN:
        labels = pd.factorize(_near(X, first)[labels])[0]
    return labels if labels.max() + 1 < len(X) else None


def _equal(X: Array) -> Array:
    middle = X[:, X.shape[1] // 2, X.shape[2] // 4]  # off the diagonal, which is often constant
    if len(np.unique(middle)) == len(X):
        return np.arange(len(X))
    return pd.factorize(np.array([hash(matrix.tobytes()) for matrix in X]))[0]


def _near(X: Array, distinct: Array) -> Array:
    """A label for each of the `distinct` matrices, shared by those far closer than any others."""
    probe = X[probe_of(distinct, max(_OFTEN, min(_PROBE, PIECE // X[0].size)))]
    origin, spreads = probe[0].astype(float), probe.std(axis=0, dtype=float).ravel()
    varying = ~constant_entries(probe).ravel()
    # An entry that seldom varies is measured like a typical one of the others.
    spreads[~varying] = np.median(spreads[varying]) if varying.any() else 1.0
    if is_symmetric(probe):  # a network's diagonal is a convention
        spreads[:: X.shape[1] + 1] = np.inf
    directions = (
        np.random.default_rng(0).normal(size=(len(spreads), _DIRECTIONS)) / spreads[:, None]
    )
    parts = pieces(len(X), X[0].size)
    points = np.vstack(
        [(X[rows] - origin).reshape(-1, len(spreads)) @ directions for rows in parts]
    )
    points = points[distinct]
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    usual = np.quantile(tree.query(probe_of(points, _PROBE), [_OFTEN])[0], 0.1)
    # With few entries, different samples come close by chance, and a copy hardly leaks.
    reach = usual * _NEAR ** max(1, _DIRECTIONS / max(varying.sum(), 1))
    distances, neighbours = tree.query(points, [2, 3], distance_upper_bound=reach)
    own, rank = np.nonzero(np.isfinite(distances))
    return _components(own, neighbours[own, rank], len(points))


def _components(first: Array, second: Array, count: int) -> Array:
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def crossed(labels: Array, values: Array) -> Array:
    """A label for each pair, in the order of first appearance."""
    return pd.factorize(labels.astype(np.int64) * len(labels) + pd.factorize(values)[0])[0]


def is_discrete_design(copies: Array, response: Array) -> bool:
    """Whether equal matrices are the trials of a design, rather than copies that would leak.

    They are if they recur often, and are either few or met with different responses.
    """
    distinct = copies.max() + 1
    varies = crossed(copies, response).max() + 1 > distinct
    return bool(distinct * _OFTEN <= len(response) and (varies or distinct < _FEW_CELLS))


def with_copies_together(groups: Array, copies: Array | None, fewest: int) -> Array:
    """Groups that share a copy become one, unless that leaves fewer than the `fewest`."""
    if copies is None:
        return groups
    (shared,) = np.nonzero(np.bincount(copies)[copies] < _OFTEN)  # a blank matrix is no one's
    count = groups.max() + 1
    joined = _components(groups[shared], count + copies[shared], count + len(copies))
    joined = pd.factorize(joined[groups])[0]
    return joined if joined.max() + 1 >= fewest and joined.max() + 1 < count else groups


def trials_of(X: Array, response: Array, covariates: Array, weights: Array) -> Array | None:
    """How many samples each line stands for, if the weights make X a table of counts; else None.

    Such a table has whole numbers, and lists each combination of a setting (a matrix and its
    covariates) and a response once. A survey has that only if it could hardly repeat one.
    """
    if (weights % 1).any() or weights.max() == 1:
        return None
    settings = matrices = _equal(X)
    for column in covariates.T[1:]:
        settings = crossed(settings, column)
    if (
        crossed(settings, response).max() + 1 < len(X)
        or (matrices.max() + 1) * _OFTEN > weights.sum()
    ):
        return None
    sizes, shares = np.bincount(settings), np.bincount(response) / len(X)
    by_chance = sizes @ (sizes - 1) / 2 * (shares @ shares - 1 / len(X))
    if len(X) < _FILLED * len(sizes) * np.count_nonzero(shares) and by_chance < _REPEATS_BY_CHANCE:
        return None
    most = max(min(_MOST_TRIALS, _MOST_VALUES / X[0].size), _OFTEN * len(X))
    return np.ceil(weights / max(weights.sum() / most, 1)).astype(int)

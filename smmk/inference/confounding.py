"""The functions of the covariates that a test adjusts for.

A true null is rejected too often only if X and y share a part that these functions miss. Their
number therefore grows with the sample, and they are fitted to X alone, never to y.
"""

import numpy as np
from scipy.stats import rankdata
from sklearn.preprocessing import SplineTransformer
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.extmath import randomized_svd

from smmk.data.covariates import whitened
from smmk.data.structure import constant_entries
from smmk.runtime.arrays import TINY, Array, pieces

_UNITS_A_COLUMN = 10  # with fewer, the adjustment costs too much power
_DIRECTIONS = 3  # of X, in which thresholds and interactions are looked for
_LEAST_LEAF = 5  # samples
_STEP_GAIN = 12  # times the variance of one sample; the best split of noise seldom gains as much


def adjusting_columns(covariates: Array, X: Array, n_units: int) -> Array:
    """Whitened columns, ones first, that span the covariates, their curves and their steps."""
    linear, given = whitened(covariates)[0], covariates[:, 1:]
    room = n_units // _UNITS_A_COLUMN - linear.shape[1]
    if room < 1 or linear.shape[1] == 1:
        return linear
    most = round(n_units ** (1 / 3))
    curved = [column for column in given.T if len(np.unique(column)) > 2]
    each = min(most, room // (len(curved) + 1))
    curves = [_spline(column, each) for column in curved if each]
    smooth = whitened(np.hstack([covariates, *curves]))[0]
    room -= smooth.shape[1] - linear.shape[1]
    return _with_steps(smooth, given, _scores(smooth, X), min(most, room))


def _spline(column: Array, count: int) -> Array:
    """With the straight line, these add `count` dimensions."""
    knots = np.unique(np.quantile(column, np.linspace(0, 1, count + 1)))
    return SplineTransformer(degree=2, knots=knots[:, None]).fit_transform(column[:, None])


def _scores(columns: Array, X: Array) -> Array:
    """(n, a few): X in the directions in which it depends most on these whitened columns."""
    parts = pieces(len(X), X[0].size)

    def centred(rows: slice) -> Array:
        return (X[rows] - mean).reshape(-1, mean.size)

    mean = X.mean(axis=0, dtype=float)
    spreads = np.sqrt(sum((centred(rows) ** 2).sum(axis=0) for rows in parts))
    spreads[constant_entries(X).ravel()] = np.inf
    slopes = sum(columns[rows].T @ centred(rows) for rows in parts) / spreads
    directions = randomized_svd(slopes, _DIRECTIONS, random_state=0)[2] / spreads
    return np.vstack([centred(rows) @ directions.T for rows in parts])


def _with_steps(columns: Array, covariates: Array, scores: Array, most: int) -> Array:
    """The nodes of a regression tree join the columns, if they explain more than those do."""
    # The tree compares single-precision numbers, which ranks survive in any units.
    ranks = rankdata(covariates, "dense", axis=0)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=most + 1, min_samples_leaf=_LEAST_LEAF, random_state=0
    )
    nodes = tree.fit(ranks, scores).decision_path(ranks).toarray()
    for node in nodes.T[1:]:
        rest, step = (own - columns @ (columns.T @ own) / len(own) for own in (scores, node))
        gains = (step @ rest) ** 2 / (step @ step + 1e-6) / (rest.var(axis=0) + TINY)
        if gains.max() > _STEP_GAIN:
            columns = np.column_stack([columns, step / step.std()])
    return columns

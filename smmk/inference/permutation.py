"""Permutation tests of association between X and y, given the covariates.

Their statistics are score statistics: the size of the loss's gradient in B at B = 0. They need
no tuning, which would have seen the labels and so would have to be redone for every permutation.
"""

import warnings
from functools import partial

import numpy as np

from smmk.fitted.state import SampleState
from smmk.inference.resampling import AdjustedTable, Exchange
from smmk.inference.results import PermutationTest
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.kernels.table import KernelTables
from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted

_BATCH_VALUES, _BATCH = 2e6, 50  # the most score statistics, and resamples, handled at a time
_FEW_GROUPS = 7  # so few have too few arrangements for a p-value of 0.01
_TIES = 1e-6


def _sizes(
    exchange: Exchange, features: AdjustedTable, shape: tuple[int, int] | None, indices: range
) -> tuple[Array, ...]:
    """For each resample: statistics of all of X; and for entries, of each row and column."""
    stop_if_interrupted()
    pulls, variances, steady = exchange.pulls(features, indices)
    total = steady.sum(axis=2) + TINY
    dense = ((pulls**2).sum(axis=2) / total).sum(axis=1)
    if shape is None:
        return (dense[:, None],)
    matrices = pulls.reshape(*pulls.shape[:2], *shape)
    low_rank = (np.linalg.norm(matrices, 2, axis=(2, 3)) ** 2 / total).sum(axis=1)
    squares = (pulls**2 / (variances + TINY)).sum(axis=1).reshape(-1, *shape)
    sparse = (pulls**2 / (steady + TINY)).sum(axis=1).max(axis=1)
    overall, largest = np.column_stack([dense, low_rank, sparse]), squares.max(axis=(1, 2))
    return overall, squares.sum(axis=2), squares.sum(axis=1), largest[:, None], squares[:1]


def _standardised(table: Array) -> Array:
    """This treats the observed row like any other, which keeps the tests valid."""
    spread = table.std(axis=0) + 1e-9 * table.mean(axis=0) + TINY
    return (table - table.mean(axis=0)) / spread


def _adjusted(observed: Array, largest: Array) -> Array:
    """The share of resamples, the observed one included, whose largest statistic is as large."""
    return (len(largest) - np.searchsorted(np.sort(largest), observed - _TIES)) / len(largest)


def permutation_test(
    sample: Sample, groups: Array | None, state: SampleState, kernels: list[MatrixKernel | None],
    n_permutations: int, seed: int,
) -> PermutationTest:  # fmt: skip
    exchange, X = Exchange(sample, groups, state.missing > 0, seed), sample.inputs
    if groups is not None and groups.max() + 1 <= _FEW_GROUPS:
        warnings.warn(
            f"{groups.max() + 1} groups can be rearranged in so few ways that the p-values will be "
            "large whatever the signal. If the groups are sites, pass them as a covariate instead.",
            stacklevel=3,
        )

    def run(
        table: Array, shape: tuple[int, int] | None, varies: Array | bool = True
    ) -> list[Array]:
        step = int(np.clip(_BATCH_VALUES / (table.shape[1] * sample.n_outputs), 1, _BATCH))
        every = range(n_permutations + 1)
        job = partial(_sizes, exchange, exchange.features(table, varies), shape)
        found = in_threads(job, [every[k : k + step] for k in every[::step]], worth_it=True)
        if shape is None:
            return [np.vstack([parts[0] for parts in found])]
        return [*(np.vstack([parts[k] for parts in found]) for k in range(4)), found[0][4][0]]

    flat, varies = X.reshape(len(X), -1), ~state.constant.ravel()
    linear, rows, columns, largest, entries = run(flat, X.shape[1:], varies)
    overall = [
        linear if kernel is None else run(KernelTables().of(X, kernel, seed).table, None)[0]
        for kernel in kernels
    ]
    combined = _standardised(np.hstack(overall)).max(axis=1)

    def of_sides(sums: Array) -> Array:
        table = _standardised(sums)
        return np.where(sums.any(axis=0), _adjusted(table[0], table.max(axis=1)), 1.0)

    return PermutationTest(
        float(_adjusted(combined[0], combined)),
        float(combined[0]),
        n_permutations,
        combined[1:],
        of_sides(rows),
        of_sides(columns),
        _adjusted(entries, largest[:, 0]),
    )

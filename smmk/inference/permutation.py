"""A permutation test of "X adds nothing to the covariates".

Its statistics are score statistics: the size of the loss's gradient in B at B = 0. They need
no tuning, which would have seen the labels and so would have to be redone for every permutation.
The covariates are regressed out of both X and y, and y's residuals are permuted (Freedman-Lane).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from smmk.fitting.alternating import SolverSettings
from smmk.fitting.coordinates import whitened
from smmk.fitting.design_cache import design_cache
from smmk.fitting.designs.base import Fit
from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.setting import Setting
from smmk.fitting.spaces import MatrixSpace
from smmk.fitting.training import plain_task
from smmk.inference.results import PermutationTest
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted

_BATCH = 50


@dataclass(frozen=True)
class _Adjustment:
    """Removes the covariates from columns, in the geometry of the sample weights."""

    roots: Array
    basis: Array

    @classmethod
    def of(cls, sample: Sample) -> "_Adjustment":
        columns = whitened(sample.covariates)[0]
        if len(sample) >= 20 * columns.shape[1]:  # squares guard against curved confounding
            centred = sample.covariates[:, 1:] - sample.covariates[:, 1:].mean(axis=0)
            columns = whitened(np.hstack([columns, centred**2]))[0]
        roots = np.sqrt(sample.sample_weight)[:, None]
        return cls(roots, np.linalg.qr(roots * columns)[0])

    def project(self, columns: Array) -> Array:
        return columns - self.basis @ (self.basis.T @ columns)

    def features(self, table: Array) -> Array:
        table = self.roots * table
        residuals = self.project(table)
        if self.basis.shape[1] > 1 and table.shape[1] >= 10:
            # Equal lengths keep a covariate that sets X's spread from passing for signal.
            lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
            lengths = np.maximum(lengths, 1e-6 * lengths.max() + TINY)
            evened = replace(self, basis=np.linalg.qr(self.basis / lengths)[0])
            residuals = self.project(evened.project(table / lengths))
        return residuals


def _kernel_features(
    space: MatrixSpace, sample: Sample, kernel: MatrixKernel, solving: SolverSettings
) -> Array:
    setting = Setting(space.full_rank(kernel), "logistic", kernel=kernel)
    space.check(setting)
    design = design_cache(space, sample.inputs, sample.covariates, kernel, solving).design(setting)
    task = plain_task(sample.outputs()[0], 1.0, "logistic")
    (step,) = design.steps(0, [Fit(task, design.start(task, None), np.empty(0), np.empty(0))])
    assert step is not None
    return step.features.table


def _shuffler(groups: Array | None, seed: int) -> Callable[[Array, int], Array]:
    def shuffled(residuals: Array, index: int) -> Array:
        rng = np.random.default_rng([seed, index])
        if groups is None:
            return rng.permutation(residuals)
        # Groups of unequal size cannot trade places, so each flips its sign instead.
        return residuals * rng.choice([-1.0, 1.0], groups.max() + 1)[groups, None]

    return lambda residuals, index: shuffled(residuals, index) if index else residuals


def permutation_test(
    space: MatrixSpace, sample: Sample, groups: Array | None,
    kernels: list[MatrixKernel | None], n_permutations: int, solving: SolverSettings,
) -> PermutationTest:  # fmt: skip
    adjustment = _Adjustment.of(sample)
    residuals = adjustment.project(adjustment.roots * sample.targets)
    shuffled = _shuffler(groups, solving.seed)

    def statistics(features: Array, linear: bool, indices: range) -> Array:
        stop_if_interrupted()
        columns = adjustment.project(np.hstack([shuffled(residuals, k) for k in indices]))
        pulls = (columns / (np.linalg.norm(columns, axis=0) + TINY)).T @ features
        sizes = [(pulls**2).sum(axis=1)]
        if linear:  # for a signal of low rank, and for a sparse one
            sizes += [np.linalg.norm(pulls.reshape(-1, *space.shape), 2, axis=(1, 2)) ** 2]
            sizes += [(pulls**2 / ((features**2).sum(axis=0) + TINY)).max(axis=1)]
        return np.column_stack(sizes).reshape(len(indices), sample.n_outputs, -1).sum(axis=1)

    batches = [
        range(k, min(k + _BATCH, n_permutations + 1)) for k in range(0, n_permutations + 1, _BATCH)
    ]
    found = []
    for kernel in kernels:
        flat = sample.inputs.reshape(len(sample), -1)
        table = (
            np.subtract(flat, flat[0], dtype=float)
            if kernel is None
            else _kernel_features(space, sample, kernel, solving)
        )
        job = partial(statistics, adjustment.features(table), kernel is None)
        found.append(np.vstack(in_threads(job, batches, worth_it=True)))
    # Standardising treats the observed row like any other, which keeps the test valid.
    table = np.hstack(found)
    combined = (
        (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-9 * table.mean(axis=0) + TINY)
    ).max(axis=1)
    p_value = float(np.mean(combined >= combined[0] - 1e-6))
    return PermutationTest(p_value, float(combined[0]), n_permutations, combined[1:])

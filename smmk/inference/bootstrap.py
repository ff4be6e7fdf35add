"""Refits on resamples, with the chosen settings and link held fixed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smmk.data.covariates import whitened
from smmk.fit.workload import FoldCache, Workload
from smmk.fitted.model import Model, raw_scores
from smmk.fitted.state import SampleState
from smmk.inference.clustering import likeness, some_entries
from smmk.inference.results import Bootstrap
from smmk.kernels.table import KernelTables
from smmk.response.sample import Sample
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs
from smmk.select.candidates import Candidate

_VALIDATED = 2.0  # standard errors by which a refit must predict the samples that it left out
_PROBE = 16  # samples on which a kernel refit has its parts swapped


@dataclass(frozen=True, eq=False)
class Resampling:
    state: SampleState
    data: Workload
    units: Array  # samples with one label are drawn together
    strata: Array  # of the units

    @cached_property
    def alike(self) -> float:
        """The correlation within a unit of products of X and y, if the two are unrelated."""
        sample = self.data.sample
        return likeness(sample.targets, self.units) * likeness(
            some_entries(sample.inputs), self.units
        )


def _draw(work: Resampling, index: int) -> Array:
    """How often each sample is drawn. Drawing within strata keeps every class present."""
    rng = np.random.default_rng([work.data.solving.seed, index])
    counts = np.zeros(len(work.strata))
    for stratum in np.unique(work.strata):
        (units,) = np.nonzero(work.strata == stratum)
        counts[units] = rng.multinomial(len(units), np.full(len(units), 1 / len(units)))
    return counts[work.units]


def _refit(data: Workload, models: list[Model]) -> list[Model]:
    """The models of one search, again on other data."""
    ladder, fits, data = models[0].ladder, [], replace(data, tables=KernelTables())
    levels = np.empty(0) if ladder is None else ladder.levels
    for base in models[0].base_models:
        fits.append(Candidate.of(base).fitter.refit(FoldCache(data, None, levels), base.path))
    refitted = []
    for k, model in enumerate(models):
        again = replace(model, base_models=[fit[k] for fit in fits], effects=None)
        if model.effects is not None:  # they move as much as the base models' own do
            before, after = (m.total([b.free[:, 0] for b in m.base_models]) for m in (model, again))
            again = replace(again, effects=model.effects + after - before)
        refitted.append(again)
    return refitted


def _refit_on_draw(work: Resampling, counts: Array) -> list[Model]:
    sample, models = work.data.sample, work.state.models
    drawn = replace(
        sample, sample_weight=sample.sample_weight * counts, weights=sample.weights * counts
    )
    drawn = drawn.take(np.flatnonzero(counts))
    if len(work.state.validations) < 2:
        return _refit(replace(work.data, sample=drawn), models)
    pairs = zip(drawn.outputs(), models, strict=True)  # each class had a search of its own
    return [_refit(replace(work.data, sample=part), [model])[0] for part, model in pairs]


def _predicts(models: list[Model], sample: Sample, units: Array, alike: float) -> Array:
    """For each output, whether X's part of the score goes with y beyond the covariates."""
    if len(sample) == 0:
        return np.zeros(len(models), bool)
    scores = raw_scores(models, sample.inputs, np.zeros_like(sample.covariates), sample.holes)
    own = [s[:, model.main_score] for model, s in zip(models, scores, strict=True)]
    roots, free = np.sqrt(sample.sample_weight)[:, None], whitened(sample.covariates)[0]
    both = roots * np.column_stack([*own, sample.targets])
    residuals = both - roots * free @ np.linalg.lstsq(roots * free, both)[0]
    residuals *= residuals.std(axis=0) > 1e-9 * np.abs(both).max(axis=0)  # or it is rounding
    products = np.multiply(*np.hsplit(residuals, 2))
    # Few units show their spread badly, so it is at least what the likeness within them implies.
    units = np.unique(units, return_inverse=True)[1]
    sizes, centred = np.bincount(units), products - products.mean(axis=0)
    by_unit = np.array([np.bincount(units, column) for column in centred.T])
    between = (by_unit**2).sum(axis=1) * len(sizes) / max(len(sizes) - 1, 1)
    implied = (1 + (sizes[units] - 1) * alike) @ products**2
    return products.sum(axis=0) > _VALIDATED * np.sqrt(np.maximum(between, implied))


def _resample(work: Resampling, index: int) -> tuple[Array, Array, Array]:
    """Whether each output's refit predicts, and its importances of the rows and the columns."""
    state, sample, counts = work.state, work.data.sample, _draw(work, index)
    models, left_out = _refit_on_draw(work, counts), np.flatnonzero(counts == 0)
    refitted = replace(state, models=models).measured(sample, _PROBE)
    predicts = _predicts(models, sample.take(left_out), work.units[left_out], work.alike)
    return predicts, refitted.importances(0), refitted.importances(1)


def _resamples(work: Resampling, indices: range) -> list[tuple[Array, Array, Array]]:
    return [_resample(work, index) for index in indices]


def bootstrap(work: Resampling, n_resamples: int, jobs: Jobs) -> Bootstrap:
    batches = [(range(k, min(k + 5, n_resamples)),) for k in range(0, n_resamples, 5)]
    results = [result for batch in jobs.map(_resamples, batches) for result in batch]
    predicts, *sides = map(np.array, zip(*results, strict=True))
    models, frequencies, ranges = work.state.models, [], []
    output = 0 if len(models) == 1 else slice(None)
    for shares in sides:
        bars = [[0 if m.base_models[0].setting.support else 1 / shares.shape[2]] for m in models]
        selected = (shares > (1 - 1e-9) * np.array(bars)) & predicts[:, :, None]
        frequencies.append(selected.mean(axis=0)[output])
        ranges.append(np.quantile(shares, [0.025, 0.975], axis=0)[:, output])
    return Bootstrap(n_resamples, frequencies[0], frequencies[1], ranges[0], ranges[1])

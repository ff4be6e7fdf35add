"""Refits on resamples, with the chosen settings and link held fixed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtri

from smmk.candidates import kind_named
from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting.kernel_table import KernelTables
from smmk.inference.results import Bootstrap
from smmk.reporting.coefficients import importances, main_coefficients
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.jobs import Jobs
from smmk.search.model import Model, scores_of
from smmk.search.state import State


@dataclass(frozen=True, eq=False)
class Resampling:
    state: State
    data: Workload
    units: Array  # samples with one label are drawn together
    strata: Array  # of the units
    new: tuple[Array, Array]  # the matrices and covariates to predict


def _draw(work: Resampling, index: int) -> Array:
    """How often each sample is drawn. Drawing within strata keeps every class present."""
    rng = np.random.default_rng([work.data.solving.seed, index])
    counts = np.zeros(len(work.strata))
    for stratum in np.unique(work.strata):
        (base_models,) = np.nonzero(work.strata == stratum)
        counts[base_models] = rng.multinomial(
            len(base_models), np.full(len(base_models), 1 / len(base_models))
        )
    return counts[work.units]


def _refit(data: Workload, models: list[Model]) -> list[Model]:
    """The models of one search, again on other data."""
    ladder, fits, data = models[0].ladder, [], replace(data, tables=KernelTables())
    levels = np.empty(0) if ladder is None else ladder.levels
    for base in models[0].base_models:
        candidate = kind_named(base.kind)(base.setting)
        fits.append(candidate.refit(FoldCache(data, None, base.setting.kernel, levels), base.path))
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


def _measure(work: Resampling, models: list[Model]) -> dict[str, Array]:
    state = work.state
    measures = {"prediction": state.respond(scores_of(models, *work.new))}
    for axis, name in enumerate(("row", "column")):
        length = state.layout.shape[axis]
        shares = importances(replace(state, models=models, contributions=None, probe=None), axis)
        bars = [[1e-20 if model.base_models[0].setting.support else 1 / length] for model in models]
        measures[name] = shares >= bars
    if all(model.linear for model in models):
        coef = np.stack([main_coefficients(model) for model in models])
        measures["coef"] = coef / (np.linalg.norm(coef, axis=(1, 2), keepdims=True) + TINY)
    return measures


def _resample(work: Resampling, indices: range) -> list[dict[str, Array]]:
    return [_measure(work, _refit_on_draw(work, _draw(work, index))) for index in indices]


def bootstrap(work: Resampling, n_resamples: int, level: float, jobs: Jobs) -> Bootstrap:
    """Intervals are the estimate ± a normal quantile times the resamples' standard deviation."""
    batches = [(range(k, min(k + 5, n_resamples)),) for k in range(0, n_resamples, 5)]
    results = [result for batch in jobs.map(_resample, batches) for result in batch]
    draws = {name: np.stack([result[name] for result in results]) for name in results[0]}
    own, state = _measure(work, work.state.models), work.state
    z = ndtri((1 + level) / 2)

    def interval(estimate: Array, resampled: Array) -> list[Array]:
        reach = z * resampled.std(axis=0, ddof=1)
        return [estimate, estimate - reach, estimate + reach]

    if state.classes is not None and state.models[0].ladder is not None:
        ends = interval(logit(own["prediction"]), logit(draws["prediction"]))[1:]
        predictions = [own["prediction"], *map(expit, ends)]
    else:
        predictions = interval(own["prediction"], draws["prediction"])
    per_model = [*(interval(own["coef"], draws["coef"]) if "coef" in own else [None] * 3)]
    per_model += [draws["row"].mean(axis=0), draws["column"].mean(axis=0)]
    if len(state.models) == 1:
        predictions = [values[:, 0] for values in predictions]
        per_model = [None if values is None else values[0] for values in per_model]
    parts: list = [*predictions, *per_model]
    return Bootstrap(level, n_resamples, *parts)

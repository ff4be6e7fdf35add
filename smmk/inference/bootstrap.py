"""Refits on resamples, with the chosen settings and link held fixed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtri

from smmk.alternating import Controls
from smmk.arrays import Array
from smmk.designs.spaces import MatrixSpace
from smmk.inference.results import Bootstrap
from smmk.jobs import Jobs
from smmk.model import Model
from smmk.sample import Sample
from smmk.state import State, importance, main_coefficients
from smmk.training import Trainer


@dataclass(frozen=True, eq=False)
class Resampling:
    state: State
    space: MatrixSpace
    controls: Controls
    samples: list[Sample]
    units: Array  # samples with one label are drawn together
    strata: Array  # of the units
    new: tuple[Array, Array]  # the matrices and covariates to predict


def _draw(work: Resampling, index: int) -> Array:
    """How often each sample is drawn. Drawing within strata keeps every class present."""
    rng = np.random.default_rng([work.controls.seed, index])
    counts = np.zeros(len(work.strata))
    for stratum in np.unique(work.strata):
        (members,) = np.nonzero(work.strata == stratum)
        counts[members] = rng.multinomial(len(members), np.full(len(members), 1 / len(members)))
    return counts[work.units]


def _refit(work: Resampling, model: Model, sample: Sample, counts: Array) -> Model:
    drawn = replace(sample, mass=sample.mass * counts, weights=sample.weights * counts)
    drawn = drawn.take(np.flatnonzero(counts))
    levels = np.empty(0) if model.ladder is None else model.ladder.levels
    members = [
        Trainer(work.space, drawn, m.setting.kernel, work.controls).fit(m.setting, m.path, levels)
        for m in model.members
    ]
    return replace(model, members=members)


def _measure(work: Resampling, models: list[Model]) -> dict[str, Array]:
    state = work.state
    measures = {"prediction": state.combine([model.predict(*work.new) for model in models])}
    for axis, name in enumerate(("row", "column")):
        length = state.layout.shape[axis]
        shares = np.stack([importance(model, axis, length) for model in models])
        bars = [[1e-20 if model.members[0].setting.support else 1 / length] for model in models]
        measures[name] = shares >= bars
    if all(model.linear for model in models):
        coef = np.stack([main_coefficients(model) for model in models])
        measures["coef"] = coef / (np.linalg.norm(coef, axis=(1, 2), keepdims=True) + 1e-300)
    return measures


def _resample(work: Resampling, indices: range) -> list[dict[str, Array]]:
    results = []
    for index in indices:
        counts, pairs = _draw(work, index), zip(work.state.models, work.samples, strict=True)
        results.append(
            _measure(work, [_refit(work, model, sample, counts) for model, sample in pairs])
        )
    return results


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
    if len(state.fits) == 1:
        predictions = [values[:, 0] for values in predictions]
        per_model = [None if values is None else values[0] for values in per_model]
    parts: list = [*predictions, *per_model]
    return Bootstrap(level, n_resamples, *parts)

"""The outer cross-validation: the whole fit again without each fold, and how it then did."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from smmk.data.labels import natural_order
from smmk.inference.results import CrossValidation
from smmk.response.base import Predictions, Response
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs

_BLOCKS = 20  # of the jackknife


class Study:
    """Data, and a way to fit them. Its lines are samples, or the entries of one matrix."""

    response: Response
    y: Array  # of each line, as `Response.observed` gives it
    weights: Array
    units: Array  # the lines of one unit are not independent
    has_covariates: bool = False

    def predict(self, fold: tuple, blind: bool) -> tuple[Array, Array]:
        """The held-out predictions, and the mean of the training ones. `blind` hides X."""
        raise NotImplementedError

    def describe(self, held: Array, folds: pd.Index) -> pd.DataFrame:
        """The columns that name these lines and their folds, indexed by their places in y."""
        raise NotImplementedError

    def in_order(self, held: Array, predicted: Array) -> tuple[Array, Array]:
        """`CrossValidation.observed` and `predicted`."""
        raise NotImplementedError


def _predict(study: Study, fold: tuple, blind: bool) -> tuple[Array, Array]:
    return study.predict(fold, blind)


def cross_validation(
    study: Study, folds: Sequence[tuple], names: pd.Index, n_jobs: int | None, verbose: int | None,
    are_units: bool = False,
) -> CrossValidation:  # fmt: skip
    """Each fold starts with its training and held-out lines. They `are_units` too if they may
    differ as wholes, as sites do."""
    blinds = [False, True] if study.has_covariates else [False]
    with Jobs(study, n_jobs, verbose, "Nested cross-validation") as jobs:
        results = jobs.map(_predict, [(fold, blind) for blind in blinds for fold in folds])
    response, held = study.response, np.concatenate([own[1] for own in folds])
    fold = np.repeat(np.arange(len(folds)), [len(own[1]) for own in folds])
    models = []
    for first in range(0, len(results), len(folds)):
        parts, base_rates = zip(*results[first : first + len(folds)], strict=True)
        found = Predictions(study.y[held], np.vstack(parts), np.vstack(parts), study.weights[held])
        ranked = response.levelled(found, np.array(base_rates)[fold], fold)
        models.append(replace(found, ranked=ranked))

    own = replace(models[0], ranked=models[0].predicted)
    by_fold = pd.DataFrame(
        [response.measures(own.take(fold == k)) for k in range(len(names))], names
    )
    labels = [""] if response.outputs is None else [f" {label}" for label in response.outputs]
    lines = study.describe(held, names[fold])
    lines[[f"predicted{label}" for label in labels]] = own.predicted
    observed, predicted = study.in_order(held, own.predicted)
    return CrossValidation(
        _pooled(response, models, [study.units[held], fold][: 1 + are_units]),
        observed,
        predicted[:, 0] if predicted.shape[1] == 1 else predicted,
        by_fold if isinstance(names, pd.RangeIndex) else by_fold.iloc[natural_order(names)],
        lines.sort_index(kind="stable").reset_index(drop=True),
    )


def _pooled(response: Response, models: list[Predictions], units: list[Array]) -> pd.DataFrame:
    """The measures of the model, and of any second one that has the covariates alone.

    Standard errors come from leaving out blocks of units in turn (the jackknife). A few folds may
    agree by chance, so of two kinds of unit, the larger error counts.
    """

    def measures(chosen: Array) -> pd.Series:
        own, *others = (pd.Series(response.measures(model.take(chosen))) for model in models)
        found = {"estimate": own}
        for other in others:
            signs = own.index.map(response.better).to_numpy(float)
            found |= {"covariates alone": other, "gain": signs * (own - other)}
        return pd.concat(found)

    whole = measures(np.ones(len(units[0]), bool))
    jackknives = [_jackknife(measures, own) for own in units]
    errors, reaches = (
        pd.concat(parts, axis=1).max(axis=1) for parts in zip(*jackknives, strict=True)
    )
    table = pd.DataFrame({"estimate": whole["estimate"], "std. error": errors["estimate"]})
    if len(models) == 1:
        return table
    gain, reach = whole["gain"], reaches["gain"]
    columns = {"covariates alone": whole["covariates alone"], "gain": gain}
    return table.assign(**columns, **{"gain low": gain - reach, "gain high": gain + reach})


def _jackknife(measures: Callable[[Array], pd.Series], units: Array) -> tuple[pd.Series, pd.Series]:
    """The measures' standard errors, and half the width of their 95% intervals."""
    units = pd.factorize(units)[0]
    blocks = np.random.default_rng(0).permutation(units.max() + 1)[units] % _BLOCKS
    count = blocks.max() + 1
    if count == 1:
        return measures(blocks == 0) * np.nan, measures(blocks == 0) * np.nan
    replicates = pd.DataFrame([measures(blocks != k) for k in range(count)])
    errors = replicates.std(ddof=0) * np.sqrt(count - 1)
    return errors, stdtrit(count - 1, 0.975) * errors

"""Which scale X gets: a quick ridge regression on each says which one predicts best."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from smmk.data.covariates import whitened
from smmk.data.structure import probe_of
from smmk.prepare.scales import Logarithms, NormalScores, Scale, misfits
from smmk.prepare.variables import Variables
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted
from smmk.select.constants import DEFAULT_FOLDS, RIDGES, SCALE_ERRORS, SCALE_GAIN, SCALE_SAMPLES


def chosen_scale(
    sample: Sample, distinct: Array, symmetric: bool, folds: Callable[[], list[Fold]]
) -> Scale | None:
    """None if X, which may have holes, is as good as it is. `distinct` is X without its copies."""
    variables = Variables.of(distinct, symmetric)
    misfit = misfits(distinct, variables)
    if not len(mapped := np.flatnonzero(misfit)):
        return None
    scales = [kind.of(distinct, variables, mapped) for kind in (Logarithms, NormalScores)]
    rows = probe_of(np.arange(len(sample)), SCALE_SAMPLES)
    pairs = [
        [np.flatnonzero(np.isin(rows, part)) for part in fold] for fold in folds()[:DEFAULT_FOLDS]
    ]
    some = sample.take(rows)

    def errors(scale: Scale | None) -> Array:
        own = some if scale is None else replace(some, inputs=scale.apply(some.inputs))
        return _ridge_errors(own, [pair for pair in pairs if all(map(len, pair))])

    given, logs, scores = in_threads(errors, [None, *scales], worth_it=True)
    # Logarithms are easier to read, so they win a tie.
    scale, mapped_errors = (scales[1], scores) if _beats(scores, logs, 1) else (scales[0], logs)
    # The further X is from normal, the less evidence it takes to change it.
    needed = SCALE_ERRORS * max(1 - 2 * misfit.mean(), 0)
    return scale if _beats(mapped_errors, given, needed) else None


def _beats(errors: Array, others: Array, standard_errors: float) -> bool:
    gains = others - errors
    return bool(gains.sum() > standard_errors * gains.std() * np.sqrt(len(gains)) + TINY)


def _ridge_errors(sample: Sample, folds: list[list[Array]]) -> Array:
    """Each sample's weighted held-out squared error, beyond the covariates, for the best ridge."""
    free, weights = whitened(sample.covariates)[0], sample.weights / sample.weights.mean()
    targets = sample.targets - free @ np.linalg.lstsq(free, sample.targets)[0]
    candidates = []
    for gram in _grams(sample.inputs, free):
        predicted = np.zeros((len(RIDGES), *targets.shape))
        for train, test in folds:
            stop_if_interrupted()
            among, across = gram[np.ix_(train, train)], gram[np.ix_(test, train)]
            for own, ridge in zip(predicted, RIDGES, strict=True):
                factor = cho_factor(among + ridge * np.eye(len(train)), check_finite=False)
                own[test] = across @ cho_solve(factor, targets[train], check_finite=False)
        candidates += list(predicted)

    def errors(predicted: Array) -> Array:
        slope = max(float(np.vdot(predicted, targets)), 0) / (np.vdot(predicted, predicted) + TINY)
        return weights * ((targets - slope * predicted) ** 2).sum(axis=1)

    return min(map(errors, candidates), key=np.sum)


def _grams(X: Array, free: Array) -> list[Array]:
    """Of the centred entries, and the rows' and columns' means; as they are, and standardised."""
    known, grams = np.ma.masked_invalid(X.astype(float)), []
    known -= known.mean(axis=0)
    for table in (known.reshape(len(X), -1), known.mean(axis=2), known.mean(axis=1)):
        table = table.filled(0)
        table = table - free @ (free.T @ table / len(free))
        spreads = np.linalg.norm(table, axis=0)
        standardised = table / np.where(spreads > 1e-12 * spreads.max(), spreads, np.inf)
        grams += [own @ own.T for own in (table, standardised)]
    return [gram / (gram.diagonal().mean() + TINY) for gram in grams]


def covariate_scale(sample: Sample) -> Scale | None:
    """Logarithms, for each skewed covariate whose own regression they clearly improve."""
    response, columns = sample.response, sample.covariates[:, 1:, None]
    variables = Variables("rows")

    def with_logs(numbers: list[int]) -> Scale | None:
        return Logarithms.of(columns, variables, np.array(numbers)) if numbers else None

    def error(scale: Scale | None) -> float:
        own = sample.covariates.copy()
        own[:, 1:] = (columns if scale is None else scale.apply(columns))[:, :, 0]
        scores = own @ response.null_model(replace(sample, covariates=own)).T
        errors = response.means(response.null_predictions(scores)) - sample.targets
        return float(sample.weights @ (errors**2).sum(axis=1))

    kept: list[int] = []
    skewed = np.flatnonzero(misfits(columns, variables)).tolist()
    skewed = [k for k in skewed if len(np.unique(columns[:, k])) > 2]
    least = error(None) if skewed else 0.0
    for number in skewed:
        found = error(with_logs([*kept, number]))
        if found < least * np.exp(-2 * SCALE_GAIN / len(sample)):
            kept, least = [*kept, number], found
    return with_logs(kept)

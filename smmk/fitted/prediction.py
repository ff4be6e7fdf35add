"""From new matrices, with their holes, to scores and predictions."""

import numpy as np

from smmk.data.structure import has_holes
from smmk.fitted import holes
from smmk.fitted.model import for_ladders, raw_scores
from smmk.fitted.state import SampleState
from smmk.prepare.steps import prepared
from smmk.runtime.arrays import Array


def model_matrices(state: SampleState, X: Array) -> Array:
    """X as the models take it."""
    if state.imputer is None and has_holes(X):
        raise ValueError(
            "X has missing entries, and this model was saved without a way to fill them. "
            "Fit it again."
        )
    return prepared(state.steps, X)


def ladder_scores(state: SampleState, X: Array, covariates: Array) -> list[Array]:
    """What each output's ladder takes."""
    with np.errstate(invalid="ignore", over="ignore"):
        filled = model_matrices(state, X)
        scores = raw_scores(state.models, filled, covariates)
        scores = scores if filled is X else holes.tempered(state, scores, X, covariates)
        scores = for_ladders(state.models, scores)
    if not np.isfinite(scores[0][:, 0].sum()):
        raise ValueError("X is too large for the scale that the model was fitted on.")
    return scores


def predictions(state: SampleState, X: Array, covariates: Array) -> Array:
    """(n, outputs): probabilities, expected responses or decision values."""
    values = state.respond(ladder_scores(state, X, covariates))
    return holes.with_empty(state, values, X, covariates)


def margins(state: SampleState, X: Array, covariates: Array) -> Array:
    """(n, levels), or (n, classes, levels)."""
    pairs = zip(state.models, ladder_scores(state, X, covariates), strict=True)
    found = [model.ladder.margins(scores) for model, scores in pairs if model.ladder]
    return found[0] if len(found) == 1 else np.stack(found, axis=1)


def signs(state: SampleState, X: Array, covariates: Array, levels: Array) -> Array:
    """Of the margins. An empty matrix has the covariates' prediction, which no margin knows of."""
    above = margins(state, X, covariates) > 0
    blank = np.full((len(above), len(state.models)), np.nan)
    alone = holes.with_empty(state, blank, X, covariates).reshape(*above.shape[:-1], 1)
    return np.where(np.where(np.isnan(alone), above, alone > levels), 1, -1)

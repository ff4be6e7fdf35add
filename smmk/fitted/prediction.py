"""From new matrices, as they come, to scores and predictions."""

from dataclasses import dataclass

import numpy as np

from smmk.data.structure import has_holes
from smmk.fitted import holes
from smmk.fitted.model import for_ladders, raw_scores
from smmk.fitted.state import SampleState
from smmk.prepare.steps import prepared
from smmk.runtime.arrays import Array


def model_matrices(state: SampleState, X: Array) -> tuple[Array, Array]:
    """X after every step but the filling, and after that too."""
    if has_holes(X) and state.imputer is None:
        raise ValueError(
            "X has missing entries, and this model was saved without a way to fill them. "
            "Fit it again."
        )
    with np.errstate(invalid="ignore", over="ignore"):
        unfilled = prepared(state.steps[:-1], X)
        return unfilled, prepared(state.steps[-1:], unfilled)


@dataclass(frozen=True)
class Prepared:
    """New data, as the models take them."""

    unfilled: Array  # the matrices after every step but the filling
    matrices: Array
    covariates: Array
    familiar: Array  # from 1 for a matrix like the training ones, to 0 for one unlike them all
    trust: Array  # the same, but 0 too for a matrix that is empty

    @classmethod
    def of(cls, state: SampleState, X: Array, covariates: Array) -> Prepared:
        imputer, familiar = state.imputer, np.ones(len(X))
        unfilled, matrices = model_matrices(state, X)
        if imputer and state.novelty:
            with np.errstate(invalid="ignore", over="ignore"):
                familiar = state.novelty.trust(X, unfilled, imputer, state.bounds)
        trust = familiar.copy()
        if imputer and state.null_model is not None:
            trust[imputer.empty(unfilled)] = 0
        if state.covariate_steps:
            own = prepared(state.covariate_steps, covariates[:, 1:, None])
            covariates = np.hstack([covariates[:, :1], own[:, :, 0]])
        if state.pattern is not None:
            covariates = np.hstack([covariates, state.pattern(unfilled)])
        return cls(unfilled, matrices, covariates, familiar, trust)

    @property
    def holes(self) -> Array | None:
        return None if self.matrices is self.unfilled else np.isnan(self.unfilled)


def tempering(state: SampleState, new: Prepared) -> tuple[Array, Array]:
    """The slopes (n, 1) and shifts (n, outputs) by which holes change the log odds."""
    if state.tempering is None or new.matrices is new.unfilled:
        return np.ones((len(new.trust), 1)), np.zeros((len(new.trust), len(state.models)))
    return state.tempering.at(holes.doubts(state, new.unfilled), new.covariates)


def ladder_scores(state: SampleState, new: Prepared) -> list[Array]:
    """What each output's ladder takes."""
    with np.errstate(invalid="ignore", over="ignore"):
        scores = raw_scores(state.models, new.matrices, new.covariates, new.holes)
        if new.matrices is not new.unfilled:
            slopes, shifts = tempering(state, new)
            scores = [slopes * own + shifts[:, [k]] for k, own in enumerate(scores)]
        scores = for_ladders(state.models, scores)
    if not np.isfinite(scores[0][:, 0].sum()):
        raise ValueError("X is too large for the scale that the model was fitted on.")
    return scores


def predictions(state: SampleState, new: Prepared) -> Array:
    """(n, outputs): probabilities, expected responses or decision values. They are those of the
    covariates alone, as far as a matrix is not trusted."""
    values, (doubted,) = state.respond(ladder_scores(state, new)), np.nonzero(new.trust < 1)
    if len(doubted) and state.null_model is not None:
        alone = state.response.null_predictions(new.covariates[doubted] @ state.null_model.T)
        values[doubted] = alone + new.trust[doubted, None] * (values[doubted] - alone)
    return values


def margins(state: SampleState, new: Prepared) -> Array:
    """(n, levels), or (n, classes, levels)."""
    pairs = zip(state.models, ladder_scores(state, new), strict=True)
    found = [model.ladder.margins(scores) for model, scores in pairs if model.ladder]
    return found[0] if len(found) == 1 else np.stack(found, axis=1)


def signs(state: SampleState, new: Prepared, levels: Array) -> Array:
    """Of the margins; or of the prediction, for a matrix whose margins are not trusted."""
    above = margins(state, new) > 0
    if (doubted := new.trust < 1).any():
        above[doubted] = (predictions(state, new).reshape(*above.shape[:-1], 1) > levels)[doubted]
    return np.where(above, 1, -1)

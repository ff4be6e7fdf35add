"""The fit of a ladder, and its way to new rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.isotonic import isotonic_regression

from smmk.fit.base_model import BaseModel
from smmk.fitted.state import ModelState
from smmk.link.ladder import respond
from smmk.matrix.data.training import MatrixData
from smmk.matrix.function import EntryFunction
from smmk.matrix.ladder.design import EntrySpace
from smmk.matrix.ladder.proposals import EntryProposer
from smmk.matrix.posterior import priors
from smmk.matrix.posterior.draws import Posterior
from smmk.matrix.posterior.moves import LEAST_PROBABILITY, SideDraws, draw_distribution, keep
from smmk.matrix.state import MatrixState, coordinates, facts_of
from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array, pieces
from smmk.select.tuner import Tuner

_LINK_ENTRIES, _LINK_BINS = 20_000, 40  # from which the link is read
_WARM_DRAWS, _DRAWS = 30, 50  # of the distribution of the rows
_MOST_FACTORS = 47  # as in the posterior


@dataclass(frozen=True, kw_only=True)
class LadderState(MatrixState, ModelState):
    method = "ladder"

    def probabilities(self, rows: Array, columns: Array) -> Array:
        (model,), out = self.models, np.empty(rows.size)
        for part in pieces(rows.size, 1):
            pairs = np.column_stack([rows.flat[part], columns.flat[part]])
            scores = model.scores(pairs, np.ones((len(pairs), 1)))
            out[part] = respond([model.ladder], [scores])[:, 0]
        return out.reshape(rows.shape)

    def factors(self, pooled: bool = False) -> tuple[Array, Array]:
        """`pooled` takes the mean of the levels' scores, if each has its own."""
        (model,) = self.models
        scores = slice(None) if pooled and model.score_for_each_level else [model.main_score]
        lefts, rights = [], []
        for weight, base in zip(model.weights, model.base_models, strict=True):
            assert isinstance(base.function, EntryFunction)
            left, right = (side[scores] for side in base.function.factors())
            lefts += list(left * weight / len(left))
            rights += list(right)
        return np.hstack(lefts), np.hstack(rights)

    def for_new_rows(self) -> Posterior:
        """The score and the link are held fixed."""
        rng = np.random.default_rng(0)
        sides = [side[:, : 1 + _MOST_FACTORS] for side in coordinates(*self.factors(pooled=True))]
        rows, columns = (rng.integers(len(side), size=_LINK_ENTRIES) for side in sides)
        left, right = sides[0][rows], sides[1][columns]
        scores = left[:, 0] + right[:, 0] + np.sum(left[:, 1:] * right[:, 1:], axis=1)
        p = self.probabilities(rows, columns)
        # The link's table is made for scores in about logit units.
        unit = (logit(p).std() + TINY) / scores.std() if scores.std() else 1.0
        bins = pd.DataFrame({"score": unit * scores, "p": p})
        bins = bins.groupby(np.ceil(bins.score.rank(pct=True) * _LINK_BINS)).mean()
        link = np.interp(priors.SCORES, bins.score, isotonic_regression(bins.p))
        links = np.tile(link.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY), (_DRAWS, 1))
        draws = []
        for side, covariates in zip(sides, self.side_covariates, strict=True):
            x = np.column_stack([unit * side[:, 0], np.sqrt(unit) * side[:, 1:]])
            draws.append(_with_distribution(x, covariates.terms, rng))
        return Posterior(draws, links.astype(np.float32), float(np.mean(p * (1 - p))), False, 1)


def fit_ladder(data: MatrixData, tuner: Tuner) -> LadderState:
    facts, entries, ones = facts_of(data), data.entries, np.ones(len(data.entries.values))
    space = EntrySpace(len(ones), entries.shape, data.symmetric, data.terms)
    targets = entries.values[:, None]
    training = Sample(entries.pairs, targets, ones, ones, ones[:, None], data.response)
    # The two entries of an undirected pair are one observation.
    pairs = entries.unordered_pairs() if data.symmetric and tuner.searches else None
    tuner, folds = replace(tuner, proposer=EntryProposer), partial(data.folds, tuner.solving.seed)
    (model,), validations = tuner.fit(space, training, data.cv, folds, pairs)
    if validations:
        bases = [_with_typical_factors(base, data) for base in model.base_models]
        model = replace(model, base_models=bases)
    return LadderState(**facts, models=[model], validations=validations)


def _with_typical_factors(base: BaseModel, data: MatrixData) -> BaseModel:
    """A row or column without entries is like the others on average, which zero need not be."""
    function = base.function
    assert isinstance(function, EntryFunction)
    sides = [function.left.copy(), function.right.copy()]
    for axis, (side, positions) in enumerate(zip(sides, data.entries.pairs.T, strict=True)):
        seen = np.bincount(positions, minlength=side.shape[1]) > 0
        terms = np.column_stack([np.ones(len(seen)), data.terms[axis]])
        for factors in side:
            factors[~seen] = terms[~seen] @ np.linalg.lstsq(terms[seen], factors[seen])[0]
    return replace(base, function=replace(function, left=sides[0], right=sides[1]))


def _with_distribution(x: Array, covariates: Array, rng: np.random.Generator) -> SideDraws:
    # Rows without entries are all alike, and would make the others seem so too.
    distinct = np.unique(x.round(9), axis=0, return_index=True)[1]
    prior, turn = priors.prior_for(x.shape[1] - 1, 0.5), priors.orthogonal(covariates[distinct])
    rows = priors.first_rows(x[distinct], covariates[distinct] @ turn, prior, rng)
    draws = priors.room_for(rows, _DRAWS)
    for slot in range(-_WARM_DRAWS, _DRAWS):
        draw_distribution(rows, prior, rng)
        keep(rows, draws, max(slot, 0))
    fixed = np.zeros((len(x), len(prior.sizes), _DRAWS), np.float32)
    fixed[:, : x.shape[1]] = x[:, :, None]
    return priors.turned_back(draws._replace(x=fixed), turn)

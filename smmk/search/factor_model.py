"""Between the two forms of a probability matrix: one ladder, and the draws of a factor model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.linalg import aslinearoperator
from scipy.special import logit
from sklearn.isotonic import isotonic_regression

from smmk.calibration.ladder import Ladder, respond
from smmk.candidates.shared import Shared
from smmk.fitting.base_model import BaseModel
from smmk.fitting.functions import EntryFunction
from smmk.fitting.setting import Setting
from smmk.inputs.entries import Entries
from smmk.runtime.arrays import TINY, Array
from smmk.sampling import model as priors
from smmk.sampling.chains import Run
from smmk.sampling.moves import LEAST_PROBABILITY, SideDraws, draw_distribution, keep
from smmk.sampling.posterior import Posterior
from smmk.search.model import Model
from smmk.search.tuner import TABLE_COLUMNS, Validation

_H = 100
_SCORED = 20_000  # entries on which a fit is judged, or its link is read
_COMPARED = 200  # entries on which the chains are compared
_POWER_STEPS = 2
_LINK_BINS = 40
_WARM_DRAWS, _DRAWS = 30, 50  # of the distribution of a ladder's rows
_NEGLIGIBLE = 1e-3  # of the strongest factor's size
_MOST_FACTORS = 47
MOST_R_HAT = 1.2


def _evenly(count: int, most: int) -> Array:
    return np.unique(np.linspace(0, count - 1, most).astype(int))


def r_hat(posterior: Posterior, rows: Array, columns: Array) -> float:
    """Gelman and Rubin's ratio on half chains, with the variances summed over the entries.

    So it speaks of the probabilities, and not of which tiny value a certain zero has.
    """
    some = _evenly(rows.size, _COMPARED)
    draws = replace(posterior, symmetric=False).draws(rows.flat[some], columns.flat[some])
    chains = draws.reshape(len(some), posterior.n_chains, -1).astype(float)
    half = chains.shape[2] // 2
    halves = np.concatenate([chains[:, :, :half], chains[:, :, -half:]], axis=1)
    between, within = halves.mean(axis=2).var(axis=1, ddof=1), halves.var(axis=2).mean(axis=1)
    return float(np.sqrt(1 + between.sum() / (within.sum() + TINY)))


def _mean_interaction(posterior: Posterior, rank: int) -> tuple[Array, Array]:
    """Factors of the best approximation to the mean of the draws' UVᵀ."""
    left, right = (
        aslinearoperator(side.x[:, 1:].reshape(len(side.x), -1)) for side in posterior.sides
    )
    mean = left @ right.T
    basis = posterior.sides[1].x[:, 1:, [0, -1]].reshape(right.shape[0], -1)
    for _ in range(_POWER_STEPS):
        span = np.linalg.qr(mean @ basis)[0]
        basis, values, turn = np.linalg.svd(mean.T @ span, full_matrices=False)
    scaled = span @ turn.T * values / len(posterior.links)
    return scaled[:, :rank].astype(float), basis[:, :rank].astype(float)


def _ladder_of(link: Array) -> Ladder:
    levels = np.arange(1, _H) / _H
    thresholds = np.interp(levels, np.maximum.accumulate(link), priors.SCORES)
    return Ladder(levels, np.ones((1, _H - 1)), -thresholds, "interpolate", LEAST_PROBABILITY)


def ladder_of(run: Run, entries: Entries) -> tuple[Model, Validation]:
    """The mean score under the mean link, which describes the fit; and its leave-one-out loss."""
    posterior, n = run.posterior, len(entries.values)
    left, right = _mean_interaction(posterior, run.rank)
    a, b = (side.x[:, 0].mean(axis=1, dtype=float) for side in posterior.sides)
    function = EntryFunction(
        np.column_stack([left, a - a.mean(), np.ones(len(a))])[None],
        np.column_stack([right, np.ones(len(b)), b - b.mean()])[None],
        np.zeros(1),
        posterior.symmetric,
    )
    # The ridge penalty whose prior would give B this size.
    lam = run.rank * sum(entries.shape) / (2 * n * np.sum(left**2) + TINY)
    scored = entries.in_order().take(_evenly(n, _SCORED))
    disagreement = r_hat(posterior, *scored.pairs.T)
    base = BaseModel(
        kind=Shared.name,
        setting=Setting(run.rank, "adaptive", effects=True),
        path=(float(lam),),
        function=function,
        free=np.array([[a.mean() + b.mean()]]),
        objective=np.array([np.mean([history[-1] for history in run.histories])]),
        gap=np.array([disagreement - 1]),
        converged=np.array([disagreement <= MOST_R_HAT]),
        history=run.histories,
        solver="sampler",
    )
    ladder = _ladder_of(posterior.links.mean(axis=0, dtype=float))
    return Model([base], np.ones(1), np.ones(1), None, ladder), _left_out(
        posterior, scored, base, n
    )


def _left_out(posterior: Posterior, entries: Entries, base: BaseModel, n: int) -> Validation:
    """Without an entry, its probability would be the harmonic mean of the draws' (Gelfand 1992)."""

    def inverse_means(draws: Array) -> Array:
        return np.column_stack([np.mean(1 / (1 - draws), axis=1), np.mean(1 / draws, axis=1)])

    both = posterior.summarised(entries.pairs[:, 0], entries.pairs[:, 1], inverse_means)
    losses = np.log(np.where(entries.values == 1, both[:, 1], both[:, 0]), dtype=float)
    rate, loss = entries.values.mean(), float(losses.mean())
    null = -np.log(np.where(entries.values == 1, rate, 1 - rate)).mean()
    error = float(losses.std() / np.sqrt(len(losses)))
    line = vars(base.setting) | {"directions": Shared.directions, "kind": "posterior", "H": _H}
    line |= {"kernel": "linear", "penalty": "learnt", "support": "all", "lam": base.lam}
    line |= {"cv_loss": loss, "cv_se": error, "share": 1.0}
    table = pd.DataFrame([line], columns=TABLE_COLUMNS)
    return Validation(table, "log loss", loss, error, n, max(float(null - loss) * n, 0.0))


def decomposed(model: Model, pooled: bool = False) -> tuple[float, Array, Array]:
    """The main score as mean + a_i + b_j + u_i · v_j: the mean, and each side's (a, u).

    Each column is centred. The factors are orthogonal, strongest first, and as large on one side
    as on the other. `pooled` takes the mean of the levels' scores if each has its own.
    """
    scores = slice(None) if pooled and model.score_for_each_level else [model.main_score]
    lefts, rights = [], []
    for weight, base in zip(model.weights, model.base_models, strict=True):
        assert isinstance(base.function, EntryFunction)
        left, right = (side[scores] for side in base.function.factors())
        lefts += list(left * weight / len(left))
        rights += list(right)
    left, right = np.hstack(lefts), np.hstack(rights)
    left_mean, right_mean = left.mean(axis=0), right.mean(axis=0)
    left, right = left - left_mean, right - right_mean
    (left_span, left_part), (right_span, right_part) = np.linalg.qr(left), np.linalg.qr(right)
    turn, values, other = np.linalg.svd(left_part @ right_part.T, full_matrices=False)
    kept = values > _NEGLIGIBLE * values[0]
    u, v = left_span @ turn[:, kept], right_span @ other[kept].T
    sizes = np.sqrt(values[kept]) * np.sign(u[np.abs(u).argmax(axis=0), np.arange(u.shape[1])])
    balance = (len(u) / len(v)) ** 0.25
    return (
        float(left_mean @ right_mean + model.free()[0, scores].mean()),
        np.column_stack([left @ right_mean, u * sizes * balance]),
        np.column_stack([right @ left_mean, v * sizes / balance]),
    )


def predicted(model: Model, pairs: Array) -> Array:
    return respond([model.ladder], [model.scores(pairs, np.ones((len(pairs), 1)))])[:, 0]


def posterior_of(model: Model, covariates: list[Array]) -> Posterior:
    """A ladder's score and link, with draws of how its rows and columns are distributed."""
    rng = np.random.default_rng(0)
    _, *sides = decomposed(model, pooled=True)
    sides = [side[:, : 1 + _MOST_FACTORS] for side in sides]
    pairs = np.column_stack([rng.integers(len(side), size=_SCORED) for side in sides])
    left, right = sides[0][pairs[:, 0]], sides[1][pairs[:, 1]]
    scores = left[:, 0] + right[:, 0] + np.sum(left[:, 1:] * right[:, 1:], axis=1)
    p = predicted(model, pairs)
    # The link's table is made for scores in about logit units.
    unit = (logit(p).std() + TINY) / scores.std() if scores.std() else 1.0
    bins = pd.DataFrame({"score": unit * scores, "p": p})
    bins = bins.groupby(np.ceil(bins.score.rank(pct=True) * _LINK_BINS)).mean()
    link = np.interp(priors.SCORES, bins.score, isotonic_regression(bins.p))
    links = np.tile(link.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY), (_DRAWS, 1))
    draws = []
    for side, terms in zip(sides, covariates, strict=True):
        x = np.column_stack([unit * side[:, 0], np.sqrt(unit) * side[:, 1:]])
        draws.append(_with_distribution(x, terms, rng))
    return Posterior(draws, links.astype(np.float32), float(np.mean(p * (1 - p))), False, 1)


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

"""The fit of the factor model, and what describes it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse.linalg import aslinearoperator

from smmk.fitted.score import Score
from smmk.fitted.validation import Validation
from smmk.matrix.data.entries import Entries
from smmk.matrix.data.training import MatrixData
from smmk.matrix.function import EntryFunction
from smmk.matrix.posterior import priors
from smmk.matrix.posterior.chains import Run, sample
from smmk.matrix.posterior.draws import Posterior
from smmk.matrix.state import MatrixState, facts_of
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import using_cores

_LEVELS = np.arange(1, 100) / 100  # at which the link is reported
_SCORED = 20_000  # entries on which a fit is judged
_COMPARED = 200  # entries on which the chains are compared
_POWER_STEPS = 2
_MOST_R_HAT = 1.2


@dataclass(frozen=True)
class MeanScore(Score):
    """The posterior mean of the score, and the thresholds of the mean link."""

    function: EntryFunction
    link: Array
    chains: list[Array]

    @property
    def levels(self) -> Array:
        return _LEVELS

    @property
    def objective(self) -> float:
        return float(np.mean([losses[-1] for losses in self.chains]))

    @property
    def histories(self) -> list[Array]:
        return self.chains

    def coefficients(self) -> Array:
        return self.function.coef[0]

    def intercepts(self) -> Array:
        thresholds = np.interp(_LEVELS, np.maximum.accumulate(self.link), priors.SCORES)
        return self.function.offset - thresholds

    def side_factor(self, axis: int) -> Array:
        return EntryFunction.side_factor([(1.0, self.function)], 0, axis)[0]


@dataclass(frozen=True, kw_only=True)
class PosteriorState(MatrixState):
    """Its one validation is an approximate leave-one-out loss."""

    posterior: Posterior
    max_rank: int
    mean_score: EntryFunction
    histories: list[Array]  # each chain's log loss on its own entries, after each round
    r_hat: float

    method = "posterior"

    @property
    def outputs(self) -> list[MeanScore]:
        link = self.posterior.links.mean(axis=0, dtype=float)
        return [MeanScore(self.mean_score, link, self.histories)]

    def rank(self, output: MeanScore) -> int:
        return self.max_rank

    def unconverged(self) -> str | None:
        if self.r_hat <= _MOST_R_HAT:
            return None
        return (
            f"The sampler's chains disagree (R-hat {self.r_hat:.2f}), so the estimates depend on "
            "the seed more than they should. Raise n_draws."
        )

    def probabilities(self, rows: Array, columns: Array) -> Array:
        return self.posterior.mean(rows, columns)

    def for_new_rows(self) -> Posterior:
        return self.posterior

    def factors(self) -> tuple[Array, Array]:
        left, right = self.mean_score.factors()
        return left[0], right[0]


def fit_posterior(
    data: MatrixData, max_rank: int | None, n_draws: int | None, seed: int, n_jobs: int | None,
    verbose: int | None,
) -> PosteriorState:  # fmt: skip
    facts, entries = facts_of(data), data.entries
    with using_cores(n_jobs):
        run = sample(entries, data.terms, max_rank, n_draws, data.symmetric, seed, verbose)
        scored = entries.in_order().take(_evenly(len(entries.values), _SCORED))
        return PosteriorState(
            **facts,
            validations=[_left_out(run, scored, len(entries.values))],
            posterior=run.posterior,
            max_rank=run.rank,
            mean_score=_mean_score(run.posterior, run.rank),
            histories=run.histories,
            r_hat=r_hat(run.posterior, *scored.pairs.T),
        )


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


def _mean_score(posterior: Posterior, rank: int) -> EntryFunction:
    """The mean effects, and the best approximation to the mean of the draws' UVᵀ."""
    left, right = (
        aslinearoperator(side.x[:, 1:].reshape(len(side.x), -1)) for side in posterior.sides
    )
    mean = left @ right.T
    basis = posterior.sides[1].x[:, 1:, [0, -1]].reshape(right.shape[0], -1)
    for _ in range(_POWER_STEPS):
        span = np.linalg.qr(mean @ basis)[0]
        basis, values, turn = np.linalg.svd(mean.T @ span, full_matrices=False)
    scaled = span @ turn.T * values / len(posterior.links)
    a, b = (side.x[:, 0].mean(axis=1, dtype=float) for side in posterior.sides)
    return EntryFunction(
        np.column_stack([scaled[:, :rank], a - a.mean(), np.ones(len(a))])[None],
        np.column_stack([basis[:, :rank], np.ones(len(b)), b - b.mean()])[None],
        np.array([a.mean() + b.mean()]),
        posterior.symmetric,
    )


def _left_out(run: Run, entries: Entries, n: int) -> Validation:
    """Without an entry, its probability would be the harmonic mean of the draws' (Gelfand 1992)."""

    def inverse_means(draws: Array) -> Array:
        return np.column_stack([np.mean(1 / (1 - draws), axis=1), np.mean(1 / draws, axis=1)])

    both = run.posterior.summarised(entries.pairs[:, 0], entries.pairs[:, 1], inverse_means)
    losses = np.log(np.where(entries.values == 1, both[:, 1], both[:, 0]), dtype=float)
    rate, loss = entries.values.mean(), float(losses.mean())
    null = -np.log(np.where(entries.values == 1, rate, 1 - rate)).mean()
    error = float(losses.std() / np.sqrt(len(losses)))
    line = {"kind": "posterior", "rank": run.rank, "cv_loss": loss, "cv_se": error, "share": 1.0}
    gain = max(float(null - loss) * n, 0.0)
    return Validation(pd.DataFrame([line]), "log loss", loss, error, n, gain)

"""Runs the Markov chains: how long, how many factors, and which draws are kept."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from smmk.matrix.data.entries import Entries
from smmk.matrix.ladder.block_features import Grouping
from smmk.matrix.posterior import priors
from smmk.matrix.posterior.draws import Posterior
from smmk.matrix.posterior.moves import KNOTS, TUNING_RATE, Gathered, Observed, SideDraws, advance
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes
from smmk.runtime.parallel import in_threads, stop_if_interrupted
from smmk.runtime.progress import progress_bar

N_CHAINS = 2
# Rounds of two sweeps in each chain. Four times as many lower the log loss by half a percent.
_TRIAL_ROUNDS, _WARM_ROUNDS, _KEPT_ROUNDS = 20, 25, 125
# Chains are shorter, down to this share, where more rounds gain least for their cost: with many
# entries in all, and with few for each row and column.
_SHORTEST, _MANY_ENTRIES, _WELL_FILLED = 0.4, 30_000, 12
_RANKS = (3, 7, 11, 15, 23, 31, 47)  # each fills a width
_THIN = 4  # entries for each row and column, below which there is no room for many factors
_IN_USE = 0.05  # of the strength at which a factor starts to stand out from noise
_SHARP, _GROWTH = 10.0, 1.25  # a spread of the scores that no real table reached, and its rise
_DRAW_BYTES = 64 * 2**20  # the draws are thinned to fit in this,
_FEWEST_DRAWS = 25  # but a chain keeps at least so many
_VALUES_PER_CALL = 2e7  # entries times width times rounds, between two chances for Ctrl-C


@dataclass(frozen=True)
class _Side:
    """The rows that have entries. The others say nothing of the rest, and would slow the chain."""

    present: Array
    seen: Observed
    effects: Array
    covariates: Array
    turn: Array


def _sides(entries: Entries, covariates: list[Array]) -> list[_Side]:
    values = entries.values
    found = [np.unique(index, return_inverse=True) for index in entries.pairs.T]
    sides = []
    for (present, own), (_, other), terms in zip(found, found[::-1], covariates, strict=True):
        group = Grouping.of(own.astype(np.uint32), other.astype(np.uint32), len(present))
        codes = (KNOTS * values[group.order]).astype(np.uint32)
        seen, turn = (
            Observed(group.starts, group.ordered_rows, codes),
            priors.orthogonal(terms[present]),
        )
        sides.append(
            _Side(present, seen, priors.first_effects(own, values), terms[present] @ turn, turn)
        )
    return sides


class _Chain:
    def __init__(self, sides: list[_Side], rate: float, rng: np.random.Generator) -> None:
        self.sides, self.rate, self.rng = sides, rate, rng
        self.x = [side.effects[:, None] for side in sides]
        self.fits: list[Array] = []

    def widen(self, rank: int) -> None:
        """Start again at this rank, with the factors found so far."""
        self.prior = priors.prior_for(rank, self.rate)
        self.link = priors.first_link(self.prior, self.rate)
        self.rows = [
            priors.first_rows(x, side.covariates, self.prior, self.rng)
            for x, side in zip(self.x, self.sides, strict=True)
        ]
        self.x = [rows.x for rows in self.rows]

    def run(self, rounds: int, n_draws: int, count: Callable[[int], object]) -> tuple:
        """With no draws to keep, the step sizes adapt."""
        n, width = len(self.sides[0].seen.columns), len(self.prior.sizes)
        at = Gathered(np.empty((width, n), np.float32), *np.empty((3, n), np.float32))
        links = np.empty((n_draws, KNOTS), np.float32)
        kept = *(priors.room_for(rows, n_draws) for rows in self.rows), links
        slots, fits = np.full(rounds, -1), np.empty(rounds)
        slots[np.linspace(0, rounds - 1, n_draws).round().astype(int)] = np.arange(n_draws)
        sides = self.sides[0].seen, self.rows[0], self.sides[1].seen, self.rows[1]
        rate, step = 0.0 if n_draws else TUNING_RATE, int(_VALUES_PER_CALL / n / width) + 1
        for part in (slice(begin, begin + step) for begin in range(0, rounds, step)):
            stop_if_interrupted()
            advance(
                *sides, self.link, self.prior, at, rate, self.rng, fits[part], kept, slots[part]
            )
            count(len(fits[part]))
        self.fits.append(-fits / n)
        return kept

    def uses_every_factor(self) -> bool:
        left, right = (np.linalg.qr(x[:, 1:] - x[:, 1:].mean(axis=0)).R for x in self.x)
        weakest = np.linalg.svdvals(left @ right.T)[-1]
        cells, n = len(self.x[0]) * len(self.x[1]), len(self.sides[0].seen.columns)
        return bool(weakest**2 * self.link.information[0] * n / cells**1.5 > _IN_USE)


def _ranks(entries: Entries, sides: list[_Side], most: int | None) -> list[int]:
    lengths = [len(side.present) for side in sides]
    most = min(*lengths, most or _RANKS[-1])
    thin = len(entries.values) < _THIN * sum(lengths)
    thin &= not any(side.covariates.size for side in sides)
    return [*(rank for rank in _RANKS[0 if thin else 1 :] if rank < most), most]


@dataclass(frozen=True)
class Run:
    posterior: Posterior
    rank: int
    histories: list[Array]  # each chain's log loss on its own entries, after each round


def _lengths(sides: list[_Side], n_draws: int | None) -> tuple[int, int]:
    """The rounds that warm up, and those that follow. Past the default, the two grow together."""
    if n_draws is not None:
        rounds = -(-n_draws // N_CHAINS)
        return max(_WARM_ROUNDS, rounds // 4), rounds
    n, length = len(sides[0].seen.columns), sum(len(side.present) for side in sides)
    share = np.sqrt(min(_MANY_ENTRIES / n, n / length / _WELL_FILLED))
    return _WARM_ROUNDS, round(_KEPT_ROUNDS * np.clip(share, _SHORTEST, 1))


def _is_sharpening(kept: list[tuple]) -> bool:
    """Where p jumps from a floor to a ceiling, the scores take long to grow to their full size."""
    sizes = [
        np.sum(rows.x[:, 1:].var(axis=0) * columns.x[:, 1:].var(axis=0), axis=0)
        for rows, columns, _ in kept
    ]
    first, *_, last = (np.sqrt(part.mean()) for part in np.array_split(np.array(sizes), 4, axis=1))
    return bool(last > max(_SHARP, _GROWTH * first))


def sample(
    entries: Entries, covariates: list[Array], max_rank: int | None, n_draws: int | None,
    symmetric: bool, seed: int, verbose: int | None,
) -> Run:  # fmt: skip
    """The rank rises for as long as short trials use every factor."""
    sides, rate = _sides(entries.in_order(), covariates), entries.values.mean()
    rng = np.random.default_rng(seed)
    chains = [_Chain(sides, rate, own) for own in rng.spawn(N_CHAINS)]
    warm, rounds = _lengths(sides, n_draws)
    fewest = _FEWEST_DRAWS if n_draws is None else rounds

    def run(rounds: int, n_draws: int = 0) -> list[tuple]:
        return in_threads(lambda own: own.run(rounds, n_draws, bar.update), chains, worth_it=True)

    with progress_bar("Sampling", N_CHAINS * (warm + rounds), verbose) as bar:
        for rank in _ranks(entries, sides, max_rank):
            draw_bytes = 4.0 * N_CHAINS * sum(entries.shape) * priors.width_for(rank)
            way_out = "Give a lower rank or n_draws, or leave out the rows without entries."
            check_bytes(2 * fewest * draw_bytes, MAX_DENSE_BYTES, "The draws", way_out)
            bar.total += N_CHAINS * _TRIAL_ROUNDS
            for chain in chains:
                chain.widen(rank)
            run(_TRIAL_ROUNDS)
            if not any(chain.uses_every_factor() for chain in chains):
                break
        if any(side.covariates.size for side in sides):
            for chain in chains:
                chain.widen(rank)  # now that there are factors for them to explain
        run(warm)
        n_kept = int(np.clip(_DRAW_BYTES / draw_bytes, fewest, rounds))
        kept = run(rounds, n_kept)
        if _is_sharpening(kept):
            bar.total += 2 * N_CHAINS * rounds
            run(rounds)
            kept = run(rounds, n_kept)
    *by_side, links = zip(*kept, strict=True)
    both = [
        _whole_side(parts, side, terms, rank, rng)
        for parts, side, terms in zip(by_side, sides, covariates, strict=True)
    ]
    information = float(np.mean([chain.link.information for chain in chains]))
    posterior = Posterior(both, np.concatenate(links), information, symmetric, N_CHAINS)
    return Run(posterior, rank, [np.concatenate(chain.fits) for chain in chains])


def _whole_side(
    chains: tuple[SideDraws, ...], side: _Side, covariates: Array, rank: int,
    rng: np.random.Generator,
) -> SideDraws:  # fmt: skip
    """The chains' draws in one, with the rows that have no entries drawn from the prior."""
    own, *rest = zip(*chains, strict=True)
    x = np.empty((len(covariates), own[0].shape[1], N_CHAINS * own[0].shape[2]), np.float32)
    for part, draws in zip(np.split(x, N_CHAINS, axis=2), own, strict=True):
        part[side.present] = draws
    draws = priors.turned_back(SideDraws(x, *map(np.concatenate, rest)), side.turn)
    absent = np.setdiff1d(np.arange(len(x)), side.present)
    x[absent] = _from_prior(draws, covariates[absent], rng)
    x[:, rank + 1 :] = 0
    return draws


def _from_prior(draws: SideDraws, covariates: Array, rng: np.random.Generator) -> Array:
    """All share one evenly spread noise, so that they differ by their covariates alone."""
    (n_draws, width), cosines = draws.spread.shape, priors.CURVE.shape[1]
    quantiles = rng.permuted(np.tile((np.arange(n_draws) + 0.5) / n_draws, (width + 1, 1)), axis=1)
    places = (draws.shares.cumsum(axis=1)[:, :-1] < quantiles[-1][:, None]).sum(axis=1)
    common = np.einsum("st,stk->ks", priors.CURVE[places], draws.coef[:, :cosines])
    common += draws.spread.T * ndtri(quantiles[:-1])
    return common + np.tensordot(covariates.astype(np.float32), draws.coef[:, cosines:].T, (1, 1))

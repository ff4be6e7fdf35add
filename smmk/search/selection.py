"""From all the results to the weighted few that make the model."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from smmk.calibration.base import spread_of
from smmk.candidates import KINDS
from smmk.candidates.results import FoldLosses, Result, best_H, best_of
from smmk.fitting.spaces import Space
from smmk.runtime.arrays import Array
from smmk.search.scoring import Scoring
from smmk.search.stacking import TEMPER, log_likelihoods, prior_shares, stack

_MAX_STACKED = 12  # six were 3% worse on real signals
_LEAST_SHARE = 0.04  # a smaller one is not worth its refit
_EXTRA_SHARES = (0, 0.4, 0.7, 1)
_SHOWS_A_BEND = 1000  # samples; with fewer, a link that seems bent is often a fluke
_HIGH_RANK = 4  # above it, a kernel's ranks give much the same scores
_SUPPORT_ERRORS = 1.5  # by which a smaller support may trail; 1 kept spare rows more often
_COARSE_ERRORS = 2  # by which a coarse ladder must lead, as noisy losses hide its bias


@dataclass(frozen=True)
class Choice:
    """Results, largest share first; and their average, as a result of its own."""

    results: list[Result]
    shares: Array
    average: Result

    @classmethod
    def of(cls, results: list[Result], shares: Array) -> "Choice":
        if len(results) == 1:
            return cls(results, shares, results[0])
        weights = shares / [spread_of(result.scores) for result in results]
        by_fold = zip(*(result.by_fold for result in results), strict=True)
        sums = [np.tensordot(weights, parts, 1) for parts in by_fold]
        return cls(results, shares, replace(results[0], by_fold=sums, by_H={}))

    def safe_share(self, space: Space) -> float:
        return float(self.shares @ [result.candidate.is_safe(space) for result in self.results])


def _complexity(result: Result) -> tuple:
    setting = result.setting
    return (
        setting.kernel is not None,
        not result.candidate.opens_search,
        np.prod(setting.support or np.inf),
        setting.rank,
        KINDS.index(type(result.candidate)),
        setting.effects,
        setting.penalty.nuclear,
        -result.lam,
    )


def choose(
    results: list[Result], how: str, scoring: Scoring, space: Space, max_rank: float
) -> Choice:
    """`max_rank` bounds the sum of the ranks in an average."""
    results = sorted(results, key=_complexity)  # so that ties go to the simpler
    best = best_of(results)
    if how == "1se":
        best = next(result for result in results if result.loss <= best.loss + best.losses.error)
    if how == "average" and any(result.setting.support for result in results):
        results = _with_least_support(results, best)
        best = best_of(results)
    averaging = [result for result in results if result.candidate.calibration.averages]
    if how != "average" or not averaging:
        return Choice.of([best], np.ones(1))
    stacked = _stacked(averaging, scoring, space, max_rank)
    alone = best not in averaging and best.loss < stacked.average.loss
    return Choice.of([best], np.ones(1)) if alone else stacked


def _with_least_support(results: list[Result], best: Result) -> list[Result]:
    """A spare row costs prediction so little that the best loss alone would often keep it."""

    def keeps_up(result: Result) -> bool:
        behind = result.losses.minus(best.losses)
        return behind.mean <= _SUPPORT_ERRORS * behind.error

    supports = [result.setting.support for result in results if keeps_up(result)]
    least = min(supports, key=lambda support: sum(support) if support else np.inf)
    return [result for result in results if result.setting.support == least]


def choose_H(by_H: dict[int, FoldLosses], prefer_fine: bool) -> int:
    best, finest = best_H(by_H), max(by_H)
    behind = by_H[finest].minus(by_H[best])
    return finest if prefer_fine and behind.mean <= _COARSE_ERRORS * behind.error else best


def _family(result: Result) -> tuple:
    """Results of one family are too alike to gain from being averaged."""
    setting = result.setting
    if setting.kernel is None:
        return result.candidate.name, setting.rank, setting.penalty.name, setting.effects
    return (
        replace(setting.kernel, bandwidth=1.0),
        setting.rank > _HIGH_RANK,
        setting.loss == "squared",
    )


def _middle_of_path(results: list[Result], scoring: Scoring) -> Result:
    """The penalty nearest to the posterior mean, which is steadier than the one of least loss."""
    fits, _ = log_likelihoods(scoring.held_out, [result.scores for result in results])
    logs = np.log([result.lam for result in results])
    return results[np.abs(logs - softmax(TEMPER * fits) @ logs).argmin()]


def _pool(results: list[Result], scoring: Scoring, space: Space) -> list[Result]:
    """One result from each of the best families and from each safe one, by rising loss."""
    families: dict[tuple, Result] = {}
    for result in sorted(results, key=lambda result: result.loss):
        families.setdefault(_family(result), result)
    pool = []
    for place, best in enumerate(families.values()):
        if best.candidate.is_safe(space) and scoring.metric.is_pointwise:
            path = [result for result in results if result.candidate == best.candidate]
            pool.append(_middle_of_path(path, scoring))
        elif place < _MAX_STACKED:
            pool.append(best)
    return pool


def _stacked(results: list[Result], scoring: Scoring, space: Space, max_rank: float) -> Choice:
    pool = _pool(results, scoring, space)
    allowed = np.count_nonzero(np.cumsum([result.setting.rank for result in pool]) <= max_rank)
    if allowed < 2:
        return Choice.of(pool[:1], np.ones(1))
    pool = pool[:allowed]
    scores = [result.scores for result in pool]
    safe = np.array([result.candidate.is_safe(space) for result in pool])
    shares = stack(scoring.held_out, scores, prior_shares(scoring.held_out, scores, safe))
    # The stack is fitted by likelihood. Under another link or scoring, the best model may deserve
    # more than that gives it.
    is_bent = pool[0].is_bent and scoring.held_out.weights.sum() >= _SHOWS_A_BEND
    choices = []
    for extra in _EXTRA_SHARES if is_bent or not scoring.metric.is_pointwise else (0,):
        moved = (1 - extra) * shares + extra * np.eye(len(pool))[0]
        moved[moved < min(_LEAST_SHARE, moved.max())] = 0
        order = np.argsort(-moved, kind="stable")[: np.count_nonzero(moved)]
        choices.append(Choice.of([pool[k] for k in order], moved[order] / moved.sum()))
    scoring.score([choice.average for choice in choices])
    return min(choices, key=lambda choice: choice.average.loss)

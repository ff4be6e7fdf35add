"""From all the results to the weighted few that make the model."""

from dataclasses import dataclass, replace

import numpy as np

from smmk.fit.forms import FORMS
from smmk.link.calibration import spread_of
from smmk.runtime.arrays import Array
from smmk.select.candidates import CALIBRATIONS, Result, best_of
from smmk.select.constants import HIGH_RANK, LEAST_SHARE, MOST_STACKED, SUPPORT_ERRORS
from smmk.select.scoring import Scoring
from smmk.select.stacking import stack


@dataclass(frozen=True)
class Choice:
    """Results, largest share first; and their average, as a result of its own."""

    results: list[Result]
    shares: Array
    average: Result

    @classmethod
    def of(cls, results: list[Result], shares: Array) -> Choice:
        if len(results) == 1:
            return cls(results, shares, results[0])
        weights = shares / [spread_of(result.scores) for result in results]
        by_fold = zip(*(result.by_fold for result in results), strict=True)
        sums = [np.tensordot(weights, parts, 1) for parts in by_fold]
        return cls(results, shares, replace(results[0], by_fold=sums, by_H={}))


def _complexity(result: Result) -> tuple:
    setting = result.setting
    return (
        setting.kernel is not None,
        list(CALIBRATIONS).index(result.candidate.directions),
        np.prod(setting.support or np.inf),
        setting.rank,
        list(FORMS).index(setting.form.name),
        setting.effects,
        setting.penalty.nuclear,
        -result.lam,
    )


def choose(results: list[Result], how: str, scoring: Scoring, max_rank: float) -> Choice:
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
    stacked = _stacked(averaging, scoring, max_rank)
    alone = best not in averaging and best.loss < stacked.average.loss
    return Choice.of([best], np.ones(1)) if alone else stacked


def _with_least_support(results: list[Result], best: Result) -> list[Result]:
    """A spare row costs prediction so little that the best loss alone would often keep it."""

    def keeps_up(result: Result) -> bool:
        behind = result.losses.minus(best.losses)
        return behind.mean <= SUPPORT_ERRORS * behind.error

    supports = [result.setting.support for result in results if keeps_up(result)]
    least = min(supports, key=lambda support: sum(support) if support else np.inf)
    return [result for result in results if result.setting.support == least]


def _family(result: Result) -> tuple:
    """Results of one family are too alike to gain from being averaged."""
    setting = result.setting
    if setting.kernel is None:
        return result.candidate.kind, setting.rank, setting.penalty.name, setting.effects
    return (
        replace(setting.kernel, bandwidth=1.0),
        setting.rank > HIGH_RANK,
        setting.loss,
    )


def _stacked(results: list[Result], scoring: Scoring, max_rank: float) -> Choice:
    """The average of the best result of each of the best families."""
    families: dict[tuple, Result] = {}
    for result in sorted(results, key=lambda result: result.loss):
        families.setdefault(_family(result), result)
    pool = list(families.values())[:MOST_STACKED]
    allowed = np.count_nonzero(np.cumsum([result.setting.rank for result in pool]) <= max_rank)
    best = Choice.of(pool[:1], np.ones(1))
    if allowed < 2:
        return best
    shares = stack(scoring.held_out, [result.scores for result in pool[:allowed]])
    shares[shares < min(LEAST_SHARE, shares.max())] = 0
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    stacked = Choice.of([pool[k] for k in order], shares[order] / shares.sum())
    scoring.score([stacked.average])
    # The shares are fitted by likelihood, which the user's own scoring need not agree with.
    overruled = scoring.scorer is not None and best.average.loss < stacked.average.loss
    return best if overruled else stacked

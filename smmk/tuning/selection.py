"""From scored candidates to the weighted few that make the model."""

import os
from dataclasses import dataclass

import numpy as np

from smmk.arrays import Array
from smmk.tuning.assessment import Assessor, Candidate, Trial
from smmk.tuning.plan import best_of

_POOL = 10
_MAX_MEMBERS = 5


@dataclass(frozen=True)
class Choice:
    """Candidates, their shares of the model, and the weights that put their scores on one scale."""

    candidates: list[Candidate]
    shares: Array
    weights: Array
    trials: dict[int, Trial]

    @classmethod
    def of(cls, candidate: Candidate) -> "Choice":
        return cls([candidate], np.ones(1), np.ones(1), candidate.trials)

    @property
    def directions(self) -> str:
        return self.candidates[0].setting.directions

    @property
    def loss(self) -> float:
        return min(trial.mean for trial in self.trials.values())

    def channels(self) -> list[Array]:
        by_fold = zip(*(candidate.channels for candidate in self.candidates), strict=True)
        return [np.tensordot(self.weights, np.stack(parts), 1) for parts in by_fold]


def _complexity(candidate: Candidate) -> tuple:
    setting = candidate.setting
    return (
        setting.kernel is not None,
        setting.directions in ("turning", "separate"),
        np.prod(setting.support or np.inf),
        setting.rank,
        setting.effects,
        setting.penalty == "nuclear",
        -candidate.lam,
    )


def choose(candidates: list[Candidate], how: str, assessor: Assessor, max_rank: float) -> Choice:
    """`max_rank` bounds the sum of the ranks in an average."""
    candidates = sorted(candidates, key=_complexity)  # so that ties go to the simpler
    best = best_of(candidates)
    if how == "1se":
        bar = best.trial.mean + best.trial.error
        return Choice.of(next(c for c in candidates if c.trial.mean <= bar))
    pooled = [c for c in candidates if c.setting.directions in ("shared", "single")]
    if how == "best" or not pooled:
        return Choice.of(best)
    average = _average(pooled, assessor, max_rank)
    if best in pooled:
        return average
    # A ladder with more directions must beat the average by more than chance.
    behind = best.trial.minus(average.trials[min(average.trials, key=lambda H: average.trials[H].mean)])
    return Choice.of(best) if behind.mean + 0.5 * behind.error < 0 else average


def choose_H(trials: dict[int, Trial], prefer_fine: bool) -> int:
    """A coarse ladder has a bias that noisy losses hide, so by default it must clearly win."""
    best = min(trials, key=lambda H: (trials[H].mean, H))
    ahead = trials[max(trials)].minus(trials[best])
    return max(trials) if prefer_fine and ahead.mean <= 2 * ahead.error else best


def _average(candidates: list[Candidate], assessor: Assessor, max_rank: float) -> Choice:
    """Start from the best candidate, and mix in others while that clearly lowers the loss."""
    by_setting: dict[object, Candidate] = {}
    for candidate in sorted(candidates, key=lambda c: c.trial.mean):
        by_setting.setdefault(candidate.setting, candidate)
    pool = list(by_setting.values())[:_POOL]
    spreads = np.array([np.concatenate(c.channels).std() + 1e-300 for c in pool])
    ranks = np.array([c.setting.rank for c in pool])
    directions, sizes = pool[0].setting.directions, list(pool[0].trials)

    def mixture(shares: Array) -> Choice:
        used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        weights = (shares * spreads[0] / spreads)[used]
        choice = Choice([pool[k] for k in used], shares[used], weights, {})
        choice.trials.update(assessor.trials(directions, choice.channels(), sizes))
        return choice

    n = sum(len(part) for part in pool[0].channels)
    shares, current = np.eye(len(pool))[0], Choice.of(pool[0])
    if os.environ.get("BMA"):
        w = np.array([np.exp(-n*(c.trial.mean-pool[0].trial.mean)/float(os.environ["BMA"])) for c in pool]); w[w<0.1]=0
        return mixture(w/w.sum())
    for size in range(2, _MAX_MEMBERS + 1):
        options = [shares + (unit - shares) / size for unit in np.eye(len(pool))]
        options += [shares + (unit - shares) / 4 for unit in np.eye(len(pool))] if size == 2 else []
        allowed = [s for s in options if ranks[s > 0].sum() <= max_rank and np.count_nonzero(s) > 1]
        if not allowed:
            break
        choice, tried = min(((mixture(s), s) for s in allowed), key=lambda pair: pair[0].loss)
        if choice.loss >= current.loss - float(os.environ.get("GAIN", 0.5)) * abs(current.loss) / n:
            break
        current, shares = choice, tried
    return current

"""From scored candidates to the weighted few that make the model."""

from dataclasses import dataclass

import numpy as np

from smmk.arrays import Array
from smmk.designs.spaces import Setting
from smmk.tuning.assessment import Assessor, Candidate, Trial, best_H, best_of

_MAX_MEMBERS = 8
_TEMPERATURE = 18  # a candidate's weight falls by e for each so many samples' worth of loss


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
    def trial(self) -> Trial:
        return self.trials[best_H(self.trials)]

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
    if how == "average" and any(c.setting.support for c in candidates):
        candidates = _with_least_support(candidates, best)
        best = best_of(candidates)
    pooled = [c for c in candidates if c.setting.directions in ("shared", "single")]
    if how == "best" or not pooled:
        return Choice.of(best)
    average = _average(pooled, assessor, max_rank)
    if best in pooled:
        return average
    # A ladder with more directions must beat the average by more than chance.
    behind = best.trial.minus(average.trial)
    chance = 0.5 * behind.error + 6 * abs(average.trial.mean) / len(assessor.sample)
    return Choice.of(best) if behind.mean + chance < 0 else average


def _with_least_support(candidates: list[Candidate], best: Candidate) -> list[Candidate]:
    """A spare row costs prediction so little that the best loss alone would often keep it."""

    def keeps_up(candidate: Candidate) -> bool:
        behind = candidate.trial.minus(best.trial)
        return behind.mean <= 1.5 * behind.error

    supports = [c.setting.support for c in candidates if keeps_up(c)]
    least = min(supports, key=lambda support: sum(support) if support else np.inf)
    return [c for c in candidates if c.setting.support == least]


def choose_H(trials: dict[int, Trial], prefer_fine: bool) -> int:
    """A coarse ladder has a bias that noisy losses hide, so by default it must clearly win."""
    best = best_H(trials)
    ahead = trials[max(trials)].minus(trials[best])
    return max(trials) if prefer_fine and ahead.mean <= 2 * ahead.error else best


def _family(setting: Setting) -> tuple:
    """Candidates of one family are too alike to gain from being averaged."""
    if setting.kernel is None:
        return setting.rank, setting.penalty, setting.effects
    return tuple(setting.kernel.sides), setting.rank > 4


def _average(candidates: list[Candidate], assessor: Assessor, max_rank: float) -> Choice:
    """Weigh the best candidate of each family by its cross-validated loss."""
    families: dict[tuple, Candidate] = {}
    for candidate in sorted(candidates, key=lambda c: c.trial.mean):
        families.setdefault(_family(candidate.setting), candidate)
    pool = list(families.values())[:_MAX_MEMBERS]
    allowed = np.cumsum([candidate.setting.rank for candidate in pool]) <= max_rank
    spreads = np.array([np.concatenate(c.channels).std() + 1e-300 for c in pool])
    losses = np.array([candidate.trial.mean for candidate in pool])
    one_sample = abs(losses[0]) / len(assessor.sample) + 1e-300

    def mixture(temperature: float) -> Choice:
        shares = np.exp((losses[0] - losses) / temperature)
        count = np.count_nonzero((shares > 0.1) & allowed)
        if count < 2:
            return Choice.of(pool[0])
        shares = shares[:count] / shares[:count].sum()
        choice = Choice(pool[:count], shares, shares * spreads[0] / spreads[:count], {})
        choice.trials.update(
            assessor.trials(choice.directions, choice.channels(), list(pool[0].trials))
        )
        return choice

    # With many samples, even clearly worse candidates can help; the folds must then show it.
    choices = [
        mixture(max(_TEMPERATURE * one_sample, share * abs(losses[0]))) for share in (0, 0.01, 0.04)
    ]
    return choices[
        int(np.argmin([c.trial.mean + 4 * k * one_sample for k, c in enumerate(choices)]))
    ]

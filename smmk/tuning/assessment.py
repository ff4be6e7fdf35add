"""Turns out-of-fold channels into ladders, predictions and cross-validated losses."""

from dataclasses import dataclass, field

import numpy as np

from smmk.arrays import Array
from smmk.designs.spaces import Setting
from smmk.ladder import Ladder
from smmk.link import Link, fit_links
from smmk.sample import Sample
from smmk.training import LEAST_WIDTH
from smmk.tuning.folds import DEFAULT_FOLDS
from smmk.tuning.metrics import Metric

_LEAST_TO_SCORE = 5


@dataclass(frozen=True)
class Trial:
    """The loss in each fold, and the folds' shares of the held-out weight."""

    losses: Array
    shares: Array

    @property
    def mean(self) -> float:
        return float(self.shares @ self.losses)

    @property
    def error(self) -> float:
        """The standard error over folds, as in glmnet."""
        spread = self.shares @ (self.losses - self.mean) ** 2
        return float(np.sqrt(spread / max(len(self.losses) - 1, 1)))

    def minus(self, other: "Trial") -> "Trial":
        return Trial(self.losses - other.losses, self.shares)


def best_H(trials: dict[int, Trial]) -> int:
    return min(trials, key=lambda H: (trials[H].mean, H))


@dataclass(eq=False)
class Candidate:
    setting: Setting
    path: tuple[float, ...]
    channels: list[Array]  # for each fold
    trials: dict[int, Trial] = field(default_factory=dict)  # for each H

    @property
    def lam(self) -> float:
        return self.path[-1]

    @property
    def H(self) -> int:
        return best_H(self.trials)

    @property
    def trial(self) -> Trial:
        return self.trials[self.H]

    def is_close_to(self, leader: "Candidate", allowance: float = 0.0) -> bool:
        behind = self.trial.minus(leader.trial)
        return behind.mean <= allowance + behind.error + 0.02 * abs(leader.trial.mean)


def best_of(candidates: list[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.trial.mean)


def plain_ladder(sample: Sample, H: int, rule: str) -> Ladder:
    """The published ladder: a channel for each level."""
    return Ladder(sample.levels(H), None, np.zeros(H - 1), rule, 0.01 / H)


def _scoring_blocks(parts: list[Sample]) -> list[Array]:
    """Which folds to score together, if some are too small or too pure for a score such as AUC."""

    def can_score(block: Array) -> bool:
        response = np.concatenate([parts[k].response for k in block])
        return len(response) >= _LEAST_TO_SCORE and np.ptp(response) > 0

    order = np.argsort([part.response.mean() for part in parts], kind="stable")
    if all(map(can_score, order[:, None])):
        return []
    for count in range(min(DEFAULT_FOLDS, len(parts)), 1, -1):
        blocks = [order[k::count] for k in range(count)]
        if all(map(can_score, blocks)):
            return blocks
    return [order]


class Assessor:
    def __init__(
        self,
        sample: Sample,
        held_out: list[Sample],
        metric: Metric,
        rule: str,
        separate_H: list[int],
    ) -> None:
        self.sample, self.held_out, self.metric, self.rule = sample, held_out, metric, rule
        self._plain: dict[int, Ladder] = {}
        # One fine ladder holds the levels of all the coarser ones.
        levels = [self.plain(H).levels for H in separate_H] or [np.empty(0)]
        self.separate_levels = np.unique(np.concatenate(levels).round(12))

    def plain(self, H: int) -> Ladder:
        if H not in self._plain:
            self._plain[H] = plain_ladder(self.sample, H, self.rule)
        return self._plain[H]

    def _links(self, scores: list[Array], doubt: float) -> list[Link]:
        parts = self.held_out[: len(scores)]
        return fit_links(
            np.concatenate(scores, dtype=float),
            np.concatenate([part.response for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
            doubt,
        )

    def _tilt(self, channels: list[Array]) -> float:
        """The κ of a turning ladder that predicts best."""
        spread = np.concatenate(channels)[:, 1].std() + 1e-100

        def loss(tilt: float) -> float:
            ladders = self._pooled(channels, tilt, [50], 0.0)[50]
            predicted = [ladder.predict(c) for ladder, c in zip(ladders, channels, strict=False)]
            return self._trial(predicted).mean

        return min((share / spread for share in (0.15, 0.3, 0.45, 0.6)), key=loss)

    def _pooled(
        self, channels: list[Array], tilt: float | None, sizes: list[int], doubt: float
    ) -> dict[int, list[Ladder]]:
        widths = [
            1.0 if tilt is None else np.maximum(1 + tilt * c[:, 1], LEAST_WIDTH) for c in channels
        ]
        links = self._links([c[:, 0] / w for c, w in zip(channels, widths, strict=True)], doubt)

        def ladder(link: Link, plain: Ladder) -> Ladder:
            thresholds = link.thresholds(plain.levels)
            rows = [np.ones_like(thresholds)] + ([] if tilt is None else [-tilt * thresholds])
            slopes = link.tail_slopes(plain.levels, thresholds)
            return Ladder(
                plain.levels, np.stack(rows), -thresholds, self.rule, 0.1 / len(self.sample), slopes
            )

        return {H: [ladder(link, self.plain(H)) for link in links] for H in sizes}

    def ladders(
        self, directions: str, channels: list[Array], sizes: list[int], doubt: float = 0.0
    ) -> dict[int, list[Ladder]]:
        """For each H, a ladder made without each fold, then the one made with all of them."""
        if directions == "separate":
            return {H: [self.plain(H)] * (len(channels) + 1) for H in sizes}
        tilt = self._tilt(channels) if directions == "turning" else None
        return self._pooled(channels, tilt, sizes, doubt)

    def predictions(
        self, directions: str, channels: list[Array], sizes: list[int]
    ) -> dict[int, list[Array]]:
        if directions == "single":
            return {0: [part[:, 0] for part in channels]}
        predicted = {}
        for H, ladders in self.ladders(directions, channels, sizes).items():
            columns: Array | slice = slice(None)
            if directions == "separate":
                columns = np.searchsorted(self.separate_levels, self.plain(H).levels.round(12))
            pairs = zip(ladders, channels, strict=False)
            predicted[H] = [ladder.predict(part[:, columns]) for ladder, part in pairs]
        return predicted

    def _trial(self, predicted: list[Array]) -> Trial:
        parts = self.held_out[: len(predicted)]
        if self.metric.scoring is not None and (blocks := _scoring_blocks(parts)):
            predicted = [np.concatenate([predicted[k] for k in block]) for block in blocks]
            parts = [Sample.joined([parts[k] for k in block]) for block in blocks]
        shares = np.array([part.weights.sum() for part in parts])
        losses = [self.metric(p, part) for p, part in zip(predicted, parts, strict=True)]
        return Trial(np.array(losses), shares / shares.sum())

    def trials(self, directions: str, channels: list[Array], sizes: list[int]) -> dict[int, Trial]:
        return {H: self._trial(p) for H, p in self.predictions(directions, channels, sizes).items()}

    def pointwise(self, directions: str, channels: list[Array], H: int) -> Array:
        """Each held-out sample's weighted loss, for paired comparisons on a few folds."""
        (predicted,) = self.predictions(directions, channels, [H]).values()
        pairs = zip(predicted, self.held_out, strict=False)
        return np.concatenate([self.metric.pointwise(p, part) * part.weights for p, part in pairs])

"""A shared ladder and a separate one as one ladder, whose margins are their weighted mean."""

from dataclasses import dataclass, replace

import numpy as np

from smmk.calibration.base import Predicted
from smmk.calibration.ladder import Ladder, respond
from smmk.candidates.results import FoldLosses, Result
from smmk.fitting.base_model import BaseModel
from smmk.fitting.functions import EntryFunction
from smmk.runtime.arrays import TINY, Array
from smmk.search.model import Model
from smmk.search.scoring import Scoring
from smmk.search.selection import Choice

_SHARES = (0.25, 0.5, 0.75)  # of the separate ladder


@dataclass(frozen=True)
class Mixture:
    separate: Result
    shared: Choice
    H: int
    share: float  # of the separate ladder
    weights: Array  # of its margins, then of the shared scores
    ladder: Ladder
    losses: FoldLosses

    @property
    def choice(self) -> Choice:
        shares = np.append(self.share, (1 - self.share) * self.shared.shares)
        return Choice([self.separate, *self.shared.results], shares, self.separate)

    def model(self, fits: list[list[BaseModel]]) -> Model:
        """From the base models of `choice`."""
        (separate,), *shared = fits
        bases = [separate, *(_at_each_level(base, self.H - 1) for (base,) in shared)]
        return Model(bases, self.weights, self.choice.shares, None, self.ladder)


def _at_each_level(base: BaseModel, count: int) -> BaseModel:
    function = base.function
    assert isinstance(function, EntryFunction)
    left, right = function.left.repeat(count, axis=0), function.right.repeat(count, axis=0)
    repeated = EntryFunction(left, right, function.offset.repeat(count), function.symmetric)
    return replace(base, function=repeated, free=np.repeat(base.free, count, axis=1))


def best_mixture(separate: Result, shared: Choice, scoring: Scoring) -> Mixture:
    found = [own for H in separate.by_H for own in _mixtures(separate, shared, scoring, H)]
    return min(found, key=lambda own: own.losses.mean)


def _mixtures(separate: Result, shared: Choice, scoring: Scoring, H: int) -> list[Mixture]:
    published = scoring.calibration(separate.candidate)
    own = published.finish([], np.ones(1), H, 1.0).ladders[0]
    parts = [result.scores for result in shared.results]
    calibrated = scoring.calibration(shared.results[0].candidate).finish(parts, shared.shares, H, 1)
    (ladder,), weights = calibrated.ladders, calibrated.weights[:, 0]
    assert own is not None and ladder is not None and calibrated.free is not None
    fitted = published.levels(published.sizes(final=False))
    margins = separate.scores[:, 0, np.abs(fitted - own.levels[:, None]).argmin(axis=1)]
    scores = np.tensordot(weights, parts, 1)[:, 0]
    offsets = ladder.offsets + calibrated.free[0, 0]
    unit = np.mean(own.tail_slopes) / (np.mean(ladder.tail_slopes) + TINY)  # both in logits

    def mixture(share: float) -> Mixture:
        mixed = replace(ladder, mixing=None, offsets=(1 - share) * offsets)
        predicted = respond([mixed], [share * unit * margins + (1 - share) * scores])
        losses = scoring.losses(Predicted({H: predicted}))[H]
        both = np.append(share * unit, (1 - share) * weights)
        return Mixture(separate, shared, H, share, both, mixed, losses)

    return [mixture(share) for share in _SHARES]

"""From held-out scores, through a calibration, to cross-validated losses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smmk.calibration.base import Calibration, Predicted
from smmk.calibration.held_out import HeldOut
from smmk.candidates.base import Candidate
from smmk.candidates.results import FoldLosses, Result
from smmk.runtime.arrays import Array
from smmk.search.folds import DEFAULT_FOLDS
from smmk.search.metrics import Metric

_LEAST_TO_SCORE = 5  # samples in a fold, for a score such as AUC


@dataclass(frozen=True, eq=False)
class Scoring:
    held_out: HeldOut
    metric: Metric
    rule: str
    H: list[int] | None

    def calibration(self, candidate: Candidate) -> Calibration:
        return candidate.calibration(self.held_out, self.rule, self.H)

    def score(self, results: list[Result], final: bool = False) -> None:
        """Fill in the losses of results that share a calibration."""
        calibration = self.calibration(results[0].candidate)
        found = calibration.predict([result.scores for result in results], calibration.sizes(final))
        for result, predicted in zip(results, found, strict=True):
            result.by_H, result.is_bent = self.losses(predicted), predicted.bent > 0.5

    def pointwise(self, results: list[Result]) -> Array:
        """Each result's weighted loss at each held-out sample, for paired comparisons."""
        calibration, rows = self.calibration(results[0].candidate), self.held_out.rows
        H = calibration.sizes(final=False)[-1]
        found = calibration.predict([result.scores[: len(rows)] for result in results], [H])
        return np.array([self.metric.pointwise(p.by_H[H], rows) * rows.weights for p in found])

    def losses(self, predicted: Predicted) -> dict[int, FoldLosses]:
        return {H: self._fold_losses(values) for H, values in predicted.by_H.items()}

    def _fold_losses(self, predicted: Array) -> FoldLosses:
        rows = self.held_out.rows
        if self.metric.is_pointwise:
            starts = [fold.start for fold in self.held_out.folds]
            totals = np.add.reduceat(rows.weights, starts)
            losses = np.add.reduceat(self.metric.pointwise(predicted, rows) * rows.weights, starts)
            return FoldLosses(losses / totals, totals / totals.sum())
        parts = [(predicted[block], rows.take(block)) for block in self._blocks]
        totals = np.array([part.sample_weight.sum() for _, part in parts])
        inputs = self.held_out.training.inputs
        scored = [self.metric.scored(values, part, inputs[part.inputs]) for values, part in parts]
        return FoldLosses(np.array(scored), totals / totals.sum())

    @cached_property
    def _blocks(self) -> list[Array]:
        """The folds' rows, pooled if some are too few or too pure for a scorer."""
        rows = self.held_out.rows
        folds = [np.arange(fold.start, fold.stop) for fold in self.held_out.folds]
        needed = max(rows.n_outputs, 2)

        def can_score(block: Array) -> bool:
            return len(block) >= _LEAST_TO_SCORE and len(np.unique(rows.response[block])) >= needed

        if all(map(can_score, folds)):
            return folds
        folds.sort(key=lambda fold: rows.take(fold).response.mean())
        for count in range(min(DEFAULT_FOLDS, len(folds)), 1, -1):
            blocks = [np.concatenate(folds[k::count]) for k in range(count)]
            if all(map(can_score, blocks)):
                return blocks
        return [np.arange(len(rows))]

"""From held-out scores, through a calibration, to cross-validated losses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.metrics import get_scorer

from smmk.link.calibration import Calibration, Predicted
from smmk.link.held_out import HeldOut
from smmk.response.sample import Sample
from smmk.runtime.arrays import Array
from smmk.select.candidates import Candidate, FoldLosses, Result
from smmk.select.constants import DEFAULT_FOLDS

Scorer = str | Callable[..., float]

_LEAST_TO_SCORE = 5  # samples in a fold, for a score such as AUC


@dataclass(frozen=True, eq=False)
class Scoring:
    held_out: HeldOut
    scorer: Scorer | None  # the user's, in place of the response's own loss
    rule: str
    H: list[int] | None

    @property
    def metric(self) -> str:
        if self.scorer is None:
            return self.held_out.rows.response.metric
        text = self.scorer if isinstance(self.scorer, str) else "score"
        return text.removeprefix("neg_") if text.startswith("neg_") else f"negative {text}"

    def calibration(self, candidate: Candidate) -> Calibration:
        return candidate.calibration(self.held_out, self.rule, self.H)

    def score(self, results: list[Result]) -> None:
        """Fill in the losses of results that share a calibration."""
        calibration = self.calibration(results[0].candidate)
        found = calibration.predict([result.scores for result in results], calibration.sizes())
        for result, predicted in zip(results, found, strict=True):
            result.by_H, result.is_bent = self.losses(predicted), predicted.bent > 0.5

    def losses(self, predicted: Predicted) -> dict[int, FoldLosses]:
        return {H: self._fold_losses(values) for H, values in predicted.by_H.items()}

    def _fold_losses(self, predicted: Array) -> FoldLosses:
        rows = self.held_out.rows
        if self.scorer is None:
            starts = [fold.start for fold in self.held_out.folds]
            totals = np.add.reduceat(rows.weights, starts)
            losses = np.add.reduceat(rows.response.losses(predicted, rows) * rows.weights, starts)
            return FoldLosses(losses / totals, totals / totals.sum())
        parts = [(predicted[block], rows.take(block)) for block in self._blocks]
        totals = np.array([part.sample_weight.sum() for _, part in parts])
        inputs = self.held_out.training.inputs
        scored = [self._scored(values, part, inputs[part.inputs]) for values, part in parts]
        return FoldLosses(np.array(scored), totals / totals.sum())

    def _scored(self, predicted: Array, rows: Sample, inputs: Array) -> float:
        """As in scikit-learn, a scorer gets the sample weights but not the class weights."""
        model, y = rows.response.for_scorer(predicted, rows, inputs, isinstance(self.scorer, str))
        weights = {"sample_weight": rows.sample_weight} if np.ptp(rows.sample_weight) else {}
        score = get_scorer(self.scorer)(model, inputs, y, **weights)
        if not np.isfinite(score):
            raise ValueError(f"scoring={self.scorer!r} is undefined on a fold. Use fewer folds.")
        return -float(score)

    @cached_property
    def _blocks(self) -> list[Array]:
        """The folds' rows, pooled if some are too few or too pure for a scorer."""
        rows = self.held_out.rows
        folds = [np.arange(fold.start, fold.stop) for fold in self.held_out.folds]
        needed = max(rows.n_outputs, 2)

        def can_score(block: Array) -> bool:
            return len(block) >= _LEAST_TO_SCORE and len(np.unique(rows.y[block])) >= needed

        if all(map(can_score, folds)):
            return folds
        folds.sort(key=lambda fold: rows.take(fold).y.mean())
        for count in range(min(DEFAULT_FOLDS, len(folds)), 1, -1):
            blocks = [np.concatenate(folds[k::count]) for k in range(count)]
            if all(map(can_score, blocks)):
                return blocks
        return [np.arange(len(rows))]

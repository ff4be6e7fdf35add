"""Level sets that turn as the level rises: p = link(s / (1 + κt)), for a score s and a tilt t."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit
from sklearn.utils import gen_batches

from smmk.calibration.base import Calibrated, Predicted
from smmk.calibration.held_out import HeldOut
from smmk.calibration.ladder import Ladder, respond
from smmk.calibration.learnt import LearntLink
from smmk.calibration.link import fit_links
from smmk.candidates.base import Candidate, Proposal, best_with_ridge
from smmk.candidates.likelihood import Likelihood
from smmk.candidates.results import Path, Result
from smmk.candidates.shared import Shared, is_likelihood
from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting.base_model import BaseModel
from smmk.fitting.functions import LinearFunction
from smmk.fitting.setting import Setting
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import TINY, Array

_LEAST_WIDTH = 0.25  # of 1 + κt, which must stay positive
_TILTS = (0.15, 0.3, 0.45, 0.6)  # values of κ for a tilt of unit spread; more would reach zero
_GUESSED_TILT = 0.4  # the middle of those, for fitting the score
_LEVER = 1.5  # the score's pull on the tilt levels off at about one standard deviation
_SAMPLES_A_PARAMETER = 25  # with fewer, the tilt cannot be found
_TILT = Setting(1, "logistic")
_PIECE = 256  # samples handled at a time
_SHAMS = 16  # sign-flipped gradients that show what chance gives
# A tilt that is worth fitting stands one of their standard deviations out with this many samples
# for each of its parameters.
_SAMPLES_TO_SHOW = 50


def _lever(score: Array) -> Array:
    """To first order, the tilt acts on the logit in proportion to -s."""
    return -np.tanh(_LEVER * score / (score.std() + TINY))


class TurningLink(LearntLink):
    """The scores have two columns, s and t. Each class has its own κ and link."""

    averages = False

    def predict(self, path: list[Array], sizes: list[int]) -> list[Predicted]:
        found = []
        for scores in path:
            by_H = {}
            for H in sizes:
                fit = self.finish([scores], np.ones(1), H, trust=1.0)
                assert fit.free is not None
                parts = scores * fit.weights.T
                parts[:, :, 0] += self.held_out.rows.covariates @ fit.free.T
                by_H[H] = respond(fit.ladders, list(parts.swapaxes(0, 1)))
            found.append(Predicted(by_H))
        return found

    def finish(self, scores: list[Array], shares: Array, H: int, trust: float) -> Calibrated:
        held_out, fits = self.held_out, []
        for k, rows in enumerate(held_out.rows.outputs()):
            own = replace(self, held_out=replace(held_out, rows=rows))
            fits.append(own._finish_output(scores[0][:, k, 0], scores[0][:, k, 1], H, trust))
        weights, ladders, free = zip(*fits, strict=True)
        return Calibrated(np.array([weights]), list(ladders), np.stack(free))

    def _finish_output(
        self, score: Array, tilt: Array, H: int, trust: float
    ) -> tuple[float, Ladder, Array]:
        held_out, spread = self.held_out, score.std() + TINY
        kappa = trust * self._best_tilt(score, tilt)
        width = np.maximum(1 + kappa * tilt, _LEAST_WIDTH)
        # The level at which the sets meet comes first, then the usual free columns.
        free = np.vstack([np.ones(len(score)), held_out.free / width])
        fit, (link,) = self.fit((score / spread / width)[:, None], free, trust)
        weight = fit.weights[0] / spread

        def tilted(ladder: Ladder) -> Ladder:
            offsets = ladder.offsets + fit.free[0, 0]
            mixing = np.stack([np.ones(len(offsets)), offsets * (kappa / weight if weight else 0)])
            fine = ladder.fine and tilted(ladder.fine)
            return replace(ladder, mixing=mixing, offsets=offsets, fine=fine)

        return weight, tilted(self.ladder(link, H)), held_out.scaling @ fit.free[0, 1:]

    def _best_tilt(self, score: Array, tilt: Array) -> float:
        y, weights = self.held_out.rows.response, self.held_out.information(score[:, None])
        kappas = np.array(_TILTS) / (tilt.std() + TINY)
        ratios = score / np.maximum(1 + np.outer(kappas, tilt), _LEAST_WIDTH)
        links = fit_links([(ratio, y, weights) for ratio in ratios], self.held_out.probe)
        logits = np.array(
            [np.interp(r, k.knots, k.logits) for r, k in zip(ratios, links, strict=True)]
        )
        return float(kappas[((np.logaddexp(0, logits) - y * logits) @ weights).argmin()])


class Turning(Shared):
    name = directions = "turning"
    calibration = TurningLink
    opens_search = follows_path = False

    @classmethod
    def variants(cls, work: Workload, bests: list[Result]) -> Iterator[Proposal]:
        like, space = best_with_ridge(bests), work.space
        candidate = cls(like.setting)
        possible = work.sample.n_outputs == 1 and space.n >= _SAMPLES_A_PARAMETER * sum(space.shape)
        if possible and candidate.is_valid(work) and _seems_to_turn(work, like):
            yield Proposal(candidate, -1, -1)

    def is_valid(self, work: Workload) -> bool:
        setting = self.setting
        plain = not (setting.kernel or setting.support or work.space.of_entries)
        allowed = "turning" in setting.penalty.extends_to and setting.loss != "adaptive"
        return Candidate.is_valid(self, work) and plain and allowed

    def fit_output(self, fold: FoldCache, sample: Sample, path: Path, whole: bool) -> BaseModel:
        """The shared score, then the tilt that it calls for, then the score again."""
        work, X, ones = fold.work, sample.inputs, sample.covariates[:, :1]
        mean = X.mean(axis=0, dtype=float)
        scaled: Array = np.empty(X.shape, work.solving.dtype)
        unit = float(np.abs(X[:_PIECE] - mean).max()) or 1.0  # keeps single precision in range
        middling = work.space.middling_weight(_TILT, work.space.variance(X, None))

        def fit_on(scaling: Array, covariates: Array, setting: Setting, lam: float) -> BaseModel:
            """A fit to scaling · (X - mean), as a function of X."""
            for rows in gen_batches(len(X), _PIECE):
                scaled[rows] = (X[rows] - mean) * (scaling[rows, :, None] / unit)
            own = replace(work, sample=replace(sample, inputs=scaled, covariates=covariates))
            kind = Likelihood if is_likelihood(setting, own) else Shared
            weight = lam / unit**setting.penalty.degree
            (model,) = kind(setting).refit(FoldCache(own, None, None, fold.levels), (weight,))
            assert isinstance(model.function, LinearFunction)
            coef = model.function.coef / unit
            return replace(model, function=LinearFunction(coef, -np.tensordot(coef, mean)))

        shared = fit_on(ones, sample.covariates, self.setting, path[-1])
        score = shared.scores(X, sample.covariates)
        lever = _lever(score)
        tilt_lam = 2 * middling * Shared(_TILT).total_weight(sample)  # it is weaker than a score
        tilted = fit_on(lever, np.hstack([ones, score, lever]), _TILT, tilt_lam).function
        tilt = tilted(X) + tilted.offset
        width = np.maximum(1 + _GUESSED_TILT * tilt / (tilt.std() + TINY), 2 * _LEAST_WIDTH)
        model = fit_on(
            1 / width, np.hstack([ones, sample.covariates / width]), self.setting, path[-1]
        )
        assert isinstance(model.function, LinearFunction) and isinstance(tilted, LinearFunction)
        coef = np.concatenate([model.function.coef, tilted.coef])
        free = np.hstack([model.free[1:], np.zeros_like(model.free[1:])])
        function = LinearFunction(coef, -np.tensordot(coef, mean))
        return replace(model, kind=self.name, path=path[-1:], function=function, free=free)


def _seems_to_turn(work: Workload, like: Result) -> bool:
    """A score test: is the gradient in the tilt, at zero, larger than chance makes it?"""
    held_out = HeldOut.of(work.sample, work.folds[: len(like.by_fold)], None)
    score, rows = like.scores[:, 0, 0], held_out.rows
    (link,) = fit_links([(score, rows.response, held_out.weights)], held_out.probe)
    residuals = rows.response - expit(np.interp(score, link.knots, link.logits))
    pulls = rows.weights * residuals * _lever(score - np.median(score))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (1 + _SHAMS, len(work.sample)))
    signs[0] = 1
    pulls = signs * np.bincount(rows.inputs, pulls, len(work.sample))
    pulls -= pulls.mean(axis=1, keepdims=True)
    X = work.sample.inputs
    gradients = np.tensordot(pulls.astype(np.result_type(X.dtype, np.float32)), X, 1)
    sizes = np.linalg.norm(gradients, 2, axis=(1, 2))
    needed = np.sqrt(len(X) / (_SAMPLES_TO_SHOW * sum(work.space.shape)))
    return bool(sizes[0] > sizes[1:].mean() + needed * sizes[1:].std())

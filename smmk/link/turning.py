"""Level sets that turn as the level rises: p = link(s / (1 + κt)), for a score s and a tilt t."""

from dataclasses import replace

import numpy as np

from smmk.link.calibration import Calibrated, Predicted
from smmk.link.fitting import fit_links
from smmk.link.ladder import Ladder, respond
from smmk.link.learnt import LearntLink
from smmk.runtime.arrays import TINY, Array

LEAST_WIDTH = 0.25  # of 1 + κt, which must stay positive
TILTS = (0.15, 0.3, 0.45, 0.6)  # values of κ for a tilt of unit spread; more would reach zero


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
        width = np.maximum(1 + kappa * tilt, LEAST_WIDTH)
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
        y, weights = self.held_out.rows.y, self.held_out.information(score[:, None])
        kappas = np.array(TILTS) / (tilt.std() + TINY)
        ratios = score / np.maximum(1 + np.outer(kappas, tilt), LEAST_WIDTH)
        links = fit_links([(ratio, y, weights) for ratio in ratios], self.held_out.probe)
        logits = np.array(
            [np.interp(r, k.knots, k.logits) for r, k in zip(ratios, links, strict=True)]
        )
        return float(kappas[((np.logaddexp(0, logits) - y * logits) @ weights).argmin()])

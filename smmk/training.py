"""Fits the member that a setting describes to one training sample."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from smmk.alternating import Controls, Result, fit_path
from smmk.arrays import Array
from smmk.designs.base import Design, Task
from smmk.designs.spaces import Setting, Space
from smmk.kernels import MatrixKernel
from smmk.losses import LOSSES
from smmk.model import Member
from smmk.sample import Sample
from smmk.scorers import LinearScorer

LIKELIHOODS = ("logistic", "adaptive")
LEAST_WIDTH = 0.25  # of a turning ladder, relative to its average width


def whitened(covariates: Array) -> tuple[Array, Array]:
    """Uncorrelated unit-variance columns of the same span, ones first; and the map to them."""
    if covariates.shape[1] == 1:
        return np.ascontiguousarray(covariates), np.ones((1, 1))
    varying = covariates[:, 1:]
    mean, spread = varying.mean(axis=0), varying.std(axis=0)
    spread[spread <= 1e-13 * np.abs(mean)] = np.inf
    left, values, right = np.linalg.svd((varying - mean) / spread, full_matrices=False)
    kept, root_n = values > 1e-9 * values[0], np.sqrt(len(covariates))
    turn = right[kept].T / values[kept] / spread[:, None] * root_n
    back = np.block([[np.ones((1, 1)), -mean[None] @ turn], [np.zeros((len(turn), 1)), turn]])
    return np.column_stack([covariates[:, 0], left[:, kept] * root_n]).copy(order="C"), back


def weight_scale(sample: Sample, setting: Setting) -> float:
    """The total weight in the tasks of a setting, which the penalty must keep in step with."""
    return task_of(sample, setting, 1.0, sample.mean).weights.sum()


def task_of(sample: Sample, setting: Setting, lam: float, level: float) -> Task:
    """A shared logistic score needs no level. Other losses learn one level set only, and
    callers give them the level at the mean, where the classes balance."""
    pooled_logistic = setting.directions != "separate" and setting.loss in LIKELIHOODS
    if setting.directions == "single" or pooled_logistic:
        return sample.plain_task(lam, setting.loss)
    return sample.level_task(level, lam, setting.loss)


class Trainer:
    def __init__(
        self, space: Space, sample: Sample, kernel: MatrixKernel | None, controls: Controls
    ) -> None:
        self.space, self.sample, self.controls = space, sample, controls
        free, self._back = whitened(sample.covariates)
        self._bench = space.workbench(sample.inputs, free, kernel)

    def fit(self, setting: Setting, path: tuple[float, ...], levels: Array) -> Member:
        """The member at the last penalty of `path`."""
        design = self._bench.design(setting)
        if setting.directions == "separate":
            return self._separate(design, setting, path[-1], levels)
        if design.shares_passes or design.n_blocks == 1:  # no warm start changes these
            path = path[-1:]
        member = self._shared(design, setting, path, keep=1)
        return self._turning(member) if setting.directions == "turning" else member

    def validate(
        self, setting: Setting, path: tuple[float, ...], levels: Array, held_out: Sample
    ) -> list[Array]:
        """The channels of the held-out samples, for each penalty of `path`."""
        data = held_out.inputs, held_out.covariates
        if setting.directions in ("separate", "turning"):
            return [self.fit(setting, (lam,), levels).scores(*data) for lam in path]
        member = self._shared(self._bench.design(setting), setting, path, keep=len(path))
        return np.hsplit(member.scores(*data), len(path))

    def _separate(self, design: Design, setting: Setting, lam: float, levels: Array) -> Member:
        def task(h: int) -> Task:
            return task_of(self.sample, setting, lam, levels[h])

        # Ties are broken by a label, so that swapping the classes mirrors the whole path.
        balanced = int(
            np.abs(levels - self.sample.mean - 1e-9 * (self.sample.response[0] - 0.5)).argmin()
        )
        results = fit_path(design, task, len(levels), self.controls, balanced)
        return self._member(design, setting, (lam,), results, len(levels))

    def _shared(
        self, design: Design, setting: Setting, path: tuple[float, ...], keep: int
    ) -> Member:
        def task(k: int) -> Task:
            return task_of(self.sample, setting, path[k], self.sample.mean)

        results = fit_path(design, task, len(path), self.controls)[-keep:]
        member = self._member(design, setting, path, results, len(path))
        # Scores from different folds are pooled, so each loses the level that its fold set.
        if setting.directions != "single" and setting.loss in LIKELIHOODS:
            member.scorer.offset[:] -= logit(np.clip(self.sample.mean, 1e-9, 1 - 1e-9))
        elif setting.directions != "single" and LOSSES[setting.loss].convex == "hinge":
            member.scorer.offset[:] -= [result.mean_score for result in results]
        return member

    def _member(
        self, design: Design, setting: Setting, path: tuple[float, ...], results: list[Result],
        n_tasks: int,
    ) -> Member:  # fmt: skip
        hinge = LOSSES[setting.loss].convex == "hinge"
        return Member(
            setting,
            path,
            design.scorer([result.state for result in results]),
            self._back @ np.column_stack([result.free for result in results]),
            objective=np.array([result.objective for result in results]),
            gap=np.array([result.gap for result in results]),
            converged=np.array([result.converged for result in results]),
            history=[np.array(result.history) for result in results],
            solver=self.controls.solver_for(design, n_tasks) if hinge else "newton",
            warp=results[-1].warp,
        )

    def _turning(self, shared: Member) -> Member:
        """Two channels, a score s and a tilt t, for the model p = link(s / (1 + κ t)).

        Its level sets are half-spaces that turn as the level rises.
        """
        sample, setting = self.sample, replace(shared.setting, directions="shared")
        X, ones = np.array(sample.inputs, float, order="C"), sample.covariates[:, :1]
        mean = X.mean(axis=0)
        score = shared.scores(X, sample.covariates)
        X -= mean

        def fit_on(scaling: Array, covariates: Array, setting: Setting, lam: float) -> Member:
            scaled = replace(sample, inputs=X * scaling[:, :, None], covariates=covariates)
            return Trainer(self.space, scaled, None, self.controls).fit(setting, (lam,), ones)

        thin = Setting(1, "logistic", "shared")
        tilt_lam = 2 * self.space.penalty_scale(thin, sample.inputs) * weight_scale(sample, thin)
        # To first order, the tilt acts on the logit in proportion to -s.
        lever = -np.tanh(score / score.std().clip(1e-100) * 1.5)
        tilted = fit_on(lever, np.hstack([ones, score, lever]), thin, tilt_lam)
        assert isinstance(tilted.scorer, LinearScorer)
        tilt = tilted.scorer(X)
        width = np.maximum(1 + 0.4 * tilt / tilt.std().clip(1e-100), 2 * LEAST_WIDTH)
        member = fit_on(
            1 / width, np.hstack([ones, sample.covariates / width]), setting, shared.lam
        )
        assert isinstance(member.scorer, LinearScorer)

        coef = np.concatenate([member.scorer.coef, tilted.scorer.coef])
        offset = -np.tensordot(coef, mean)
        free = np.hstack([member.free[1:], 0 * member.free[1:]])
        return replace(member, setting=shared.setting, scorer=LinearScorer(coef, offset), free=free)

"""The whole job: search if there is a choice, select, calibrate, and fit on all the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.fit.base_model import BaseModel
from smmk.fit.solving import SolverSettings
from smmk.fit.space import Space
from smmk.fit.workload import FoldCache, Workload
from smmk.fitted.model import Model
from smmk.fitted.validation import TABLE_COLUMNS, HeldOutScores, Validation
from smmk.link.calibration import Calibrated
from smmk.link.held_out import HeldOut
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs
from smmk.runtime.limits import MAX_COVARIATES
from smmk.runtime.parallel import in_threads, using_cores
from smmk.runtime.progress import counting_fits
from smmk.select.candidates import CALIBRATIONS, Result, best_H
from smmk.select.constants import FINER_FOLDS, FINER_UP_TO_SAMPLES, FINER_UP_TO_VALUES
from smmk.select.folds import merge_duplicates
from smmk.select.grid import Grid
from smmk.select.paths import Paths
from smmk.select.proposals import Proposer
from smmk.select.scoring import Scorer, Scoring
from smmk.select.search import Search, opening, run_folds
from smmk.select.selection import Choice, choose
from smmk.select.stacking import evidence


@dataclass(frozen=True)
class Tuner:
    grid: Grid
    solving: SolverSettings
    scorer: Scorer | None
    select: str
    n_jobs: int | None
    verbose: int | None
    rule: str = "interpolate"
    proposer: type[Proposer] = Proposer

    @property
    def searches(self) -> bool:
        """Whether there is a choice to make, or a calibration to learn."""
        return not self.grid.is_one_point or self._learns

    @property
    def _learns(self) -> bool:
        return any(CALIBRATIONS[own].learns for own in self.grid.directions or ["shared"])

    def _gains_from_finer_folds(self, sample: Sample) -> bool:
        if sample.n_outputs > 1 and sample.inputs.size * sample.n_outputs > FINER_UP_TO_VALUES:
            return False
        return self._learns and len(sample) <= FINER_UP_TO_SAMPLES

    def fit(
        self, space: Space, sample: Sample, cv: Any, split: Callable[[Any], list[Fold]],
        groups: Array | None = None, duplicates: Array | None = None,
    ) -> tuple[list[Model], list[Validation]]:  # fmt: skip
        """A model for each output. `split` turns a value of `cv` into folds."""
        if self.grid.kernel is not None:
            most = None if self.searches else 1
            kernels = [
                oriented
                for kernel in self.grid.kernel
                for oriented in (kernel.orientations(sample.inputs)[:most] if kernel else [None])
            ]
            self = replace(self, grid=replace(self.grid, kernel=list(dict.fromkeys(kernels))))
        with using_cores(self.n_jobs):
            if not self.searches:
                return self._fit_fixed(Workload(space, sample, self.solving, [])), []
            effects = (sample.covariates.shape[1] - 1) * sample.n_outputs
            if effects > MAX_COVARIATES:  # they are calibrated in one regression
                raise ValueError(
                    f"The covariates have {effects:,} effects over the classes, more than the "
                    f"limit of {MAX_COVARIATES:,} for a search. Merge rare levels."
                )
            folds = split(cv)
            n_folds = len(folds)
            if cv is None and self._gains_from_finer_folds(sample):
                folds = folds + split(FINER_FOLDS)
            sample, folds, groups = merge_duplicates(sample, folds, groups, duplicates, cv)
            # Classes in the order of their first samples round alike under any names.
            order = np.argsort(sample.targets.argmax(axis=0))
            sample = replace(
                sample,
                inputs=np.ascontiguousarray(sample.inputs),  # and so does one memory order
                targets=np.ascontiguousarray(sample.targets[:, order]),
                response=sample.response.reordered(order),
            )
            work = Workload(replace(space, n=len(sample)), sample, self.solving, folds)
            held_out = HeldOut.of(sample, folds[:n_folds], groups)
            with Jobs(work, self.n_jobs, self.verbose, "Cross-validating") as jobs:
                scoring = Scoring(held_out, self.scorer, self.rule, self.grid.H)
                models, validation = self._fit_tuned(work, scoring, groups, jobs)
            back = np.argsort(order)
            if held := validation.held_out:
                by_class = held.scores[:, back], held.effects[back], held.targets[:, back]
                held = HeldOutScores(*by_class, held.covariates, held.weights)
            return [models[k] for k in back], [replace(validation, held_out=held)]

    def _fit_fixed(self, work: Workload) -> list[Model]:
        ((candidate, path),) = opening(
            self.proposer(work, self.grid), Paths(work, self.grid.lam)
        ).items()
        nothing = HeldOut(work.sample, work.sample.take(slice(0)), [], None)
        calibration = candidate.calibration(nothing, self.rule, self.grid.H)
        (H,) = calibration.sizes()
        levels = calibration.levels([H])
        count = max(len(levels), 1) * self.solving.n_init * work.sample.n_outputs
        with counting_fits(count, self.verbose):
            fits = candidate.fitter.refit(FoldCache(work, None, levels), path)
        return _models([fits], np.ones(1), calibration.finish([], np.ones(1), H, 1.0))

    def _fit_tuned(
        self, work: Workload, scoring: Scoring, groups: Array | None, jobs: Jobs
    ) -> tuple[list[Model], Validation]:
        results = Search(self.proposer(work, self.grid), scoring, jobs).run()
        choice = choose(results, self.select, scoring, self._max_rank(work.space))
        H, losses = best_H(choice.average.by_H), choice.average.losses
        table, n_folds = _table(results, choice, H), len(scoring.held_out.folds)
        gain, trust = evidence(scoring.held_out, choice.average.scores)

        leader = choice.results[0].candidate
        if leader.calibration.learns and len(work.folds) > n_folds:
            scoring = replace(
                scoring, held_out=HeldOut.of(work.sample, work.folds[n_folds:], groups)
            )
            again = {r.candidate: [Result(r.candidate, r.path)] for r in choice.results}
            run_folds(jobs, scoring, again, range(n_folds, len(work.folds)))
            choice = Choice.of([result for (result,) in again.values()], choice.shares)
            # A fluke seldom holds on both sets of folds.
            second = evidence(scoring.held_out, choice.average.scores)
            gain, trust = min((gain, trust), second)
        calibration = scoring.calibration(leader)
        calibrated = calibration.finish([r.scores for r in choice.results], choice.shares, H, trust)

        models = _models(_refits(work, choice, scoring, H), choice.shares, calibrated)
        if work.sample.response.keeps_mean:
            models = [_with_mean_of(work.sample, models[0])]
        validation = Validation(table, scoring.metric, losses.mean, losses.error, n_folds, gain)
        if calibrated.free is None:
            return models, validation
        rows, parts = scoring.held_out.rows, [result.scores[:, :, 0] for result in choice.results]
        scores = np.einsum("mk,mik->ik", calibrated.weights, parts)
        held = HeldOutScores(scores, calibrated.free, rows.targets, rows.covariates, rows.weights)
        return models, replace(validation, held_out=held)

    def _max_rank(self, space: Space) -> float:
        """An average may not break a limit that the user set on the rank or the support."""
        if self.grid.support != [None]:
            return 0
        if self.grid.rank is None or self.grid.kernel != [None]:
            return np.inf
        return np.inf if max(self.grid.rank) >= min(space.shape) else max(self.grid.rank)


def _refits(work: Workload, choice: Choice, scoring: Scoring, H: int) -> list[list[BaseModel]]:
    def refit(result: Result) -> list[BaseModel]:
        levels = scoring.calibration(result.candidate).levels([H])
        return result.candidate.fitter.refit(FoldCache(work, None, levels), result.path)

    return in_threads(refit, choice.results, worth_it=True)


def _models(fits: list[list[BaseModel]], shares: Array, calibrated: Calibrated) -> list[Model]:
    """`fits` has each candidate's base model for each output."""
    models = []
    for k, ladder in enumerate(calibrated.ladders):
        bases, weights = [by_output[k] for by_output in fits], calibrated.weights[:, k].copy()
        effects = None if calibrated.free is None else calibrated.free[k].copy()
        if effects is not None and len(effects) == 1:  # the scores had their own intercepts
            effects += weights @ [base.free[0, 0] for base in bases]
        models.append(Model(bases, weights, shares, effects, ladder, calibrated.joint))
    return models


def _with_mean_of(sample: Sample, model: Model) -> Model:
    """In a long tail the levels lie far apart, and interpolating them would bias the mean."""
    assert model.ladder is not None
    scores = model.scores(sample.inputs, sample.covariates, sample.holes)
    return replace(model, ladder=model.ladder.with_mean(scores, sample.weights, sample.means[0]))


def _table(results: list[Result], choice: Choice, chosen_H: int) -> pd.DataFrame:
    shares, rows = dict(zip(choice.results, choice.shares, strict=True)), []
    for result in results:
        setting = result.setting
        described = vars(setting) | {
            "directions": result.candidate.directions,
            "kind": result.candidate.kind,
            "loss": setting.loss.name,
            "kernel": str(setting.kernel or "linear"),
            "penalty": str(setting.penalty),
            "support": "{} x {}".format(*setting.support) if setting.support else "all",
            "lam": result.lam,
        }
        used = chosen_H if chosen_H in result.by_H else best_H(result.by_H)
        for H, losses in result.by_H.items():
            share = shares.get(result, 0.0) if used == H else 0.0
            rows.append(
                described | {"H": H, "cv_loss": losses.mean, "cv_se": losses.error, "share": share}
            )
    return pd.DataFrame(rows, columns=TABLE_COLUMNS)

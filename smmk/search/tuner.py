"""The whole job: search if there is a choice, select, calibrate, and fit on all the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.calibration.base import Calibrated
from smmk.calibration.held_out import Fold, HeldOut
from smmk.candidates import kinds_for
from smmk.candidates.grid import Grid
from smmk.candidates.results import Result, best_H, best_of
from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting.alternating import SolverSettings
from smmk.fitting.base_model import BaseModel
from smmk.fitting.spaces import Space
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs
from smmk.runtime.limits import MAX_COVARIATES
from smmk.runtime.parallel import in_threads, using_cores
from smmk.runtime.progress import counting_fits
from smmk.search.folds import merge_duplicates
from smmk.search.metrics import Metric
from smmk.search.mixing import Mixture, best_mixture
from smmk.search.model import Model
from smmk.search.paths import Paths
from smmk.search.racing import Search, opening, run_folds
from smmk.search.scoring import Scoring
from smmk.search.selection import Choice, choose, choose_H
from smmk.search.stacking import evidence

TABLE_COLUMNS = [
    *("directions", "kind", "loss", "kernel", "rank", "penalty", "support", "effects"),
    *("lam", "H", "cv_loss", "cv_se", "share"),
]
# A fit on all the data is sharper than one on four fifths, so its link is better learnt from
# more, smaller folds. That lowers the error by up to 4% on small data, and not at all on large.
_FINER_FOLDS = 20
_FINER_UP_TO_SAMPLES = 10_000
_FINER_UP_TO_VALUES = 1e6  # of X times the classes; with several, the gain is smaller and dearer


@dataclass(frozen=True)
class Validation:
    """What cross-validation found. `loss` and `error` are those of the chosen model."""

    table: pd.DataFrame
    metric: str
    loss: float
    error: float
    n_folds: int
    gain: float  # of X over the covariates, in held-out log likelihood


@dataclass(frozen=True)
class Tuner:
    grid: Grid
    solving: SolverSettings
    metric: Metric
    select: str
    rule: str
    n_jobs: int | None
    verbose: int | None

    @property
    def searches(self) -> bool:
        """Whether there is a choice to make, or a calibration to learn."""
        return not self.grid.is_one_point or self._learns

    @property
    def _learns(self) -> bool:
        return any(kind.calibration.learns for kind in kinds_for(self.grid.directions))

    def _gains_from_finer_folds(self, sample: Sample) -> bool:
        if sample.n_outputs > 1 and sample.inputs.size * sample.n_outputs > _FINER_UP_TO_VALUES:
            return False
        return self._learns and len(sample) <= _FINER_UP_TO_SAMPLES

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
                return self._fit_fixed(Workload(space, sample, self.grid, self.solving, [])), []
            effects = (sample.covariates.shape[1] - 1) * sample.n_outputs
            if effects > MAX_COVARIATES:  # they are calibrated in one regression
                raise ValueError(
                    f"The covariates have {effects:,} effects over the classes, more than the "
                    f"limit of {MAX_COVARIATES:,} for a search. Merge rare levels."
                )
            folds = split(cv)
            n_folds = len(folds)
            if cv is None and self._gains_from_finer_folds(sample):
                folds = folds + split(_FINER_FOLDS)
            sample, folds, groups = merge_duplicates(sample, folds, groups, duplicates, cv)
            # Classes in the order of their first samples round alike under any names.
            order = np.argsort(sample.targets.argmax(axis=0))
            sample = replace(
                sample,
                inputs=np.ascontiguousarray(sample.inputs),  # and so does one memory order
                targets=np.ascontiguousarray(sample.targets[:, order]),
                grades=None if sample.grades is None else sample.grades[order],
            )
            metric = self.metric
            if metric.classes is not None and len(order) > 1:
                metric = replace(metric, classes=metric.classes[order])
            work = Workload(replace(space, n=len(sample)), sample, self.grid, self.solving, folds)
            held_out = HeldOut.of(sample, folds[:n_folds], groups)
            with Jobs(work, self.n_jobs, self.verbose, "Cross-validating") as jobs:
                scoring = Scoring(held_out, metric, self.rule, self.grid.H)
                models, validation = self._fit_tuned(work, scoring, groups, jobs)
            return [models[k] for k in np.argsort(order)], [validation]

    def _fit_fixed(self, work: Workload) -> list[Model]:
        ((candidate, path),) = opening(work, Paths(work)).items()
        nothing = HeldOut(work.sample, work.sample.take(slice(0)), [], None)
        calibration = candidate.calibration(nothing, self.rule, self.grid.H)
        (H,) = calibration.sizes(final=True)
        levels = calibration.levels([H])
        count = max(len(levels), 1) * self.solving.n_init * work.sample.n_outputs
        with counting_fits(count, self.verbose):
            fits = candidate.refit(FoldCache(work, None, candidate.setting.kernel, levels), path)
        return _models([fits], np.ones(1), calibration.finish([], np.ones(1), H, 1.0))

    def _fit_tuned(
        self, work: Workload, scoring: Scoring, groups: Array | None, jobs: Jobs
    ) -> tuple[list[Model], Validation]:
        results = Search(work, scoring, jobs).run()
        choice = choose(results, self.select, scoring, work.space, self._max_rank(work.space))
        mixture = self._mixture(work, results, scoring, choice)
        if mixture is not None:
            return self._fit_mixture(work, results, scoring, mixture)
        scoring.score(list({choice.results[0]: 0, choice.average: 0}), final=True)
        H = choose_H(choice.average.by_H, prefer_fine=self.grid.H is None)
        losses, table = choice.average.by_H[H], _table(results, choice, H)

        n_folds, leader = len(scoring.held_out.folds), choice.results[0].candidate
        safe = choice.safe_share(work.space)
        gain, trust = evidence(scoring.held_out, choice.average.scores, safe)
        if leader.calibration.learns and len(work.folds) > n_folds:
            scoring = replace(
                scoring, held_out=HeldOut.of(work.sample, work.folds[n_folds:], groups)
            )
            again = {r.candidate: [Result(r.candidate, r.path)] for r in choice.results}
            run_folds(jobs, scoring, again, range(n_folds, len(work.folds)))
            choice = Choice.of([result for (result,) in again.values()], choice.shares)
            # A fluke seldom holds on both sets of folds.
            second = evidence(scoring.held_out, choice.average.scores, safe)
            gain, trust = min((gain, trust), second)
        calibration = scoring.calibration(leader)
        calibrated = calibration.finish([r.scores for r in choice.results], choice.shares, H, trust)

        models = _models(_refits(work, choice, scoring, H), choice.shares, calibrated)
        # Moving the margins would take the signs off the levels that the user asked about.
        if not work.sample.categorical and work.sample.levels is None:
            models = [_with_mean_of(work.sample, models[0])]
        return models, Validation(table, self.metric.name, losses.mean, losses.error, n_folds, gain)

    def _mixture(
        self, work: Workload, results: list[Result], scoring: Scoring, choice: Choice
    ) -> Mixture | None:
        """On entries, a mean of the shared and the separate ladder, if it beats the choice."""
        separate = [result for result in results if not result.candidate.calibration.averages]
        shared = [result for result in results if result not in separate]
        allowed = self.select == "average" and self._max_rank(work.space) == np.inf
        if not (work.space.of_entries and allowed and separate and shared):
            return None
        stacked = choice
        if choice.results[0] in separate:
            stacked = choose(shared, self.select, scoring, work.space, np.inf)
        mixture = best_mixture(best_of(separate), stacked, scoring)
        return mixture if mixture.losses.mean < choice.average.loss else None

    def _fit_mixture(
        self, work: Workload, results: list[Result], scoring: Scoring, mixture: Mixture
    ) -> tuple[list[Model], Validation]:
        choice, losses, n_folds = mixture.choice, mixture.losses, len(scoring.held_out.folds)
        gain, _ = evidence(scoring.held_out, mixture.shared.average.scores, 0.0)
        table = _table(results, choice, mixture.H)
        model = mixture.model(_refits(work, choice, scoring, mixture.H))
        return [model], Validation(
            table, self.metric.name, losses.mean, losses.error, n_folds, gain
        )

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
        data = FoldCache(work, None, result.setting.kernel, levels)
        return result.candidate.refit(data, result.path)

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
    scores = model.scores(sample.inputs, sample.covariates)
    return replace(model, ladder=model.ladder.with_mean(scores, sample.weights, sample.means[0]))


def _table(results: list[Result], choice: Choice, chosen_H: int) -> pd.DataFrame:
    shares, rows = dict(zip(choice.results, choice.shares, strict=True)), []
    for result in results:
        setting = result.setting
        described = vars(setting) | {
            "directions": result.candidate.directions,
            "kind": result.candidate.name,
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

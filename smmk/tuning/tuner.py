"""The whole job for one response: search if there is a choice, select, and fit on all the data."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.alternating import Controls
from smmk.arrays import Array
from smmk.designs.spaces import Setting, Space
from smmk.jobs import Jobs
from smmk.ladder import Ladder
from smmk.model import Member, Model
from smmk.parallel import in_threads, using_cores
from smmk.progress import counting_fits
from smmk.sample import Sample
from smmk.training import Trainer
from smmk.tuning.assessment import Assessor, Candidate, Trial, plain_ladder
from smmk.tuning.folds import Fold
from smmk.tuning.metrics import Metric
from smmk.tuning.options import Options
from smmk.tuning.plan import Plan
from smmk.tuning.search import Search, Workload, fit_folds, ladder_sizes
from smmk.tuning.selection import Choice, choose, choose_H

TABLE_COLUMNS = [
    *("directions", "loss", "kernel", "rank", "penalty", "support", "effects"),
    *("lam", "H", "cv_loss", "cv_se", "share"),
]


@dataclass(frozen=True)
class Validation:
    """What cross-validation found. `loss` and `error` are those of the chosen model."""

    table: pd.DataFrame
    metric: str
    loss: float
    error: float
    n_folds: int


@dataclass(frozen=True)
class Tuned:
    model: Model
    shares: Array
    validation: Validation | None


@dataclass(frozen=True)
class Tuner:
    options: Options
    controls: Controls
    metric: Metric
    select: str
    rule: str
    n_jobs: int | None
    verbose: int | None

    def fit(
        self, space: Space, sample: Sample, cv: Any, split: Callable[[Any], list[Fold]]
    ) -> Tuned:
        """`split` turns a value of `cv` into folds."""
        with using_cores(self.n_jobs):
            if self.options.fixed:
                return self._fit_fixed(space, sample)
            # Folds read the data many times, and one memory order gives one rounding.
            sample = replace(sample, inputs=np.ascontiguousarray(sample.inputs))
            folds = split(cv)
            # A fit on all the data is sharper than one on four fifths, so the link that it gets
            # is better learnt from more, smaller folds.
            pooled = bool({"shared", "turning"} & set(self.options.directions or ["shared"]))
            count = 20 if len(sample) <= 10_000 else 10 if len(sample) <= 100_000 else 0
            finer = split(count) if cv is None and pooled and count else []
            work = Workload(space, sample, folds + finer, len(folds), self.controls)
            with Jobs(work, self.n_jobs, self.verbose, "Cross-validating") as jobs:
                return self._fit_tuned(work, jobs)

    def _fit_fixed(self, space: Space, sample: Sample) -> Tuned:
        ((setting, path),) = Plan(self.options, space, sample).first().items()
        space.check(setting)
        ladder = None
        if setting.directions == "separate":
            ladder = plain_ladder(
                sample, ladder_sizes(self.options, sample, "separate")[0], self.rule
            )
        levels = np.empty(0) if ladder is None else ladder.levels
        with counting_fits(max(len(levels), 1) * self.controls.n_init, self.verbose):
            member = fit_member(
                Workload(space, sample, [], 0, self.controls), setting, path, levels
            )
        return Tuned(Model([member], np.ones(1), ladder), np.ones(1), None)

    def _fit_tuned(self, work: Workload, jobs: Jobs) -> Tuned:
        assessor = self._assessor(work.sample, work.folds[: work.n_search_folds])
        search = Search(self.options, work, assessor, jobs)
        candidates = search.run()
        choice = choose(candidates, self.select, assessor, self._max_rank(work.space))
        trials, ladder, H, factor = choice.trials, None, 0, 1.0
        if choice.directions != "single":
            sizes = ladder_sizes(self.options, work.sample, choice.directions)
            leading = choice.candidates[0]
            leading.trials = assessor.trials(choice.directions, leading.channels, sizes)
            trials = assessor.trials(choice.directions, choice.channels(), sizes)
            H = choose_H(trials, prefer_fine=self.options.H is None)
            # The best of many candidates looks informative even on pure noise.
            ladder, factor = self._ladder(
                work, jobs, assessor, choice, H, 1.5 * np.log(len(search.tried))
            )
        levels = np.empty(0) if ladder is None else ladder.levels
        refits = [(c.setting, c.path, levels) for c in choice.candidates]
        members = in_threads(lambda job: fit_member(work, *job), refits, worth_it=True)
        validation = Validation(
            _table(candidates, choice, H),
            self.metric.name,
            trials[H].mean,
            trials[H].error,
            work.n_search_folds,
        )
        model, sample = Model(members, factor * choice.weights, ladder), work.sample
        if ladder is not None and not sample.binary:
            # In a long tail the levels lie far apart, and interpolating them would bias the mean.
            channels = model.channels(sample.inputs, sample.covariates)
            model = replace(model, ladder=ladder.with_mean(channels, sample.weights, sample.mean))
        return Tuned(model, choice.shares, validation)

    def _assessor(self, sample: Sample, folds: list[Fold]) -> Assessor:
        separate = "separate" in (self.options.directions or ["separate"])
        separate_H = ladder_sizes(self.options, sample, "separate") if separate else []
        held_out = [sample.take(test) for _, test in folds]
        return Assessor(sample, held_out, self.metric, self.rule, separate_H)

    def _ladder(
        self, work: Workload, jobs: Jobs, assessor: Assessor, choice: Choice, H: int, doubt: float
    ) -> tuple[Ladder, float]:
        """The final ladder, and the factor on the members' scores that it expects."""
        if choice.directions == "separate":
            return assessor.plain(H), 1.0
        finer = range(work.n_search_folds, len(work.folds))
        if finer:
            assessor = self._assessor(work.sample, work.folds[finer.start :])
            again = [Candidate(c.setting, c.path, []) for c in choice.candidates]
            fit_folds(jobs, {c.setting: [c] for c in again}, finer, np.empty(0), later=0)
            choice = replace(choice, candidates=again)
        channels = choice.channels()
        ladder = assessor.ladders(choice.directions, channels, [H], doubt)[H][-1]
        return ladder.in_logit_units(np.concatenate(channels))

    def _max_rank(self, space: Space) -> float:
        """An average may not break a limit that the user set on the rank or the support."""
        if self.options.support != [None]:
            return 0
        if self.options.rank is None or self.options.kernel != [None]:
            return np.inf
        return np.inf if max(self.options.rank) >= min(space.shape) else max(self.options.rank)


def fit_member(work: Workload, setting: Setting, path: tuple[float, ...], levels: Array) -> Member:
    return Trainer(work.space, work.sample, setting.kernel, work.controls).fit(
        setting, path, levels
    )


def _table(candidates: list[Candidate], choice: Choice, chosen_H: int) -> pd.DataFrame:
    shares = dict(zip(choice.candidates, choice.shares, strict=True))

    def row(candidate: Candidate, H: int, trial: Trial) -> dict[str, object]:
        setting = candidate.setting
        used = (chosen_H if chosen_H in candidate.trials else candidate.H) == H
        return {field.name: getattr(setting, field.name) for field in fields(setting)} | {
            "kernel": str(setting.kernel or "linear"),
            "support": "{} x {}".format(*setting.support) if setting.support else "all",
            "lam": candidate.lam,
            "H": H,
            "cv_loss": trial.mean,
            "cv_se": trial.error,
            "share": shares.get(candidate, 0.0) * used,
        }

    rows = [row(c, H, trial) for c in candidates for H, trial in c.trials.items()]
    return pd.DataFrame(rows, columns=TABLE_COLUMNS)

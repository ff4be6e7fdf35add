"""The whole job for one response: search if there is a choice, select, and fit on all the data."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from smmk.alternating import Controls
from smmk.arrays import Array
from smmk.designs.spaces import Setting, Space
from smmk.model import Member, Model
from smmk.parallel import Jobs, in_threads, using_cores
from smmk.sample import Sample
from smmk.training import Trainer
from smmk.tuning.assessment import Assessor, Candidate, Trial, plain_ladder
from smmk.tuning.folds import Fold
from smmk.tuning.metrics import Metric
from smmk.tuning.options import Options
from smmk.tuning.plan import Plan
from smmk.tuning.search import Search, Workload, ladder_sizes
from smmk.tuning.selection import Choice, choose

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
    n_dropped: int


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

    def fit(self, space: Space, sample: Sample, folds: Callable[[], list[Fold]]) -> Tuned:
        with using_cores(self.n_jobs):
            if self.options.fixed:
                return self._fit_fixed(space, sample)
            work = Workload(space, sample, folds(), self.controls)
            with Jobs(work, self.n_jobs, self.verbose, "Cross-validating") as jobs:
                return self._fit_tuned(work, jobs)

    def _fit_fixed(self, space: Space, sample: Sample) -> Tuned:
        ((setting, path),) = Plan(self.options, space, sample).first().items()
        space.check(setting)
        ladder = None
        if setting.directions == "separate":
            ladder = plain_ladder(sample, ladder_sizes(self.options, sample, "separate")[0], self.rule)
        levels = np.empty(0) if ladder is None else ladder.levels
        member = fit_member(Workload(space, sample, [], self.controls), setting, path, levels)
        return Tuned(Model([member], np.ones(1), ladder), np.ones(1), None)

    def _fit_tuned(self, work: Workload, jobs: Jobs) -> Tuned:
        options, sample = self.options, work.sample
        single = options.directions == ["single"]
        held_out = [sample.take(test) for _, test in work.folds]
        separate = "separate" in (options.directions or ["separate"])
        separate_H = ladder_sizes(options, sample, "separate") if separate else []
        assessor = Assessor(sample, held_out, self.metric, self.rule, separate_H)
        search = Search(options, work, assessor, jobs)
        candidates = search.run()
        choice = choose(candidates, self.select, assessor, self._max_rank(work.space, candidates))

        trials, channels = choice.trials, choice.channels()
        if not single:
            sizes = ladder_sizes(options, sample, choice.directions)
            trials = assessor.trials(choice.directions, channels, sizes)
            leading = choice.candidates[0]
            leading.trials = assessor.trials(choice.directions, leading.channels, sizes)
        H = min(trials, key=lambda size: (trials[size].mean, size))
        ladder = None
        if not single:
            # The best of many candidates looks informative even on pure noise.
            doubt = float(np.log(len(search.tried)))
            ladder = assessor.ladders(choice.directions, channels, [H], doubt)[H][-1]
        levels = np.empty(0) if ladder is None else ladder.levels
        refits = [(c.setting, c.path, levels) for c in choice.candidates]
        members = in_threads(lambda job: fit_member(work, *job), refits, worth_it=True)
        validation = Validation(
            _table(candidates, choice, H),
            self.metric.name,
            trials[H].mean,
            trials[H].error,
            len(work.folds),
            sum(not path for path in search.tried.values()),
        )
        return Tuned(Model(members, choice.weights, ladder), choice.shares, validation)

    def _max_rank(self, space: Space, candidates: list[Candidate]) -> float:
        """An average may not break a limit that the user set on the rank or the support."""
        if self.options.support != [None]:
            return 0
        if self.options.rank is None or any(c.setting.kernel for c in candidates):
            return np.inf
        return np.inf if max(self.options.rank) >= min(space.shape) else max(self.options.rank)


def fit_member(work: Workload, setting: Setting, path: tuple[float, ...], levels: Array) -> Member:
    return Trainer(work.space, work.sample, setting.kernel, work.controls).fit(setting, path, levels)


def _table(candidates: list[Candidate], choice: Choice, chosen_H: int) -> pd.DataFrame:
    shares = dict(zip(choice.candidates, choice.shares, strict=True))

    def row(candidate: Candidate, H: int, trial: Trial) -> dict[str, object]:
        setting = candidate.setting
        used = H == (chosen_H if chosen_H in candidate.trials else candidate.H)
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

"""Runs the plan's candidates on the folds, round by round."""

from dataclasses import dataclass, fields
from itertools import product

import numpy as np

from smmk.alternating import Controls
from smmk.arrays import Array
from smmk.designs.spaces import Setting, Space
from smmk.jobs import Jobs
from smmk.sample import Sample
from smmk.training import Trainer
from smmk.tuning.assessment import Assessor, Candidate, best_of
from smmk.tuning.folds import Fold
from smmk.tuning.options import Options
from smmk.tuning.plan import Plan, Requests, Tried

_HEAT_FOLDS = 2  # a new setting runs on these first, and on the rest only if it keeps up


@dataclass(frozen=True, eq=False)
class Workload:
    """All that a worker needs, and so all that a cluster is sent, once."""

    space: Space
    sample: Sample
    folds: list[Fold]  # those of the search, then any finer ones for the final link
    n_search_folds: int
    controls: Controls


def validate(
    work: Workload, fold: int, requests: Requests, levels: Array
) -> dict[Setting, list[Array]]:
    """Fit settings of one kernel on a fold's training part alone, and score its held-out part."""
    train, test = (work.sample.take(index) for index in work.folds[fold])
    trainer = Trainer(work.space, train, next(iter(requests)).kernel, work.controls)
    return {s: trainer.validate(s, path, levels, test) for s, path in requests.items()}


def fit_folds(jobs: Jobs, pending: Tried, folds: range, levels: Array, later: int) -> None:
    """Add each fold's channels to the candidates. About `later` more folds will follow."""
    bundles: list[Requests] = []
    for kernel in dict.fromkeys(setting.kernel for setting in pending):
        paths = [
            (setting, (*path[0].path[:-1], *(candidate.lam for candidate in path)))
            for setting, path in pending.items()
            if setting.kernel == kernel
        ]
        # Settings share a fold's set-up. Linear ones have little, and few folds need balancing.
        split = kernel is None and len(folds) < 10
        bundles += [dict([path]) for path in paths] if split else [dict(paths)]
    work = [(fold, bundle, levels) for bundle, fold in product(bundles, folds)]
    results = jobs.map(validate, work, later * len(bundles))
    for (_, bundle, _), result in zip(work, results, strict=True):
        # A kernel function comes back from another process as a copy, so match by position.
        for setting, channels in zip(bundle, result.values(), strict=True):
            path = pending[setting]
            for candidate, part in zip(path, channels[-len(path) :], strict=True):
                candidate.channels.append(part)


def ladder_sizes(options: Options, sample: Sample, directions: str) -> list[int]:
    """The values of H to score, the finest last."""
    if options.H is not None:
        return sorted(set(options.H))
    rare = sample.binary and min(sample.mean, 1 - sample.mean) < 0.05
    if directions == "separate":
        return [10, 20, 100] if rare and options.directions else [5, 10, 20]
    return [20, 50, 100, 500] if rare else [20, 50, 100]


class Search:
    def __init__(self, options: Options, work: Workload, assessor: Assessor, jobs: Jobs) -> None:
        self.options, self.work, self.assessor, self.jobs = options, work, assessor, jobs
        self.tried: Tried = {}

    def run(self) -> list[Candidate]:
        plan = Plan(self.options, self.work.space, self.work.sample)
        requests = plan.first()
        while requests:
            for setting in requests:
                self.work.space.check(setting)
            self._round(requests)
            requests = plan.next(self.tried)
        return [candidate for path in self.tried.values() for candidate in path]

    def sizes(self, setting: Setting) -> list[int]:
        sizes = ladder_sizes(self.options, self.work.sample, setting.directions)
        # A pooled ladder costs nothing to refine, so coarser ones are scored for the winner only.
        return sizes if self.options.H or setting.directions == "separate" else sizes[-1:]

    def _round(self, requests: Requests) -> None:
        pending = {
            setting: [Candidate(setting, path[max(k - 1, 0) : k + 1], []) for k in range(len(path))]
            for setting, path in requests.items()
        }
        folds = range(self.work.n_search_folds)
        levels = self.assessor.separate_levels
        later = len(folds) * (self.options.lam is None)  # a guess at the rounds not yet planned
        # The race is on our own loss, which another scoring may not agree with.
        racing = self.options.lam is None and self.assessor.metric.scoring is None
        if racing and len(folds) > _HEAT_FOLDS:
            fit_folds(
                self.jobs, pending, folds[:_HEAT_FOLDS], levels, later + len(folds) - _HEAT_FOLDS
            )
            for setting in self._hopeless(pending):
                self.tried[setting] = []
                del pending[setting]
            folds = folds[_HEAT_FOLDS:]
        fit_folds(self.jobs, pending, folds, levels, later)
        for setting, path in pending.items():
            for candidate in path:
                candidate.trials = self.assessor.trials(
                    setting.directions, candidate.channels, self.sizes(setting)
                )
            self.tried[setting] = sorted(self.tried.get(setting, []) + path, key=lambda c: -c.lam)

    def _hopeless(self, pending: Tried) -> list[Setting]:
        """New settings that trail on the first folds by more than chance or λ explains."""

        def losses(candidate: Candidate) -> Array:
            setting = candidate.setting
            return self.assessor.pointwise(
                setting.directions, candidate.channels[:_HEAT_FOLDS], self.sizes(setting)[-1]
            )

        new = {s: [losses(c) for c in path] for s, path in pending.items() if s not in self.tried}
        if not new:
            return []
        finished = [candidate for path in self.tried.values() for candidate in path]
        rivals = [losses(best_of(finished))] if finished else []
        leader = min(rivals + [part for path in new.values() for part in path], key=np.mean)
        hopeless = []
        for setting, path in new.items():
            means = np.mean(path, axis=1)
            best = int(means.argmin())
            at_edge = len(path) > 1 and best in (0, len(path) - 1)
            still_gaining = means[1 if best == 0 else -2] - means[best] if at_edge else 0.0
            behind = path[best] - leader
            chance = 2 * behind.std() / np.sqrt(len(behind))
            if behind.mean() > chance + 3 * still_gaining + 0.02 * leader.mean():
                hopeless.append(setting)
        # Every crossing of the user's lists keeps its best setting.
        listed = [field.name for field in fields(Setting) if getattr(self.options, field.name)]

        def crossing(setting: Setting) -> tuple:
            return tuple(getattr(setting, name) for name in listed)

        kept = {crossing(s) for s in pending if s not in hopeless}
        kept |= {crossing(candidate.setting) for candidate in finished}
        for setting in sorted(hopeless, key=lambda s: np.mean(new[s], axis=1).min()):
            if crossing(setting) not in kept:
                kept.add(crossing(setting))
                hopeless.remove(setting)
        return hopeless

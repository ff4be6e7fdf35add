"""Runs candidates on the folds, round by round, and follows those that do well."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from smmk.calibration.held_out import HeldOut
from smmk.candidates import kinds_for
from smmk.candidates.auto_kernels import screened_kernels, shortlist
from smmk.candidates.base import Candidate, Proposal
from smmk.candidates.full_rank_kernel import FullRankKernel, SingleFullRankKernel
from smmk.candidates.results import Path, Result, best_of
from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting.setting import Setting
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs
from smmk.search.paths import STEPS_OF_GAIN, Paths
from smmk.search.scoring import Scoring

Requests = dict[Candidate, Path]
Tried = dict[Candidate, list[Result]]  # by falling penalty; empty if dropped as hopeless

_TRIAL_FOLDS = 2  # a costly new candidate runs on these first, and on the rest only if it keeps up
_NEAR = 0.02  # of the loss, which a little more tuning may make up
_BY_CHANCE = 2  # standard errors by which it may trail


def opening(work: Workload, paths: Paths) -> Requests:
    """The candidates of the first round."""
    asked = work.grid.directions
    kinds = [kind for kind in kinds_for(asked) if asked or kind.opens_search]
    if requests := _requests(work, paths, chain(*(kind.first(work) for kind in kinds))):
        return requests
    for penalty in work.grid.penalty or []:
        if penalty.needs and not (work.grid.kernel or [None])[0]:
            raise ValueError(
                f"No model fits these choices: {penalty.name!r} needs {penalty.needs}."
            )
    raise ValueError(
        "No model fits these choices together: support, the other penalties and "
        "directions='turning' need the linear kernel, support excludes the nuclear penalty, "
        "loss='adaptive' needs directions='shared', and the rank cannot exceed the support."
    )


def _requests(work: Workload, paths: Paths, proposals: Iterable[Proposal]) -> Requests:
    requests: Requests = {}
    for proposal in proposals:
        if proposal.candidate not in requests and proposal.candidate.is_valid(work):
            work.space.check(proposal.candidate.setting)
            requests[proposal.candidate] = paths.first(proposal)
    return requests


def _held_out_scores(
    work: Workload, folds: Sequence[int], requests: Requests, levels: Array
) -> list[list[Array]]:
    """One job. Its candidates have one kernel, and so share each fold's set-up."""
    caches = [FoldCache(work, k, next(iter(requests)).setting.kernel, levels) for k in folds]
    return [candidate.held_out(caches, path) for candidate, path in requests.items()]


def run_folds(jobs: Jobs, scoring: Scoring, pending: Tried, folds: range, later: int = 0) -> None:
    """Add each fold's scores to the results. About `later` more jobs will follow."""
    bundles: dict[object, Requests] = {}
    for candidate, results in pending.items():
        path = (*results[0].path[:-1], *(result.lam for result in results))
        key = candidate.setting.kernel, candidate.calibration
        bundles.setdefault(key if candidate.setting.kernel else candidate, {})[candidate] = path
    work = []
    for bundle in bundles.values():
        first = next(iter(bundle))
        calibration = scoring.calibration(first)
        levels = calibration.levels(calibration.sizes(final=False))
        parts = [folds] if first.batches_folds else [[fold] for fold in folds]
        work += [(part, bundle, levels) for part in parts]
    for (_, bundle, _), found in zip(work, jobs.map(_held_out_scores, work, later), strict=True):
        for candidate, by_fold in zip(bundle, found, strict=True):
            for scores in by_fold:
                results = pending[candidate]
                for result, own in zip(results, scores[-len(results) :], strict=True):
                    result.by_fold.append(own)


class Search:
    def __init__(self, work: Workload, scoring: Scoring, jobs: Jobs) -> None:
        self.work, self.scoring, self.jobs, self.paths = work, scoring, jobs, Paths(work)
        self.tried: Tried = {}

    def run(self) -> list[Result]:
        """Explore the structures; then try each kind's variants of the best, once."""
        if self.work.grid.kernel is None:
            self._screen()
        requests = opening(self.work, self.paths)
        if self.work.grid.kernel is None and not any(c.setting.kernel for c in requests):
            warnings.warn(
                "kernel='auto' tries only the linear model here, since no kernel goes with the "
                "given penalty, support or directions.",
                stacklevel=6,
            )
        self._follow(requests, explore=True)
        kinds = kinds_for(self.work.grid.directions)
        variants = chain(*(kind.variants(self.work, self._bests()) for kind in kinds))
        self._follow(self._new(variants), explore=False)
        return list(chain(*self.tried.values()))

    def _screen(self) -> None:
        """Score many kernels by least squares at full rank, and shortlist the best."""
        work, grid = self.work, self.work.grid
        kind = SingleFullRankKernel if grid.directions == ["single"] else FullRankKernel
        untuned = replace(work, grid=replace(grid, lam=None))
        screen = Search(untuned, replace(self.scoring, H=None), self.jobs)
        proposals = [
            Proposal(kind(Setting(work.space.full_rank(kernel), "squared", kernel)))
            for kernel in screened_kernels(work.sample.inputs, work.space.symmetric)
        ]
        screen._round({proposal.candidate: screen.paths.first(proposal) for proposal in proposals})
        self.work = replace(work, shortlist=shortlist(screen._bests()))
        if grid.leaves_room_for(kind.directions):
            self.tried = screen.tried

    def _bests(self) -> list[Result]:
        return [best_of(results) for results in self.tried.values() if results]

    def _new(self, proposals: Iterable[Proposal]) -> Requests:
        untried = (proposal for proposal in proposals if proposal.candidate not in self.tried)
        return _requests(self.work, self.paths, untried)

    def _follow(self, requests: Requests, explore: bool) -> None:
        """Extend paths whose best lies at an edge, and try the neighbours of promising results."""
        while requests:
            self._round(requests)
            bests, requests = self._bests(), {}
            leader, worst = best_of(bests), max(r.loss for r in chain(*self.tried.values()))
            for best in bests:
                if further := self.paths.extension(self.tried[best.candidate], leader, worst):
                    requests[best.candidate] = further
                elif explore and best.is_close_to(leader):
                    nearby = best.candidate.neighbours(self.work, bests)
                    requests = self._new(Proposal(c, 1, -1, best) for c in nearby) | requests

    def _round(self, requests: Requests) -> None:
        pending = {
            candidate: [Result(candidate, path[max(k - 1, 0) : k + 1]) for k in range(len(path))]
            for candidate, path in requests.items()
        }
        folds = range(len(self.scoring.held_out.folds))
        # The race is on our own loss, which another scoring may not agree with.
        may_race = self.work.grid.lam is None and self.scoring.metric.is_pointwise
        racing = {
            candidate: results
            for candidate, results in pending.items()
            if may_race and len(folds) > _TRIAL_FOLDS
            if not candidate.batches_folds and candidate not in self.tried
        }
        others = {candidate: pending[candidate] for candidate in pending if candidate not in racing}
        run_folds(self.jobs, self.scoring, others, folds, later=len(racing) * len(folds))
        self._record(others)
        if racing:
            run_folds(self.jobs, self.scoring, racing, folds[:_TRIAL_FOLDS], later=len(racing))
            for candidate in self._hopeless(racing):
                self.tried[candidate] = []
                del racing[candidate]
            run_folds(self.jobs, self.scoring, racing, folds[_TRIAL_FOLDS:])
            self._record(racing)

    def _record(self, finished: Tried) -> None:
        by_calibration: dict[type, list[Result]] = {}
        for candidate, results in finished.items():
            by_calibration.setdefault(candidate.calibration, []).extend(results)
            known = self.tried.get(candidate, [])
            self.tried[candidate] = sorted(known + results, key=lambda result: -result.lam)
        for results in by_calibration.values():
            self.scoring.score(results)

    def _hopeless(self, racing: Tried) -> list[Candidate]:
        """Those that trail on the first folds by more than chance or the penalty explains."""
        work, bests = self.work, self._bests()
        early = HeldOut.of(work.sample, work.folds[:_TRIAL_FOLDS], None)
        pointwise = replace(self.scoring, held_out=early).pointwise
        paths = {candidate: pointwise(results) for candidate, results in racing.items()}
        rivals = [pointwise([best_of(bests)])] if bests else []
        leader = min(chain(*rivals, *paths.values()), key=np.mean)
        deficits = {candidate: _deficit(path, leader) for candidate, path in paths.items()}
        # Every crossing of the user's lists keeps its best candidate.
        kept, hopeless = {self._crossing(best.candidate) for best in bests}, []
        for candidate in sorted(deficits, key=deficits.__getitem__):
            if deficits[candidate] > 0 and self._crossing(candidate) in kept:
                hopeless.append(candidate)
            kept.add(self._crossing(candidate))
        return hopeless

    def _crossing(self, candidate: Candidate) -> tuple:
        values = vars(candidate.setting) | {"directions": candidate.directions}
        return tuple(value for name, value in values.items() if getattr(self.work.grid, name))


def _deficit(path: Array, leader: Array) -> float:
    """By how much the best of the pointwise losses (penalties, n) trails, after allowances."""
    means = path.mean(axis=1)
    best = int(means.argmin())
    at_edge = len(path) > 1 and best in (0, len(path) - 1)
    still_gaining = means[1 if best == 0 else -2] - means[best] if at_edge else 0.0
    behind = path[best] - leader
    chance = _BY_CHANCE * behind.std() / np.sqrt(len(behind))
    return float(behind.mean() - chance - STEPS_OF_GAIN * still_gaining - _NEAR * leader.mean())

"""Runs candidates on the folds, round by round, and follows those that do well."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from smmk.fit.base_model import Path
from smmk.fit.engines import OnKernelTable
from smmk.fit.setting import Setting
from smmk.fit.workload import FoldCache, Workload
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs
from smmk.select.auto_kernels import screened_kernels, shortlist
from smmk.select.candidates import Candidate, Result, best_of
from smmk.select.paths import Paths
from smmk.select.proposals import Proposal, Proposer
from smmk.select.scoring import Scoring
from smmk.solvers.losses import SQUARED

Requests = dict[Candidate, Path]
Tried = dict[Candidate, list[Result]]  # by falling penalty


def opening(proposer: Proposer, paths: Paths) -> Requests:
    """The candidates of the first round."""
    if requests := _requests(paths, proposer.first()):
        return requests
    for penalty in proposer.grid.penalty or []:
        if penalty.needs and not (proposer.grid.kernel or [None])[0]:
            raise ValueError(
                f"No model fits these choices: {penalty.name!r} needs {penalty.needs}."
            )
    raise ValueError(
        "No model fits these choices together: support, the other penalties and "
        "directions='turning' need the linear kernel, support excludes the nuclear penalty, "
        "loss='adaptive' needs directions='shared', and the rank cannot exceed the support."
    )


def _requests(paths: Paths, proposals: Iterable[Proposal]) -> Requests:
    requests: Requests = {}
    for proposal in proposals:
        if proposal.candidate not in requests:
            paths.work.space.check(proposal.candidate.setting)
            requests[proposal.candidate] = paths.first(proposal)
    return requests


def _held_out_scores(
    work: Workload, folds: Sequence[int], requests: Requests, levels: Array
) -> list[list[Array]]:
    """One job. Its candidates have one kernel, and so share each fold's set-up."""
    caches = [FoldCache(work, k, levels) for k in folds]
    return [candidate.fitter.held_out(caches, path) for candidate, path in requests.items()]


def run_folds(jobs: Jobs, scoring: Scoring, pending: Tried, folds: range) -> None:
    """Add each fold's scores to the results."""
    bundles: dict[object, Requests] = {}
    for candidate, results in pending.items():
        path = (*results[0].path[:-1], *(result.lam for result in results))
        key = candidate.setting.kernel, candidate.directions, candidate.engine
        bundles.setdefault(key if candidate.setting.kernel else candidate, {})[candidate] = path
    work = []
    for bundle in bundles.values():
        first = next(iter(bundle))
        calibration = scoring.calibration(first)
        levels = calibration.levels(calibration.sizes())
        parts = [folds] if first.engine.batches_folds else [[fold] for fold in folds]
        work += [(part, bundle, levels) for part in parts]
    for (_, bundle, _), found in zip(work, jobs.map(_held_out_scores, work), strict=True):
        for candidate, by_fold in zip(bundle, found, strict=True):
            for scores in by_fold:
                results = pending[candidate]
                for result, own in zip(results, scores[-len(results) :], strict=True):
                    result.by_fold.append(own)


class Search:
    """Cross-validates what a proposer asks for."""

    def __init__(self, proposer: Proposer, scoring: Scoring, jobs: Jobs) -> None:
        self.proposer, self.scoring, self.jobs = proposer, scoring, jobs
        self.work, self.grid = proposer.work, proposer.grid
        self.paths = Paths(self.work, self.grid.lam)
        self.tried: Tried = {}

    def run(self) -> list[Result]:
        """Explore the structures; then try other losses on the best, once."""
        if self.grid.kernel is None:
            self._screen()
        requests = opening(self.proposer, self.paths)
        if self.grid.kernel is None and not any(c.setting.kernel for c in requests):
            warnings.warn(
                "kernel='auto' tries only the linear model here, since no kernel goes with the "
                "given penalty, support or directions.",
                stacklevel=6,
            )
        self._follow(requests, explore=True)
        self._follow(self._new(self.proposer.last(self._bests())), explore=False)
        return list(chain(*self.tried.values()))

    def _screen(self) -> None:
        """Score many kernels by least squares at full rank, and shortlist the best."""
        work, grid = self.work, self.grid
        directions = "single" if grid.directions == ["single"] else "shared"
        untuned = replace(self.proposer, grid=replace(grid, lam=None))
        screen = Search(untuned, replace(self.scoring, H=None), self.jobs)
        candidates = [
            Candidate(Setting(work.space.full_rank(k), SQUARED, k), directions, OnKernelTable)
            for k in screened_kernels(work.sample.inputs, work.space.symmetric, grid.holes)
        ]
        screen._round({own: screen.paths.first(Proposal(own)) for own in candidates})
        self.proposer = replace(self.proposer, shortlist=shortlist(screen._bests()))
        if grid.leaves_room_for(directions):
            self.tried = screen.tried

    def _bests(self) -> list[Result]:
        return [best_of(results) for results in self.tried.values()]

    def _new(self, proposals: Iterable[Proposal]) -> Requests:
        return _requests(self.paths, (own for own in proposals if own.candidate not in self.tried))

    def _follow(self, requests: Requests, explore: bool) -> None:
        """Extend paths whose best lies at an edge, and try the neighbours of promising results."""
        while requests:
            self._round(requests)
            bests, requests = self._bests(), {}
            leader = best_of(bests)
            for best in bests:
                if further := self.paths.extension(self.tried[best.candidate], leader):
                    requests[best.candidate] = further
                elif explore and best.is_close_to(leader):
                    requests = self._new(self.proposer.next_to(best, bests)) | requests

    def _round(self, requests: Requests) -> None:
        pending = {
            candidate: [Result(candidate, path[max(k - 1, 0) : k + 1]) for k in range(len(path))]
            for candidate, path in requests.items()
        }
        run_folds(self.jobs, self.scoring, pending, range(len(self.scoring.held_out.folds)))
        by_calibration: dict[type, list[Result]] = {}
        for candidate, results in pending.items():
            by_calibration.setdefault(candidate.calibration, []).extend(results)
            known = self.tried.get(candidate, [])
            self.tried[candidate] = sorted(known + results, key=lambda result: -result.lam)
        for results in by_calibration.values():
            self.scoring.score(results)

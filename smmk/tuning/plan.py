"""Which candidates to try. Lists are crossed in full; "auto" choices are explored from the best."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from smmk.designs.spaces import EntrySpace, Setting, Space, unevenness
from smmk.kernels import MatrixKernel
from smmk.sample import Sample
from smmk.training import weight_scale
from smmk.tuning.assessment import Candidate
from smmk.tuning.options import Options

Requests = dict[Setting, tuple[float, ...]]
Tried = dict[Setting, list[Candidate]]  # by falling penalty; empty if dropped as hopeless

AUTO_KERNELS: list[MatrixKernel | None] = [None]
for _name in ("rbf", "laplacian"):
    AUTO_KERNELS += [MatrixKernel(_name, None), MatrixKernel(None, _name)]
    AUTO_KERNELS += [MatrixKernel(None, None, whole=_name)]
_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_NUCLEAR_RANKS = (5, 10, 20)
_MAX_PATH = 12


def best_of(candidates: list[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.trial.mean)


def _step(setting: Setting) -> float:
    return 2.0 if setting.penalty == "nuclear" else 4.0


class Plan:
    def __init__(self, options: Options, space: Space, sample: Sample) -> None:
        self.options, self.space, self.sample = options, space, sample
        self._varied, self._worst = False, 0.0
        # On entries the hinge costs ten times what its square does.
        self._margin_loss = "squared_hinge" if isinstance(space, EntrySpace) else "hinge"

    def first(self) -> Requests:
        o = self.options
        settings = []
        for kernel, support, penalty, effects, directions, loss in product(
            o.kernel or self._auto_kernels(),
            o.support or [None, *self._first_supports()],
            o.penalty or ["frobenius", "nuclear"],
            o.effects or [True, False],
            o.directions or ["shared"],
            o.loss or ["logistic"],
        ):
            setting = Setting(1, loss, directions, kernel, penalty, support, effects)
            settings += [replace(setting, rank=rank) for rank in self._first_ranks(setting)]
            if o.loss is None and directions in ("single", "separate"):
                settings += [
                    replace(s, loss=self._margin_loss)
                    for s in settings
                    if s.directions == directions
                ]
        usable = dict.fromkeys(setting for setting in settings if self._usable(setting))
        if not usable:
            raise ValueError(
                "No model fits these choices together: support, penalty='nuclear' and "
                "directions='turning' need the linear kernel, support excludes the nuclear "
                "penalty, loss='adaptive' needs directions='shared', and the rank cannot exceed "
                "the support."
            )
        # Entries in large units set the scale, but the signal may lie in the others.
        linear = o.lam is None and not isinstance(self.space, EntrySpace)
        further = int(np.log(max(unevenness(self.sample.inputs), 1)) / np.log(4)) if linear else 0
        return {s: self._path(s, range(2, -2 - further * (s.kernel is None), -1)) for s in usable}

    def _auto_kernels(self) -> list[MatrixKernel | None]:
        if min(self.space.shape) == 1:  # one side is the whole matrix
            long_side = "rows" if self.space.shape[0] > 1 else "columns"
            return [k for k in AUTO_KERNELS if k is None or {long_side, "whole"} & set(k.sides)]
        return AUTO_KERNELS

    def _first_supports(self) -> list[tuple[int, int]]:
        d1, d2 = self.space.shape
        return [(min(s, d1), min(s, d2)) for s in (2, 4, 8, 16, 32) if s < max(d1, d2)]

    def _full_rank(self, setting: Setting) -> int:
        return min([self.space.full_rank(setting.kernel), *(setting.support or ())])

    def _first_ranks(self, setting: Setting) -> list[int]:
        full = self._full_rank(setting)
        if self.options.rank is not None:
            # Among several kernels, each uses as much of a given rank as its sides have.
            return [min(r, self.space.full_rank(setting.kernel)) for r in self.options.rank]
        if setting.penalty == "nuclear":
            return [full if full < _NUCLEAR_RANKS[1] else _NUCLEAR_RANKS[0]]
        if setting.support is not None:
            return [1]
        # Entries that share no factor say nothing about each other, so full rank is no use there.
        ranks = [1, 2] if isinstance(self.space, EntrySpace) else [1, 2, full]
        return [min(rank, full) for rank in ranks if setting.kernel is None or rank != 2]

    def _usable(self, setting: Setting) -> bool:
        nuclear, turning = setting.penalty == "nuclear", setting.directions == "turning"
        if setting.kernel is not None and (nuclear or turning or setting.support):
            return False
        if nuclear and (
            setting.support or (min(self.space.shape) == 1 and not self.options.penalty)
        ):
            return False
        if setting.loss == "adaptive" and setting.directions != "shared":
            return False
        if turning and (isinstance(self.space, EntrySpace) or setting.support):
            return False
        return setting.rank <= self._full_rank(setting)

    def _scale(self, setting: Setting) -> float:
        scale = self.space.penalty_scale(setting, self.sample.inputs)
        return scale * weight_scale(self.sample, setting)

    def _path(
        self, setting: Setting, powers: range, like: Candidate | None = None
    ) -> tuple[float, ...]:
        """Falling penalties around the data's scale, or around what suited a similar candidate."""
        if self.options.lam is not None:
            return tuple(sorted(set(self.options.lam), reverse=True))
        # All large penalties give one direction, so a large choice says little and is capped.
        centre = self._scale(setting) * (
            min(like.lam / self._scale(like.setting), 4) if like else 1
        )
        return tuple(float(centre * _step(setting) ** power) for power in powers)

    def next(self, tried: Tried) -> Requests:
        """More penalties at the edges, and settings next to the promising ones; then variants."""
        bests = [best_of(path) for path in tried.values() if path]
        leader = best_of(bests)
        self._worst = max(c.trial.mean for path in tried.values() for c in path)
        requests: Requests = {}
        for best in bests:
            if further := self._extension(tried[best.setting], leader):
                requests[best.setting] = further
            elif _close(best, leader):
                for setting in self._neighbours(best, bests):
                    if setting not in tried and self._usable(setting):
                        requests.setdefault(setting, self._path(setting, range(1, -2, -1), best))
        if requests or self._varied:
            return requests
        self._varied = True
        return {s: path for s, path in self._variants(bests) if s not in tried and self._usable(s)}

    def _extension(self, path: list[Candidate], leader: Candidate) -> tuple[float, ...]:
        best = best_of(path)
        if self.options.lam or len(path) >= _MAX_PATH or best not in (path[0], path[-1]):
            return ()
        step, upwards = _step(best.setting), best is path[0]
        if len(path) == 1:
            return (best.lam * step, best.lam / step) if _close(best, leader) else ()
        gain = path[1 if upwards else -2].trial.mean - best.trial.mean
        # Once the training data are separated, smaller penalties bring only slow, slight gains.
        size = max(abs(best.trial.mean), 0.3 * abs(self._worst))
        flat = gain <= max(5e-4, 1 / len(self.sample)) * size
        # A path that is flat at its large end may only have shrunk everything to nothing.
        if flat and path[0].trial.mean == path[-1].trial.mean and len(path) < 8:
            return path[-1].lam / step, path[-1].lam / step**2
        if flat or not _close(best, leader, allowance=3 * gain):
            return ()
        if best.setting.directions in ("separate", "turning"):
            return (best.lam * step if upwards else best.lam / step,)
        return (
            (best.lam * step**2, best.lam * step)
            if upwards
            else (best.lam / step, best.lam / step**2)
        )

    def _neighbours(self, best: Candidate, bests: list[Candidate]) -> Iterator[Setting]:
        setting, o = best.setting, self.options
        if (
            self._varied
            and setting.loss not in ("robust_logistic", "adaptive")
            and setting.directions != "separate"
        ):
            return

        def leads(among: list[Candidate]) -> bool:
            return best is best_of(among)

        full = self._full_rank(setting)
        ranks = [b for b in bests if replace(b.setting, rank=setting.rank) == setting]
        if (
            o.rank is None
            and setting.rank < full
            and leads([b for b in ranks if b.setting.rank < full])
        ):
            ladder = _NUCLEAR_RANKS if setting.penalty == "nuclear" else _RANKS
            below = [b for b in ranks if b.setting.rank < setting.rank]
            # Stop once more rank no longer pays.
            if not below or best.trial.mean < best_of(below).trial.mean - 1e-3 * abs(
                best.trial.mean
            ):
                yield from [
                    replace(setting, rank=min(r, full)) for r in ladder if r > setting.rank
                ][:1]
        sparse = [b for b in bests if b.setting.support and _close(b, best_of(bests))]
        sparsest = min(
            sparse, key=lambda b: (np.sum(b.setting.support or 0), b.trial.mean), default=None
        )
        if o.support is None and setting.support and (leads(sparse) or best is sparsest):
            for axis, sign in product((0, 1), (-1, 1)):
                sizes = list(setting.support)
                sizes[axis] += sign * max(1, sizes[axis] // 4)
                sizes[1 - axis] = sizes[axis] if self.space.symmetric else sizes[1 - axis]
                if 1 <= sizes[axis] <= self.space.shape[axis]:
                    yield replace(setting, support=(sizes[0], sizes[1]))
        if o.kernel is None and (kernel := setting.kernel) is not None:
            if leads(
                [b for b in bests if b.setting.kernel and b.setting.kernel.sides == kernel.sides]
            ):
                for bandwidth in (kernel.bandwidth / 2, kernel.bandwidth * 2):
                    if 1 / 8 <= bandwidth <= 16:
                        yield replace(setting, kernel=replace(kernel, bandwidth=bandwidth))
            if leads(bests) and (name := kernel.rows or kernel.columns):
                yield replace(setting, kernel=replace(kernel, rows=name, columns=name))

    def _variants(self, bests: list[Candidate]) -> Iterator[tuple[Setting, tuple[float, ...]]]:
        """Other losses and directions, at the structure that has done best."""
        o, leader = self.options, best_of(bests)
        ridge = best_of([b for b in bests if b.setting.penalty == "frobenius"] or bests)
        if o.loss is None:
            for loss in dict.fromkeys(["squared_hinge", self._margin_loss]):
                setting = replace(ridge.setting, loss=loss)
                yield setting, self._path(setting, range(2, -1, -1), ridge)
            for like in (leader, ridge) if leader.setting.directions != "separate" else ():
                setting = replace(like.setting, loss="robust_logistic")
                yield setting, self._path(setting, range(0, -4, -1), like)
            # A link learnt from the training scores is only sound if they barely overfit.
            if leader.setting.directions == "shared" and leader.setting.kernel is None:
                size = leader.setting.support or self.space.shape
                if len(self.sample) >= 8 * leader.setting.rank * (sum(size) - leader.setting.rank):
                    setting = replace(leader.setting, loss="adaptive")
                    yield setting, self._path(setting, range(0, -2, -1), leader)
        if o.directions is None:
            for loss in o.loss or [self._margin_loss]:
                setting = replace(ridge.setting, loss=loss, directions="separate")
                yield setting, self._path(setting, range(1, 0, -1), ridge)
            if ridge.setting.loss == "logistic" and len(self.sample) >= 10 * np.sum(
                self.space.shape
            ):
                setting = replace(ridge.setting, directions="turning")
                yield setting, self._path(setting, range(-1, -2, -1))


def _close(candidate: Candidate, leader: Candidate, allowance: float = 0.0) -> bool:
    behind = candidate.trial.minus(leader.trial)
    return behind.mean <= allowance + behind.error + 0.02 * abs(leader.trial.mean)

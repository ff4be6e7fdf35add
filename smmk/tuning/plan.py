"""Which settings to try. Lists are crossed in full; "auto" choices are explored from the best."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product

from smmk.designs.spaces import EntrySpace, Setting, Space, unevenness
from smmk.kernels import MatrixKernel
from smmk.sample import Sample
from smmk.tuning.assessment import Candidate, best_of
from smmk.tuning.options import Options
from smmk.tuning.penalties import Path, Penalties

Requests = dict[Setting, Path]
Tried = dict[Setting, list[Candidate]]  # by falling penalty; empty if dropped as hopeless

AUTO_KERNELS: list[MatrixKernel | None] = [
    None,
    MatrixKernel("rbf", None),
    MatrixKernel(None, "rbf"),
    MatrixKernel(None, None, whole="rbf"),
    MatrixKernel("laplacian", None),
    MatrixKernel(None, "laplacian"),
    MatrixKernel(None, None, whole="laplacian"),
]
_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_NUCLEAR_RANKS = (5, 10, 20)


class Plan:
    def __init__(self, options: Options, space: Space, sample: Sample) -> None:
        self.options, self.space, self.sample = options, space, sample
        self._penalties = Penalties(options.lam, space, sample)
        self._entries, self._varied = isinstance(space, EntrySpace), False
        # On entries the hinge costs ten times what its square does.
        self._margin_loss = "squared_hinge" if self._entries else "hinge"

    def first(self) -> Requests:
        o, settings = self.options, []
        uneven = not (o.penalty or self._entries) and unevenness(self.sample.inputs) > 3
        for kernel, support, penalty, effects, directions in product(
            o.kernel or self._auto_kernels(),
            o.support or [None, *self._first_supports()],
            o.penalty or ["frobenius", "nuclear", *["standardised"] * uneven],
            o.effects or [True, False],
            o.directions or ["shared"],
        ):
            by_signs = directions in ("single", "separate")
            for loss in o.loss or ["logistic", *[self._margin_loss] * by_signs]:
                setting = Setting(1, loss, directions, kernel, penalty, support, effects)
                settings += [replace(setting, rank=rank) for rank in self._first_ranks(setting)]
        if usable := [setting for setting in settings if self._usable(setting)]:
            return {setting: self._penalties.around(setting, 2, -1) for setting in usable}
        raise ValueError(
            "No model fits these choices together: support, the other penalties and "
            "directions='turning' need the linear kernel, support excludes the nuclear penalty, "
            "loss='adaptive' needs directions='shared', and the rank cannot exceed the support."
        )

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
        if setting.kernel is not None:
            return [1, full]
        # At full rank, entries say nothing about each other.
        return [1, min(2, full)] if self._entries else [1, min(2, full), full]

    def _usable(self, setting: Setting) -> bool:
        nuclear, turning = setting.penalty == "nuclear", setting.directions == "turning"
        conflicts = [
            setting.kernel and (nuclear or turning or setting.support),
            setting.support and (nuclear or turning),
            turning and self._entries,
            setting.penalty == "standardised" and (setting.kernel or self._entries),
            nuclear and min(self.space.shape) == 1 and self.options.penalty is None,
            setting.loss == "adaptive" and setting.directions != "shared",
            setting.rank > self._full_rank(setting),
        ]
        return not any(conflicts)

    def next(self, tried: Tried) -> Requests:
        """More penalties at the edges, and settings next to the promising ones; then variants."""
        bests = [best_of(path) for path in tried.values() if path]
        leader, worst = best_of(bests), max(c.trial.mean for c in chain(*tried.values()))
        requests: Requests = {}
        for best in bests:
            if further := self._penalties.extension(tried[best.setting], leader, worst):
                requests[best.setting] = further
            elif best.is_close_to(leader) and self._explores(best.setting):
                nearby = (self._ranks, self._supports, self._kernels)
                for setting in chain(*(near(best, bests) for near in nearby)):
                    if setting not in tried and self._usable(setting):
                        requests.setdefault(setting, self._penalties.around(setting, 1, -1, best))
        if requests or self._varied:
            return requests
        self._varied = True
        return {s: path for s, path in self._variants(bests) if s not in tried and self._usable(s)}

    def _explores(self, setting: Setting) -> bool:
        """Among the variants, only those that may want another structure are explored again."""
        different = setting.loss in ("robust_logistic", "adaptive")
        return not self._varied or different or setting.directions == "separate"

    def _ranks(self, best: Candidate, bests: list[Candidate]) -> Iterator[Setting]:
        """The next rank up, while more rank pays."""
        setting, full = best.setting, self._full_rank(best.setting)
        if self.options.rank is not None or setting.rank >= full:
            return
        alike = [b for b in bests if replace(b.setting, rank=setting.rank) == setting]
        lower = [b.trial.mean for b in alike if b.setting.rank < setting.rank]
        pays = not lower or best.trial.mean < min(lower) - 1e-3 * abs(best.trial.mean)
        ranks = _NUCLEAR_RANKS if setting.penalty == "nuclear" else _RANKS
        higher = [rank for rank in ranks if rank > setting.rank]
        if higher and pays and best is best_of([b for b in alike if b.setting.rank < full]):
            yield replace(setting, rank=min(higher[0], full))

    def _supports(self, best: Candidate, bests: list[Candidate]) -> Iterator[Setting]:
        """Sizes next to the best support, and to the smallest that is close to it."""
        if self.options.support is not None or best.setting.support is None:
            return
        sparse = [b for b in bests if b.setting.support and b.is_close_to(best_of(bests))]
        smallest = min(sparse, key=lambda b: (sum(b.setting.support or ()), b.trial.mean))
        for axis, sign in product((0, 1), (-1, 1)) if best in (best_of(sparse), smallest) else ():
            sizes = list(best.setting.support)
            sizes[axis] += sign * max(1, sizes[axis] // 4)
            sizes[1 - axis] = sizes[axis] if self.space.symmetric else sizes[1 - axis]
            if 1 <= sizes[axis] <= self.space.shape[axis]:
                yield replace(best.setting, support=(sizes[0], sizes[1]))

    def _kernels(self, best: Candidate, bests: list[Candidate]) -> Iterator[Setting]:
        """Other bandwidths for the best of each kernel, and both sides for the leader."""
        kernel = best.setting.kernel
        if self.options.kernel is not None or kernel is None:
            return
        alike = [b for b in bests if b.setting.kernel and b.setting.kernel.sides == kernel.sides]
        for bandwidth in (kernel.bandwidth / 2, kernel.bandwidth * 2):
            if best is best_of(alike) and 1 / 8 <= bandwidth <= 16:
                yield replace(best.setting, kernel=replace(kernel, bandwidth=bandwidth))
        if best is best_of(bests) and (name := kernel.rows or kernel.columns):
            yield replace(best.setting, kernel=replace(kernel, rows=name, columns=name))

    def _variants(self, bests: list[Candidate]) -> Iterator[tuple[Setting, Path]]:
        """Other losses and directions, at the structure that has done best."""
        o, n, leader = self.options, len(self.sample), best_of(bests)
        ridge = best_of([b for b in bests if b.setting.penalty != "nuclear"] or bests)

        def vary(like: Candidate, high: int, low: int, loss: str) -> tuple[Setting, Path]:
            setting = replace(like.setting, loss=loss)
            return setting, self._penalties.around(setting, high, low, like)

        if o.loss is None:
            yield from (vary(ridge, 2, 0, loss) for loss in ("squared_hinge", self._margin_loss))
            if leader.setting.directions != "separate":
                yield from (vary(like, 0, -3, "robust_logistic") for like in (leader, ridge))
            # A link learnt from the training scores is only sound if they barely overfit.
            rank, size = leader.setting.rank, sum(leader.setting.support or self.space.shape)
            if leader.setting.kernel is None and n >= 8 * rank * (size - rank):
                yield vary(leader, 0, -1, "adaptive")
        if o.directions is None:
            for loss in o.loss or [self._margin_loss]:
                setting = replace(ridge.setting, loss=loss, directions="separate")
                yield setting, self._penalties.around(setting, 1, 1, ridge)
            if ridge.setting.loss == "logistic" and n >= 10 * sum(self.space.shape):
                setting = replace(ridge.setting, directions="turning")
                yield setting, self._penalties.around(setting, -1, -1)

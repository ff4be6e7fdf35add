"""The first ranks, supports and kernels to try, and those next to a promising setting."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from smmk.candidates.results import Result, best_of
from smmk.candidates.workload import Workload
from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.setting import Setting
from smmk.fitting.spaces import Space

_SUPPORTS = (2, 4, 8, 16, 32)
_SUPPORT_STEPS = 4  # a neighbouring support differs by a quarter, so a doubling takes three rounds
_BANDWIDTHS = (1 / 8, 16)  # beyond these, a kernel is all but the identity, or linear
_RANK_PAYS = 1e-3  # the share of the loss that one more rank must have saved
_BANDWIDTH_PAYS = 0.02  # the same for the last change of bandwidth
_WIDENED = 3  # the best candidates of a kind get other bandwidths


def full_rank(setting: Setting, space: Space) -> int:
    return min([space.full_rank(setting.kernel), *(setting.support or ())])


def first_supports(space: Space) -> list[tuple[int, int] | None]:
    d1, d2 = space.shape
    return [None, *((min(size, d1), min(size, d2)) for size in _SUPPORTS if size < max(d1, d2))]


def first_ranks(setting: Setting, work: Workload) -> list[int]:
    full = full_rank(setting, work.space)
    if work.grid.rank is not None:
        # Among several kernels, each uses as much of a given rank as its sides have.
        return [min(rank, work.space.full_rank(setting.kernel)) for rank in work.grid.rank]
    if setting.support is not None:
        return [1]
    if setting.kernel is not None:
        return [1, full] if work.shortlist.get(setting.kernel, True) else [full]
    found = setting.penalty.first_ranks(full)
    # At full rank, entries say nothing about each other.
    return found[:2] if work.space.of_entries else found


def ranks(result: Result, bests: list[Result], work: Workload) -> Iterator[Setting]:
    """The next rank up, while more rank pays."""
    setting, full = result.setting, full_rank(result.setting, work.space)
    higher = [rank for rank in setting.penalty.ranks if rank > setting.rank]
    if work.grid.rank is not None or setting.rank >= full or not higher:
        return
    alike = [
        best
        for best in bests
        if replace(best.setting, rank=setting.rank) == setting and best.setting.rank < full
    ]
    lower = [best.loss for best in alike if best.setting.rank < setting.rank]
    pays = not lower or result.loss < min(lower) - _RANK_PAYS * abs(result.loss)
    if pays and result is best_of(alike):
        yield replace(setting, rank=min(higher[0], full))


def supports(result: Result, bests: list[Result], work: Workload) -> Iterator[Setting]:
    """Sizes next to the best support, and to the smallest that is close to it."""
    if work.grid.support is not None or result.setting.support is None:
        return
    sparse = [best for best in bests if best.setting.support and best.is_close_to(best_of(bests))]
    smallest = min(sparse, key=lambda best: (sum(best.setting.support or ()), best.loss))
    if result not in (best_of(sparse), smallest):
        return
    for axis, sign in product((0, 1), (-1, 1)):
        sizes = list(result.setting.support)
        sizes[axis] += sign * max(1, sizes[axis] // _SUPPORT_STEPS)
        if work.space.symmetric:
            sizes[1 - axis] = sizes[axis]
        if 1 <= sizes[axis] <= work.space.shape[axis]:
            yield replace(result.setting, support=(sizes[0], sizes[1]))


def penalties(result: Result, bests: list[Result], work: Workload) -> Iterator[Setting]:
    """Other shapes of the penalty, for its best result."""
    penalty = result.setting.penalty
    if result is best_of([best for best in bests if best.setting.penalty.name == penalty.name]):
        for other in penalty.neighbours(work.space.shape):
            yield replace(result.setting, penalty=other)


def kernels(result: Result, bests: list[Result], work: Workload) -> Iterator[Setting]:
    """Other bandwidths for the best of each kernel, and both sides for the leader."""
    kernel = result.setting.kernel
    if work.grid.kernel is not None or kernel is None or "linear" in kernel.sides.values():
        return
    alike = [b for b in bests if b.setting.kernel and _same_but_width(b.setting.kernel, kernel)]
    if result is not best_of(alike) or result not in sorted(bests, key=lambda b: b.loss)[:_WIDENED]:
        return
    others = [best.loss for best in alike if best.setting.kernel != kernel]
    if not others or result.loss < min(others) - _BANDWIDTH_PAYS * abs(result.loss):
        for bandwidth in (kernel.bandwidth / 2, kernel.bandwidth * 2):
            if _BANDWIDTHS[0] <= bandwidth <= _BANDWIDTHS[1]:
                yield replace(result.setting, kernel=replace(kernel, bandwidth=bandwidth))
    name = kernel.rows or kernel.columns
    if name and kernel.pooling == "auto" and result is best_of(bests) and not work.space.symmetric:
        yield replace(result.setting, kernel=replace(kernel, rows=name, columns=name))


def _same_but_width(one: MatrixKernel, other: MatrixKernel) -> bool:
    return replace(one, bandwidth=1.0) == replace(other, bandwidth=1.0)

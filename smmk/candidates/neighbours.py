"""The first ranks, supports and kernels to try, and those next to a promising setting."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from smmk.candidates.results import Result, best_of
from smmk.candidates.workload import Workload
from smmk.fitting.kernels import MatrixKernel
from smmk.fitting.setting import Setting
from smmk.fitting.spaces import Space

AUTO_KERNELS: list[MatrixKernel | None] = [
    None,
    MatrixKernel("rbf", None),
    MatrixKernel(None, "rbf"),
    MatrixKernel(None, None, whole="rbf"),
    MatrixKernel("laplacian", None),
    MatrixKernel(None, "laplacian"),
    MatrixKernel(None, None, whole="laplacian"),
]
_SUPPORTS = (2, 4, 8, 16, 32)
_SUPPORT_STEPS = 4  # a neighbouring support differs by a quarter, so a doubling takes three rounds
_BANDWIDTHS = (1 / 8, 16)  # beyond these, a kernel is all but the identity, or linear
_RANK_PAYS = 1e-3  # the share of the loss that one more rank must have saved


def full_rank(setting: Setting, space: Space) -> int:
    return min([space.full_rank(setting.kernel), *(setting.support or ())])


def first_kernels(space: Space) -> list[MatrixKernel | None]:
    if min(space.shape) == 1:  # one side is the whole matrix
        long_side = "rows" if space.shape[0] > 1 else "columns"
        return [k for k in AUTO_KERNELS if k is None or {long_side, "whole"} & set(k.sides)]
    return AUTO_KERNELS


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
        return [1, full]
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


def kernels(result: Result, bests: list[Result], work: Workload) -> Iterator[Setting]:
    """Other bandwidths for the best of each kernel, and both sides for the leader."""
    kernel = result.setting.kernel
    if work.grid.kernel is not None or kernel is None:
        return
    alike = [b for b in bests if b.setting.kernel and b.setting.kernel.sides == kernel.sides]
    for bandwidth in (kernel.bandwidth / 2, kernel.bandwidth * 2):
        if result is best_of(alike) and _BANDWIDTHS[0] <= bandwidth <= _BANDWIDTHS[1]:
            yield replace(result.setting, kernel=replace(kernel, bandwidth=bandwidth))
    if result is best_of(bests) and (name := kernel.rows or kernel.columns):
        yield replace(result.setting, kernel=replace(kernel, rows=name, columns=name))

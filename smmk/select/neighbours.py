"""The ranks, supports and kernels next to a promising setting."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from smmk.fit.setting import Setting
from smmk.fit.space import Space
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.select.candidates import Result, best_of
from smmk.select.constants import (
    BANDWIDTH_PAYS,
    BANDWIDTHS,
    KERNELS_KEPT,
    SLIGHT,
    SUPPORT_STEPS,
    SUPPORTS,
)
from smmk.select.grid import Grid


def full_rank(setting: Setting, space: Space) -> int:
    return min([space.full_rank(setting.kernel), *(setting.support or ())])


def first_supports(space: Space) -> list[tuple[int, int] | None]:
    d1, d2 = space.shape
    return [None, *((min(size, d1), min(size, d2)) for size in SUPPORTS if size < max(d1, d2))]


def of(result: Result, bests: list[Result], grid: Grid, space: Space) -> Iterator[Setting]:
    """Along each choice that the user left open. `bests` are those of the result's own kind."""
    if grid.rank is None:
        yield from _ranks(result, bests, space)
    if grid.support is None:
        yield from _supports(result, bests, space)
    if grid.kernel is None:
        yield from _kernels(result, bests)


def _ranks(result: Result, bests: list[Result], space: Space) -> Iterator[Setting]:
    """The next rank up, while more rank pays."""
    setting, full = result.setting, full_rank(result.setting, space)
    higher = [rank for rank in setting.penalty.ranks if rank > setting.rank]
    if setting.rank >= full or not higher:
        return
    alike = [
        best
        for best in bests
        if replace(best.setting, rank=setting.rank) == setting and best.setting.rank < full
    ]
    lower = [best.loss for best in alike if best.setting.rank < setting.rank]
    pays = not lower or result.loss < min(lower) - SLIGHT * abs(result.loss)
    if pays and result is best_of(alike):
        yield replace(setting, rank=min(higher[0], full))


def _supports(result: Result, bests: list[Result], space: Space) -> Iterator[Setting]:
    """Sizes next to the best support, and to the smallest that is close to it."""
    if result.setting.support is None:
        return
    sparse = [best for best in bests if best.setting.support and best.is_close_to(best_of(bests))]
    smallest = min(sparse, key=lambda best: (sum(best.setting.support or ()), best.loss))
    if result not in (best_of(sparse), smallest):
        return
    for axis, sign in product((0, 1), (-1, 1)):
        sizes = list(result.setting.support)
        sizes[axis] += sign * max(1, sizes[axis] // SUPPORT_STEPS)
        if space.symmetric:
            sizes[1 - axis] = sizes[axis]
        if 1 <= sizes[axis] <= space.shape[axis]:
            yield replace(result.setting, support=(sizes[0], sizes[1]))


def _kernels(result: Result, bests: list[Result]) -> Iterator[Setting]:
    """Other bandwidths for the best of each kernel."""
    kernel = result.setting.kernel
    if kernel is None or "linear" in kernel.sides.values():
        return
    alike = [b for b in bests if b.setting.kernel and _same_but_width(b.setting.kernel, kernel)]
    if (
        result is not best_of(alike)
        or result not in sorted(bests, key=lambda b: b.loss)[:KERNELS_KEPT]
    ):
        return
    others = [best.loss for best in alike if best.setting.kernel != kernel]
    if not others or result.loss < min(others) - BANDWIDTH_PAYS * abs(result.loss):
        for bandwidth in (kernel.bandwidth / 2, kernel.bandwidth * 2):
            if BANDWIDTHS[0] <= bandwidth <= BANDWIDTHS[1]:
                yield replace(result.setting, kernel=replace(kernel, bandwidth=bandwidth))


def _same_but_width(one: MatrixKernel, other: MatrixKernel) -> bool:
    return replace(one, bandwidth=1.0) == replace(other, bandwidth=1.0)

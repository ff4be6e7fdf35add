"""What kernel="auto" screens, and which of those kernels go on to the search."""

from dataclasses import replace

from smmk.data.layout import AXES
from smmk.data.order import time_axes
from smmk.kernels.covariance import are_covariances
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.runtime.arrays import Array
from smmk.select.candidates import Result, best_of
from smmk.select.constants import (
    KERNELS_KEPT,
    MOST_CHANNELS,
    MOST_POSITIONS,
    NEARLY,
    PROMISE,
    SEGMENTS,
)


def screened_kernels(X: Array, symmetric: bool, holes: bool = False) -> list[MatrixKernel]:
    """The list for transposed matrices is the same, with rows and columns swapped.

    `holes` says whether their pattern may count.
    """
    lengths = dict(zip(AXES, X.shape[1:], strict=True))
    times = [] if symmetric else time_axes(X)

    kernels = [MatrixKernel(None, None, whole=name) for name in ("rbf", "laplacian")]
    for side in AXES[:1] if symmetric else AXES:
        if lengths[side] > 1 and not (side in times and lengths[side] > MOST_POSITIONS):
            kernels += [_on(side, "rbf"), _on(side, "laplacian")]
    for along in times:
        kernels += [
            MatrixKernel(windows=name, along=along, pooling=pooling)
            for name in ("linear", "rbf")
            for pooling in ("auto", SEGMENTS)
        ]
    for side in AXES[:1] if symmetric else AXES:
        if lengths[side] > 1:
            poolings = [1, SEGMENTS] if side in times else [1]
            kernels += [replace(_on(side, "laplacian"), pooling=count) for count in poolings]
    alongs = times or [side for side in AXES if lengths[side] >= 2 * min(lengths.values())]
    alongs = [along for along in alongs if X[0].size // lengths[along] <= MOST_CHANNELS]
    if symmetric and len(X[0]) <= MOST_CHANNELS and are_covariances(X):
        alongs = ["auto"]
    for along in alongs:
        kernels += [MatrixKernel(covariance=name, along=along) for name in ("linear", "rbf")]
    if not symmetric and min(lengths.values()) > 1:
        (panel,) = MatrixKernel(panel="linear", holes=holes).orientations(X)
        for along in dict.fromkeys([panel.along, *times]):
            kernels += [replace(panel, panel=name, along=along) for name in ("linear", "laplacian")]
    return kernels


def _on(side: str, name: str) -> MatrixKernel:
    return MatrixKernel(name, None) if side == "rows" else MatrixKernel(None, name)


def shortlist(screened: list[Result]) -> dict[MatrixKernel | None, bool]:
    """The kernels for the search, and for each whether it gets the dear fits of low rank.

    A low rank learns which positions matter. That may pay on a side that shows promise, unless
    windows or pooling over time do about as well already.
    """
    leader = best_of(screened)
    ranked = sorted(screened, key=lambda result: result.loss)
    by_kernel = {result.setting.kernel: result for result in ranked if result.setting.kernel}
    kernels: dict[MatrixKernel | None, bool] = {None: True}
    kernels |= dict.fromkeys(list(by_kernel)[:KERNELS_KEPT], False)
    over_time = [
        result
        for k, result in by_kernel.items()
        if k.windows or k.pooling == SEGMENTS or (k.panel and result is leader)
    ]
    if any(result.is_close_to(leader, NEARLY * abs(leader.loss)) for result in over_time):
        return kernels
    for side in AXES:
        plain = next((k for k in by_kernel if side in k.sides and not k.is_pooled(side)), None)
        # Three or more classes are fitted one by one, which in a signal only the leader is worth.
        slack = 0 if over_time and leader.scores.shape[1] > 1 else PROMISE * abs(leader.loss)
        if plain and by_kernel[plain].loss <= leader.loss + slack:
            kernels[plain] = True
    return kernels

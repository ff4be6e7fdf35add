"""Estimator parameters, checked and turned into what the tuner takes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isfinite
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from smmk.data.checks import Reader, one_of, positive, whole
from smmk.fit.penalties import BY_NAME, FROBENIUS, Penalty
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.kernels.vector import KERNEL_NAMES, VectorFunction
from smmk.link.ladder import RULES
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_CANDIDATES, MAX_H
from smmk.select.grid import Grid
from smmk.solvers.losses import LOSSES, Loss

Auto = Literal["auto"]
# A value, a list to cross-validate, or a range that is taken from the data.
type Choices[T] = T | Sequence[T] | Array | Auto
Kernel = str | VectorFunction | MatrixKernel
Pair = tuple[int, int]
# A number of folds, a splitter, a fold label for each sample, or (train, test) pairs.
Folds = int | BaseCrossValidator | ArrayLike | Iterable[tuple[ArrayLike, ArrayLike]]

_SIGNAL_KERNELS = {
    "windows": MatrixKernel(windows="linear"),
    "covariance": MatrixKernel(covariance="linear"),
    "panel": MatrixKernel(panel="linear"),
}


def _kernel(value: Any, name: str) -> MatrixKernel | None:
    if isinstance(value, MatrixKernel):
        return value
    if not callable(value) and one_of(*KERNEL_NAMES, *_SIGNAL_KERNELS)(value, name) == "linear":
        return None
    return _SIGNAL_KERNELS.get(value) or MatrixKernel(value, value)


def _loss(value: Any, name: str) -> Loss:
    return LOSSES[one_of(*LOSSES)(value, name)]


def _penalty(value: Any, name: str) -> Penalty:
    return BY_NAME[one_of(*BY_NAME)(value, name)]


def _choices(value: Any, name: str, read: Reader) -> list | None:
    if isinstance(value, str) and value == "auto":
        return None
    many = isinstance(value, (list, tuple, range)) or np.ndim(value) > 0
    if many and not 0 < len(value) <= MAX_CANDIDATES:
        raise ValueError(
            f"{name} must list from 1 to {MAX_CANDIDATES:,} values; got {len(value):,}."
        )
    return list(dict.fromkeys(read(item, name) for item in (value if many else [value])))


def _supports(value: Any, shape: tuple[int, int]) -> list | None:
    def read(pair: Any, name: str) -> tuple[int, int] | None:
        if pair is None:
            return None
        if np.shape(pair) != (2,):
            raise ValueError(
                f"{name} must be a pair (rows, columns), or a list of pairs; got {pair!r}."
            )
        why = f" for matrices of shape {shape}"
        return whole(1, shape[0], why)(pair[0], "support[0]"), whole(1, shape[1], why)(
            pair[1], "support[1]"
        )

    is_pair = (
        isinstance(value, (list, tuple, np.ndarray)) and len(value) and isinstance(value[0], Real)
    )
    return _choices([value] if is_pair else value, "support", read)


def read_shape(value: Any) -> tuple[int, int] | None:
    if value is None:
        return None
    if np.shape(value) != (2,):
        raise ValueError(f"shape must be a pair (d1, d2); got {value!r}.")
    return whole(1)(value[0], "shape[0]"), whole(1)(value[1], "shape[1]")


def read_levels(value: Any) -> Array | None:
    if value is None:
        return None
    if isinstance(value, Real):
        raise ValueError(f"levels lists values of y, as in [{value}]. For their number, set H.")
    listed = np.atleast_1d(np.array(value, object))
    if not all(isinstance(level, Real) and isfinite(level) for level in listed):
        raise ValueError(f"levels must list finite numbers, in the units of y; got {value!r}.")
    levels = listed.astype(float)
    if not 0 < len(levels) < MAX_H:
        raise ValueError(f"levels must list from 1 to {MAX_H - 1} values; got {len(levels):,}.")
    if (np.diff(levels) <= 0).any():
        raise ValueError(f"levels must increase, with no repeats; got {value!r}.")
    return levels


def read_grid(
    shape: Pair, *, rank: Any, lam: Any, loss: Any, penalty: Any, kernel: Any = "linear",
    support: Any = None, effects: Any = False, directions: Any = None, H: Any = None,
    missing: Any = "fill",
) -> Grid:  # fmt: skip
    """With no `directions` there is no ladder."""
    kernels = _choices(kernel, "kernel", _kernel)
    holes = one_of("fill", "informative")(missing, "missing") == "informative"
    if holes and kernels:
        kernels = [replace(own, holes=True) if own and own.panel else own for own in kernels]
    full = max(
        (min(shape) if k is None else max(k.counts(shape)) for k in kernels or []),
        default=max(shape),
    )
    limit = "min(d1, d2)" if kernels == [None] else "a kernel's rows, columns or pooled segments"
    why = f" ({limit} for shape {shape})"
    lam, ladders = _choices(lam, "lam", positive), one_of("shared", "turning", "separate")
    grid = Grid(
        rank=_choices(rank, "rank", whole(1, full, why)),
        lam=lam,
        loss=_choices(loss, "loss", _loss),
        directions=["single"]
        if directions is None
        else _choices(directions, "directions", ladders),
        H=[0] if directions is None else _choices(H, "H", whole(2, MAX_H)),
        kernel=kernels,
        holes=holes,
        support=_supports(support, shape),
        # A given lam is the weight of the published penalty, unless another is asked for.
        penalty=_choices(penalty, "penalty", _penalty) or ([FROBENIUS] if lam else None),
        effects=_choices(effects, "effects", one_of(False, True)) or ([False] if lam else None),
    )
    if grid.size > MAX_CANDIDATES:
        raise ValueError(
            f"The lists cross to {grid.size:,} candidates, over the limit of {MAX_CANDIDATES:,}."
        )
    return grid


def read_rule(rule: Any, grid: Grid) -> str:
    """The published rule goes with the published ladder, of a given size."""
    if one_of("auto", *RULES)(rule, "rule") != "auto":
        return rule
    return "count" if grid.H and grid.directions == ["separate"] else "interpolate"


def read_n_jobs(n_jobs: Any) -> int | None:
    if n_jobs is not None and whole(-1000)(n_jobs, "n_jobs") == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one core, or -1 for all.")
    return None if n_jobs is None else int(n_jobs)

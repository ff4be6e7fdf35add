"""Estimator parameters, checked and turned into what the tuner takes."""

from collections.abc import Mapping
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from smmk.calibration.ladder import RULES
from smmk.candidates import kinds_for
from smmk.candidates.grid import Grid
from smmk.candidates.single import Single
from smmk.fitting.alternating import SolverSettings
from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.kernels.vector import KERNEL_NAMES
from smmk.fitting.penalties import BY_NAME, FROBENIUS, Penalty
from smmk.inputs.checks import Reader, one_of, positive, whole
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_CANDIDATES, MAX_H
from smmk.search.metrics import Metric
from smmk.search.tuner import Tuner
from smmk.solvers.losses import LOSSES

_SIGNAL_KERNELS = {
    "windows": MatrixKernel(windows="linear"),
    "covariance": MatrixKernel(covariance="linear"),
}


def _kernel(value: Any, name: str) -> MatrixKernel | None:
    if isinstance(value, MatrixKernel):
        return value
    if not callable(value) and one_of(*KERNEL_NAMES, *_SIGNAL_KERNELS)(value, name) == "linear":
        return None
    return _SIGNAL_KERNELS.get(value) or MatrixKernel(value, value)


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


def read_grid(given: Mapping[str, Any], shape: tuple[int, int]) -> Grid:
    kernels = _choices(given.get("kernel", "linear"), "kernel", _kernel)
    full = max(
        (min(shape) if k is None else max(k.counts(shape)) for k in kernels or []),
        default=max(shape),
    )
    limit = "min(d1, d2)" if kernels == [None] else "a kernel's rows, columns or pooled segments"
    why = f" ({limit} for shape {shape})"
    lam = _choices(given["lam"], "lam", positive)
    penalty = _choices(given["penalty"], "penalty", _penalty)
    effects = _choices(given.get("effects", False), "effects", one_of(False, True))
    directions: list | None = [Single.directions]
    H: list | None = [0]
    if "directions" in given:
        allowed = dict.fromkeys(kind.directions for kind in kinds_for(None))
        directions = _choices(given["directions"], "directions", one_of(*allowed))
        H = _choices(given["H"], "H", whole(2, MAX_H))
    if (levels := read_levels(given.get("levels"))) is not None:
        if H is not None:
            raise ValueError("Set levels or H, but not both: the levels say how many there are.")
        H = [len(levels) + 1]
    grid = Grid(
        rank=_choices(given["rank"], "rank", whole(1, full, why)),
        lam=lam,
        loss=_choices(given["loss"], "loss", one_of(*LOSSES)),
        directions=directions,
        H=H,
        kernel=kernels,
        support=_supports(given.get("support"), shape),
        # A given lam is the weight of the published penalty, unless another is asked for.
        penalty=penalty or ([FROBENIUS] if lam else None),
        effects=effects or ([False] if lam else None),
    )
    if grid.size > MAX_CANDIDATES:
        raise ValueError(
            f"The lists cross to {grid.size:,} candidates, over the limit of {MAX_CANDIDATES:,}."
        )
    return grid


def read_tuner(
    given: Mapping[str, Any], shape: tuple[int, int], metric: type[Metric], seed: int
) -> Tuner:
    grid = read_grid(given, shape)
    if isinstance(given["cv"], Real):
        whole(2)(given["cv"], "cv")
    n_jobs = None if given["n_jobs"] is None else whole(-1000)(given["n_jobs"], "n_jobs")
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one core, or -1 for all.")
    if given["scoring"] is not None:
        get_scorer(given["scoring"])
    rule = one_of("auto", *RULES)(given.get("rule", "auto"), "rule")
    if rule == "auto":
        rules = {kind.calibration.published_rule for kind in kinds_for(grid.directions)}
        rule = rules.pop() if grid.H and len(rules) == 1 else "interpolate"
    solving = SolverSettings(
        solver=one_of("auto", "coordinate", "osqp")(given["solver"], "solver"),
        tol=positive(given["tol"], "tol"),
        max_iter=whole(1)(given["max_iter"], "max_iter"),
        n_init=whole(1)(given["n_init"], "n_init"),
        seed=seed,
    )
    select = one_of("best", "1se", "average")(given["select"], "select")
    scoring = metric(given["scoring"])
    return Tuner(grid, solving, scoring, select, rule, n_jobs, given["verbose"])

"""Estimator parameters, checked and turned into what the tuner takes."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from smmk.alternating import Controls
from smmk.kernels import KERNEL_NAMES, MatrixKernel
from smmk.ladder import RULES
from smmk.limits import MAX_CANDIDATES, MAX_H
from smmk.losses import LOSSES
from smmk.tuning.metrics import Metric
from smmk.tuning.options import Options
from smmk.tuning.tuner import Tuner

Reader = Callable[[Any, str], Any]


def whole(low: int, high: float = np.inf, why: str = "") -> Reader:
    def read(value: Any, name: str) -> int:
        number = (
            isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
        )
        if not number or not low <= value <= high:
            bound = f"of at least {low}" if high == np.inf else f"from {low} to {high:,}"
            raise ValueError(f"{name} must be a whole number {bound}{why}; got {value!r}.")
        return int(value)

    return read


def positive(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number; got {value!r}.")
    return float(value)


def one_of(*allowed: Any) -> Reader:
    def read(value: Any, name: str) -> Any:
        if not np.isscalar(value) or value not in allowed:
            raise ValueError(
                f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}."
            )
        return allowed[allowed.index(value)]

    return read


def _kernel(value: Any, name: str) -> MatrixKernel | None:
    if isinstance(value, MatrixKernel):
        return value
    if not callable(value) and one_of(*KERNEL_NAMES)(value, name) == "linear":
        return None
    return MatrixKernel(value, value)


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


def read_options(given: Mapping[str, Any], shape: tuple[int, int]) -> Options:
    kernels = _choices(given.get("kernel", "linear"), "kernel", _kernel)
    sizes = {"rows": shape[0], "columns": shape[1], "whole": 1}
    full = max(
        (min(shape) if k is None else max(sizes[side] for side in k.sides) for k in kernels or []),
        default=max(shape),
    )
    why = f" ({'min(d1, d2)' if kernels == [None] else 'the largest side'} for shape {shape})"
    lam = _choices(given["lam"], "lam", positive)
    penalty = _choices(given["penalty"], "penalty", one_of("frobenius", "nuclear", "standardised"))
    effects = _choices(given.get("effects", False), "effects", one_of(False, True))
    ladder = "directions" in given
    directions = one_of("separate", "shared", "turning")
    options = Options(
        rank=_choices(given["rank"], "rank", whole(1, full, why)),
        lam=lam,
        loss=_choices(given["loss"], "loss", one_of(*LOSSES)),
        directions=_choices(given["directions"], "directions", directions)
        if ladder
        else ["single"],
        H=_choices(given["H"], "H", whole(2, MAX_H)) if ladder else [0],
        kernel=kernels,
        support=_supports(given.get("support"), shape),
        # A given lam is the weight of the published penalty, unless another is asked for.
        penalty=penalty or (["frobenius"] if lam else None),
        effects=effects or ([False] if lam else None),
    )
    if options.grid_size > MAX_CANDIDATES:
        raise ValueError(
            f"The lists cross to {options.grid_size:,} candidates, "
            f"over the limit of {MAX_CANDIDATES:,}."
        )
    return options


def read_tuner(given: Mapping[str, Any], shape: tuple[int, int], metric: str, seed: int) -> Tuner:
    options = read_options(given, shape)
    if isinstance(given["cv"], Real):
        whole(2)(given["cv"], "cv")
    n_jobs = None if given["n_jobs"] is None else whole(-1000)(given["n_jobs"], "n_jobs")
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one core, or -1 for all.")
    if given["scoring"] is not None:
        get_scorer(given["scoring"])
    rule = one_of("auto", *RULES)(given.get("rule", "auto"), "rule")
    if rule == "auto":
        rule = "count" if options.directions == ["separate"] and options.H else "interpolate"
    controls = Controls(
        solver=one_of("auto", "coordinate", "osqp")(given["solver"], "solver"),
        tol=positive(given["tol"], "tol"),
        max_iter=whole(1)(given["max_iter"], "max_iter"),
        n_init=whole(1)(given["n_init"], "n_init"),
        seed=seed,
    )
    select = one_of("best", "1se", "average")(given["select"], "select")
    scoring = Metric(metric, given["scoring"])
    return Tuner(options, controls, scoring, select, rule, n_jobs, given["verbose"])

"""The matrix-input kernels. docs/kernels.md derives them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from smmk.data.checks import one_of, positive, whole
from smmk.data.layout import AXES
from smmk.data.matrices import read_like, read_matrices
from smmk.data.order import likeliest_times
from smmk.data.structure import has_holes, is_symmetric, probe_of
from smmk.kernels.covariance import GEOMETRIES, Covariance, are_covariances
from smmk.kernels.panel import FADING, RAMPS, Panel
from smmk.kernels.pooled import Pooled
from smmk.kernels.vector import (
    KERNEL_NAMES,
    VectorFunction,
    VectorKernel,
    View,
    check_semidefinite,
    checked_call,
    vectors_of,
)
from smmk.kernels.windows import Windows, segment_bounds
from smmk.prepare.variables import Variables
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_COVARIANCE_SIDE, MAX_POOLING_LANDMARKS, MAX_WINDOW

SIDES = ("rows", "columns", "whole", "windows", "covariance", "panel")
VIEWED = SIDES[3:]  # the sides whose vectors are not those of X itself

PROBE = 400  # samples from which the constants are taken
_POOLING_LANDMARKS = 400  # 200 were 15% worse on real signals, and 800 no better
_CONSTANT = 1e-12  # of an entry's size, below which its spread is rounding
_FAINT = 0.01  # of the typical spread of the window features; less is not blown up to match
# The sides that each option acts on. It is refused without them, rather than ignored.
_OPTIONS = {
    "width": {"windows"},
    "dilations": {"windows"},
    "geometry": {"covariance"},
    "along": {"windows", "covariance", "panel"},
    "memory": {"panel"},
    "holes": {"panel"},
    "pooling": {"windows", "rows", "columns"},
    "standardise": {"rows", "columns", "whole"},
}


def _read_pair(X: Any, Y: Any, takes_holes: bool = False) -> tuple[Array, Array]:
    """Two samples of matrices as floats, with X's rows and columns in the order of Y's."""
    Y, layout = read_matrices(Y)
    X, Y = read_like(X, layout, "the kernel").values, Y.values
    if (has_holes(X) or has_holes(Y)) and not takes_holes:
        raise ValueError("A kernel on its own takes no missing entries; the estimators fill them.")
    return np.asarray(X, float), np.asarray(Y, float)


@dataclass(frozen=True)
class MatrixKernel:
    """A kernel on matrices, made of a kernel κ on their rows, their columns, or both.

    On the row side, K(X, X')[s, t] = κ(row s of X, row t of X'). The column side is the same
    on the transposes. For signals, κ can instead compare windows of time, or covariances.
    Several sides add up.

    Parameters
    ----------
    rows, columns : "linear", "poly", "rbf", "laplacian", callable, None or "auto"
        None turns a side off. A callable takes arrays of shapes (m, d) and (k, d) and returns
        the (m, k) kernel values. The default is "rbf", or None beside the last three sides.
    gamma : float or "auto", default="auto"
        As in scikit-learn: exp(-γ‖x - x'‖²), exp(-γ‖x - x'‖₁) and (γ x·x' + coef0)^degree.
        "auto" takes it from the typical distance between the training samples' vectors, and
        centres the polynomial kernel, so units and offsets do not matter.
    degree : int, default=3
    coef0 : float, default=1.0
    n_landmarks : int, "auto" or None, default="auto"
        The number of Nyström landmarks on each side. None asks for the exact fit; "auto" is
        exact while that is cheap.
    bandwidth : float, default=1.0
        Multiplies the length scale that `gamma` sets. Larger is smoother.
    whole : same choices as `rows`, default=None
        An ordinary kernel on the flattened matrices, added to the two sides.
    windows : same choices, default=None
        A kernel on what random filters find in windows of neighbouring times. It ignores the
        channels' units.
    covariance : same choices, default=None
        A kernel on the matrix logarithm of the channels' covariance. Matrices that are positive
        semidefinite already are taken as they are, unless `along` is given.
    along : "columns", "rows" or "auto", default="auto"
        The axis that is time. For those two, "auto" is the one whose neighbours are related, or
        else the longer. For a panel it is the columns, unless they differ as variables do.
    width : int or "auto", default="auto"
        The times in a window. "auto" is 7, or about half of a shorter series.
    dilations : list of ints or "auto", default="auto"
        The steps between a window's times. "auto" goes on until a window spans the series.
    pooling : int, None or "auto", default="auto"
        The number of segments over which windows, rows or columns are pooled. 1 ignores shifts,
        and None goes position by position. "auto" is 1 for windows and None for the others.
    geometry : "tangent" or "log-euclidean", default="tangent"
        "tangent" first whitens the covariances by their mean, so units do not matter.
    standardise : bool, default=False
        Scale the entries before the rows, columns or whole matrices are compared.
    panel : same choices as `rows`, default=None
        A kernel on the ranks of each row's observed values, pooled over time. It fills no hole,
        and goes with no other side. "linear" adds up a curve for each row.
    memory : float, None or "auto", default="auto"
        Beside the plain means, a panel has means whose weights fade over so many steps back from
        the last. "auto" is a twelfth of the series, and None leaves those means out.
    holes : bool, default=False
        Whether a panel also counts each row's values. `missing="informative"` sets it.

    Examples
    --------
    >>> kernel = MatrixKernel(rows="linear", columns=None)
    >>> kernel([[1, 0, 0], [0, 2, 0]], [[1, 1, 1], [0, 1, 0]])
    array([[1., 0.],
           [2., 2.]])
    """

    rows: str | VectorFunction | None = "auto"
    columns: str | VectorFunction | None = "auto"
    gamma: float | str = "auto"
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int | str | None = "auto"
    bandwidth: float = 1.0
    whole: str | VectorFunction | None = None
    windows: str | VectorFunction | None = None
    covariance: str | VectorFunction | None = None
    along: str = "auto"
    width: int | str = "auto"
    dilations: Sequence[int] | str = "auto"
    pooling: int | str | None = "auto"
    geometry: str = "tangent"
    standardise: bool = False
    panel: str | VectorFunction | None = None
    memory: float | str | None = "auto"
    holes: bool = False

    def __post_init__(self) -> None:
        for side in AXES:
            if getattr(self, side) == "auto":
                object.__setattr__(self, side, None if self.reads_signals else "rbf")
        if not self.sides:
            raise ValueError("A MatrixKernel needs a kernel for its rows or its columns.")
        for side, function in self.sides.items():
            if not callable(function) and function not in KERNEL_NAMES:
                raise ValueError(
                    f"{side}={function!r} is not a kernel. Use one of {KERNEL_NAMES} or a function."
                )
        above_zero: dict[str, Any] = {
            "min_val": 0,
            "max_val": np.inf,
            "include_boundaries": "neither",
        }
        if self.gamma != "auto":
            check_scalar(self.gamma, "gamma", Real, **above_zero)
        if self.n_landmarks not in ("auto", None):
            check_scalar(self.n_landmarks, "n_landmarks", Integral, min_val=1)
        check_scalar(self.bandwidth, "bandwidth", Real, **above_zero)
        check_scalar(self.degree, "degree", Integral, min_val=1, max_val=10)
        check_scalar(self.coef0, "coef0", Real, min_val=0)
        self._check_options()

    def _check_options(self) -> None:
        one_of("auto", *AXES)(self.along, "along")
        one_of(*GEOMETRIES)(self.geometry, "geometry")
        one_of(False, True)(self.standardise, "standardise")
        one_of(False, True)(self.holes, "holes")
        if self.panel is not None and len(self.sides) > 1:
            raise ValueError("A panel kernel has no other side. To average kernels, list them.")
        if self.memory not in ("auto", None):
            positive(self.memory, "memory")
        if self.width != "auto":
            object.__setattr__(self, "width", whole(1, MAX_WINDOW)(self.width, "width"))
        if self.pooling not in ("auto", None):
            object.__setattr__(self, "pooling", whole(1)(self.pooling, "pooling"))
        if not (isinstance(self.dilations, str) and self.dilations == "auto"):
            steps = [
                whole(1, 10**9)(step, "dilations") for step in np.ravel(self.dilations).tolist()
            ]
            if not steps:
                raise ValueError("dilations must list at least one step.")
            object.__setattr__(self, "dilations", tuple(steps))
        for name in self._changed():
            if name in _OPTIONS and not _OPTIONS[name] & set(self.sides):
                needed = " or ".join(sorted(_OPTIONS[name]))
                raise ValueError(f"{name} has no effect without a kernel for {needed}.")
        scaled = {"gamma", "bandwidth"} & set(self._changed())
        if scaled and self.reads_signals and set(self.sides.values()) == {"linear"}:
            raise ValueError(f"{min(scaled)} has no effect on a linear kernel.")

    def _changed(self) -> list[str]:
        return [
            field.name
            for field in fields(self)
            if field.name not in SIDES and getattr(self, field.name) != field.default
        ]

    @property
    def reads_signals(self) -> bool:
        return any(side is not None for side in (self.windows, self.covariance, self.panel))

    def inputs(self, X: Array, holes: Array | None) -> Array:
        """Filled matrices as this kernel reads them: a panel gets its holes back."""
        return X if self.panel is None or holes is None else np.where(holes, np.nan, X)

    @property
    def sides(self) -> dict[str, str | VectorFunction]:
        """The active sides and their kernels."""
        return {side: getattr(self, side) for side in SIDES if getattr(self, side) is not None}

    def __str__(self) -> str:
        names = [
            f"{f if isinstance(f, str) else getattr(f, '__name__', 'function')} {side}"
            for side, f in self.sides.items()
        ]
        changed = [f"{name} {getattr(self, name)}" for name in self._changed()]
        return (
            ", ".join([" + ".join(names), *changed])
            .replace("standardise True", "standardised")
            .replace("holes True", "with holes")
        )

    def is_pooled(self, side: str) -> bool:
        return side in AXES and self.pooling not in ("auto", None)

    def counts(self, shape: tuple[int, int]) -> list[int]:
        """How many vectors each side makes of a matrix. Until `along` is known, the most."""
        lengths = dict(zip(AXES, shape, strict=True))
        lengths["windows"] = lengths.get(self.along, max(shape))
        return [
            min(lengths.get(side, 1), self._segments(side) or max(shape)) for side in self.sides
        ]

    def _segments(self, side: str) -> int | None:
        if isinstance(self.pooling, str):
            return 1 if side == "windows" else None
        return self.pooling

    def orientations(self, X: Array) -> list[MatrixKernel]:
        """With `along` settled on all the samples, so that every fold has the same. Where either
        axis may be time there are two, the likelier first."""
        if not self.reads_signals or self.along != "auto":
            return [self]
        if self.panel is not None:
            transposed = Variables.of(X, False).kind == "columns"
            return [replace(self, along="rows" if transposed else "columns")]
        if self.windows is not None or not is_symmetric(X):
            return [replace(self, along=along) for along in likeliest_times(X)]
        if not are_covariances(X):
            raise ValueError(
                "The matrices are symmetric but not all positive semidefinite, so they are no "
                "covariances. If they are correlations, restore the ones on the diagonal; if they "
                "are series, say with along= which axis is time."
            )
        return [self]

    def view(self, X: Array, side: str) -> View | None:
        """Where the side's vectors come from, if they are not the rows or columns themselves."""
        if self.is_pooled(side):
            return self._pooled(X, side)
        if side not in VIEWED:
            return None
        along = self.orientations(X)[0].along
        channels, length = X.shape[1:] if along == "columns" else X.shape[:0:-1]
        if side == "panel":
            memory = length / FADING if isinstance(self.memory, str) else self.memory
            return Panel.learn(X, along, RAMPS if self.panel == "linear" else 1, memory, self.holes)
        if side == "covariance":
            if channels > MAX_COVARIANCE_SIDE:
                raise ValueError(
                    f"A covariance kernel takes up to {MAX_COVARIANCE_SIDE:,} channels; along the "
                    f"{along} there are {channels:,}."
                )
            return Covariance.learn(X, None if along == "auto" else along, self.geometry)
        width = min(7, length // 2 | 1) if isinstance(self.width, str) else self.width
        dilations = None if isinstance(self.dilations, str) else self.dilations
        return Windows.learn(X, along, width, dilations, self._segments(side))

    def _pooled(self, X: Array, side: str) -> Pooled:
        vectors = vectors_of(X, side)
        kernel = self._on_vectors(side, probe_of(vectors, PROBE))
        total = vectors[..., 0].size
        asked = _POOLING_LANDMARKS if isinstance(self.n_landmarks, str) else self.n_landmarks
        count = min(asked or total, total)
        if count > MAX_POOLING_LANDMARKS:
            raise ValueError(
                f"Pooling takes up to {MAX_POOLING_LANDMARKS:,} landmarks, and an exact fit makes "
                f"one of each of the {side}. Use a smaller n_landmarks."
            )
        bounds = segment_bounds(vectors.shape[1], self._segments(side))
        landmarks = kernel.landmarks(vectors, count, seed=0)
        return Pooled(side, kernel, landmarks, kernel.whitening(landmarks), bounds)

    def settle(self, X: Array) -> dict[str, VectorKernel]:
        """Each side's kernel, with its constants taken from the (n, d1, d2) matrices X."""
        kernels, probe = {}, probe_of(X, PROBE)
        for side in self.sides:
            view = self.view(X, side)
            vectors = vectors_of(probe, side) if view is None else view(probe)
            kernels[side] = self.settle_side(side, view, vectors)
        return kernels

    def settle_side(self, side: str, view: View | None, vectors: Array) -> VectorKernel:
        if self.is_pooled(side):  # the view holds the side's kernel
            return VectorKernel("linear", vectors.mean(axis=(0, 1)), 1.0, 1, 0.0, view)
        return replace(self._on_vectors(side, vectors), view=view)

    def _on_vectors(self, side: str, vectors: Array) -> VectorKernel:
        function, vectors = self.sides[side], np.ascontiguousarray(vectors, float)
        if side != "windows" and not (self.standardise and side != "covariance"):
            return self._with_length_scale(function, vectors)
        # Positions that are pooled or compared must share their constants.
        over = (0, 1) if side == "windows" or self.is_pooled(side) else 0
        centre, spread = vectors.mean(axis=over), vectors.std(axis=over)
        if side == "windows":  # with a vector's expected length of 1
            spread = np.maximum(spread, _FAINT) * np.sqrt(vectors.shape[2])
        spread[spread <= _CONSTANT * np.abs(centre)] = np.inf
        kernel = self._with_length_scale(function, (vectors - centre) / spread)
        return replace(kernel, origin=centre, scale=kernel.scale / spread)

    def _with_length_scale(self, function: str | VectorFunction, vectors: Array) -> VectorKernel:
        centre = np.median(vectors, axis=0, keepdims=True)
        origin, scale = centre.mean(axis=(0, 1)), 1.0
        if callable(function):
            origin = np.zeros_like(origin)
            rows = vectors.reshape(-1, len(origin))
            rows = rows[np.random.default_rng(0).permutation(len(rows))[:300]]
            check_semidefinite(checked_call(function, rows, rows))
        elif function != "linear" and self.gamma != "auto":
            origin = np.zeros_like(origin) if function == "poly" else origin
            scale = float(self.gamma) ** (1 if function == "laplacian" else 0.5) / self.bandwidth
        elif function != "linear":
            # Vectors at one position differ by about √2 times their distance from its centre.
            spread = vectors - (origin if function == "poly" else centre)
            lengths = np.linalg.norm(spread, 1 if function == "laplacian" else 2, axis=2)
            typical = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
            scale = 1 / (typical * self.bandwidth * (1 if function == "poly" else 2**0.5))
        return VectorKernel(function, origin, float(scale), int(self.degree), float(self.coef0))

    def _pairs(self, X: Array, Y: Array, side: str) -> Callable[[int], Array]:
        if side not in self.sides:
            raise ValueError(f"This kernel has no {side!r} side, only {list(self.sides)}.")
        kernel = self.settle(Y if len(Y) > 1 else np.concatenate([X, Y]))[side]
        as_given = kernel.function == "linear" and side != "windows" and not self.standardise
        prepare = np.ascontiguousarray if as_given or self.is_pooled(side) else kernel.prepare
        left, right = prepare(kernel.vectors(X, side)), prepare(kernel.vectors(Y, side))
        return lambda i: kernel.blocks(left[i : i + 1], right)[0]

    def __call__(self, A: ArrayLike, B: ArrayLike, side: str | None = None) -> Array:
        """The matrix-valued kernel of two (d1, d2) matrices.

        It is d1 by d1 for `side="rows"` and d2 by d2 for "columns"; the default is the first
        active side. With `gamma="auto"`, the bandwidth comes from these two matrices.
        """
        if self.reads_signals or self.standardise:
            raise ValueError("This kernel learns its scales from a sample, so use gram(X, Y).")
        first = side or next(iter(self.sides))
        return self._pairs(*_read_pair([A], [B]), first)(0)[0]

    def gram(
        self,
        X: ArrayLike,
        Y: ArrayLike | None = None,
        *,
        rows: ArrayLike | None = None,
        columns: ArrayLike | None = None,
    ) -> Array:
        """The scalar Gram matrix G[i, j] = Σ_sides tr(Pᵀ K(X_i, Y_j) P), for other tools.

        X is (n, d1, d2) and Y is (m, d1, d2), by default X. `rows` (d1, r) and `columns`
        (d2, r) are the factors P, by default the identity. With `gamma="auto"` the bandwidth
        comes from Y, so pass the training matrices as Y.
        """
        X, Y = _read_pair(X, X if Y is None else Y, self.panel is not None)
        for side, factor in zip(AXES, (rows, columns), strict=True):
            if factor is not None and side not in self.sides:
                raise ValueError(f"{side}= is a factor for a side that this kernel lacks.")
        total = 0.0 * np.zeros(())
        for side, count in zip(
            self.sides, self.orientations(Y)[0].counts(Y.shape[1:]), strict=True
        ):
            pairs = self._pairs(X, Y, side)
            given = {"rows": rows, "columns": columns}.get(side)
            P = np.eye(count) if given is None else np.asarray(given, float)
            total = total + np.stack([np.tensordot(pairs(i), P @ P.T) for i in range(len(X))])
        return total

"""Kernels on vectors, and the matrix-input kernels built from them."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils import check_scalar

from smmk.inputs.labels import order_of
from smmk.inputs.matrices import read_matrices
from smmk.runtime.arrays import Array, compiled
from smmk.runtime.parallel import stop_if_interrupted

KERNEL_NAMES = ("linear", "poly", "rbf", "laplacian")
SIDES = ("rows", "columns", "whole")

VectorFunction = Callable[[Array, Array], Array]


def vectors_of(X: Array, side: str) -> Array:
    """View (n, d1, d2) matrices as (n, count, length): the vectors that a side compares."""
    if side == "whole":
        return X.reshape(len(X), 1, -1)
    return X if side == "rows" else X.swapaxes(1, 2)


@compiled
def _manhattan(A: Array, Bt: Array, out: Array) -> None:
    for begin in range(0, out.shape[1], 256):
        for i in range(len(A)):
            total = out[i, begin : begin + 256]
            for k in range(A.shape[1]):
                value, others = A[i, k], Bt[k, begin : begin + 256]
                for j in range(len(total)):
                    total[j] += abs(value - others[j])


@dataclass(frozen=True)
class VectorKernel:
    """A kernel with all its constants settled, applied to (x - origin) * scale."""

    function: str | VectorFunction
    origin: Array
    scale: float
    degree: int
    coef0: float

    def prepare(self, vectors: Array, dtype: DTypeLike = float) -> Array:
        """Shift and scale in double precision, so that single precision is safe afterwards."""
        moved = np.subtract(vectors, self.origin, dtype=float, order="C")
        moved *= self.scale
        return moved.astype(float if callable(self.function) else dtype, copy=False)

    def between(self, A: Array, B: Array) -> Array:
        """The kernel between the rows of two prepared matrices."""
        stop_if_interrupted()  # every long pass over kernel values comes through here
        if callable(self.function):
            return _checked_call(self.function, A, B)
        if self.function == "laplacian":
            values = np.zeros((len(A), len(B)), A.dtype)
            _manhattan(np.ascontiguousarray(A), np.ascontiguousarray(B.T), values)
            np.negative(values, out=values)
        elif self.function == "rbf":
            # Two more columns make one matrix product give -‖a - b‖².
            ones = np.ones(max(len(A), len(B)), A.dtype)
            left = np.column_stack([2 * A, -np.einsum("ij,ij->i", A, A), ones[: len(A)]])
            right = np.column_stack([B, ones[: len(B)], -np.einsum("ij,ij->i", B, B)])
            values = left @ right.T
        else:
            values = A @ B.T
            return values if self.function == "linear" else (values + self.coef0) ** self.degree
        # The floor keeps denormal numbers, which are very slow, out of later products.
        return np.exp(np.clip(values, -40, 0, out=values), out=values)

    def blocks(self, A: Array, B: Array) -> Array:
        """K[i, j, s, t] = κ(A[i, s], B[j, t]) for prepared (n, count, length) arrays."""
        count, length = A.shape[1:]
        out = np.empty((len(A), len(B), count, count), A.dtype)
        step = max(1, 500_000 // out[0].size)  # pieces that stay in the cache
        for begin in range(0, len(A), step):
            values = self.between(
                A[begin : begin + step].reshape(-1, length), B.reshape(-1, length)
            )
            out[begin : begin + step] = values.reshape(-1, count, len(B), count).swapaxes(1, 2)
        return out


def _checked_call(function: VectorFunction, A: Array, B: Array) -> Array:
    values = np.array(function(A.copy(), B.copy()), dtype=float)
    if values.shape != (len(A), len(B)) or not np.isfinite(values).all():
        raise ValueError(
            "A kernel function must take arrays of shapes (m, d) and (k, d) and return finite "
            f"values of shape (m, k) = {(len(A), len(B))}; it returned shape {values.shape}."
        )
    return values


def _read_pair(X: Any, Y: Any) -> tuple[Array, Array]:
    """Two samples of matrices as floats, with X's rows and columns in the order of Y's."""
    (X, given), (Y, layout) = read_matrices(X), read_matrices(Y)
    if given.shape == layout.shape:
        X = X[:, order_of(given.rows, layout.rows, "rows of the matrices")]
        X = X[:, :, order_of(given.columns, layout.columns, "columns of the matrices")]
    return np.asarray(X, float), np.asarray(Y, float)


def check_semidefinite(gram: Array) -> None:
    size = np.abs(gram).max()
    if np.abs(gram - gram.T).max() > 1e-6 * size:
        raise ValueError("The kernel function is not symmetric, so not positive semidefinite.")
    lowest = np.linalg.eigvalsh(gram)[0]
    if lowest < -1e-6 * size * len(gram):
        raise ValueError(
            "The kernel function is not positive semidefinite: its Gram matrix on the training "
            f"data has the eigenvalue {lowest:.3g}. A kernel is a similarity, not a distance."
        )


@dataclass(frozen=True)
class MatrixKernel:
    """A kernel on matrices, made of a kernel κ on their rows, their columns, or both.

    On the row side, K(X, X')[s, t] = κ(row s of X, row t of X'). The column side is the same
    on the transposes.

    Parameters
    ----------
    rows, columns : "linear", "poly", "rbf", "laplacian", callable or None, default="rbf"
        None turns a side off. A callable takes arrays of shapes (m, d) and (k, d) and returns
        the (m, k) kernel values.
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

    Examples
    --------
    >>> kernel = MatrixKernel(rows="linear", columns=None)
    >>> kernel([[1, 0, 0], [0, 2, 0]], [[1, 1, 1], [0, 1, 0]])
    array([[1., 0.],
           [2., 2.]])
    """

    rows: str | VectorFunction | None = "rbf"
    columns: str | VectorFunction | None = "rbf"
    gamma: float | str = "auto"
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int | str | None = "auto"
    bandwidth: float = 1.0
    whole: str | VectorFunction | None = None

    def __post_init__(self) -> None:
        if not self.sides:
            raise ValueError("A MatrixKernel needs a kernel for its rows or its columns.")
        for side, function in self.sides.items():
            if not callable(function) and function not in KERNEL_NAMES:
                raise ValueError(
                    f"{side}={function!r} is not a kernel. Use one of {KERNEL_NAMES} or a function."
                )
        positive: dict[str, Any] = {
            "min_val": 0,
            "max_val": np.inf,
            "include_boundaries": "neither",
        }
        if self.gamma != "auto":
            check_scalar(self.gamma, "gamma", Real, **positive)
        if self.n_landmarks not in ("auto", None):
            check_scalar(self.n_landmarks, "n_landmarks", Integral, min_val=1)
        check_scalar(self.bandwidth, "bandwidth", Real, **positive)
        check_scalar(self.degree, "degree", Integral, min_val=1, max_val=10)
        check_scalar(self.coef0, "coef0", Real, min_val=0)

    @property
    def sides(self) -> dict[str, str | VectorFunction]:
        """The active sides and their kernels."""
        return {side: getattr(self, side) for side in SIDES if getattr(self, side) is not None}

    def __str__(self) -> str:
        names = [
            f"{f if isinstance(f, str) else getattr(f, '__name__', 'function')} {side}"
            for side, f in self.sides.items()
        ]
        default = MatrixKernel()
        changed = [
            f"{name} {getattr(self, name)}"
            for name in ("gamma", "bandwidth", "degree", "coef0", "n_landmarks")
            if getattr(self, name) != getattr(default, name)
        ]
        return ", ".join([" + ".join(names), *changed])

    def settle(self, X: Array) -> dict[str, VectorKernel]:
        """Each side's kernel, with its constants taken from the (n, d1, d2) matrices X."""
        probe = np.ascontiguousarray(X[:: -(-len(X) // 400)], float)
        centre = np.median(probe, axis=0, keepdims=True)
        return {
            side: self._settle_side(function, vectors_of(probe, side), vectors_of(centre, side))
            for side, function in self.sides.items()
        }

    def _settle_side(
        self, function: str | VectorFunction, vectors: Array, centre: Array
    ) -> VectorKernel:
        origin, scale = centre.mean(axis=(0, 1)), 1.0
        if callable(function):
            origin = np.zeros_like(origin)
            rows = vectors.reshape(-1, len(origin))
            rows = rows[np.random.default_rng(0).permutation(len(rows))[:300]]
            check_semidefinite(_checked_call(function, rows, rows))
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
        if X.shape[1:] != Y.shape[1:]:
            raise ValueError(
                f"The matrices must share one shape; got {X.shape[1:]}, {Y.shape[1:]}."
            )
        if side not in self.sides:
            raise ValueError(f"This kernel has no {side!r} side, only {list(self.sides)}.")
        kernel = self.settle(Y if len(Y) > 1 else np.concatenate([X, Y]))[side]
        prepare = np.ascontiguousarray if kernel.function == "linear" else kernel.prepare
        left, right = prepare(vectors_of(X, side)), prepare(vectors_of(Y, side))
        return lambda i: kernel.blocks(left[i : i + 1], right)[0]

    def __call__(self, A: ArrayLike, B: ArrayLike, side: str | None = None) -> Array:
        """The matrix-valued kernel of two (d1, d2) matrices.

        It is d1 by d1 for `side="rows"` and d2 by d2 for "columns"; the default is the first
        active side. With `gamma="auto"`, the bandwidth comes from these two matrices.
        """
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
        X, Y = _read_pair(X, X if Y is None else Y)
        total = 0.0 * np.zeros(())
        for side in self.sides:
            pairs = self._pairs(X, Y, side)
            given = {"rows": rows, "columns": columns}.get(side)
            P = np.eye(vectors_of(X, side).shape[1]) if given is None else np.asarray(given, float)
            total = total + np.stack([np.tensordot(pairs(i), P @ P.T) for i in range(len(X))])
        return total

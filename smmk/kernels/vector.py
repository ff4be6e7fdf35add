"""Kernels on vectors, with their constants taken from the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from smmk.kernels.gram import GramRoot
from smmk.runtime.arrays import Array, compiled
from smmk.runtime.parallel import stop_if_interrupted

KERNEL_NAMES = ("linear", "poly", "rbf", "laplacian")

VectorFunction = Callable[[Array, Array], Array]

_REDUNDANT = 1e-10  # of the largest kernel value


class View(Protocol):
    """Turns (n, d1, d2) matrices into (n, count, length) vectors."""

    @property
    def size(self) -> int:
        """The values that it holds for one matrix."""

    def __call__(self, X: Array) -> Array: ...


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
    scale: Array | float
    degree: int
    coef0: float
    view: View | None = None  # where its vectors come from, if not from X itself

    def vectors(self, X: Array, side: str) -> Array:
        return vectors_of(X, side) if self.view is None else self.view(X)

    def read(self, X: Array, side: str, dtype: DTypeLike = float) -> Array:
        return self.prepare(self.vectors(X, side), dtype)

    def prepare(self, vectors: Array, dtype: DTypeLike = float) -> Array:
        """Shift and scale in double precision, so that single precision is safe afterwards."""
        moved = np.subtract(vectors, self.origin, dtype=float, order="C")
        moved *= self.scale
        return moved.astype(float if callable(self.function) else dtype, copy=False)

    def between(self, A: Array, B: Array) -> Array:
        """The kernel between the rows of two prepared matrices."""
        stop_if_interrupted()  # every long pass over kernel values comes through here
        if callable(self.function):
            return checked_call(self.function, A, B)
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

    def additive(self, A: Array, B: Array) -> Array:
        """Σ_s κ(A[i, s], B[j, s]) for prepared (n, count, length) arrays."""
        if self.function == "linear":
            return self.between(A.reshape(len(A), -1), B.reshape(len(B), -1))
        total = self.between(A[:, 0], B[:, 0])
        for position in range(1, A.shape[1]):
            total += self.between(A[:, position], B[:, position])
        return total

    def landmarks(self, vectors: Array, count: int, seed: int) -> Array:
        """Some of the (n, positions, length) vectors, drawn at random and prepared."""
        n, positions, _ = vectors.shape
        rng = np.random.default_rng(seed)
        chosen = rng.choice(n * positions, min(count, n * positions), replace=False)
        samples, where = np.divmod(chosen, positions)
        origin, scale = (np.broadcast_to(c, vectors.shape[1:]) for c in (self.origin, self.scale))
        return (vectors[samples, where] - origin[where]) * scale[where]

    def whitening(self, landmarks: Array) -> Array:
        """The map from kernel values at the landmarks to Nyström's features."""
        gram = self.between(landmarks, landmarks)
        return GramRoot(gram, _REDUNDANT * gram.diagonal().max()).whitening()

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


def checked_call(function: VectorFunction, A: Array, B: Array) -> Array:
    values = np.array(function(A.copy(), B.copy()), dtype=float)
    if values.shape != (len(A), len(B)) or not np.isfinite(values).all():
        raise ValueError(
            "A kernel function must take arrays of shapes (m, d) and (k, d) and return finite "
            f"values of shape (m, k) = {(len(A), len(B))}; it returned shape {values.shape}."
        )
    return values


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

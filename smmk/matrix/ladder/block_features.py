"""Features of matrix entries: each sample touches one short block of the weights."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from smmk.runtime.arrays import TINY, Array, compiled
from smmk.runtime.parallel import in_slices


@dataclass(frozen=True)
class Grouping:
    """Sample i belongs to block `blocks[i]` and takes its features from table row `rows[i]`.

    Block b holds the samples `order[starts[b]:starts[b + 1]]`.
    """

    blocks: Array
    rows: Array
    order: Array
    ordered_rows: Array
    starts: Array

    @classmethod
    def of(cls, blocks: Array, rows: Array, n_blocks: int) -> Grouping:
        order, ordered_rows = np.empty_like(rows), np.empty_like(rows)
        starts = np.concatenate([[0], np.cumsum(np.bincount(blocks, minlength=n_blocks))])
        _counting_sort(blocks, rows, starts.copy(), order, ordered_rows)
        return cls(blocks, rows, order, ordered_rows, starts)


@compiled
def _counting_sort(blocks: Array, rows: Array, cursor: Array, order: Array, ordered: Array) -> None:
    for i in range(len(blocks)):
        position = cursor[blocks[i]]
        order[position], ordered[position] = i, rows[i]
        cursor[blocks[i]] += 1


@compiled
def _paired_dots(left: Array, rows: Array, right: Array, columns: Array, out: Array) -> None:
    for i in range(len(out)):
        row, column, total = rows[i], columns[i], 0.0
        for k in range(left.shape[1]):
            total += left[row, k] * right[column, k]
        out[i] = total


def paired_dots(left: Array, rows: Array, right: Array, columns: Array) -> Array:
    """The entries (rows[i], columns[i]) of left @ right.T."""
    out = np.empty(len(rows))
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    in_slices(
        lambda a, b: _paired_dots(left, rows[a:b], right, columns[a:b], out[a:b]),
        len(out),
        work=len(out) * (left.shape[1] + 2),
    )
    return out


@compiled
def _block_moments(
    columns: Array, order: Array, rows: Array, starts: Array, slope: Array, curvature: Array,
    gradients: Array, hessians: Array,
) -> None:  # fmt: skip
    """Each block's gradient and Hessian of the loss, for the features `columns.T`."""
    width, chunk = len(columns), 512
    gathered, scaled = np.empty((width, chunk)), np.empty(chunk)
    first, second = np.empty(chunk), np.empty(chunk)
    for block in range(len(gradients)):
        for begin in range(starts[block], starts[block + 1], chunk):
            end = min(begin + chunk, starts[block + 1])
            samples, sources, size = order[begin:end], rows[begin:end], end - begin
            # Gathering first turns every sum below into a contiguous, vectorised loop.
            for m in range(size):
                first[m], second[m] = slope[samples[m]], curvature[samples[m]]
            for j in range(width):
                for m in range(size):
                    gathered[j, m] = columns[j, sources[m]]
                total = 0.0
                for m in range(size):
                    total += first[m] * gathered[j, m]
                    scaled[m] = second[m] * gathered[j, m]
                gradients[block, j] += total
                for k in range(j + 1):
                    total = 0.0
                    for m in range(size):
                        total += scaled[m] * gathered[k, m]
                    hessians[block, j, k] += total
                    hessians[block, k, j] = hessians[block, j, k]


class BlockFeatures:
    """The problem's `free` must be one column: ones for an intercept, or zeros for none."""

    def __init__(self, table: Array, grouping: Grouping) -> None:
        self.table, self.grouping = np.ascontiguousarray(table), grouping
        self.rows, self.blocks = grouping.rows, grouping.blocks
        self.n_blocks = len(grouping.starts) - 1

    def dot(self, weights: Array) -> Array:
        return paired_dots(self.table, self.rows, weights.reshape(self.n_blocks, -1), self.blocks)

    def matrix(self) -> sparse.csr_array:
        n, width = len(self.rows), self.table.shape[1]
        indices = self.blocks[:, None].astype(np.int64) * width + np.arange(width)
        parts = self.table[self.rows].ravel(), indices.ravel(), np.arange(n + 1) * width
        return sparse.csr_array(parts, shape=(n, self.n_blocks * width))

    def newton_step(
        self,
        free: Array,
        weights: Array,
        slope: Array,
        curvature: Array,
        accuracy: float,
        small: float,
    ) -> tuple[Array, Array, float]:
        """An exact step: the blocks are independent but for the intercept, which is eliminated."""
        group, width = self.grouping, self.table.shape[1]
        columns = np.vstack([self.table.T, np.ones(len(self.table))]).copy(order="C")
        gradients = np.zeros((self.n_blocks, width + 1))
        hessians = np.zeros((self.n_blocks, width + 1, width + 1))
        gradient, coupling = gradients[:, :width], hessians[:, :width, width]
        solved = np.empty((self.n_blocks, width, 2))

        def solve_blocks(a: int, b: int) -> None:
            _block_moments(
                columns, group.order, group.ordered_rows, group.starts[a : b + 1],
                slope, curvature, gradients[a:b], hessians[a:b],
            )  # fmt: skip
            gradient[a:b] += weights.reshape(-1, width)[a:b]
            inner = hessians[a:b, :width, :width] * (1 + 1e-12 * np.eye(width)) + np.eye(width)
            solved[a:b] = np.linalg.solve(inner, np.stack([gradient[a:b], coupling[a:b]], axis=2))

        in_slices(solve_blocks, self.n_blocks, work=len(slope) * (width + 2))
        pull, bend = gradients[:, width].sum(), hessians[:, width, width].sum()
        reduced = np.einsum("bj,bjk->k", coupling, solved)
        stiffness = bend * (1 + 1e-12) - reduced[1] + 1e-9 * abs(pull) + TINY
        move = (reduced[0] - pull) / stiffness if free[0, 0] else 0.0
        step = -(solved[..., 0] + move * solved[..., 1]).ravel()
        shift = self.dot(step)
        shift += move
        decrement = -float(gradient.ravel() @ step + pull * move)
        return np.concatenate([step, [move]]), shift, decrement

"""Probabilities for rows that the fit has not seen, averaged over all that they might be."""

from dataclasses import replace

import numpy as np

from smmk.matrix.data.entries import Entries
from smmk.matrix.posterior import priors
from smmk.matrix.posterior.draws import Posterior
from smmk.matrix.posterior.moves import KNOTS, Observed, basis_for_new_rows, draw_new_row
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted

_DRAWS = 500  # of each row; their own noise then adds about 0.001 to a log loss


class NewRows:
    """Holds what each draw of the fit gives to any new row."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = replace(posterior, symmetric=False)
        rows, cosines = posterior.sides[0], priors.CURVE.shape[1]
        columns = np.ascontiguousarray(np.moveaxis(posterior.sides[1].x, 2, 0))
        bases = map(basis_for_new_rows, columns, rows.spread, strict=True)
        features, turns, curvatures, _ = map(np.stack, zip(*bases, strict=True))
        coef = rows.coef / rows.spread[:, None] @ turns
        self.effects, self.from_basis = coef[:, cosines:], rows.spread[:, :, None] * turns
        curvatures *= posterior.information
        curves, tables = (
            priors.CURVE @ coef[:, :cosines],
            list(map(priors.table_of, posterior.links)),
        )
        self.given = columns, features, turns, curvatures, curves, rows.shares, np.stack(tables)
        self.restarts = np.arange(len(turns)) % (len(turns) // posterior.n_chains) == 0

    def predict(self, columns: Array, values: Array, covariates: Array, wanted: Array) -> Array:
        """One row's probabilities in the `wanted` columns.

        Every row gets the same random numbers, so that none depends on the rest of its batch.
        """
        stop_if_interrupted()
        order, starts = np.lexsort((values, columns)), np.array([0, len(values)], np.int64)
        codes = (KNOTS * values[order]).astype(np.uint32)
        seen = Observed(starts, columns[order].astype(np.uint32), codes)
        n_draws, width, _ = self.from_basis.shape
        turned = np.empty((-(-_DRAWS // n_draws), n_draws, width), np.float32)
        means, rng = covariates.astype(np.float32) @ self.effects, np.random.default_rng(0)
        draw_new_row(seen, means, self.given, self.restarts, rng, turned)
        x = np.ascontiguousarray(np.einsum("skl,rsl->rks", self.from_basis, turned))
        rows, others = self.posterior.sides
        repeats = replace(self.posterior, sides=[rows._replace(x=x), others])
        return repeats.mean(*np.broadcast_arrays(np.arange(len(x))[:, None], wanted)).mean(axis=0)


def predict_rows(
    posterior: Posterior, entries: Entries, covariates: Array, wanted: list[Array]
) -> list[Array]:
    """For each row of `entries`, the probabilities in the columns that are wanted of it."""
    new, (rows, columns) = NewRows(posterior), entries.pairs.T
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(len(wanted) + 1))

    def predict(i: int) -> Array:
        own = order[starts[i] : starts[i + 1]]
        return new.predict(columns[own], entries.values[own], covariates[i], wanted[i])

    return in_threads(predict, range(len(wanted)), worth_it=True)

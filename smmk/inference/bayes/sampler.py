"""Several Markov chains in step, so that each pass over X serves them all.

    score = Σ_k s_k u_kᵀ X v_k + s_E ⟨E, X⟩ + s_F (⟨F, covariates⟩ + Σ_j b_j x_j)

u, v, E and F are standard normal, each scale s is log-normal, and each b_j is most likely zero.
A sweep moves the first by Hamiltonian Monte Carlo; then the scales, the b_j and the link.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from smmk.fit.parametrisations import leading_triples
from smmk.response.likelihoods import Likelihood
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import stop_if_interrupted

# The mean and deviation of the log scale of a rank-one term, of E, and of the covariates.
_TERM, _DENSE, _FREE = (-1.0, 1.5), (-2.5, 2.0), (1.0, 0.7)
_EXPECTED_ENTRIES = 2  # that stand out alone
_ENTRY_SD = 0.4  # of a b_j, for one standard deviation of its entry
_LEAST_NOISE = 0.005  # of the response's range; no link fits closer than this
_LEAPS = 7
_ACCEPTED = 0.75  # the share of Hamiltonian moves that the warm-up aims for
_REMEMBERED = 15  # sweeps at the end of the warm-up
_ENTRIES_A_SWEEP = 4
_BINS, _LINK_MOVES, _LATTICE = 32, 6, 8  # see `_move_link`


@dataclass(frozen=True)
class Data:
    """`table` holds centred matrices whose entries' variances sum to one."""

    table: Array  # (n, d1 · d2)
    variances: Array  # (d1, d2)
    free: Array  # (n, 1 + covariates), whitened
    entries: Array  # (count, n): the standardised entries that may stand out
    targets: Array  # (outputs, n)
    weights: Array  # they sum to the effective number of samples
    likelihood: Likelihood


class Chains:
    def __init__(self, data: Data, guess: Array, rank: int, count: int, seed: int) -> None:
        """`guess` is (outputs, d1, d2). Each chain starts from its own noisy version of it."""
        self.data, self.rng = data, np.random.default_rng(seed)
        outputs, d1, d2 = guess.shape
        self._shapes = [(d1, rank), (d2, rank), (d1, d2), (data.free.shape[1],)]
        self._cuts = np.cumsum([0, *(np.prod(shape) for shape in self._shapes)])
        self._prior = np.array([*[_TERM] * rank, _DENSE, _FREE])
        self._length, self._sweeps = np.full(count, 0.1), 0
        self._visited: list[Array] = []

        self.point = self.rng.standard_normal((count, outputs, self._cuts[-1]), np.float32)
        self.effects = np.zeros((count, outputs, len(data.entries)), np.float32)
        self.log_scales = np.tile(self._prior[:, 0], (count, 1))
        self.link = np.tile(data.likelihood.prior[:, 0], (count, 1))
        self.precision = np.full(count, 30.0 if data.likelihood.has_noise else 1.0)

        left, values, right = leading_triples(guess, rank)
        U, V, _, F = self._split(self.point)
        U[:], V[:], F[:] = left * np.sqrt(d1) + U / 3, right * np.sqrt(d2) + V / 3, 0
        self.log_scales[:, :rank] = np.log((values.mean(axis=0) / np.sqrt(d1 * d2)).clip(0.05, 10))

    def _split(self, point: Array) -> list[Array]:
        """Views of U, V, E and F."""
        bounds = zip(self._cuts, self._cuts[1:], self._shapes, strict=False)
        return [point[..., a:b].reshape(*point.shape[:2], *shape) for a, b, shape in bounds]

    def _scales(self) -> tuple[Array, Array, Array]:
        scales = np.exp(self.log_scales, dtype=np.float32)[:, None, None]
        return scales[..., :-2], scales[..., -2:-1], scales[..., -1]

    def coefficients(self, point: Array) -> tuple[Array, Array, Array]:
        """On the table's matrices, on the free columns, and on the single entries."""
        (U, V, E, F), (of_terms, of_dense, of_free) = self._split(point), self._scales()
        coef = (U * of_terms) @ V.swapaxes(2, 3) + of_dense * E
        return coef, of_free * F, of_free * self.effects

    def _on_table(self, coef: Array) -> Array:
        flat = coef.reshape(-1, self.data.table.shape[1])
        return (flat @ self.data.table.T).reshape(*coef.shape[:-2], -1)

    def _scores(self, point: Array) -> Array:
        coef, free, effects = self.coefficients(point)
        scores = self._on_table(coef) + free @ self.data.free.T
        return scores + effects @ self.data.entries if effects.size else scores

    def _fit(self, scores: Array, link: Array | None = None) -> Array:
        """Each chain's log likelihood."""
        data = self.data
        logs = data.likelihood.logs(scores, self.link if link is None else link, data.targets)
        return self.precision * (logs @ data.weights)

    def _slopes(self, scores: Array) -> Array:
        slopes = self.data.likelihood.slopes(scores, self.link, self.data.targets)
        return slopes * (self.precision[:, None, None] * self.data.weights).astype(np.float32)

    def _accept(self, log_ratio: Array) -> Array:
        return np.log(self.rng.random(len(log_ratio))) < log_ratio

    def _scale_prior(self, log_scales: Array) -> Array:
        return _log_normal(log_scales, self._prior)

    def sweep(self, warming: bool) -> None:
        stop_if_interrupted()
        with np.errstate(all="ignore"):  # a move that overflows is rejected
            chance = self._move_factors()
            self._trade_scales()
            scores = self._move_entries(self._move_scales())
            if self.data.likelihood.has_noise:
                self._draw_noise(scores)
            self._move_link(scores)
        self._sweeps += 1
        if warming:
            change = np.exp(2 * (chance - _ACCEPTED) / np.sqrt(self._sweeps + 3))
            self._length = np.minimum(self._length * change, 1)
            size = np.linalg.norm(np.exp(self.log_scales[:, :-1]), axis=1)
            self._visited = [
                *self._visited[-_REMEMBERED:],
                np.column_stack([self.link, np.log(size)]),
            ]

    def _gradient(self, point: Array, scores: Array) -> Array:
        slopes, table = self._slopes(scores), self.data.table
        (U, V, E, _), (of_terms, of_dense, of_free) = self._split(point), self._scales()
        pull = (slopes.reshape(-1, len(table)) @ table).reshape(E.shape)
        parts = [pull @ V * of_terms, pull.swapaxes(2, 3) @ U * of_terms, pull * of_dense]
        parts.append(slopes @ self.data.free * of_free)
        return np.concatenate([part.reshape(*point.shape[:2], -1) for part in parts], 2) - point

    def _masses(self) -> Array:
        """The diagonal of the curvature, from the scales alone, which that move leaves fixed."""
        data, (of_terms, of_dense, of_free) = self.data, self._scales()
        spread = np.linalg.norm(np.exp(self.log_scales[:, :-1]), axis=1)
        information = data.likelihood.information(spread, len(data.targets)) * self.precision
        masses = np.empty_like(self.point)
        U, V, E, F = self._split(masses)
        U[:] = of_terms**2 * data.variances.sum(axis=1)[:, None]
        V[:] = of_terms**2 * data.variances.sum(axis=0)[:, None]
        # With more entries than samples, the few directions that the data see are stiffer.
        E[:] = of_dense**2 * (data.variances + 1 / len(data.table))
        F[:] = of_free**2
        return 1 + masses * (data.weights.sum() * information[:, None, None]).astype(np.float32)

    def _move_factors(self) -> Array:
        """Returns each chain's chance of moving."""
        lengths = self._length * self.rng.uniform(0.4, 1.2, len(self.point))
        step = lengths[:, None, None].astype(np.float32) / np.sqrt(self._masses())
        point, momentum = self.point, self.rng.standard_normal(self.point.shape, np.float32)
        scores = self._scores(point)

        def energy() -> Array:
            return (point**2 + momentum**2).sum(axis=(1, 2), dtype=float) / 2 - self._fit(scores)

        before = energy()
        for leap in range(_LEAPS):
            momentum += (step if leap else step / 2) * self._gradient(point, scores)
            point = point + step * momentum
            scores = self._scores(point)
        momentum += step / 2 * self._gradient(point, scores)
        gain = before - energy()
        taken = self._accept(gain)
        self.point[taken] = point[taken]
        return np.nan_to_num(np.exp(np.minimum(gain, 0)))

    def _trade_scales(self) -> None:
        """Change a scale and its factors in opposite ways, which leaves the scores alone."""
        U, V, E, F = self._split(self.point)
        groups = [*zip(U.T, V.T, strict=True), (E.T,), (F.T, self.effects.T)]
        for k, parts in enumerate(groups):
            is_free = k == len(groups) - 1
            over = [part / _ENTRY_SD if is_free and j else part for j, part in enumerate(parts)]
            size = sum(np.count_nonzero(p, axis=tuple(range(p.ndim - 1))) for p in over)
            squares = sum((p**2).sum(axis=tuple(range(p.ndim - 1))) for p in over)
            shrink = self.rng.normal(0, 1.5 / np.sqrt(size + 1))
            new = self.log_scales.copy()
            new[:, k] += shrink * (1 if is_free else len(parts))
            gain = self._scale_prior(new) - self._scale_prior(self.log_scales)
            taken = self._accept(gain + squares * (1 - np.exp(-2 * shrink)) / 2 - size * shrink)
            self.log_scales[taken] = new[taken]
            for part in parts:
                part *= np.exp(-shrink * taken)

    def _move_scales(self) -> Array:
        """Change each scale of B alone, which lets a weak term come and go. Returns the scores."""
        U, V, E, _ = self._split(self.point)
        terms = U.transpose(3, 0, 1, 2)[..., None] * V.transpose(3, 0, 1, 2)[..., None, :]
        scores = self._scores(self.point)
        fit = self._fit(scores)
        for k, part in enumerate(self._on_table(np.concatenate([terms, E[None]]))):
            new = self.log_scales.copy()
            new[:, k] += self.rng.normal(0, self.rng.choice([0.2, 1.2], len(new)))
            change = (np.exp(new[:, k]) - np.exp(self.log_scales[:, k])).astype(np.float32)
            moved = scores + change[:, None, None] * part
            found = self._fit(moved)
            gain = found - fit + self._scale_prior(new) - self._scale_prior(self.log_scales)
            taken = self._accept(gain)
            self.log_scales[taken], scores[taken], fit[taken] = (
                new[taken],
                moved[taken],
                found[taken],
            )
        return scores

    def _move_entries(self, scores: Array) -> Array:
        """Propose zero, or a value from a normal guess at its posterior, for a few entries."""
        data, of_free = self.data, self._scales()[2]
        log_odds = np.log(_EXPECTED_ENTRIES / (data.table.shape[1] * len(data.targets)))
        for flat in self.rng.permutation(self.effects[0].size)[:_ENTRIES_A_SWEEP]:
            k, j = divmod(flat, len(data.entries))
            column, old = np.zeros_like(scores), self.effects[:, k, j].copy()
            column[:, k] = of_free[:, 0] * data.entries[j]
            without = scores - old[:, None, None] * column
            pulls = (self._slopes(without) * column)[:, k]
            precision = pulls**2 @ (1 / data.weights) + 1 / _ENTRY_SD**2
            centre, spread = pulls.sum(axis=1) / precision, 2.5 / np.sqrt(precision)
            new = self.rng.normal(centre, spread) * (self.rng.random(len(old)) < 0.5)
            both = np.stack([old, new], dtype=np.float32)
            gains = self._fit(without + both[..., None, None] * column) - self._fit(without)
            gains += log_odds + np.log(spread / _ENTRY_SD)
            gains += (((both - centre) / spread) ** 2 - (both / _ENTRY_SD) ** 2) / 2
            before, after = np.where(both != 0, gains, 0)
            self.effects[:, k, j] = np.where(self._accept(after - before), new, old)
            scores = without + self.effects[:, k, j, None, None] * column
        return scores

    def _draw_noise(self, scores: Array) -> None:
        size = self.data.weights.sum()
        rate = size * _LEAST_NOISE**2 / 2 - self._fit(scores) / self.precision
        self.precision = self.rng.gamma(size / 2 + 1, 1 / rate)

    def _move_link(self, scores: Array) -> None:
        """Move the link, and all the scales together.

        Many cheap moves are made on binned scores, each among evenly spaced points of a random
        line. The whole run is then accepted or not on the scores themselves.
        """
        likelihood, count = self.data.likelihood, len(scores)
        binned, targets, weights = self._binned(scores)
        prior = np.vstack([likelihood.prior, [0, np.inf]])  # the last is the common log scale

        def fits(points: Array) -> Array:
            scaled = binned * np.exp(points[..., -1:, None], dtype=np.float32)
            logs = likelihood.logs(scaled, points[..., :-1], targets)
            return np.nan_to_num(self.precision * (logs * weights).sum(axis=-1), nan=-np.inf)

        start = point = np.column_stack([self.link, np.zeros(count)])
        size = _LINK_MOVES, count, len(prior)
        lines = self.rng.normal(size=size) * (self.rng.random(size) < 0.35)
        lines *= 10 ** self.rng.uniform(-2, 0, size)
        if self._visited:  # the ways between earlier places run along the posterior's ridges
            ends = self.rng.choice(np.vstack(self._visited), (2, _LINK_MOVES // 2, count))
            lines[::2] = (ends[0] - ends[1]) * 10 ** self.rng.uniform(
                -1.7, -0.3, (*ends.shape[1:3], 1)
            )
        for line in lines:
            places = np.arange(_LATTICE)[:, None] - self.rng.integers(_LATTICE, size=count)
            points = point + places[..., None] * line
            logs = fits(points) + _log_normal(points, prior)
            logs += self._scale_prior(self.log_scales + points[..., -1:])
            point = points[(logs + self.rng.gumbel(size=logs.shape)).argmax(axis=0), range(count)]
        scaled = scores * np.exp(point[:, -1:, None], dtype=np.float32)
        gain = self._fit(scaled, point[:, :-1]) - self._fit(scores) - fits(point) + fits(start)
        taken = self._accept(gain)
        self.link[taken] = point[taken, :-1]
        self.log_scales[taken] += point[taken, -1:]

    def _binned(self, scores: Array) -> tuple[Array, Array, Array]:
        """The mean scores and targets of samples with like scores, and their total weights."""
        data, n = self.data, scores.shape[2]
        if len(data.targets) > 1:
            return scores, data.targets, data.weights
        places = np.arange(_BINS) / _BINS
        if data.likelihood.has_noise:  # a mean can go on rising in the tails, which need fine bins
            places = np.append(places, ndtr(np.linspace(-4, 4, 2 * _BINS)))
        order, starts = scores[:, 0].argsort(axis=1), np.unique((places * n).astype(int))
        weights = data.weights[order]
        totals = np.add.reduceat(weights, starts, axis=1)
        means = [
            (np.add.reduceat(weights * values, starts, axis=1) / totals)[:, None].astype(np.float32)
            for values in (np.take_along_axis(scores[:, 0], order, 1), data.targets[0, order])
        ]
        return means[0], means[1], totals


def _log_normal(values: Array, prior: Array) -> Array:
    return -(((values - prior[:, 0]) / prior[:, 1]) ** 2).sum(axis=-1) / 2

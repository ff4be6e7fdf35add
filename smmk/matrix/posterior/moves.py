"""The compiled moves of the Markov chain. Each is written for rows, and serves columns too.

They share one file because numba's cache of a function does not notice changes in other files.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from smmk.runtime.arrays import Array, inlined, repeatable

f32 = np.float32

# The link is a table over scores from -REACH to REACH, joined by straight lines.
REACH, KNOTS = 32, 513
PER_UNIT = (KNOTS - 1) / (2 * REACH)
LEAST_PROBABILITY = 1e-7
TUNING_RATE = 0.3  # at which step sizes adapt while a chain warms up

# Five leaps of up to half a standard deviation overshoot the mean, which halves the sweeps that
# slow directions need. Moving all rows together gains nothing from more than three.
_LEAPS, _LONGEST_STEP, _LEAPS_TOGETHER = 5, 0.5, 3
_ACCEPTANCE = 0.8  # that step sizes are tuned to
_LINK_ACCEPTANCE = 0.4  # the same for a random walk in one dimension
_LINK_SPREAD = 1.5  # the prior standard deviation of the log weights of the link's parts
_ANYWHERE = 0.3  # the share of jumps along the curve that may go any distance
_SIZE_DEGREES = 2  # the priors of the sizes are inverse chi-squared, with long tails
_EFFECT_SHAPE, _FACTORS_SHAPE = 0.5, 1.0  # low, so that on noise all the sizes can shrink together
_COVARIATES_SIZE = 0.5  # the variance that they are expected to add, over that of the noise
_EVEN_SHARES = 10.0  # the Dirichlet prior's count at each place
_NEGLIGIBLE = 15  # a log probability this far below the best is not worth its exponential
_LEAST_SPREAD = 1e-3  # of a dimension's size; single precision could not hold a smaller noise
_SETTLING_MOVES = 30  # of a new row, at the start of each chain's draws


class Observed(NamedTuple):
    """Row i has the entries starts[i]:starts[i + 1]."""

    starts: Array
    columns: Array
    codes: Array  # KNOTS for a one and 0 for a zero: where its log likelihood table begins


class Rows(NamedTuple):
    """x = coef.T @ terms + spread * noise. Its first value is the row's effect."""

    x: Array  # (rows, width)
    places: Array  # (rows,) on the curve
    terms: Array  # (terms, rows): the curve's basis at each place, then the covariates
    coef: Array  # (terms, width)
    spread: Array  # (width,)
    shares: Array  # (places,) in proportion to their probabilities
    sizes: Array  # (width,) the prior scale of each dimension's coef and spread
    term_sizes: Array  # (terms,) and that of each term
    steps: Array  # (rows + 1,) step sizes: each row's, then that of coef and spread


class SideDraws(NamedTuple):
    """What is kept of `Rows` at each draw."""

    x: Array  # (rows, width, draws)
    coef: Array  # (draws, terms, width)
    spread: Array  # (draws, width)
    shares: Array  # (draws, places)


class Prior(NamedTuple):
    curve: Array  # (places, curve terms), the first of them constant
    sizes: Array  # (width,) what is expected of each dimension
    used: Array  # (width,) 0 for the dimensions that only pad the width to a multiple of four
    link_parts: Array  # (parts, KNOTS)
    link_weights: Array  # (parts,) in logs


class LinkMixture(NamedTuple):
    weights: Array  # (parts,) in logs
    steps: Array  # (parts,)
    values: Array  # (KNOTS,)
    table: Array  # (2, 2 KNOTS): the log likelihood of a zero, then of a one; and its slopes
    information: Array  # (1,) of a typical entry about its score


class Gathered(NamedTuple):
    """For each entry, score = offset + features · (its row's x in the current basis)."""

    features: Array  # (width, entries)
    offsets: Array
    scores: Array
    slopes: Array


@inlined
def _accepts(log_ratio: float, rng: Generator) -> bool:
    return -rng.standard_exponential() < log_ratio


@inlined
def _tuned(step: float, accepted: bool, rate: float, longest: float) -> float:
    return min(step * (1 + rate * (accepted - _ACCEPTANCE)), longest)


@inlined
def _knot(score: Any) -> Any:
    return min(max((score + f32(REACH)) * f32(PER_UNIT), f32(0)), f32(KNOTS - 1))


@repeatable
def _evaluate(
    at: Gathered, codes: Array, table: Array, begin: int, end: int, x: Array, gradient: Array
) -> Any:
    """One row's log likelihood. Dimensions go four at a time, which lets every loop vectorise."""
    features, offsets, scores, slopes = at
    first, last = np.uint64(begin), np.uint64(end)  # unsigned indexes need no test for wrapping
    for m in range(first, last):
        scores[m] = offsets[m]
    for k in range(0, len(x), 4):
        a, b, c, d = x[k], x[k + 1], x[k + 2], x[k + 3]
        for m in range(first, last):
            scores[m] += (
                a * features[k, m]
                + b * features[k + 1, m]
                + c * features[k + 2, m]
                + d * features[k + 3, m]
            )
    total = f32(0)
    for m in range(first, last):
        place = _knot(scores[m])
        knot = np.uint32(place)
        slope = table[1, knot + codes[m]]
        total += table[0, knot + codes[m]] + slope * (place - f32(knot))
        slopes[m] = slope * f32(PER_UNIT)
    for k in range(0, len(x), 4):
        a = b = c = d = f32(0)
        for m in range(first, last):
            a += slopes[m] * features[k, m]
            b += slopes[m] * features[k + 1, m]
            c += slopes[m] * features[k + 2, m]
            d += slopes[m] * features[k + 3, m]
        gradient[k], gradient[k + 1], gradient[k + 2], gradient[k + 3] = a, b, c, d
    return total


@repeatable
def _gather(seen: Observed, features: Array, columns: Array, at: Gathered) -> None:
    for m in range(len(seen.columns)):
        column = seen.columns[m]
        at.offsets[m] = columns[column, 0]
        for k in range(features.shape[1]):
            at.features[k, m] = features[column, k]


@inlined
def _next_place(place: int, shares: Array, rng: Generator) -> int:
    """A proposal that leaves the prior as it is, so the likelihood alone can judge it."""
    if rng.random() < _ANYWHERE:
        return _choice(shares, rng)
    near = place + (-2, -1, 1, 2)[int(4 * rng.random())]
    if 0 <= near < len(shares) and rng.random() * shares[place] < shares[near]:
        return near
    return place


@repeatable
def _choice(weights: Array, rng: Generator) -> int:
    left = rng.random() * weights.sum()
    for k in range(len(weights) - 1):
        left -= weights[k]
        if left < 0:
            return k
    return len(weights) - 1


@repeatable
def _move_rows(
    seen: Observed, at: Gathered, table: Array, noise: Array, means: Array, curve: Array,
    places: Array, shares: Array, curvature: Array, steps: Array, rate: float, rng: Generator,
) -> None:  # fmt: skip
    """Each row tries a jump along the curve, and then a Hamiltonian trajectory.

    In this basis x = means + noise, and the noise is standard normal a priori.
    """
    width = noise.shape[1]
    x, moved, momentum, stride, gradient, other = np.empty((6, width), f32)
    for i in range(len(noise)):
        begin, end = seen.starts[i], seen.starts[i + 1]
        for k in range(width):
            x[k] = means[i, k] + noise[i, k]
        fit = _evaluate(at, seen.codes, table, begin, end, x, gradient)
        place = _next_place(places[i], shares, rng)
        if place != places[i]:
            for k in range(width):
                x[k] += curve[place, k] - curve[places[i], k]
            new = _evaluate(at, seen.codes, table, begin, end, x, other)
            if _accepts(new - fit, rng):
                for k in range(width):
                    means[i, k], gradient[k] = x[k] - noise[i, k], other[k]
                fit, places[i] = new, place
        step, gain = f32(steps[i] * (0.6 + 0.8 * rng.random())), -fit
        for k in range(width):
            momentum[k] = rng.standard_normal()
        for k in range(width):
            moved[k] = noise[i, k]
            stride[k] = step / np.sqrt(f32(1) + f32(end - begin) * curvature[k])
            gain += f32(0.5) * (momentum[k] * momentum[k] + moved[k] * moved[k])
        for leap in range(_LEAPS):
            kick = f32(1) if leap else f32(0.5)
            for k in range(width):
                momentum[k] += kick * stride[k] * (gradient[k] - moved[k])
                moved[k] += stride[k] * momentum[k]
                x[k] = means[i, k] + moved[k]
            fit = _evaluate(at, seen.codes, table, begin, end, x, gradient)
        for k in range(width):
            momentum[k] += f32(0.5) * stride[k] * (gradient[k] - moved[k])
            gain -= f32(0.5) * (momentum[k] * momentum[k] + moved[k] * moved[k])
        accepted = _accepts(gain + fit, rng)
        if accepted:
            for k in range(width):
                noise[i, k] = moved[k]
        steps[i] = _tuned(steps[i], accepted, rate, _LONGEST_STEP)


@repeatable
def _move_together(
    seen: Observed, at: Gathered, table: Array, rows: Rows, noise: Array, to_basis: Array,
    curvature: Array, rate: float, rng: Generator,
) -> None:  # fmt: skip
    """A trajectory of coef and spread that carries all the rows along, as their noise is held.

    Where the rows say little, it goes much further than a draw given x can.
    """
    count, width = rows.coef.shape
    point = np.concatenate((rows.coef, rows.spread.reshape(1, width)))
    precision, mass = np.empty_like(point), np.zeros_like(point)
    for i in range(len(noise)):
        entries = seen.starts[i + 1] - seen.starts[i]
        for k in range(width):
            mass[count, k] += entries * noise[i, k] ** 2
    counts = (seen.starts[1:] - seen.starts[:-1]).astype(f32)
    for t in range(count + 1):
        if t < count:
            mass[t] = rows.terms[t] ** 2 @ counts
        for k in range(width):
            size = rows.sizes[k] * (rows.term_sizes[t] if t < count else 1)
            precision[t, k] = 1 / size**2
            mass[t, k] = mass[t, k] * curvature[k] + precision[t, k]
    step, gain = rows.steps[-1] * (0.6 + 0.8 * rng.random()), 0.0
    momentum, slopes = np.empty_like(point), np.empty_like(noise)
    own, own_slopes = np.empty(width, f32), np.empty(width, f32)
    for t in range(count + 1):
        for k in range(width):
            momentum[t, k] = rng.standard_normal()
            gain += 0.5 * (momentum[t, k] ** 2 + precision[t, k] * point[t, k] ** 2)
    for leap in range(_LEAPS_TOGETHER + 1):
        x = rows.terms.T @ point[:count]
        for i in range(len(x)):
            for k in range(width):
                x[i, k] += point[count, k] * noise[i, k]
        turned, fit = x @ to_basis, 0.0
        for i in range(len(x)):
            for k in range(width):
                own[k] = turned[i, k]
            fit += _evaluate(
                at, seen.codes, table, seen.starts[i], seen.starts[i + 1], own, own_slopes
            )
            for k in range(width):
                slopes[i, k] = own_slopes[k]
        by_x = slopes @ to_basis.T
        gradient = np.zeros_like(point)
        gradient[:count] = rows.terms @ by_x
        for i in range(len(x)):
            for k in range(width):
                gradient[count, k] += by_x[i, k] * noise[i, k]
        first, last = leap == 0, leap == _LEAPS_TOGETHER
        gain += (int(last) - int(first)) * fit
        kick = 0.5 if first or last else 1.0
        for t in range(count + 1):
            for k in range(width):
                stride = step / np.sqrt(mass[t, k])
                momentum[t, k] += kick * stride * (gradient[t, k] - precision[t, k] * point[t, k])
                if not last:
                    point[t, k] += stride * momentum[t, k]
                else:
                    gain -= 0.5 * (momentum[t, k] ** 2 + precision[t, k] * point[t, k] ** 2)
    accepted = _accepts(gain, rng)
    rows.steps[-1] = _tuned(rows.steps[-1], accepted, rate, 1.0)
    if accepted:
        for k in range(width):
            rows.spread[k] = max(abs(point[count, k]), _LEAST_SPREAD * rows.sizes[k])
            for t in range(count):
                rows.coef[t, k] = point[t, k]
            for i in range(len(x)):
                rows.x[i, k] = x[i, k]


@repeatable
def _place_on_curve(rows: Rows, curve: Array) -> None:
    for t in range(curve.shape[1]):
        for i in range(len(rows.places)):
            rows.terms[t, i] = curve[rows.places[i], t]


@repeatable
def _chi_square(degrees: float, rng: Generator) -> float:
    return 2 * rng.standard_gamma(degrees / 2)


@repeatable
def _draw_coef(rows: Rows, bends: int, rng: Generator) -> None:
    count, width = rows.coef.shape
    products = rows.terms @ (rows.x - rows.terms.T @ rows.coef)
    gram = rows.terms[:bends] @ rows.terms.T  # the covariates are orthogonal to each other
    for t in range(count):
        own = gram[t, t] if t < bends else rows.terms[t] @ rows.terms[t]
        for k in range(width):
            variance = rows.spread[k] ** 2
            precision = own / variance + 1 / (rows.sizes[k] * rows.term_sizes[t]) ** 2
            mean = (products[t, k] + own * rows.coef[t, k]) / variance / precision
            change = mean + rng.standard_normal() / np.sqrt(precision) - rows.coef[t, k]
            rows.coef[t, k] += change
            for later in range(t + 1, count if t < bends else 0):
                products[later, k] -= gram[t, later] * change


@repeatable
def _draw_spread(rows: Rows, residuals: Array, rng: Generator) -> None:
    """Proposed from the likelihood, and judged by the half-normal prior."""
    for k in range(len(rows.spread)):
        squares = 0.0
        for i in range(len(residuals)):
            squares += residuals[i, k] ** 2
        variance = squares / _chi_square(len(residuals) - 1, rng)
        if _accepts((rows.spread[k] ** 2 - variance) / 2 / rows.sizes[k] ** 2, rng):
            rows.spread[k] = max(np.sqrt(variance), _LEAST_SPREAD * rows.sizes[k])


@repeatable
def _draw_scale(sizes: Array, expected: Array, shape: float, rng: Generator) -> float:
    """What multiplies the squares of the expected sizes. Its gamma prior has a mean of one."""
    rate = shape
    for k in range(len(sizes)):
        rate += _SIZE_DEGREES / 2 * (expected[k] / sizes[k]) ** 2
    return rng.standard_gamma(shape + len(sizes) * _SIZE_DEGREES / 2) / rate


@repeatable
def _draw_sizes(rows: Rows, expected: Array, bends: int, rng: Generator) -> None:
    count, width = rows.coef.shape
    of_effect = _draw_scale(rows.sizes[:1], expected[:1], _EFFECT_SHAPE, rng)
    of_factors = _draw_scale(rows.sizes[1:], expected[1:], _FACTORS_SHAPE, rng)
    for k in range(width):
        scale = of_factors if k else of_effect
        squares = _SIZE_DEGREES * scale * expected[k] ** 2 + rows.spread[k] ** 2
        for t in range(count):
            squares += (rows.coef[t, k] / rows.term_sizes[t]) ** 2
        rows.sizes[k] = np.sqrt(squares / _chi_square(_SIZE_DEGREES + 1 + count, rng))
    if count > bends:
        squares = _SIZE_DEGREES * _COVARIATES_SIZE
        for t in range(bends, count):
            for k in range(width):
                squares += (rows.coef[t, k] / rows.sizes[k]) ** 2
        size = np.sqrt(squares / _chi_square(_SIZE_DEGREES + (count - bends) * width, rng))
        for t in range(bends, count):
            rows.term_sizes[t] = size


@repeatable
def draw_distribution(rows: Rows, prior: Prior, rng: Generator) -> None:
    """Gibbs draws of everything that says how x is distributed, given x."""
    bends = prior.curve.shape[1]
    _place_on_curve(rows, prior.curve)
    _draw_coef(rows, bends, rng)
    residuals = rows.x - rows.terms.T @ rows.coef
    if len(residuals) > 1:
        _draw_spread(rows, residuals, rng)
    _draw_sizes(rows, prior.sizes, bends, rng)
    _draw_places(rows, prior.curve @ rows.coef[:bends], residuals, rng)
    _place_on_curve(rows, prior.curve)


@repeatable
def _draw_places(rows: Rows, curve: Array, residuals: Array, rng: Generator) -> None:
    n_places, width = curve.shape
    whitened = np.empty((width, n_places), f32)
    for k in range(width):
        for place in range(n_places):
            whitened[k, place] = curve[place, k] / rows.spread[k]
    weights, counts = np.empty(n_places, f32), np.zeros(n_places)
    for i in range(len(residuals)):
        weights[:] = 0
        for k in range(width):
            own = residuals[i, k] / rows.spread[k] + whitened[k, rows.places[i]]
            for place in range(n_places):
                weights[place] += (own - whitened[k, place]) ** 2
        nearest = weights[0]
        for place in range(n_places):
            nearest = min(nearest, weights[place])
        for place in range(n_places):
            excess = f32(0.5) * (weights[place] - nearest)
            weights[place] = rows.shares[place] * np.exp(-excess) if excess < _NEGLIGIBLE else 0
        rows.places[i] = _choice(weights, rng)
        counts[rows.places[i]] += 1
    for place in range(n_places):
        rows.shares[place] = rng.standard_gamma(_EVEN_SHARES + counts[place])


@repeatable
def _basis_for(columns: Array, counts: Array, used: Array, spread: Array) -> tuple:
    """A basis in which x's noise is standard normal and a typical row's information diagonal.

    Returns the columns' features in it, the rotation of the noise into it, and the mean squared
    features after and before.
    """
    d, width = columns.shape
    features, weighted = np.empty_like(columns), np.empty_like(columns)
    total = counts.sum()
    for j in range(d):
        for k in range(width):
            features[j, k] = (columns[j, k] if k else f32(1)) * used[k] * spread[k]
            weighted[j, k] = features[j, k] * counts[j] / total
    moments = features.T @ weighted
    values, turn = np.linalg.eigh(moments)
    turn, before = np.ascontiguousarray(turn), np.empty(width, f32)
    for k in range(width):
        values[k], before[k] = max(values[k], 0), moments[k, k] / spread[k] ** 2
    return features @ turn, turn, values, before


@repeatable
def _move_side(
    seen: Observed, rows: Rows, other: Observed, columns: Array, link: LinkMixture, prior: Prior,
    at: Gathered, rate: float, together: bool, rng: Generator,
) -> None:  # fmt: skip
    draw_distribution(rows, prior, rng)
    counts = (other.starts[1:] - other.starts[:-1]).astype(f32)
    features, turn, after, before = _basis_for(columns, counts, prior.used, rows.spread)
    _gather(seen, features, columns, at)
    to_basis = np.empty_like(turn)
    for k in range(len(turn)):
        after[k] *= link.information[0]
        before[k] *= link.information[0]
        for other_k in range(len(turn)):
            to_basis[k, other_k] = turn[k, other_k] / rows.spread[k]
    means = rows.terms.T @ rows.coef
    curve = prior.curve @ rows.coef[: prior.curve.shape[1]] @ to_basis
    noise = (rows.x - means) @ to_basis
    _move_rows(
        seen, at, link.table, noise, means @ to_basis, curve, rows.places, rows.shares, after,
        rows.steps, rate, rng,
    )  # fmt: skip
    _place_on_curve(rows, prior.curve)
    means, noise = rows.terms.T @ rows.coef, noise @ turn.T
    for i in range(len(noise)):
        for k in range(len(turn)):
            rows.x[i, k] = means[i, k] + rows.spread[k] * noise[i, k]
    if together:
        _move_together(seen, at, link.table, rows, noise, to_basis, before, rate, rng)


@repeatable
def _count_scores(seen: Observed, rows: Array, columns: Array, used: Array) -> Array:
    """The zeros and ones at each knot, which are all that the link's likelihood needs."""
    counts = np.zeros(2 * KNOTS + 1)
    for i in range(len(rows)):
        for m in range(seen.starts[i], seen.starts[i + 1]):
            j = seen.columns[m]
            score = rows[i, 0] + columns[j, 0]
            for k in range(1, len(used)):
                score += rows[i, k] * columns[j, k] * used[k]
            place = _knot(score)
            knot = np.uint32(place)
            counts[knot + seen.codes[m]] += 1 - (place - knot)
            counts[knot + seen.codes[m] + 1] += place - knot
    return counts


@repeatable
def _link_fit(weights: Array, prior: Prior, counts: Array, values: Array) -> float:
    """The log likelihood. It writes the link that these weights make into `values`."""
    total, fit = 0.0, 0.0
    for part in range(len(weights)):
        total += np.exp(weights[part])
    values[:] = LEAST_PROBABILITY
    for part in range(len(weights)):
        share = np.exp(weights[part]) / total * (1 - 2 * LEAST_PROBABILITY)
        for knot in range(KNOTS):
            values[knot] += share * prior.link_parts[part, knot]
    for knot in range(KNOTS):
        if counts[knot]:
            fit += counts[knot] * np.log(1 - values[knot])
        if counts[KNOTS + knot]:
            fit += counts[KNOTS + knot] * np.log(values[knot])
    return fit


@repeatable
def tabulate(values: Array, table: Array) -> None:
    for knot in range(KNOTS):
        table[0, knot], table[0, KNOTS + knot] = np.log(1 - values[knot]), np.log(values[knot])
    table[1] = 0
    for knot in range(KNOTS - 1):
        for place in (knot, KNOTS + knot):
            table[1, place] = table[0, place + 1] - table[0, place]


@repeatable
def _draw_link(
    link: LinkMixture, prior: Prior, counts: Array, rate: float, rng: Generator
) -> float:
    """Random-walk steps of the weights, of which the first is fixed. Returns the log likelihood."""
    fit = _link_fit(link.weights, prior, counts, link.values)
    for part in range(1, len(link.weights)):
        old, centre = link.weights[part], prior.link_weights[part]
        link.weights[part] += link.steps[part] * rng.standard_normal()
        new = _link_fit(link.weights, prior, counts, link.values)
        cost = ((link.weights[part] - centre) ** 2 - (old - centre) ** 2) / 2 / _LINK_SPREAD**2
        accepted = _accepts(new - fit - cost, rng)
        link.steps[part] *= 1 + rate * (accepted - _LINK_ACCEPTANCE)
        if accepted:
            fit = new
        else:
            link.weights[part] = old
    _link_fit(link.weights, prior, counts, link.values)
    tabulate(link.values, link.table)
    if rate:
        information = 0.0
        for knot in range(KNOTS):
            slopes = link.table[1, knot] * link.table[1, KNOTS + knot]
            information -= (counts[knot] + counts[KNOTS + knot]) * slopes * PER_UNIT**2
        link.information[0] = information / counts.sum()
    return fit


@repeatable
def advance(
    by_row: Observed, rows: Rows, by_column: Observed, columns: Rows, link: LinkMixture,
    prior: Prior, at: Gathered, rate: float, rng: Generator, fits: Array, kept: tuple, slots: Array,
) -> None:  # fmt: skip
    """Rounds of two sweeps, in which step sizes adapt at `rate`.

    Each writes its log likelihood into `fits`; and its draw into `kept`, if its slot is not -1.
    """
    of_rows, of_columns, links = kept
    seen, sides = (by_row, by_column), (rows, columns)
    for turn in range(len(fits)):
        for half in range(4):
            own, other = half % 2, 1 - half % 2
            together = half in (0, 3)  # each side moves as a whole once a round
            _move_side(
                seen[own], sides[own], seen[other], sides[other].x, link, prior, at, rate, together,
                rng,
            )  # fmt: skip
        counts = _count_scores(by_row, rows.x, columns.x, prior.used)
        fits[turn] = _draw_link(link, prior, counts, rate, rng)
        slot = slots[turn]
        if slot >= 0:
            keep(rows, of_rows, slot)
            keep(columns, of_columns, slot)
            for knot in range(KNOTS):
                links[slot, knot] = link.values[knot]


@repeatable
def keep(rows: Rows, kept: SideDraws, slot: int) -> None:
    for k in range(len(rows.spread)):
        kept.spread[slot, k] = rows.spread[k]
        for i in range(len(rows.x)):
            kept.x[i, k, slot] = rows.x[i, k]
        for t in range(len(rows.coef)):
            kept.coef[slot, t, k] = rows.coef[t, k]
    for place in range(len(rows.shares)):
        kept.shares[slot, place] = rows.shares[place] / rows.shares.sum()


@repeatable
def basis_for_new_rows(columns: Array, spread: Array) -> tuple:
    return _basis_for(columns, np.ones(len(columns), f32), np.ones(len(spread), f32), spread)


@repeatable
def draw_new_row(
    seen: Observed, means: Array, given: tuple, restarts: Array, rng: Generator, out: Array
) -> None:
    """Draws (repeats, draws, width) of one row's x, in the basis that each draw was given in.

    The row's chain goes on from one draw to the next, and settles anew at the `restarts`.
    """
    columns, features, turns, curvatures, curves, shares, tables = given
    n, (repeats, n_draws, width) = len(seen.columns), out.shape
    at = Gathered(np.empty((width, n), f32), np.empty(n, f32), np.empty(n, f32), np.empty(n, f32))
    noise, mean = np.zeros((1, width), f32), np.empty((1, width), f32)
    places, steps = np.zeros(1, np.int64), np.full(1, _LONGEST_STEP / 2)
    for s in range(n_draws):
        _gather(seen, features[s], columns[s], at)
        noise = noise @ turns[s]
        if restarts[s]:
            places[0] = _choice(shares[s], rng)
        for k in range(width):
            mean[0, k] = means[s, k] + curves[s, places[0], k]
        for move in range(-_SETTLING_MOVES if restarts[s] else -2, repeats):
            rate = TUNING_RATE if restarts[s] and move < 0 else 0.0
            _move_rows(
                seen, at, tables[s], noise, mean, curves[s], places, shares[s], curvatures[s],
                steps, rate, rng,
            )  # fmt: skip
            for k in range(width):
                out[max(move, 0), s, k] = mean[0, k] + noise[0, k]
        noise = noise @ turns[s].T


@repeatable
def probabilities(
    left: Array, right: Array, links: Array, rows: Array, columns: Array, out: Array
) -> None:
    """(entries, draws), from each side's x of shape (length, width, draws)."""
    scores = np.empty(len(links), f32)
    for m in range(len(rows)):
        u, v = left[rows[m]], right[columns[m]]
        for s in range(len(scores)):
            scores[s] = u[0, s] + v[0, s]
        for k in range(1, len(u)):
            for s in range(len(scores)):
                scores[s] += u[k, s] * v[k, s]
        for s in range(len(scores)):
            place = _knot(scores[s])
            knot = np.uint32(min(place, f32(KNOTS - 2)))
            low, high = links[s, knot], links[s, knot + np.uint32(1)]
            out[m, s] = low + (high - low) * (place - f32(knot))

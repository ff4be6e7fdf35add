"""The sampler of a probability matrix, against answers that owe nothing to it."""

import sys

import numpy as np
import pytest
from processes import run
from scipy.special import expit, softmax

from smmk import ProbabilityMatrix
from smmk.datasets import make_probability_matrix
from smmk.matrix.posterior import moves, priors


def from_the_prior(prior, covariates, rng):
    """One side's x, written out from the description in the manual."""
    (d, q), width = covariates.shape, len(prior.sizes)
    scales = np.r_[rng.gamma(0.5, 2), [rng.exponential()] * (width - 1)]
    sizes = prior.sizes * np.sqrt(2 * scales / rng.chisquare(2, width))
    term_sizes = np.r_[0.5, 2 / np.arange(1, 7) ** 2, [np.sqrt(1 / rng.chisquare(2))] * q]
    coef = rng.standard_normal((7 + q, width)) * sizes * term_sizes[:, None]
    places = rng.choice(16, d, p=rng.dirichlet(np.full(16, 10)))
    spread = abs(rng.standard_normal(width)) * sizes
    return np.c_[prior.curve[places], covariates] @ coef + spread * rng.standard_normal((d, width))


def measures(rows, columns, link):
    scores = rows[:, :1] + columns[:, 0] + rows[:, 1:] @ columns[:, 1:].T
    sizes = [rows[:, 0].std(), columns[:, 1].std(), abs(rows[:, 2].mean()), scores.std()]
    return np.interp(scores, priors.SCORES, link), [*np.log(sizes), np.log(link[0])]


def test_the_chain_keeps_the_joint_distribution():
    """Geweke (2004): drawing Y given the parameters, and then moving them, must give the prior."""
    rng, prior = np.random.default_rng(0), priors.prior_for(3, 0.5)
    covariates = [rng.standard_normal((4, 1)), np.zeros((3, 0))]
    expected = []
    for _ in range(4000):
        weights = prior.link_weights + 1.5 * rng.standard_normal(6) * (np.arange(6) > 0)
        sides = [from_the_prior(prior, side, rng) for side in covariates]
        expected.append(measures(*sides, softmax(weights) @ prior.link_parts)[1])

    rows, columns = (priors.first_rows(np.zeros((len(z), 0)), z, prior, rng) for z in covariates)
    link, found = priors.first_link(prior, 0.5), []
    link.steps[:] = 3
    at = moves.Gathered(np.empty((4, 12), np.float32), *np.empty((3, 12), np.float32))
    kept = priors.room_for(rows, 0), priors.room_for(columns, 0), np.empty((0, moves.KNOTS), "f4")

    def seen(Y):
        others = np.tile(np.arange(Y.shape[1], dtype=np.uint32), len(Y))
        codes = (moves.KNOTS * Y.ravel()).astype(np.uint32)
        return moves.Observed(np.arange(len(Y) + 1) * Y.shape[1], others, codes)

    for _ in range(20_000):
        p, values = measures(rows.x, columns.x, link.values)
        Y = rng.random(p.shape) < p
        moves.advance(
            seen(Y), rows, seen(Y.T), columns, link, prior, at, 0.0, rng, np.empty(1), kept,
            np.array([-1]),
        )  # fmt: skip
        found.append(values)
    quartiles = [np.quantile(values, [0.25, 0.5, 0.75], axis=0) for values in (found, expected)]
    np.testing.assert_allclose(*quartiles, atol=0.2)


@pytest.mark.parametrize("n_known", [0, 3, 8])
def test_a_new_row_is_the_prior_weighted_by_its_likelihood(n_known):
    Y = make_probability_matrix((150, 30), observed=1, random_state=0).Y
    fitted = ProbabilityMatrix(random_state=0).fit(Y[1:])
    posterior, rng, expected = fitted.state_.posterior, np.random.default_rng(0), []
    rows = posterior.sides[0]
    for s, link in enumerate(posterior.links):
        places = rng.choice(16, 2000, p=rows.shares[s] / rows.shares[s].sum())
        noise = rows.spread[s] * rng.standard_normal((2000, len(rows.spread[s])))
        x, columns = priors.CURVE[places] @ rows.coef[s] + noise, posterior.sides[1].x[:, :, s]
        p = measures(x, columns, link)[0]
        weights = np.where(Y[0] == 1, p, 1 - p)[:, :n_known].prod(axis=1)
        expected.append(np.average(p, axis=0, weights=weights))
    found = fitted.predict_rows(np.where(np.arange(30) < n_known, Y[0], np.nan))[0]
    assert abs(found - np.mean(expected, axis=0)).mean() < 0.03


@pytest.mark.parametrize("truth", ["logistic", "step", "max"])
def test_intervals_cover(truth):
    covered, widths = [], []
    for seed in range(4):
        data = make_probability_matrix(truth=truth, random_state=seed)
        found = ProbabilityMatrix(random_state=seed).fit(data.Y).intervals()
        covered.append((found.prediction_low <= data.P) & (found.prediction_high >= data.P))
        widths.append(found.prediction_high - found.prediction_low)
    assert np.mean(covered) > 0.9 and np.mean(widths) < 0.45


def test_the_leave_one_out_loss_foretells_that_of_new_entries():
    data = make_probability_matrix(random_state=0)
    fitted = ProbabilityMatrix(random_state=0).fit(data.Y)
    p, P = (values[np.isnan(data.Y)] for values in (fitted.probability_, data.P))
    expected = -np.mean(P * np.log(p) + (1 - P) * np.log(1 - p))
    (line,) = fitted.cv_results_.itertuples()
    assert abs(line.cv_loss - expected) < 3 * line.cv_se < 0.02


def test_noise_gets_its_base_rate():
    Y = np.random.default_rng(0).random((80, 60)) < 0.1
    assert abs(ProbabilityMatrix(random_state=0).fit(Y).probability_ - 0.1).mean() < 0.015


def test_the_rank_rises_with_the_truths_and_stays_within_a_given_one():
    rng = np.random.default_rng(0)
    P = expit(rng.standard_normal((200, 12)) @ rng.standard_normal((12, 200)))
    Y = rng.random(P.shape) < P
    free, held = (ProbabilityMatrix(rank=r, random_state=0).fit(Y) for r in ("auto", 2))
    assert free.rank_ >= 12 and abs(free.probability_ - P).mean() < 0.1
    assert held.rank_ == 2 and not held.state_.posterior.sides[0].x[:, 3:].any()


def test_the_result_depends_on_neither_cores_nor_the_order_of_triplets():
    Y = make_probability_matrix((30, 20), random_state=0).Y
    rows, columns = np.random.default_rng(0).permutation(np.argwhere(~np.isnan(Y))).T
    listed = ProbabilityMatrix(random_state=0, n_jobs=1).fit((rows, columns, Y[rows, columns]))
    whole = ProbabilityMatrix(random_state=0, n_jobs=2).fit(Y)
    np.testing.assert_array_equal(listed.probability_, whole.probability_)


SEEDED_FIT = """
import smmk
Y = smmk.datasets.make_probability_matrix((40, 30), random_state=0).Y
model = smmk.ProbabilityMatrix(random_state=0).fit(Y)
print(model.probability_.sum(), model.predict_rows(Y[0]).sum())
"""


def test_a_seed_gives_one_result_before_and_after_the_code_is_cached(tmp_path):
    fresh, cached = (run(sys.executable, "-c", SEEDED_FIT, NUMBA_CACHE_DIR=tmp_path) for _ in "12")
    assert fresh == cached

"""Credible intervals, against known truths and against classical ones."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from reference import FIXED
from scipy.special import expit, softmax

from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier
from smmk.datasets import make_low_rank, make_turning
from smmk.inference.bayes.sampler import Chains, Data
from smmk.response.likelihoods import Bernoulli, Multinomial, Normal


def covered(found, part, truth):
    return np.mean(
        (getattr(found, f"{part}_low") <= truth) & (truth <= getattr(found, f"{part}_high"))
    )


def width(found, part):
    return np.mean(getattr(found, f"{part}_high") - getattr(found, f"{part}_low"))


@pytest.mark.parametrize("likelihood", [Bernoulli(), Multinomial(), Normal()], ids=type)
def test_slopes_are_the_derivatives(likelihood):
    rng, outputs = np.random.default_rng(0), 3 if isinstance(likelihood, Multinomial) else 1
    scores, link = rng.normal(size=(4, outputs, 9)), rng.normal(size=(4, len(likelihood.prior)))
    targets, nudge = np.eye(3)[:outputs, rng.integers(3, size=9)], 1e-6 * np.eye(outputs)[:, :1]
    change = likelihood.logs(scores + nudge, link, targets) - likelihood.logs(scores, link, targets)
    np.testing.assert_allclose(
        change / 1e-6, likelihood.slopes(scores, link, targets)[:, 0], 1e-4, 1e-4
    )


def test_without_evidence_the_sampler_returns_its_prior():
    rng = np.random.default_rng(0)
    table, entries = (rng.normal(size=size).astype("f") / 3 for size in [(10, 12), (3, 10)])
    ones = np.ones((10, 1), "f")
    data = Data(
        table, np.full((4, 3), 1 / 12), ones, entries, ones.T, np.full(10, 1e-9), Bernoulli()
    )
    chains, kept = Chains(data, np.ones((1, 4, 3)), 1, 200, 0), []
    for sweep in range(300):
        chains.sweep(warming=sweep < 50)
        kept.append(np.column_stack([chains.log_scales, chains.link, chains.point[:, 0, 0]]))
    draws = np.vstack(kept[200:])
    prior = np.vstack([chains._prior, Bernoulli.prior, [0, 1]])
    np.testing.assert_allclose((draws.mean(axis=0) - prior[:, 0]) / prior[:, 1], 0, atol=0.15)
    np.testing.assert_allclose(draws.std(axis=0) / prior[:, 1], 1, atol=0.12)
    assert np.mean(chains.effects != 0) == pytest.approx(1 / 7, abs=0.05)


@pytest.mark.parametrize("link", ["logistic", "step", "skewed"])
def test_intervals_cover_the_probabilities(link):
    shares = []
    for seed in range(3):
        data = make_low_rank(600, (8, 6), link=link, random_state=seed)
        X, y = data.X[:300], data.y[:300]
        model = LevelSetClassifier(random_state=0).fit(X, y)
        found = model.intervals(X, y, X_new=data.X[300:])
        shares.append(covered(found, "prediction", data.p[300:]))
        np.testing.assert_allclose(found.prediction, model.predict_proba(data.X[300:])[:, 1])
        np.testing.assert_allclose(found.coef, model.coef_)
        assert (
            covered(found, "prediction", found.prediction)
            == covered(found, "coef", found.coef)
            == 1
        )
        assert width(found, "prediction") < 0.6 and found.r_hat <= 1.1
        assert link != "logistic" or covered(found, "coef", 3 * data.B) > 0.85
    assert np.mean(shares) > 0.85  # one data set shares its link, so three vary widely


def test_with_many_samples_they_are_those_of_logistic_regression():
    rng = np.random.default_rng(0)
    X, age = rng.normal(size=(1500, 2, 1)) * [[1], [100]], rng.normal(60, 10, 1500)
    X[:, 0, 0] += age / 10
    y = rng.logistic(size=1500) < 0.5 * X[:, 0, 0] - 0.008 * X[:, 1, 0] + 0.05 * age - 6
    model = LevelSetClassifier(random_state=0).fit(X, y, covariates=age)
    found = model.intervals(X, y, covariates=age, level=0.9)
    design = sm.add_constant(np.column_stack([X[:, :, 0], age]))
    expected = sm.Logit(y, design).fit(disp=0).conf_int(0.1)[1:]
    ends = [
        np.append(found.coef_low, found.covariate_low),
        np.append(found.coef_high, found.covariate_high),
    ]
    assert (abs(np.transpose(ends) - expected) < 0.2 * np.ptp(expected, axis=1)[:, None]).all()


def test_shuffled_labels_exclude_zero_nowhere():
    rng = np.random.default_rng(0)
    X, y = np.triu(rng.normal(size=(100, 15, 15)), 1), rng.random(100) < 0.5
    X += X.swapaxes(1, 2)
    found = LevelSetClassifier(random_state=0).fit(X, y).intervals(X, y)
    assert covered(found, "coef", 0) == 1
    np.testing.assert_allclose(found.coef_low, found.coef_low.T, atol=1e-6)


def test_scattered_entries_get_intervals_of_their_own():
    rng, B = np.random.default_rng(0), 1.5 * np.eye(20, 25) * (np.arange(25) < 3)
    X = rng.normal(size=(300, 20, 25))
    y = rng.logistic(size=300) < np.tensordot(X, B)
    found = LevelSetClassifier(random_state=0).fit(X, y).intervals(X, y)
    np.testing.assert_array_equal(found.coef_low > 0, B > 0)


def test_groups_and_weights_count_for_what_they_are_worth(data):
    def width_of(rows, noise=0.0, **given):
        X = data.X[rows] + noise * np.random.default_rng(0).normal(size=data.X[rows].shape)
        model = MatrixClassifier(rank=1, lam=0.01, loss="logistic", random_state=0)
        return width(
            model.fit(X, data.y[rows], **given).intervals(X, data.y[rows], **given), "coef"
        )

    once, repeated = np.arange(150), np.arange(150).repeat(5)
    plain = width_of(once)
    assert width_of(repeated, 0.05, groups=repeated) == pytest.approx(plain, rel=0.25)
    assert width_of(once, sample_weight=np.full(150, 50.0)) == pytest.approx(plain, rel=0.1)
    assert width_of(once, sample_weight=np.where(once < 40, 1, 1e-3)) > 1.2 * plain


# Several shapes of the link fit a precise exponential, and the chains are slow to agree on one.
SLOW_TO_MIX = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("link", [np.tanh, pytest.param(np.exp, marks=SLOW_TO_MIX), np.positive])
def test_the_regressor_covers_its_mean(link):
    data = make_low_rank(600, (6, 5), 1, random_state=0)
    mean = 100 + 10 * link(data.score)
    y = mean + np.random.default_rng(0).normal(0, 3, 600)
    model = LevelSetRegressor(random_state=0).fit(data.X[:350], y[:350])
    found = model.intervals(data.X[:350], y[:350], X_new=data.X[350:])
    assert covered(found, "prediction", mean[350:]) > 0.85 and width(found, "prediction") < 6


def test_three_classes_under_their_names():
    rng = np.random.default_rng(0)
    X, z = rng.normal(size=(400, 3, 2)), pd.DataFrame({"age": rng.normal(size=400)})
    scores = np.column_stack([2 * X[:, 0, 0], z.age, -z.age])
    y = np.array(list("abc"))[(scores + rng.gumbel(size=(400, 3))).argmax(axis=1)]
    found = LevelSetClassifier(random_state=0).fit(X, y, covariates=z).intervals(X, y, covariates=z)
    assert covered(found, "prediction", softmax(scores, axis=1)) > 0.88
    table = found.to_frame("covariate").set_index("class")
    assert table.low["b"] > 0.5 and table.high["c"] < -0.5 and table.low["a"] < 0 < table.high["a"]
    assert len(found.to_frame()) == 1200 and len(found.to_frame("coef")) == 18


def test_a_hinge_classifier_gets_intervals_on_its_own_scale(data):
    model = MatrixClassifier(**FIXED, random_state=0).fit(data.X, data.y)
    found = model.intervals(data.X, data.y)
    middle = (found.prediction_low + found.prediction_high) / 2
    assert np.polyfit(model.decision_function(data.X), middle, 1)[0] == pytest.approx(1, abs=0.15)
    assert expit(found.prediction_low).max() > 0.5


def test_models_without_one_linear_score_are_refused():
    data = make_turning(200, (3, 3), random_state=0)
    for options in ({"kernel": "rbf"}, {"directions": "turning"}):
        model = LevelSetClassifier(rank=1, lam=0.01, loss="logistic", **options).fit(data.X, data.y)
        with pytest.raises(ValueError, match="one linear score"):
            model.intervals(data.X, data.y)


def test_effects_that_vary_between_subjects_are_not_taken_for_the_population_s():
    shares, groups = [], np.arange(500) // 50
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(500, 2, 2))
        y = (X * rng.normal(size=(10, 2, 2))[groups]).sum(axis=(1, 2)) + rng.normal(size=500)
        model = LevelSetRegressor(random_state=0).fit(X, y, groups=groups)
        shares.append(covered(model.intervals(X, y, groups=groups), "coef", 0))
    assert np.mean(shares) >= 0.9


def test_a_random_intercept_widens_only_what_varies_between_groups():
    rng, groups = np.random.default_rng(2), np.arange(200) // 20
    X, z = rng.normal(size=(200, 4, 4)), rng.normal(size=10)[groups]
    y = X[:, 0, 0] - 0.7 * X[:, 0, 1] + rng.normal(size=10)[groups] + rng.normal(0, 0.5, 200)
    given = {"groups": groups, "covariates": z}
    found = LevelSetRegressor(random_state=0).fit(X, y, **given).intervals(X, y, **given)
    assert found.coef_low[0, 0] > 0 > found.coef_high[0, 1]
    assert width(found, "covariate") > 2 * (found.coef_high - found.coef_low)[0, 0]

import numpy as np
import pytest
from reference import PUBLISHED, objective, optimum
from scipy.special import expit

from smmk import LevelSetClassifier, LevelSetRegressor
from smmk.datasets import make_low_rank
from smmk.link.fitting import fit_links
from smmk.link.ladder import Ladder


def margins(model, X):
    return np.tensordot(X, model.coef_, ([1, 2], [-2, -1])).reshape(len(X), -1) + model.intercept_


def test_each_level_solves_its_weighted_problem(data):
    model = LevelSetClassifier(**PUBLISHED | {"rank": 4}).fit(data.X, data.y)
    np.testing.assert_allclose(model.levels_, np.arange(1, 8) / 8)
    for level, B, scores in zip(model.levels_, model.coef_, margins(model, data.X).T, strict=True):
        weights = np.where(data.y, 1 - level, level)
        best = optimum(data.X, data.y, 0.02, "hinge", weights)
        assert objective(scores, data.y, B, 0.02, "hinge", weights) == pytest.approx(best, rel=3e-4)


def test_published_probability_counts_positive_signs(data):
    model = LevelSetClassifier(**PUBLISHED).fit(data.X, data.y)
    expected = (0.5 + (margins(model, data.X) > 0).sum(axis=1)) / 8
    np.testing.assert_allclose(model.predict_proba(data.X)[:, 1], expected)
    assert abs(expected - data.p).mean() < 0.13


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("count", [0.625, 0.125, 0.875]),
        ("wang_shen_liu", [0.625, 0.125, 0.875]),
        ("interpolate", [0.5625, 0.25 / (0.25 + 0.75 * np.e), 1 - 0.25 / (0.25 + 0.75 * np.e)]),
    ],
)
def test_rules_by_hand(rule, expected):
    ladder = Ladder(np.array([0.25, 0.5, 0.75]), None, np.zeros(3), rule, floor=0.0)
    np.testing.assert_allclose(
        ladder.predict(np.array([[2.0, 1, -3], [-1, -2, -3], [3, 2, 1]])), expected
    )


def test_rules_differ_where_levels_cross():
    signs, levels = np.array([[1.0, -1, -1, 1]]), np.arange(1, 5) / 5
    assert Ladder(levels, None, np.zeros(4), "count", 0).predict(signs) == pytest.approx(0.5)
    assert Ladder(levels, None, np.zeros(4), "wang_shen_liu", 0).predict(signs) == pytest.approx(
        0.6
    )


@pytest.mark.parametrize("rule", ["count", "wang_shen_liu", "interpolate"])
@pytest.mark.parametrize("directions", ["separate", "shared", "turning"])
@pytest.mark.parametrize("H", [2, 5, 8])
def test_all_outputs_agree(data, rule, directions, H):
    options = {"rule": rule, "directions": directions, "H": H, "cv": 3}
    model = LevelSetClassifier(**PUBLISHED | options, random_state=0).fit(data.X, data.y)
    p = model.predict_proba(data.X)
    assert (model.predict(data.X) == p.argmax(axis=1)).all()
    np.testing.assert_allclose(expit(model.decision_function(data.X)), p[:, 1])
    np.testing.assert_allclose(model.level_margins(data.X), margins(model, data.X), atol=1e-8)
    if rule != "wang_shen_liu":
        assert (np.floor(p[:, 1] * H) == (margins(model, data.X) > 0).sum(axis=1)).all()


@pytest.mark.parametrize(
    "truth",
    [lambda s: expit(2 * s - 1), lambda s: 0.2 + 0.6 * expit(8 * s), lambda s: expit(s - 5)],
)
def test_link_is_recovered(truth):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=20_000)
    (link,) = fit_links([(scores, (rng.random(20_000) < truth(scores)) * 1.0, np.ones(20_000))])
    assert (np.diff(link.logits) > 0).all()
    assert abs(expit(np.interp(scores, link.knots, link.logits)) / truth(scores) - 1).mean() < 0.12


def test_regressor_on_zeros_and_ones_is_the_classifier(data):
    expected = LevelSetClassifier(**PUBLISHED).fit(data.X, data.y).predict_proba(data.X)[:, 1]
    np.testing.assert_allclose(
        LevelSetRegressor(**PUBLISHED).fit(data.X, data.y).predict(data.X), expected
    )


def test_regressor_levels_solve_their_weighted_problems(data):
    y = 10 + 3 * data.score
    model = LevelSetRegressor(**PUBLISHED | {"rank": 4, "H": 4}).fit(data.X, y)
    best = [optimum(data.X, (y > t) * 1, 0.02, "hinge", abs(y - t)) for t in model.levels_]
    np.testing.assert_allclose(model.objective_, best, rtol=3e-4)


@pytest.mark.parametrize(
    "shape", [np.tanh, np.exp, lambda z: 1e6 + 1e-3 * z], ids=["tanh", "skewed", "units"]
)
def test_regressor_learns_the_mean_despite_an_outlier(shape):
    data = make_low_rank(1400, (8, 6), 1, random_state=0)
    mean = shape(data.score)
    y = (mean + np.random.default_rng(0).normal(0, 0.1 * mean.std(), 1400))[:400]
    y[0] += 1e4 * mean.std()
    with pytest.warns(UserWarning, match="in sample 0"):
        predicted = LevelSetRegressor(random_state=0).fit(data.X[:400], y).predict(data.X[400:])
    assert abs(predicted - mean[400:]).mean() < 0.12 * mean.std()


LONG_TAILS = {
    "spikes": lambda z, rng: (mean := 50.0 * (z > 1.5), mean + rng.normal(size=len(z))),
    "counts": lambda z, rng: (mean := np.exp(1.5 * z - 1), rng.poisson(mean)),
    "costs": lambda z, rng: (
        1000 * expit(z - 2),
        rng.binomial(1, expit(z - 2)) * rng.exponential(1000, len(z)),
    ),
    "losses": lambda z, rng: (-np.exp(z + 0.5), -rng.lognormal(z)),
}


@pytest.mark.parametrize("kind", LONG_TAILS)
def test_regressor_keeps_long_tails(kind):
    data = make_low_rank(4000, (5, 4), 1, random_state=0)
    mean, y = LONG_TAILS[kind](data.score, np.random.default_rng(1))
    predicted = LevelSetRegressor(random_state=0).fit(data.X[:1000], y[:1000]).predict(data.X)
    assert predicted[:1000].mean() == pytest.approx(y[:1000].mean(), rel=0.01)
    assert abs(predicted - mean)[1000:].mean() < 0.5 * abs(mean - mean.mean()).mean()

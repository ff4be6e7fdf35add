"""Sparse panels: the pooled kernel, its curves, and the pattern of holes."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

import smmk
from smmk import LevelSetClassifier, MatrixKernel, plots
from smmk.kernels.panel import Panel

N = 800


@pytest.fixture(scope="module")
def records():
    """The risk is U-shaped in the first marker, and rises with the second."""
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(2 * N, 4))
    X = levels[:, :, None] + rng.normal(0, 0.3, (2 * N, 4, 24))
    X[rng.random(X.shape) < 0.8] = np.nan
    p = expit(1.5 * np.abs(levels[:, 0]) + levels[:, 1] - 2)
    return X, p, 1 * (rng.random(2 * N) < p)


@pytest.fixture(scope="module")
def model(records):
    X, _, y = records
    return LevelSetClassifier(kernel="panel", random_state=0, n_jobs=1).fit(X[:N], y[:N])


def test_the_vector_holds_the_plain_and_the_fading_mean_of_the_ranks(records):
    X = records[0][:200, :1]
    ranks = rankdata(X, nan_policy="omit").reshape(200, 24) / np.count_nonzero(X == X)
    found = Panel.learn(X, "columns", 1, 4.0, False)(X)[:, 0]
    for column, weights in enumerate([np.ones(24), np.exp(np.arange(24) / 4)]):
        means = np.ma.average(np.ma.masked_invalid(ranks), 1, weights)
        assert np.abs(found[:, column] - means).max() < 0.01


def test_it_finds_the_curves_that_a_linear_model_cannot(records, model):
    X, p, y = records
    linear = LevelSetClassifier(random_state=0, n_jobs=1).fit(X[:N], y[:N])
    ours, other = (np.abs(m.predict_proba(X[N:])[:, 1] - p[N:]).mean() for m in (model, linear))
    assert ours < 0.7 * other
    curves = dict(list(model.row_curves().groupby("row")))
    bent, rising, flat = curves["0"], curves["1"], curves["3"]
    assert np.corrcoef(bent.effect, bent.value.abs())[0, 1] > 0.85
    assert np.corrcoef(rising.effect, rising.value)[0, 1] > 0.9
    assert np.ptp(flat.effect) < 0.4 * np.ptp(rising.effect)


def test_the_plot_has_the_leading_curves(model):
    axes = plots.plot_curves(model, top=2)
    assert {ax.get_xlabel() for ax in axes} == {"0", "1"}
    curve = model.row_curves().set_index("row").loc[axes[0].get_xlabel()]
    assert np.array_equal(axes[0].lines[0].get_xydata(), curve)


def test_other_models_have_no_curves(data):
    with pytest.raises(ValueError, match="kernel='panel'"):
        smmk.MatrixClassifier(rank=1, lam=0.1, loss="hinge").fit(data.X, data.y).row_curves()
    with pytest.raises(ValueError, match="no other side"):
        MatrixKernel("rbf", panel="linear")


@pytest.mark.parametrize("kernel", ["linear", "panel"])
def test_the_pattern_of_holes_counts_only_if_asked(kernel):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2 * N, 3, 12)), rng.integers(2, size=2 * N)
    X[rng.random(X.shape) < 0.3] = np.nan
    X[:, 1][rng.random((2 * N, 12)) < 0.5 * y[:, None]] = np.nan

    def auc(missing):
        model = LevelSetClassifier(kernel=kernel, missing=missing, random_state=0, n_jobs=1)
        return roc_auc_score(y[N:], model.fit(X[:N], y[:N]).predict_proba(X[N:])[:, 1])

    assert auc("fill") < 0.6 and auc("informative") > 0.92


@pytest.mark.parametrize("kernel", ["linear", "rbf", "panel"])
def test_with_holes_the_mean_risk_stays_at_the_base_rate(kernel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4, 3))
    y = rng.random(3000) < expit(1.5 * X[:, 0].sum(axis=1) - 4)
    model = LevelSetClassifier(kernel=kernel, random_state=0, n_jobs=1).fit(X[:600], y[:600])
    whole = model.predict_proba(X)[:, 1].mean()
    for share in (0.3, 0.7):
        holed = np.where(rng.random(X.shape) < share, np.nan, X)
        assert model.predict_proba(holed)[:, 1].mean() == pytest.approx(whole, rel=0.2)


def test_holes_that_say_nothing_change_no_result(records):
    X, y = records[0][:200], records[2][:200]
    plain, informed = (
        LevelSetClassifier(missing=missing, random_state=0, n_jobs=1).fit(X, y)
        for missing in ("fill", "informative")
    )
    assert np.array_equal(plain.predict_proba(X), informed.predict_proba(X))


def test_a_matrix_that_is_not_trusted_has_no_pattern_either():
    rng = np.random.default_rng(0)
    X, y = rng.normal(10, 1, (400, 4, 12)), rng.integers(2, size=400)
    X[rng.random(X.shape) < 0.3 + 0.2 * y[:, None, None]] = np.nan
    model = LevelSetClassifier(missing="informative", random_state=0, n_jobs=1).fit(X, y)
    with pytest.warns(UserWarning, match="all its values are 0"):
        found = model.predict_proba(np.zeros((1, 4, 12)))[0, 1]
    assert model.covariate_names_ == ["holes"] and found == pytest.approx(y.mean(), abs=0.01)

"""Skew, typing errors and fill codes, in fitting and in predicting."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import r2_score

import smmk
from smmk import LevelSetClassifier, LevelSetRegressor
from smmk.prepare.bounds import Bounds
from smmk.prepare.scales import Logarithms, NormalScores
from smmk.prepare.variables import Variables

N = 400


def fit(X, y, covariates=None, **options):
    model = LevelSetClassifier(random_state=0, n_jobs=1, **options)
    return model.fit(X, y, covariates=covariates)


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return function(*arguments, **options)


@pytest.fixture(scope="module")
def study():
    """Normal entries, laboratory values made of them, the true probabilities and the labels."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(N + 1000, 5, 4)) + rng.normal(size=(N + 1000, 5, 1))
    p = expit(1.2 * Z[:, 0, 3] - 0.8 * Z[:, 1, 3])
    X = Z * np.array([0.05, 3, 20, 4, 50])[:, None] + np.array([7.4, 20, 140, 25, 300])[:, None]
    return Z, X, p, 1 * (rng.random(len(p)) < p)[:N]


@pytest.fixture(scope="module")
def clean(study):
    return fit(study[1][:N], study[3])


def error(model, X, p):
    return np.abs(quietly(model.predict_proba, X[N:])[:, 1] - p[N:]).mean()


# Scales


def test_clean_data_keep_their_units_and_raise_no_warning(study, clean):
    with warnings.catch_warnings(action="error"):
        clean.predict_proba(study[1][N:])
    assert np.array_equal(clean.model_matrices(study[1][:N]), study[1][:N])
    assert "scale" not in clean.coef_table()


@pytest.mark.parametrize("skew", [np.exp, lambda Z: Z**3])
def test_skewed_rows_do_about_as_well_as_normal_ones(study, skew):
    Z, _, p, y = study
    rescaled, as_given = (fit(skew(Z[:N]), y, rescale=value) for value in ("auto", None))
    assert error(rescaled, skew(Z), p) < 1.25 * error(fit(Z[:N], y), Z, p)
    assert error(as_given, skew(Z), p) > 1.3 * error(rescaled, skew(Z), p)
    assert np.array_equal(as_given.model_matrices(skew(Z[:5])), skew(Z[:5]))


def test_the_score_is_linear_in_the_model_matrices_and_the_tables_give_the_units(study):
    Z, _, _, y = study
    X = np.concatenate([np.exp(Z[:N, :2]), Z[:N, 2:]], axis=1)
    model = fit(X, y)
    seen = model.model_matrices(X)
    assert np.allclose(seen, Z[:N])
    margins = model.level_margins(X)[:, 0] - np.tensordot(seen, model.coef_)
    assert np.ptp(margins) < 1e-6
    assert list(model.coef_table().groupby("row").scale.first()) == 2 * ["log(x)"] + 3 * [
        "as given"
    ]
    assert "logarithms of 2 of 5 rows" in model.summary().as_text()


def test_a_fixed_fit_uses_x_as_given(study):
    X = np.exp(study[0][:N])
    X[3, 0, 0] = 1e9
    model = smmk.MatrixClassifier(rank=1, lam=0.1, loss="squared").fit(X[4:], study[3][4:])
    assert np.array_equal(model.model_matrices(X), X)


@given(st.integers(0, 2**32 - 1), st.sampled_from([Logarithms, NormalScores]), st.integers(0, 2))
def test_every_map_is_monotone_and_finite(seed, kind, form):
    rng = np.random.default_rng(seed)
    X = [np.exp, lambda Z: np.floor(np.exp(Z)), np.sinh][form](2 * rng.normal(size=(50, 1, 3)))
    scale = kind.of(X, Variables("rows"), np.array([0]))
    mapped = scale.apply(np.sort(np.append(X, [-1e6, 0, 1e9])).reshape(-1, 1, 3)).ravel()
    assert np.isfinite(mapped).all() and (np.diff(mapped) >= 0).all()


def test_a_skewed_covariate_enters_as_its_logarithm(study):
    Z, _, p, y = study
    dose = pd.DataFrame({"dose": np.exp(2 * logit(p[:N]))})
    table = fit(Z[:N, 2:], y, dose).coef_table().set_index("term").loc["dose"]
    assert table.scale == "log(x)" and table.estimate == pytest.approx(0.5, abs=0.1)


# Bounds


@pytest.mark.parametrize("fault", ["typed", "coded"])
def test_wild_cells_are_listed_and_change_little(study, clean, fault):
    _, X, p, y = study
    wrong = np.random.default_rng(1).random(X.shape) < (0.005 if fault == "typed" else 0.02)
    dirty = np.where(wrong, 100 * X if fault == "typed" else -999, X)
    with pytest.warns(UserWarning, match=rf"{wrong[:N].sum()} value\(s\) .* in sample \d+, row \d"):
        model = fit(dirty[:N], y)
    listed = model.bounded_cells(dirty[:N])
    assert np.array_equal(listed[["sample", "row", "column"]], np.argwhere(wrong[:N]))
    assert error(model, dirty, p) < error(clean, X, p) + 0.01
    assert np.abs(model.row_importances_ - clean.row_importances_).max() < 0.03


@pytest.mark.parametrize("law", ["lognormal", "exponential", "poisson", "t3"])
def test_a_real_long_tail_is_not_called_an_error(law):
    rng = np.random.default_rng(0)
    draw = (lambda size: rng.standard_t(3, size)) if law == "t3" else getattr(rng, law)
    X = draw(size=(300, 8, 10)).astype(float)
    assert Bounds.learn(X, False).wild(X).mean() < 1e-4


@pytest.mark.parametrize("value", [-1e6, 735, 8.2])
def test_one_new_wild_cell_moves_the_risk_no_more_than_a_usual_extreme(study, clean, value):
    X = study[1]
    ends = X[:N, 0].min(), X[:N, 0].max()
    new = np.repeat(X[N : N + 1], 3, axis=0)
    new[:, 0, 3] = ends[0] - np.ptp(ends) / 4, value, ends[1] + np.ptp(ends) / 4
    low, found, high = quietly(clean.predict_proba, new)[:, 1]
    assert low <= found <= high


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda X: 1000 * X, "units"),
        (np.zeros_like, "are 0"),
        (lambda X: np.roll(X, 2, 1), "order"),
    ],
)
def test_a_sample_unlike_all_others_gets_the_base_rate_and_a_cause(study, clean, spoil, cause):
    usual = study[1][N : N + 20]
    with pytest.warns(UserWarning, match=f"3 of 23 samples.*{cause}"):
        found = clean.predict_proba(np.concatenate([usual, spoil(usual[:3])]))[:, 1]
    assert np.allclose(found[20:], study[3].mean(), atol=0.01)
    assert np.allclose(found[:20], clean.predict_proba(usual)[:, 1])


def test_a_missing_covariate_is_filled_and_flagged(study):
    Z, _, _, y = study
    people = pd.DataFrame({"age": 50 + Z[:N, 4, 0], "site": np.tile(["a", "b"], N // 2)})
    people.loc[np.flatnonzero(y)[:60], "age"], people.loc[:9, "site"] = np.nan, None
    model = fit(Z[:N, 2:4], y, people)
    assert model.covariate_names_ == ["age", "site[b]", "age[missing]", "site[missing]"]
    assert model.predict_proba(Z[:N, 2:4], people)[people.age.isna(), 1].min() > 0.85


@pytest.mark.parametrize("coded_in_fit", [True, False])
def test_a_common_code_gives_what_nan_would(study, coded_in_fit):
    _, X, _, y = study
    X = X * np.array([1, 1, 1, 1, 30])[:, None]  # the last row's range dwarfs the code
    X = X if coded_in_fit else X[:, :4]
    holes = np.random.default_rng(0).random(X.shape) < 0.4
    holed, coded = (np.where(holes, value, X) for value in (np.nan, -999))
    expected = fit(holed[:N], y).predict_proba(holed[N:])
    model = quietly(fit, (coded if coded_in_fit else holed)[:N], y)
    assert np.allclose(quietly(model.predict_proba, coded[N:]), expected, atol=0.01)


def test_no_prediction_depends_on_its_batch():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30, 12)).cumsum(axis=1).cumsum(axis=2)
    y = X[:, 3, 3] > 0
    X[rng.random(X.shape) < 0.7] = np.nan
    model = fit(X, y, rank=1, loss="logistic")
    alone = np.concatenate([model.predict_proba(X[[k]]) for k in range(40)])
    assert np.allclose(alone, model.predict_proba(X)[:40], rtol=0, atol=1e-9)


def test_one_row_in_other_units_is_named():
    rng = np.random.default_rng(0)
    X = np.exp(rng.normal(size=(300, 12, 4)))
    model = fit(X, X[:, 0, 0] > 1)
    X[:, 5] = 150
    with pytest.warns(UserWarning, match="row 5"):
        model.predict_proba(X[:20])


def test_a_code_in_a_small_study_is_found():
    for seed in range(20):
        ages = np.append(999, np.random.default_rng(seed).normal(50, 10, 59)).reshape(-1, 1, 1)
        assert np.flatnonzero(Bounds.of_covariates(ages).wild(ages)).tolist() == [0]


def test_a_rare_dose_and_its_large_effect_are_real():
    rng = np.random.default_rng(0)
    X, dose = rng.normal(size=(400, 4, 3)), rng.choice([0.0, 5, 10], 400)
    dose[:15] = 100
    y = X[:, 0, 0] + 40 * (dose == 100) + rng.normal(size=400)
    covariates = np.column_stack([dose, dose**2])
    with warnings.catch_warnings(action="error"):
        model = LevelSetRegressor(random_state=0, n_jobs=1).fit(X, y, covariates=covariates)
    assert model.predict(X, covariates)[:15].mean() == pytest.approx(40, abs=2)


# Wild responses


def test_a_fill_code_in_y_is_refused(study):
    y = np.append([-999] * 3, 50 + study[0][3:N, 0, 0])
    with pytest.raises(ValueError, match="y is -999 in 3 samples"):
        LevelSetRegressor().fit(study[0][:N], y)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("factor", [10, 1e4])
def test_one_mistyped_response_leaves_the_shape(seed, factor):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(800, 5, 4))
    y = 50 + 10 * X[:, 0, 0] + rng.normal(0, 3, 800)
    y[7] *= factor
    with pytest.warns(UserWarning, match="in sample 7,") as caught:
        model = LevelSetRegressor(random_state=0, n_jobs=1).fit(X[:300], y[:300])
    assert len(caught) == 1 and r2_score(y[300:], model.predict(X[300:])) > 0.8


def test_rare_large_costs_keep_their_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4, 3))
    y = 10 + X[:, 0, 0] + rng.normal(size=1000) + 500 * (rng.random(1000) < 0.02)
    model = quietly(LevelSetRegressor(random_state=0, n_jobs=1).fit, X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.01)
    assert np.corrcoef(model.predict(X), X[:, 0, 0])[0, 1] > 0.9

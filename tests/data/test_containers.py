"""Labelled containers, flat tables and pipelines."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from reference import PUBLISHED
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.inspection import permutation_importance
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import smmk
from smmk import LevelSetClassifier, MatrixClassifier, MatrixScaler, plots

FIXED = {"rank": 2, "lam": 0.02, "loss": "logistic", "tol": 1e-10}
rng = np.random.default_rng(0)
IDS, MARKERS, WEEKS = [f"p{k}" for k in range(60)], ["alb", "bili", "chol"], [1, 2, 10, 12]
VALUES = rng.normal(size=(60, 3, 4))
Y = pd.Series(VALUES[:, 1, 2] + 0.3 * rng.normal(size=60) > 0, IDS)
CUBE = xr.DataArray(VALUES, {"id": IDS, "marker": MARKERS, "week": WEEKS})
LONG = CUBE.to_series()
REFERENCE = MatrixClassifier(**FIXED).fit(VALUES, Y.to_numpy())


def forms(cube):
    long = cube.to_series()
    return {
        "xarray": cube,
        "long": long,
        "wide": long.rename("x").reset_index().pivot(index="id", columns=["marker", "week"]),
        "dict": {name: cube.sel(id=name).to_pandas() for name in cube.id.to_numpy().tolist()},
    }


FORMS = list(forms(CUBE))


def scores_by_name(model, X):
    names = smmk.data.containers.gathered(X).labels[0]
    return pd.Series(model.decision_function(X), names)[IDS]


@pytest.mark.parametrize("new", FORMS)
@pytest.mark.parametrize("given", FORMS)
def test_containers_are_matched_by_name(given, new):
    model = MatrixClassifier(**FIXED).fit(forms(CUBE)[given], Y[::-1])
    np.testing.assert_allclose(model.coef_, REFERENCE.coef_, atol=1e-3)
    assert model.coef_table().nlargest(1, "estimate").term.item() == "bili : 10"
    shuffled = forms(CUBE[::-1, [2, 0, 1], ::-1])[new]
    np.testing.assert_allclose(scores_by_name(model, shuffled), model.decision_function(VALUES))
    assert model.score(shuffled, Y) == model.score(VALUES, Y.to_numpy())


def test_dimensions_are_matched_by_name():
    cube = CUBE[:, :, :3].drop_vars(["marker", "week"])
    model = MatrixClassifier(**FIXED).fit(cube, Y)
    expected = model.decision_function(cube)
    np.testing.assert_allclose(
        model.decision_function(cube.transpose("week", "id", "marker")), expected
    )
    np.testing.assert_allclose(model.decision_function(cube[4].T), expected[[4]])


@pytest.mark.parametrize("given", FORMS)
def test_the_other_arguments_follow_the_names_of_the_samples(given):
    people = pd.DataFrame({"age": rng.normal(size=61)}, [*IDS, "left the study"])
    weights = pd.Series(rng.uniform(1, 2, 60), IDS)
    expected = MatrixClassifier(**FIXED).fit(VALUES, Y, weights, covariates=people[:60])
    X, data = forms(CUBE)[given], {"sample_weight": weights.to_dict(), "covariates": people[::-1]}
    model = MatrixClassifier(**FIXED).fit(X, Y.to_xarray()[::-1], **data)
    np.testing.assert_allclose(model.covariate_coef_, expected.covariate_coef_, atol=1e-3)
    frame = model.cross_validate(X, Y, **data).predictions
    np.testing.assert_array_equal(frame.observed, Y[frame["sample"]])
    with pytest.raises(ValueError, match="y has nothing for the sample 'p0'"):
        model.fit(X, Y[1:])


def test_the_order_of_a_long_table_does_not_matter():
    shuffled = LONG.rename(lambda week: f"week {week}", level="week").sample(frac=1, random_state=0)
    model = MatrixClassifier(**FIXED).fit(shuffled, Y)
    np.testing.assert_allclose(model.coef_, REFERENCE.coef_, atol=1e-3)
    with pytest.raises(ValueError, match="not sorted"):
        model.fit(shuffled, Y.to_numpy())


@pytest.mark.parametrize("given", ["long", "dict"])
def test_what_a_sample_lacks_is_missing(given):
    holed = VALUES.copy()
    holed[::3, :, 3] = holed[1::7, 0] = np.nan
    X = forms(CUBE.copy(data=holed))[given]
    X = (
        X.dropna()
        if given == "long"
        else {k: f.dropna(how="all").dropna(axis=1) for k, f in X.items()}
    )
    expected = MatrixClassifier(**FIXED).fit(holed, Y.to_numpy())
    model = MatrixClassifier(**FIXED).fit(X, Y)
    np.testing.assert_allclose(scores_by_name(model, X), expected.decision_function(holed))
    early = CUBE[:1, :, :3]
    np.testing.assert_allclose(
        model.decision_function(early), expected.decision_function(holed[:1])
    )


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.concat([LONG, LONG[5:6]]), r"more than one value for \('p0', 'bili', 2\)"),
        (LONG.rename("x").reset_index(), "set_index"),
        (LONG.unstack("marker"), r"stack\(\)"),
        (LONG.droplevel("week"), "needs three"),
        (
            {
                k: pd.DataFrame(x, columns=np.arange(4) + 4 * n)
                for n, (k, x) in enumerate(zip(IDS, VALUES, strict=True))
            },
            "common labels",
        ),
    ],
)
def test_a_table_that_is_no_sample_of_matrices_says_what_to_do(X, message):
    with pytest.raises(ValueError, match=message):
        MatrixClassifier(**FIXED).fit(X, Y)


def test_a_label_that_the_fit_never_had_is_refused():
    model = MatrixClassifier(**FIXED).fit(CUBE, Y)
    with pytest.raises(ValueError, match="no 'ast'"):
        model.predict(CUBE[:, :2].assign_coords(marker=["alb", "ast"]))


@pytest.mark.parametrize("given", FORMS)
def test_the_scaler_keeps_the_names(given):
    model = make_pipeline(MatrixScaler("row"), MatrixClassifier(**FIXED))
    model.fit(forms(CUBE)[given], Y[::-1])
    assert model[-1].coef_table().nlargest(1, "estimate").term.item() == "bili : 10"


TABLE = pd.DataFrame(VALUES.reshape(60, -1), IDS, [f"{m}_{w}" for m in MARKERS for w in WEEKS])


def test_a_flat_table_is_read_row_by_row(tmp_path):
    MatrixClassifier(**FIXED, shape=(3, 4)).fit(TABLE, Y).save(tmp_path / "model")
    model = smmk.load(tmp_path / "model")
    np.testing.assert_allclose(model.coef_, REFERENCE.coef_)
    for X in (TABLE.iloc[:, ::-1], TABLE.to_numpy(), VALUES):
        np.testing.assert_allclose(model.decision_function(X), REFERENCE.decision_function(VALUES))
    assert model.n_features_in_ == 12
    assert model.coef_table().nlargest(1, "estimate").term.item() == "bili_10"
    with pytest.raises(ValueError, match="needs 15 features"):
        MatrixClassifier(shape=(3, 5)).fit(TABLE, Y)


def test_with_a_shape_the_rest_of_scikit_learn_works():
    model = LevelSetClassifier(**PUBLISHED, shape=(3, 4))
    found = permutation_importance(model.fit(TABLE, Y), TABLE, Y, random_state=0)
    assert TABLE.columns[found.importances_mean.argmax()] == "bili_10"
    assert BaggingClassifier(model, 3, random_state=0).fit(TABLE, Y).score(TABLE, Y) > 0.8
    columns = make_column_transformer((StandardScaler(), list(TABLE)))
    pipeline, X = make_pipeline(columns, model), TABLE.assign(note="text")
    assert smmk.cross_validate(pipeline, X, Y).scores.estimate["AUC"] > 0.8


def test_every_step_is_fitted_again_in_each_fold():
    X, y, folds = rng.normal(size=(60, 2000)), np.arange(60) % 2, StratifiedKFold(5)
    model = make_pipeline(SelectKBest(k=12), LevelSetClassifier(**PUBLISHED, shape=(3, 4)))
    report = smmk.cross_validate(model, X, y, cv=folds)
    expected = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    np.testing.assert_allclose(report.predicted, expected)
    assert report.scores.estimate["AUC"] < 0.75 and not hasattr(model[0], "scores_")


@pytest.mark.parametrize("given", FORMS)
def test_the_function_and_the_method_agree(given):
    X, model = forms(CUBE)[given], LevelSetClassifier(**PUBLISHED, random_state=0)
    unfitted = smmk.cross_validate(model, X, Y[::-1])
    piped = smmk.cross_validate(make_pipeline("passthrough", model), X, Y[::-1])
    expected = model.fit(X, Y).cross_validate(X, Y)
    pd.testing.assert_frame_equal(unfitted.predictions, expected.predictions)
    pd.testing.assert_frame_equal(piped.predictions, expected.predictions)


def test_plots_take_a_pipeline():
    model = make_pipeline(MatrixScaler(), LevelSetClassifier(**PUBLISHED)).fit(CUBE, Y)
    assert [tick.get_text() for tick in plots.plot_coefficients(model).get_yticklabels()] == MARKERS
    drawn = plots.plot_link(model, CUBE, Y).lines[1].get_ydata()
    np.testing.assert_allclose(drawn, model.predict_proba(CUBE)[:, 1])
    assert plots.plot_reliability(model, CUBE, Y).lines and plots.plot_importance(model).patches
    plt.close("all")


def test_a_new_site_can_be_taken_for_an_average_one():
    sites = pd.DataFrame({"site": list("aaabbc") * 10})
    model = MatrixClassifier(**FIXED).fit(VALUES, Y.to_numpy(), covariates=sites)
    new = pd.DataFrame({"site": ["d"] * 60})
    with pytest.raises(ValueError, match="new_levels='average'"):
        model.predict(VALUES, new)
    same = np.repeat(VALUES[:1], 60, axis=0)
    found = model.set_params(new_levels="average").decision_function(same, new)
    np.testing.assert_allclose(found, model.decision_function(same, sites).mean())
    report = smmk.cross_validate(
        model, VALUES, Y.to_numpy(), covariates=sites, groups=sites.site, cv=LeaveOneGroupOut()
    )
    rest = (sites.site != "a").to_numpy()
    model.fit(VALUES[rest], Y.to_numpy()[rest], covariates=sites[rest])
    expected = model.decision_function(VALUES[~rest], sites[~rest])
    np.testing.assert_allclose(report.predicted[~rest], expected, atol=0.05)


def test_covariates_reach_a_pipeline_or_the_error_says_what_to_do():
    z, y = rng.normal(size=60), Y.to_numpy()
    model = make_pipeline(MatrixScaler(), LevelSetClassifier(**PUBLISHED))
    with config_context(enable_metadata_routing=True):
        assert model.fit(VALUES, y, covariates=z).predict_proba(VALUES, covariates=z).shape == (
            60,
            2,
        )
        with pytest.raises(ValueError, match=r"use smmk\.cross_validate"):
            cross_val_predict(model, VALUES, y, params={"covariates": z})


def test_an_unsorted_long_table_is_never_paired_by_position():
    X, model = LONG.sample(frac=1, random_state=0), MatrixClassifier(**FIXED)
    for call in (
        lambda: model.fit(X, Y.reset_index(drop=True)),
        lambda: make_pipeline(MatrixScaler(), model).fit(X, Y.to_numpy()),
        lambda: smmk.cross_validate(model, X, Y, cv=np.arange(60) // 30),
    ):
        with pytest.raises(ValueError, match="not sorted"):
            call()


def test_visits_that_count_from_zero_are_labels():
    frames, y = [pd.DataFrame(x, MARKERS) for x in VALUES], Y.to_numpy()
    model = MatrixClassifier(**FIXED).fit(frames, y)
    batch = [frames[0][[0, 1, 2]], frames[1][[0, 2, 3]], frames[2][[1]], frames[3][[]]]
    alone = np.concatenate([model.decision_function([frame]) for frame in batch])
    for count in (2, 3, 4):
        np.testing.assert_allclose(model.decision_function(batch[:count]), alone[:count])
    with pytest.raises(ValueError, match="had no '4'"):
        model.predict([frames[0].set_axis([1, 2, 3, 4], axis=1)])
    uneven = [frame.drop(columns=3 if k % 2 else 1) for k, frame in enumerate(frames)]
    assert model.fit(uneven, y).coef_.shape == (3, 4)
    ragged = [frames[0], *(frame[[0, 1, 2]] for frame in frames[1:])]
    assert smmk.cross_validate(make_pipeline(MatrixScaler(), model), ragged, y).scores.size


def test_a_full_grid_of_columns_keeps_its_order():
    columns = pd.MultiIndex.from_product(
        [["pre", "during", "post"], ["-200ms", "-100ms", "0", "5"]]
    )
    model = MatrixClassifier(**FIXED).fit(pd.DataFrame(VALUES.reshape(60, -1), IDS, columns), Y)
    np.testing.assert_allclose(model.coef_, REFERENCE.coef_)

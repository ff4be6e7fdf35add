"""Every estimator, by every container, by every argument, with the labels shuffled."""

from collections import namedtuple
from functools import cache

import mne
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from examples import SAVED
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import smmk

mne.set_log_level("ERROR")
rng = np.random.default_rng(0)
N, IDS, ROWS, TIMES = 36, [f"s{k}" for k in range(36)], list("cab"), np.arange(4) / 10
CUBE = xr.DataArray(rng.normal(size=(N, 3, 4)), {"epoch": IDS, "channel": ROWS, "time": TIMES})
PEOPLE = pd.DataFrame(rng.normal(size=(N, 2)), pd.Index(IDS, name="epoch"), ["age", "bmi"])
SCORE = CUBE.to_numpy()[:, 0, 1] + PEOPLE.age + 0.5 * rng.normal(size=N)
VECTORS = {
    "sample_weight": pd.Series(rng.uniform(1, 3, N), PEOPLE.index),
    "groups": pd.Series(np.arange(N) // 3, PEOPLE.index),
    "cv": pd.Series(np.arange(N) // 3 % 3, PEOPLE.index),
}


def arrow_backed(table):
    frame = table.to_frame("v") if table.ndim == 1 else table
    frame = frame.reset_index().convert_dtypes(dtype_backend="pyarrow")
    frame = frame.set_index(list(frame.columns[: table.index.nlevels]))
    return frame["v"] if table.ndim == 1 else frame.set_axis(table.columns, axis=1)


def epochs(cube):
    cube = cube.sel(epoch=IDS, time=TIMES)  # MNE has no labels for epochs, and times in order
    info = mne.create_info(cube.channel.to_numpy().tolist(), 10.0, "eeg")
    return mne.EpochsArray(cube.to_numpy(), info)


def by_name(cube, form):
    return {name: form(cube.sel(epoch=name)) for name in cube.epoch.to_numpy().tolist()}


def long_table(cube):
    return cube.to_series().rename_axis(["sample", "row", "column"]).reset_index(name="value")


MATRICES = {
    "xarray": lambda cube: cube,
    "single precision times": lambda cube: cube.assign_coords(time=cube.time.astype("float32")),
    "frames": lambda cube: by_name(cube, xr.DataArray.to_pandas),
    "arrow frames": lambda cube: by_name(cube, lambda own: arrow_backed(own.to_pandas())),
    "some turned": lambda cube: by_name(cube, lambda own: own.T if own.epoch == "s7" else own),
    "long": xr.DataArray.to_series,
    "arrow long": lambda cube: arrow_backed(cube.to_series()),
    "polars long": lambda cube: pl.from_pandas(long_table(cube)),
    "wide": lambda cube: cube.to_series().unstack(["channel", "time"]),
    "epochs": epochs,
}
VECTOR_FORMS = {
    "series": lambda own: own,
    "arrow series": arrow_backed,
    "dict": pd.Series.to_dict,
    "xarray": pd.Series.to_xarray,
    "frame": pd.Series.to_frame,
    "arrow table": lambda own: pa.Table.from_pandas(own.to_frame("v")),
    "polars with ids": lambda own: pl.from_pandas(own.reset_index(name="v")),
}
TABLES = {
    "frame": lambda table: table,
    "arrow frame": arrow_backed,
    "arrow table": pa.Table.from_pandas,
    "xarray": xr.DataArray,
    "turned xarray": lambda table: xr.DataArray(table).T,
    "dict of series": lambda table: {name: table[name].sort_values() for name in table},
    "dict of dicts": pd.DataFrame.to_dict,
    "dict of lines": lambda table: table.to_dict("index"),
    "polars with ids": lambda table: pl.from_pandas(table.reset_index()),
    "records with ids": lambda table: table.to_records(),
}
MAY_BE_REFUSED = {"polars with ids", "records with ids"}  # they have no index
TUNED = {"rank": 3, "lam": [0.01, 1], "loss": "logistic", "tol": 1e-11, "n_jobs": 1}
LADDER = TUNED | {"directions": "shared", "H": 20}
ESTIMATORS = {
    "single": smmk.MatrixClassifier(**TUNED, random_state=0),
    "ladder": smmk.LevelSetClassifier(**LADDER, random_state=0),
    "regressor": smmk.LevelSetRegressor(**LADDER, random_state=0),
}


def arguments(name):
    return VECTORS | {"y": SCORE if name == "regressor" else SCORE > 0, "covariates": PEOPLE}


def fitted(name, X, cv, **data):
    return clone(ESTIMATORS[name]).set_params(cv=cv).fit(X, **data)


def answers(model, X, y, sample_weight, covariates, **_):
    """Numbers that depend on every pairing, but not on the order of the samples."""
    predict = getattr(model, "decision_function", model.predict)
    tuning = model.cv_results_.cv_loss
    return np.r_[
        np.sort(predict(X, covariates)), model.score(X, y, sample_weight, covariates), tuning
    ]


@cache
def from_arrays(name):
    data = {key: own.to_numpy() for key, own in arguments(name).items()}
    return answers(fitted(name, CUBE.to_numpy(), **data), CUBE.to_numpy(), **data)


def shuffled(labelled, seed):
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(length) for length in labelled.shape]
    if isinstance(labelled, xr.DataArray):
        return labelled[tuple(orders)]
    return labelled.iloc[orders[0] if labelled.ndim == 1 else tuple(orders)]


SAMPLE_CASES = [
    *(("X", form) for form in MATRICES),
    *(("covariates", form) for form in TABLES),
    *((argument, form) for argument in ("y", *VECTORS) for form in VECTOR_FORMS),
]


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize(("argument", "form"), SAMPLE_CASES)
@pytest.mark.parametrize("name", ESTIMATORS)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**32))
def test_samples_give_the_answer_of_arrays_or_are_refused(name, argument, form, seed):
    def given_as(seed):
        data = arguments(name) | {"X": CUBE}
        forms = {"X": MATRICES, "covariates": TABLES}.get(argument, VECTOR_FORMS)
        return data | {argument: forms[form](shuffled(data[argument], seed))}

    try:
        found = answers(fitted(name, **given_as(seed)), **given_as(seed + 1))
    except ValueError:
        assert form in MAY_BE_REFUSED
    else:
        np.testing.assert_allclose(found, from_arrays(name), atol=2e-3)


@pytest.mark.parametrize("form", MATRICES)
def test_inference_and_pipelines_read_as_the_fit_does(form):
    data = {"y": SCORE > 0, "groups": VECTORS["groups"], "covariates": PEOPLE}
    model = clone(ESTIMATORS["ladder"]).set_params(lam=0.1, cv=VECTORS["cv"]).fit(CUBE, **data)
    X = MATRICES[form](shuffled(CUBE, 0))
    if form != "epochs":
        data = {key: shuffled(own, 1) for key, own in data.items()}
    for estimator in (model, make_pipeline(smmk.MatrixScaler(), model)):
        expected, found = (
            smmk.cross_validate(estimator, own, **data).predictions.set_index("sample")
            for own in (CUBE, X)
        )
        pd.testing.assert_frame_equal(found.loc[IDS], expected, atol=2e-3, check_index_type=False)


Y = pd.DataFrame(
    rng.logistic(size=(N, 9)) < np.outer(PEOPLE.age, rng.normal(0, 2, 9)),
    PEOPLE.index,
    pd.Index([f"q{k}" for k in range(9)], name="item"),
).astype(float)
ENTRIES = {
    "frame": lambda Y: Y,
    "arrow frame": arrow_backed,
    "arrow table": pa.Table.from_pandas,
    "xarray": xr.DataArray,
    "stacked": pd.DataFrame.stack,
    "dict of series": lambda Y: dict(Y.items()),
    "list of rows": lambda Y: [row for _, row in Y.iterrows()],
    "polars triplets": lambda Y: pl.from_pandas(
        Y.stack().rename_axis(["row", "column"]).reset_index(name="value")
    ),
    "polars with ids": lambda Y: pl.from_pandas(Y.reset_index()),
}
MATRIX_LADDER = {"rank": 1, "lam": 1e-3, "H": 6, "loss": "logistic", "directions": "separate"}
MATRIX_LADDER |= {"rule": "interpolate", "tol": 1e-12, "max_iter": 2000}


def matrix_answers(given, people, again):
    model = smmk.ProbabilityMatrix(**MATRIX_LADDER).fit(given, row_covariates=people)
    return np.r_[np.sort(np.ravel(model.probability_)), model.score(again)]


@pytest.mark.parametrize(
    ("argument", "form"), [*(("Y", f) for f in ENTRIES), *(("people", f) for f in TABLES)]
)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**32))
def test_one_matrix_gives_the_answer_of_an_array_or_is_refused(argument, form, seed):
    given = [Y, TABLES[form](shuffled(PEOPLE, seed)), Y] if argument == "people" else []
    if argument == "Y":
        given = [ENTRIES[form](shuffled(Y, seed)), PEOPLE, ENTRIES[form](shuffled(Y, seed + 1))]
    try:
        found = matrix_answers(*given)
    except ValueError:
        assert form in MAY_BE_REFUSED
    else:
        expected = matrix_answers(Y.to_numpy(), PEOPLE.to_numpy(), Y.to_numpy())
        np.testing.assert_allclose(found, expected, atol=2e-3)


FIXED = {"rank": 1, "lam": 0.01, "loss": "logistic"}
VALUES, LABELS = CUBE.to_numpy(), (SCORE > 0).to_numpy()


@pytest.mark.parametrize("form", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_records])
def test_tables_without_an_index_have_their_columns_matched(form):
    def as_given(table):
        found = form(table.reset_index(drop=True))
        return found[list(table)] if isinstance(found, np.ndarray) else found

    table = pd.DataFrame(VALUES.reshape(N, -1)).add_prefix("x")
    model = smmk.MatrixClassifier(**FIXED, shape=(3, 4))
    expected = model.fit(VALUES, LABELS, covariates=PEOPLE).decision_function(VALUES, PEOPLE)
    model.fit(as_given(table), pl.Series(LABELS), covariates=as_given(PEOPLE))
    found = model.decision_function(as_given(table.iloc[:, ::-1]), as_given(PEOPLE.iloc[:, ::-1]))
    np.testing.assert_allclose(found, expected)


def test_an_unknown_object_is_refused_with_its_conversion():
    class Annotated:
        var_names = ROWS

        def __array__(self, *_, **__):
            return VALUES

        def to_df(self): ...

    model = smmk.MatrixClassifier(**FIXED)
    for X, line in [
        (Annotated(), r"X\.to_df\(\)"),
        ([Annotated()] * N, r"X\[k\]\.to_df\(\)"),
        (CUBE.to_dataset("channel"), r"X\.to_dataarray\(\)"),
        (pl.LazyFrame({"a": [1]}), r"X\.collect\(\)"),
        (iter(VALUES), r"list\(X\)"),
    ]:
        with pytest.raises(ValueError, match=line):
            model.fit(X, LABELS)


def test_dimensions_are_matched_in_a_list_and_in_one_matrix():
    square = CUBE[:, :, :3].drop_vars(["channel", "time"])
    model = smmk.MatrixClassifier(**FIXED).fit(list(square), LABELS)
    found = model.decision_function([own.T for own in square])
    np.testing.assert_allclose(found, model.decision_function(square.to_numpy()))
    matrix = smmk.ProbabilityMatrix(**MATRIX_LADDER).fit(xr.DataArray(Y))
    assert matrix.score(xr.DataArray(Y).T) == pytest.approx(matrix.score(Y))


def test_epochs_lose_their_trigger_and_their_bad_channels():
    trigger = np.repeat(LABELS[:, None, None], 4, axis=2)
    info = mne.create_info([*ROWS, "STI"], 10.0, ["eeg"] * 3 + ["stim"])
    recorded = mne.EpochsArray(np.concatenate([VALUES, trigger], axis=1), info)
    model = smmk.MatrixClassifier(**FIXED).fit(recorded, LABELS)
    np.testing.assert_allclose(
        model.coef_, smmk.MatrixClassifier(**FIXED).fit(VALUES, LABELS).coef_
    )
    recorded.info["bads"] = ["a"]
    expected = model.decision_function(CUBE.sel(channel=["c", "b"]))
    np.testing.assert_allclose(model.decision_function(recorded), expected)
    np.testing.assert_allclose(model.decision_function([recorded[0], recorded[1]]), expected[:2])


def test_graphs_are_their_weighted_adjacency_matrices():
    X = np.triu(rng.random((N, 5, 5)) * (rng.random((N, 5, 5)) < 0.6), 1)
    X += X.swapaxes(1, 2)
    graphs = [nx.from_pandas_adjacency(shuffled(pd.DataFrame(x), k)) for k, x in enumerate(X)]
    model = smmk.MatrixClassifier(**FIXED).fit(graphs, LABELS)
    np.testing.assert_allclose(model.coef_, smmk.MatrixClassifier(**FIXED).fit(X, LABELS).coef_)
    with pytest.raises(ValueError, match="lacks some nodes"):
        model.predict([graphs[0].subgraph([0, 1, 2])])
    with pytest.raises(ValueError, match="they have 'r'"):
        model.predict([nx.from_numpy_array(X[0], edge_attr="r")])


@pytest.mark.parametrize("long", [False, True])
def test_times_that_differ_by_rounding_are_one_but_close_ones_are_not(long):
    def laid_out(times):
        frames = {k: pd.DataFrame(x, ROWS, times(k)) for k, x in enumerate(VALUES)}
        return pd.concat({k: own.stack() for k, own in frames.items()}) if long else frames

    expected = (
        smmk.MatrixClassifier(**FIXED)
        .fit(VALUES[:, [1, 2, 0] if long else [0, 1, 2]], LABELS)
        .coef_
    )
    for times in (lambda k: TIMES - 0.1 + 3e-9 * (k % 3), lambda k: [0, 1e-9, 1e-8, 1]):
        found = smmk.MatrixClassifier(**FIXED).fit(laid_out(times), LABELS).coef_
        np.testing.assert_allclose(found, expected)


def test_a_number_is_the_label_that_has_its_text():
    ids = [str(k) for k in range(N, 0, -1)]
    model = smmk.ProbabilityMatrix(**MATRIX_LADDER).fit(Y.set_axis(ids))
    assert model.predict_proba(3, "q1") == model.probability_.loc["3", "q1"]
    assert model.score([(3, "q1", 1)]) == model.score([("3", "q1", 1)])
    items = Y.set_axis(["1.1", "1.10", "01", "1", "a", "b", "c", "d", "e"], axis=1)
    assert model.fit(items).score(items.iloc[:, ::-1]) == pytest.approx(model.score(items))


@pytest.mark.parametrize("as_given", [lambda table: table, arrow_backed, pl.from_pandas])
def test_covariates_of_every_type(as_given):
    days = pd.to_timedelta(np.arange(N) % 7, "D")
    table = pd.DataFrame({"site": list("abc") * 12, "smokes": PEOPLE.bmi > 0})
    table["wait"] = pd.to_timedelta(np.arange(N) % 5, "h")
    table["day"] = (pd.Timestamp("2020") + days[::-1]).date
    plain = np.column_stack(
        [table.site == "b", table.site == "c", table.smokes, np.arange(N) % 5 / 24, days[::-1].days]
    )
    model = smmk.MatrixClassifier(**FIXED).fit(VALUES, LABELS, covariates=as_given(table))
    expected = smmk.MatrixClassifier(**FIXED).fit(VALUES, LABELS, covariates=plain)
    assert model.covariate_names_ == ["site[b]", "site[c]", "smokes", "wait", "day"]
    np.testing.assert_allclose(model.covariate_coef_, expected.covariate_coef_, rtol=1e-4)
    line = table.iloc[4][::-1]
    for person in (line, line.to_dict(), namedtuple("Person", line.index)(*line)):
        found = model.decision_function(VALUES[[4]], person)
        np.testing.assert_allclose(found, expected.decision_function(VALUES, plain)[4], rtol=1e-4)


def test_the_scaler_keeps_coordinates_and_steps_get_the_users_container():
    X = CUBE.assign_coords(site=("epoch", np.arange(N) % 2)).assign_attrs(unit="V")
    scaled = smmk.MatrixScaler().fit_transform(X)
    xr.testing.assert_allclose(scaled, (X - X.mean("epoch")) / X.std("epoch"))
    assert scaled.attrs == X.attrs
    model = smmk.MatrixClassifier(**FIXED, random_state=0)
    expected = smmk.cross_validate(model, VALUES[:, :2], LABELS).predicted
    for X, select in [
        (CUBE, lambda own: own.sel(channel=["c", "a"])),
        (epochs(CUBE), lambda own: own.copy().pick(["c", "a"])),
        (CUBE.to_series(), lambda own: own.drop("b", level="channel")),
        ([own.to_pandas() for own in CUBE], lambda own: [frame.drop("b") for frame in own]),
    ]:
        pipeline = make_pipeline(FunctionTransformer(select), model)
        found = smmk.cross_validate(pipeline, X, SCORE > 0).predicted
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_arrow_labels_can_be_saved(tmp_path):
    people = pa.array(IDS).dictionary_encode()
    given = Y.set_axis(pd.Index(pd.arrays.ArrowExtensionArray(people)))
    model = smmk.ProbabilityMatrix(**MATRIX_LADDER).fit(given)
    model.save(tmp_path / "model")
    assert smmk.load(tmp_path / "model").predict_proba("s3", "q1") == model.predict_proba(3, 1)
    # A file of format 2 names the Arrow type, which pandas cannot build from its name.
    old = smmk.load(SAVED / "arrow-labels-v2.smmk")
    assert old.probability_.index.tolist() == list("abcdef")


def test_what_has_no_index_is_never_matched_by_its_positions():
    some = {k + 1: x for k, x in enumerate(VALUES[:-2])}
    for y in (pl.Series(LABELS), xr.DataArray(LABELS), pa.chunked_array([LABELS])):
        with pytest.raises(ValueError, match="lengths are inconsistent"):
            smmk.MatrixClassifier(**FIXED).fit(some, y)
    model = smmk.ProbabilityMatrix(random_state=0).fit(pl.from_pandas(Y[:24]))
    assert model.score(pl.from_pandas(Y[24:])) == model.score(Y[24:].to_numpy())


def test_a_list_of_evoked_responses():
    evoked = [mne.EvokedArray(x, mne.create_info(ROWS, 10.0, "eeg")) for x in VALUES]
    model = smmk.MatrixClassifier(**FIXED).fit(evoked, LABELS)
    found = model.decision_function([own.copy().reorder_channels(sorted(ROWS)) for own in evoked])
    np.testing.assert_allclose(found, model.decision_function(VALUES))


def test_a_date_and_a_number_are_not_taken_for_each_other():
    dates = pd.Series(pd.date_range("2020", periods=N), name="day")
    for then, now in [(dates, dates.astype("int64")), (dates.dt.day, dates)]:
        model = smmk.MatrixClassifier(**FIXED).fit(VALUES, LABELS, covariates=then)
        with pytest.raises(ValueError, match="as in the fit"):
            model.predict(VALUES, now)

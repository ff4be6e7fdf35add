"""What has labels is matched by them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import FIXED
from sklearn.pipeline import make_pipeline

from smmk import MatrixClassifier, MatrixKernel, MatrixScaler, ProbabilityMatrix
from smmk.datasets import make_probability_matrix

LADDER = {"rank": 1, "lam": 1e-4, "H": 6, "loss": "logistic", "directions": "separate"}
LADDER |= {"rule": "interpolate"}
Y = make_probability_matrix((12, 9), observed=0.9, random_state=0).Y


@given(st.permutations(range(6)), st.permutations(range(4)), st.sampled_from([0, 1, 100]))
def test_numbered_rows_and_columns_may_come_in_any_order(data, rows, columns, first):
    frames = [pd.DataFrame(x, np.arange(6) + first, np.arange(4) + first) for x in data.X]
    shuffled = [frame.iloc[rows, columns] for frame in frames]
    expected = MatrixClassifier(**FIXED).fit(data.X, data.y).decision_function(data.X)
    model = MatrixClassifier(**FIXED).fit([data.X[0], frames[1], *shuffled[2:]], data.y)
    for X in (data.X, frames, shuffled):
        np.testing.assert_allclose(model.decision_function(X), expected)


def test_shuffled_numbers_cannot_meet_a_fit_without_labels(data):
    model = MatrixClassifier(**FIXED).fit(data.X, data.y)
    with pytest.raises(ValueError, match="out of order"):
        model.predict([pd.DataFrame(data.X[0]).iloc[::-1]])


def test_vectors_and_covariates_follow_their_labels(data):
    table, z = pd.DataFrame(data.X[:, 0]), pd.DataFrame(data.X[:, 1, :2])
    model = MatrixClassifier(**FIXED | {"rank": 1}).fit(table, data.y, covariates=z)
    series = [row[::-1] for _, row in table.iterrows()]
    np.testing.assert_allclose(
        model.decision_function(series, z.iloc[:, ::-1]), model.decision_function(table, z)
    )


@pytest.mark.parametrize("moved", ["y", "sample_weight", "groups", "covariates"])
def test_samples_follow_the_index_of_x(data, moved):
    index, rng = [f"s{k}" for k in range(150)], np.random.default_rng(0)
    X = pd.Series(list(data.X), index)
    values = data.y, rng.random(150), np.arange(150) // 4, data.score + rng.normal(size=150)
    names = "y", "sample_weight", "groups", "covariates"
    given = {name: pd.Series(part, index) for name, part in zip(names, values, strict=True)}
    model = MatrixClassifier(**FIXED | {"lam": [0.01, 1]}, random_state=0)
    expected = model.fit(X, **given).cv_results_
    given[moved] = given[moved][::-1]
    pd.testing.assert_frame_equal(model.fit(X, **given).cv_results_, expected)
    with pytest.raises(ValueError, match="different orders"):
        model.fit(data.X, **given)
    del given["groups"]
    assert model.score(X, **given) == model.score(data.X, values[0], values[1], values[3])


def test_a_reset_index_is_refused_where_it_could_mean_two_things(data):
    X = pd.DataFrame(data.X[:, 0])[::-1]
    model = MatrixClassifier(**FIXED | {"rank": 1})
    with pytest.raises(ValueError, match="different orders"):
        model.fit(X, pd.Series(data.y))
    assert model.fit(X.set_axis(X.index + 500), pd.Series(data.y)).coef_.shape == (4,)


@pytest.mark.parametrize("dtype", ["category", object, "Int64", float])
def test_integer_labels_of_any_dtype_pick_their_rows(dtype):
    frame = pd.DataFrame(Y, pd.Index(np.arange(12)[::-1]).astype(dtype))
    model = ProbabilityMatrix(**LADDER).fit(frame)
    np.testing.assert_array_equal(
        model.predict_proba([11, 4], 0), model.probability_.iloc[[0, 7], 0]
    )
    np.testing.assert_allclose(model.predict_rows(frame.iloc[:, ::-1]), model.predict_rows(Y))


@pytest.mark.parametrize("unstored", ["missing", "zero"])
def test_identifiers_in_triplets_add_no_rows(unstored):
    i, j = np.nonzero(~np.isnan(Y))
    model = ProbabilityMatrix(**LADDER, unstored=unstored)
    expected = model.fit((i, j, Y[i, j])).probability_
    found = model.fit((100_001 + 3 * i, j + 1, Y[i, j])).probability_
    np.testing.assert_array_equal(found, expected)
    assert model.predict_proba(100_004, 1) == found.loc[100_004, 1] == expected[1, 0]
    assert model.fit((i + 2, j, Y[i, j]), shape=(15, 9)).probability_.shape == (15, 9)


def test_gram_matrices_follow_labels(data):
    frames = [pd.DataFrame(x) for x in data.X[:9]]
    found = MatrixKernel().gram([frame.iloc[::-1, ::-1] for frame in frames], frames)
    np.testing.assert_allclose(found, MatrixKernel().gram(data.X[:9]))


@pytest.mark.parametrize("dtype", [float, str])
def test_numbers_match_their_text(data, dtype):
    frames = [pd.DataFrame(x) for x in data.X]
    model = MatrixClassifier(**FIXED).fit(frames, data.y)
    others = [frame.set_axis(frame.index.astype(dtype))[::-1] for frame in frames]
    np.testing.assert_allclose(model.decision_function(others), model.decision_function(frames))


def test_the_scaler_passes_the_index_on(data):
    index = [f"s{k}" for k in range(150)]
    pipeline = make_pipeline(MatrixScaler(), MatrixClassifier(**FIXED | {"rank": 1}))
    for X in (pd.Series(list(data.X), index), pd.DataFrame(data.X.reshape(150, -1), index)):
        expected = pipeline.fit(X, data.y).decision_function(X)
        pipeline.fit(X, pd.Series(data.y, index)[::-1])
        np.testing.assert_allclose(pipeline.decision_function(X), expected)


def test_a_network_from_a_csv_file_is_one_set_of_nodes():
    upper = np.triu(np.random.default_rng(0).random((12, 12)) < 0.5, 1)
    frame = pd.DataFrame(upper | upper.T, range(1, 13), map(str, range(1, 13)))
    model = ProbabilityMatrix(**LADDER).fit(frame)
    assert model.predict_proba(1, 3) == model.probability_.loc[1, "3"]
    np.testing.assert_allclose(model.probability_, model.probability_.T)

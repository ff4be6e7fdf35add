import numpy as np
import pandas as pd
import pytest
from reference import FIXED, PUBLISHED
from scipy import sparse

from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier, MatrixScaler


def scores(X, y, **data):
    return MatrixClassifier(**FIXED).fit(X, y, **data).decision_function(X, data.get("covariates"))


def frames(X):
    return [pd.DataFrame(matrix, list("abcdef"), list("wxyz")) for matrix in X]


def test_any_container_dtype_or_order(data, tmp_path):
    X = np.round(data.X * 10).clip(-100, 100)
    np.save(tmp_path / "X.npy", X)
    forms = [X.astype(dtype) for dtype in (np.float32, np.float16, np.int8, ">f8", object)]
    forms += [
        np.asfortranarray(X),
        X.repeat(2, axis=2)[..., ::2],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
    ]
    forms += [
        list(X),
        X.tolist(),
        frames(X),
        np.ma.array(X),
        [f.astype("Int64") for f in frames(X)],
    ]
    forms += [[sparse.csr_array(matrix) for matrix in X]]
    for form in forms:
        np.testing.assert_allclose(scores(form, data.y), scores(X, data.y), atol=1e-10)
    np.testing.assert_allclose(scores(X > 0, data.y), scores((X > 0) * 1.0, data.y))


def test_any_labels(data):
    words = np.array(["case", "control"])[data.y]
    expected = MatrixClassifier(**FIXED).fit(data.X, data.y)
    for y in (
        2 * data.y - 1,
        data.y > 0,
        data.y + 0.5,
        words,
        list(words),
        pd.Categorical(words),
        pd.Series(words),
        pd.array(data.y, "Int64"),
        pd.cut(data.y, 2),
        words.astype("T"),
    ):
        model = MatrixClassifier(**FIXED).fit(data.X, y)
        np.testing.assert_array_equal(model.coef_, expected.coef_)
        assert model.score(data.X, y) == expected.score(data.X, data.y)
        assert (model.predict(data.X) == model.classes_[expected.predict(data.X)]).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e9, 0), (1, 1e8), (1e-30, 1e-27)])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_units_and_offsets_do_not_matter_by_default(data, scale, offset, kernel):
    model = LevelSetClassifier(
        kernel=kernel, loss="logistic", directions="shared", cv=3, random_state=0
    )
    expected = model.fit(data.X, data.y).predict_proba(data.X)
    X = data.X * scale + offset
    np.testing.assert_allclose(model.fit(X, data.y).predict_proba(X), expected, atol=2e-3)


def test_constant_entries_get_no_weight(data):
    X = data.X.copy()
    X[:, 0] = 7e5
    assert abs(MatrixClassifier(**FIXED).fit(X, data.y).coef_[0]).max() < 1e-9
    p = LevelSetClassifier(random_state=0).fit(0 * X + 3, data.y).predict_proba(0 * X + 3)
    np.testing.assert_allclose(p[:, 1], data.y.mean(), atol=0.02)


def test_named_matrices_are_aligned(data):
    X = frames(data.X)
    shuffled = [X[0], *(frame.iloc[::-1, ::-1] for frame in X[1:])]
    model = MatrixClassifier(**FIXED).fit(shuffled, data.y)
    np.testing.assert_allclose(model.decision_function(shuffled[1:]), scores(X, data.y)[1:])
    with pytest.raises(ValueError, match=r"do not match by name.*'q'"):
        model.predict([X[0].rename(index={"a": "q"})])


def spoiled(X, value):
    X = X.copy()
    X[7, 2, 3] = value
    return X


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (spoiled(X, np.inf), y), "infinity, first in sample 7"),
        (lambda X, y: ([*X[1:], X[0, :3]], y), r"X\[149\] is \(3, 4\)"),
        (lambda X, y: (X, 0 * y), "only one class"),
        (lambda X, y: (X, y[1:]), "150 matrices but y has 149"),
        (lambda X, y: (np.moveaxis(X, 0, -1), y), "last axis"),
        (lambda X, y: (X[..., None, None], y), r"\(n, d1, d2\)"),
        (lambda X, y: (X[:, :1], y), "rank must be .* 1 to 1"),
        (lambda X, y: (X, ["a", "b", np.nan] * 50), "missing value, first at position 2"),
        (lambda X, y: (X, np.array(["a", 1] * 75, object)), "mixes labels"),
        (lambda X, y: (X * 1e200, y), "too extreme"),
        (lambda X, y: (X + 1j, y), "Complex"),
        (lambda X, y: (frames(X + 1j), y), "not complex"),
    ],
)
def test_bad_training_data_is_refused_and_the_old_fit_kept(data, change, message):
    model = MatrixClassifier(**FIXED).fit(data.X, data.y)
    before = model.coef_
    with pytest.raises(ValueError, match=message):
        model.fit(*change(data.X, data.y))
    np.testing.assert_array_equal(model.coef_, before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.swapaxes(1, 2), "transposed"),
        (lambda X: X[0], r"pass \[X\]"),
        (lambda X: np.moveaxis(X, 0, -1), "last axis"),
        (lambda X: X[:, :, :2], r"\(6, 2\).*\(6, 4\)"),
        (lambda X: spoiled(X, np.inf), "sample 7 at row 2, column 3"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"support": (2, 2)}, {"kernel": "rbf"}, {"lam": 1e6}])
def test_bad_new_data_is_refused(data, change, message, options):
    with pytest.raises(ValueError, match=message):
        LevelSetClassifier(**PUBLISHED | options).fit(data.X, data.y).predict_proba(change(data.X))


@pytest.mark.parametrize(
    "options",
    [
        {"rank": 0},
        {"rank": 1.5},
        {"rank": []},
        {"lam": -1},
        {"lam": np.nan},
        {"H": 1},
        {"loss": "huber"},
        {"solver": "x"},
        {"kernel": "x"},
        {"support": (9, 1)},
        {"support": 2},
        {"cv": 1},
        {"select": "x"},
        {"n_jobs": 0},
        {"scoring": "x"},
        {"tol": 0},
    ],
    ids=str,
)
def test_bad_parameters_are_named(data, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}|scoring"):
        LevelSetClassifier(**options).fit(data.X, data.y)


def test_categorical_covariates(data):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(60, 9, 150), "site": rng.choice(["x", "y", "z"], 150)})
    model = MatrixClassifier(**FIXED).fit(data.X, data.y, covariates=table)
    assert model.covariate_names_ == ["age", "site[y]", "site[z]"]
    expected = scores(
        data.X,
        data.y,
        covariates=np.column_stack([table.age, table.site == "y", table.site == "z"]),
    )
    np.testing.assert_allclose(
        model.decision_function(data.X[:2], table.iloc[:2, ::-1]), expected[:2]
    )
    for bad, message in [
        (None, "pass covariates"),
        (table.assign(site="w"), "level 'w'"),
        (table.assign(age=np.inf), "'age' is infinite"),
        (table[:9], "9 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(data.X, bad)
    with pytest.warns(UserWarning, match="'age' is missing"):
        unknown = model.decision_function(data.X, table.assign(age=np.nan))
    usual = model.decision_function(data.X, table.assign(age=table.age.median()))
    np.testing.assert_allclose(unknown, usual)
    with pytest.raises(ValueError, match="'age' must hold real"):
        model.fit(data.X, data.y, covariates=table.assign(age=table.age + 1j))
    with pytest.raises(ValueError, match="not numeric"):
        model.fit(data.X, data.y, covariates=table.astype(str))


def test_constant_response_is_refused(data):
    with pytest.raises(ValueError, match="constant"):
        LevelSetRegressor().fit(data.X, np.ones(150))


@pytest.mark.parametrize(
    ("by", "axes"), [("entry", 0), ("row", (0, 2)), ("column", (0, 1)), ("whole", None)]
)
def test_scaler(data, by, axes):
    X = data.X * np.arange(1, 25).reshape(6, 4) + 100
    scaler = MatrixScaler(by).fit(frames(X))
    scaled = scaler.transform(X)
    np.testing.assert_allclose(scaled.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(scaled.std(axis=axes), 1)
    np.testing.assert_allclose(scaler.inverse_transform(scaled), X)
    assert list(scaler.transform(frames(X))[0].columns) == list("wxyz")


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("distance", [np.abs, lambda C: 1 - C, lambda C: 9 * (1 - C)])
def test_scaler_leaves_rounding_alone_but_scales_tiny_units(dtype, distance):
    series = np.random.default_rng(0).normal(size=(80, 5, 40))
    X = np.array([np.corrcoef(one, dtype=dtype) for one in series], float)
    X = distance(X)
    assert np.ptp(X[:, 0, 0]) > 0
    X[:, 0, 1] *= 1e-20
    scaler = MatrixScaler().fit(X)
    np.testing.assert_array_equal(np.diag(scaler.scale_), 1)
    assert scaler.transform(X)[:, 0, 1].std() == pytest.approx(1)


@pytest.mark.parametrize("place", [(0, 0), (0, 3)])
def test_one_large_entry_does_not_make_matrices_symmetric(place):
    X = np.random.default_rng(0).random((200, 4, 4))
    y = X[:, 1, 2] > X[:, 2, 1]
    X[:, *place] *= 1e7
    assert LevelSetClassifier(random_state=0).fit(X, y).score(X, y) > 0.9


def test_class_weight_takes_any_label(data):
    expected = MatrixClassifier(**FIXED).fit(data.X, data.y, 1 + 4 * data.y)
    model = MatrixClassifier(**FIXED, class_weight={"1": 1, "2": 5})
    model.set_params(lam=FIXED["lam"] * np.mean(1 + 4 * data.y))
    model.fit(data.X, np.array(["1", "2"])[data.y])
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    with pytest.raises(ValueError, match="class_weight names '2'"):
        model.fit(data.X, data.y.astype(str))

"""Run by test_r_from_python.py in a process of its own, since R cannot be unloaded."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from examples import MAKERS, X, example, labels
from reference import PUBLISHED
from rpy2.rinterface_lib.embedded import RRuntimeError
from rpy2.robjects import default_converter, globalenv, numpy2ri, pandas2ri, r

from smmk import LevelSetClassifier, MatrixScaler
from smmk.r import from_r, to_r


def test_r_fits_with_the_running_python(data):
    globalenv["X"] = to_r(data.X)
    fit = r('fit <- smmk(X, X[1, 2, ] > X[5, 1, ], 2, 0.02, 8, "hinge", "separate"); fit')
    expected = LevelSetClassifier(**PUBLISHED).fit(data.X, data.X[:, 0, 1] > data.X[:, 4, 0])
    np.testing.assert_allclose(from_r(fit).coef_, expected.coef_, atol=1e-10)
    np.testing.assert_allclose(
        r("predict(fit, X)"), expected.predict_proba(data.X)[:, 1], atol=1e-10
    )
    assert not r('isNamespaceLoaded("reticulate")')[0]


@pytest.mark.parametrize("kind", MAKERS)
def test_python_fits_work_in_r(kind):
    globalenv["fit"] = to_r(example(kind))
    assert type(example(kind)).__name__ in r("summary(fit)$text")[0]
    r("pdf(NULL); plot(fit, label = if (length(fit$classes) > 2) fit$classes[1]); dev.off()")
    r("capture.output(fit)")
    assert from_r(globalenv["fit"]).summary().as_text() == example(kind).summary().as_text()


def test_names_and_labels_cross_as_text():
    globalenv["fit"], globalenv["X"] = to_r(example("tuned")), to_r(X)
    assert list(from_r(r('predict(fit, X, "class")'))) == list(example("tuned").predict(X))
    assert set(r("fit$classes")) == set(labels)
    pd.testing.assert_frame_equal(from_r(globalenv["X"])[3], X[3])


def test_from_r_data():
    np.testing.assert_array_equal(
        from_r(r("array(1:12, c(2, 3, 2))"))[1], [[7, 9, 11], [8, 10, 12]]
    )
    np.testing.assert_array_equal(from_r(r("list(diag(2), 2 * diag(2))"))[1], 2 * np.eye(2))
    np.testing.assert_array_equal(from_r(r("matrix(c(TRUE, NA, FALSE), 3)")), [[1], [np.nan], [0]])
    factor = from_r(r('factor(c("b", NA, "a"), c("b", "a"))'))
    assert list(factor.categories) == ["b", "a"] and list(factor.codes) == [0, -1, 1]


def test_errors_are_not_swallowed():
    with pytest.raises(RRuntimeError, match="only one class"):
        r("smmk(array(0, c(2, 2, 9)), rep(TRUE, 9))")


# `%%R -o` fetches a value under the last of these.
CONVERTERS = {
    "default": nullcontext,
    "pandas": (default_converter + pandas2ri.converter).context,
    "numpy and pandas": (default_converter + numpy2ri.converter + pandas2ri.converter).context,
}


@pytest.fixture(params=CONVERTERS)
def converter(request):
    with CONVERTERS[request.param]():
        yield


def test_fits_cross_under_any_converter(data, converter):
    globalenv["X"], globalenv["y"] = to_r(data.X), to_r(data.y)
    fit = from_r(r('smmk(X, y, 2, 0.02, 8, "hinge", "separate")'))
    expected = LevelSetClassifier(**PUBLISHED).fit(data.X, data.y)
    np.testing.assert_allclose(fit.coef_, expected.coef_, atol=1e-10)
    for kind in MAKERS:
        globalenv["fit"] = to_r(example(kind))
        assert from_r(globalenv["fit"]).summary().as_text() == example(kind).summary().as_text()


def test_data_cross_under_any_converter(converter):
    for code, expected in {
        "array(c(1:7, NA), c(1, 4, 2))": [[[1, 2, 3, 4]], [[5, 6, 7, np.nan]]],
        "array(c(0.5, NA), c(1, 1, 2))": [[[0.5]], [[np.nan]]],
        "list(matrix(1:2, 1), matrix(c(TRUE, NA), 1))": [[[1, 2]], [[1, np.nan]]],
        "matrix(c(1L, NA), 1)": [[1, np.nan]],
        "c(3L, NA)": [3, np.nan],
    }.items():
        np.testing.assert_array_equal(from_r(r(code)), np.array(expected), strict=True)
    frame = from_r(r('data.frame(a = c(2L, NA), b = c(TRUE, NA), c = factor(c("u", NA)))'))
    assert frame.loc[0].tolist() == [2, True, "u"] and frame.loc[1].isna().all()
    assert list(from_r(r('factor(c("b", "a"), c("b", "a"))')).categories) == ["b", "a"]


@pytest.mark.parametrize(
    ("y", "in_r"),
    [
        (np.array([-1, 1]), "c(-1, 1)"),
        ([0.5, None], "c(0.5, NaN)"),
        (pd.array([True, None]), "c(TRUE, NA)"),
        (pd.array([3, None]), "c(3, NaN)"),
        (np.array(["a", "B"]), 'factor(c("a", "B"), c("B", "a"))'),
        (["x", None], 'factor(c("x", NA))'),
        (pd.Categorical([2, 1], [2, 1, 0], True), "ordered(2:1, 2:0)"),
        (pd.to_datetime(["2020-01-02"]), 'factor("2020-01-02 00:00:00")'),
        (pd.Series([True, False], ["s", "t"]), "c(s = TRUE, t = FALSE)"),
        ({"s": "x", "t": "y"}, 'factor(c(s = "x", t = "y"))'),
        (np.eye(2, 3), "diag(1, 2, 3)"),
        (pd.DataFrame({"age": [30, 40]}), "data.frame(age = c(30, 40))"),
        (
            pd.DataFrame({"a b": [1.5, 2], "sex": ["m", None], "ill": [True, False]}, ["s", "t"]),
            """data.frame(`a b` = c(1.5, 2), sex = factor(c("m", NA)), ill = c(TRUE, FALSE),
                          row.names = c("s", "t"), check.names = FALSE)""",
        ),
    ],
)
def test_to_r_data(y, in_r):
    globalenv["y"] = to_r(y)
    assert r(f"identical(y, {in_r})")[0], r("deparse(y)")


def test_a_labelled_study_gives_one_fit_on_both_sides(data):
    names = [f"s{k}" for k in range(150)]
    X = dict(zip(names, data.X, strict=True))
    y = pd.Series(np.where(data.y > 0, "case", "Control"), names)[::-1]
    z = pd.DataFrame({"age": np.arange(150) % 7, "site": list("aBc") * 50}, names).sort_index()
    globalenv["X"], globalenv["y"], globalenv["z"] = map(to_r, (X, y, z))
    fit = from_r(r('smmk(X, y, 2, 0.02, 8, "hinge", "separate", covariates = z)'))
    expected = LevelSetClassifier(**PUBLISHED).fit(X, y, covariates=z)
    np.testing.assert_allclose(fit.coef_, expected.coef_, atol=1e-10)
    np.testing.assert_allclose(fit.covariate_coef_, expected.covariate_coef_, atol=1e-10)


@pytest.mark.parametrize(
    ("convert", "value", "message"),
    [
        (to_r, MatrixScaler(), "not a MatrixScaler"),
        (to_r, [1, "1"], "alike as text"),
        (to_r, [1j], "complex"),
        (from_r, {"a": 1}, "came from R"),
    ],
)
def test_what_cannot_cross_is_refused(convert, value, message):
    with pytest.raises(ValueError, match=message):
        convert(value)


def test_a_bar_reaches_a_log_only_on_request(data, capfd):
    globalenv["X"], globalenv["y"] = to_r(data.X), to_r(data.y)
    r('smmk(X, y, 2, 0.02, 8, "hinge", "separate")')
    assert capfd.readouterr().err == ""
    r('smmk(X, y, 2, 0.02, 8, "hinge", "separate", verbose = TRUE)')
    assert "Fitting" in capfd.readouterr().err

"""Run by test_r_from_python.py in a process of its own, since R cannot be unloaded."""

import numpy as np
import pandas as pd
import pytest
from examples import MAKERS, X, example, labels
from reference import PUBLISHED
from rpy2.rinterface_lib.embedded import RRuntimeError
from rpy2.robjects import globalenv, r

from smmk import LevelSetClassifier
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
    assert "Converged" in r("summary(fit)$text")[0]
    r("pdf(NULL); plot(fit, label = fit$classes[1]); dev.off(); capture.output(fit)")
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

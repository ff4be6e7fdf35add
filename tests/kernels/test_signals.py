"""Window, pooled and covariance kernels, and what kernel="auto" makes of signals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm, logm
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import smmk
from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier, MatrixKernel
from smmk.data.order import time_axes
from smmk.fit.least_squares import LeastSquaresFits
from smmk.fit.setting import Setting
from smmk.response.numbers import Numbers
from smmk.response.sample import Sample
from smmk.solvers.losses import SQUARED


def signals(n, seed=0, channels=4, length=60, size=2.0, start=None):
    """Drifting noise. Class 1 has a short oscillation in channel 1, by default at any time."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, channels, length)), np.arange(n) % 2
    for t in range(1, length):
        X[:, :, t] += 0.6 * X[:, :, t - 1]
    for i in np.flatnonzero(y):
        t = rng.integers(length - 12) if start is None else start
        X[i, 1, t : t + 12] += size * rng.choice([-1, 1]) * (-1) ** np.arange(12)
    return X, y


def coupled(n, seed=0):
    """Channels 0 and 1 are correlated in class 1 alone."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, 4, 60)), np.arange(n) % 2
    X[y == 1, 1] = 0.6 * X[y == 1, 0] + 0.8 * X[y == 1, 1]
    return X, y


def covariances(X):
    return np.array([np.cov(x) for x in X])


@pytest.mark.parametrize(("pooling", "width"), [(1, 7), (3, 4), (None, 1)])
def test_windows_match_a_direct_computation(pooling, width):
    X, _ = signals(5, length=20)
    kernel = MatrixKernel(windows="linear", width=width, dilations=[1, 3], pooling=pooling)
    view = kernel.settle(X)["windows"].view
    found = view(X).reshape(5, pooling or 20, 3, -1)
    series = (X - view.origin) / view.spread
    assert set(view.dilations) == {1, 3}
    for f in range(0, len(view.weights), 7):
        response = np.full((5, 20), -view.thresholds[f])
        for channel, weights in zip(view.channels[f], view.weights[f], strict=True):
            for k, weight in enumerate(weights):
                times = np.arange(20) + (k - width // 2) * view.dilations[f]
                response += weight * series[:, channel, times.clip(0, 19)]
        for segment, part in enumerate(np.split(response, view.bounds[1:-1], axis=1)):
            expected = [
                np.clip(100 * part, 0, 1).mean(axis=1),
                np.log(part.std(axis=1) + 0.01),
                np.arcsinh(part.max(axis=1) / 10),
            ]
            np.testing.assert_allclose(found[:, segment, :, f].T, expected, atol=1e-3)


def test_full_pooling_ignores_shifts_and_segments_do_not():
    X, _ = signals(20)
    X[:2] = 0
    X[0, 1, 10:15] = X[1, 1, 40:45] = [1, -2, 3, -2, 1]
    for pooling, alike in [(1, True), (3, False)]:
        gram = MatrixKernel(windows="rbf", dilations=[1], pooling=pooling).gram(X)
        assert np.allclose(gram[0], gram[1], atol=1e-4) == alike


@pytest.mark.parametrize("pooling", [1, 3])
def test_pooled_columns_are_means_of_the_kernel(pooling):
    X, _ = signals(6, length=15)
    kernel = MatrixKernel(None, "laplacian", gamma=0.2, pooling=pooling, n_landmarks=None)
    parts = np.split(X.swapaxes(1, 2), pooling, axis=1)
    expected = sum(
        np.array([[np.exp(-0.2 * cdist(a, b, "cityblock")).mean() for b in part] for a in part])
        for part in parts
    )
    np.testing.assert_allclose(kernel.gram(X), expected, atol=1e-8)


def test_covariance_geometries_match_a_direct_computation():
    C = covariances(coupled(8)[0])
    logs = np.array([logm(c) for c in C])
    gram = MatrixKernel(covariance="linear", geometry="log-euclidean").gram(C)
    np.testing.assert_allclose(gram, np.einsum("ist,jst->ij", logs, logs), atol=1e-9)

    spread = np.sqrt(np.median(np.diagonal(C, 0, 1, 2), axis=0))
    scaled = C / np.outer(spread, spread)
    whiten = expm(-np.mean([logm(c) for c in scaled], axis=0) / 2)
    tangents = np.array([logm(whiten @ c @ whiten) for c in scaled]).reshape(8, -1)
    expected = np.exp(-0.3 * cdist(tangents, tangents, "sqeuclidean"))
    np.testing.assert_allclose(MatrixKernel(covariance="rbf", gamma=0.3).gram(C), expected)


def test_the_covariance_of_a_series_is_shrunk():
    X, _ = coupled(6)
    C = np.array([np.cov(x, bias=True) for x in X])
    logs = np.array([logm(c + 0.1 * np.trace(c) / 60 * np.eye(4)) for c in C])
    gram = MatrixKernel(covariance="linear", geometry="log-euclidean").gram(X)
    np.testing.assert_allclose(gram, np.einsum("ist,jst->ij", logs, logs), atol=1e-4)


def test_a_new_matrix_that_is_no_covariance_is_refused():
    X, y = coupled(40)
    model = LevelSetClassifier(kernel="covariance", random_state=0).fit(covariances(X), y)
    with pytest.raises(ValueError, match="negative eigenvalue"):
        model.predict(covariances(X) - 1.2 * np.eye(4))


KERNELS = {
    "windows": (signals, MatrixKernel(windows="linear")),
    "segments": (signals, MatrixKernel(windows="rbf", pooling=2)),
    "pooled": (coupled, MatrixKernel(None, "rbf", pooling=1)),
    "covariance": (coupled, MatrixKernel(covariance="linear")),
}


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("solver", ["osqp", "coordinate"])
def test_hinge_fits_agree_with_libsvm(name, solver):
    make, kernel = KERNELS[name]
    X, y = make(60)
    rank = kernel.counts(X.shape[1:])[0]
    model = MatrixClassifier(kernel=kernel, rank=rank, lam=1e-3, loss="hinge", solver=solver)
    gram = kernel.gram(X)
    svc = SVC(C=1 / (2 * 60 * 1e-3), kernel="precomputed", tol=1e-7).fit(gram, y)
    found = model.set_params(tol=1e-7).fit(X, y).decision_function(X)
    np.testing.assert_allclose(found, svc.decision_function(gram), atol=0.02)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(
    "options",
    [
        {"loss": "logistic"},
        {"loss": "squared"},
        {"loss": "psi"},
        {"loss": "hinge", "directions": "separate", "H": 4},
    ],
    ids=str,
)
def test_each_kernel_works_with_losses_ladders_and_covariates(name, options):
    make, kernel = KERNELS[name]
    X, y = make(200)
    z = np.random.default_rng(0).normal(size=(200, 1))
    model = LevelSetClassifier(kernel=kernel, rank=1, cv=3, random_state=0, **options)
    assert (
        model.fit(X[:100], y[:100], covariates=z[:100]).score(X[100:], y[100:], None, z[100:]) > 0.8
    )


@pytest.mark.parametrize("kernel", ["windows", "covariance", "auto"])
def test_the_regressor_reads_an_amplitude(kernel):
    X, _ = signals(240, size=0)
    y = np.random.default_rng(0).uniform(0, 2, 240)
    X[:, 2] *= np.exp(y)[:, None]
    model = LevelSetRegressor(kernel=kernel, random_state=0).fit(X[:120], y[:120])
    assert model.score(X[120:], y[120:]) > 0.9


def test_least_squares_folds_agree_with_ridge_regression():
    rng = np.random.default_rng(0)
    table, y, weights = rng.normal(size=(40, 50)), rng.random((40, 1)), rng.uniform(1, 3, 40)
    sample = Sample(table[:, :, None], y, weights, weights, np.ones((40, 1)), Numbers())
    train, test = np.arange(25), np.arange(30, 40)
    fits = LeastSquaresFits(sample, Setting(1, SQUARED))
    (found,) = fits.held_out([(train, test, np.ones((10, 1)))], np.array([0.1]))
    # A large constant in the kernel stands for the free intercept.
    gram, ridge = (
        table @ table.T + 1e7,
        KernelRidge(0.1 * weights[train].sum(), kernel="precomputed"),
    )
    ridge.fit(gram[:25, :25], 2 * y[train] - 1, weights[train])
    np.testing.assert_allclose(found[0], ridge.predict(gram[30:, :25]), atol=1e-5)


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), length=st.integers(16, 23), channels=st.integers(1, 6))
def test_the_ordered_axis_is_found(seed, length, channels):
    X, _ = signals(30, seed, channels, length) if channels > 1 else signals(30, seed, 2, length)
    assert time_axes(X[:, :channels]) == ["columns"]
    assert time_axes(X[:, :channels].swapaxes(1, 2)) == ["rows"]


def test_noise_is_seldom_taken_for_ordered():
    found = [time_axes(np.random.default_rng(k).normal(size=(30, 12, 20))) for k in range(40)]
    assert sum(map(len, found)) <= 6


@pytest.fixture(scope="module")
def auto():
    X, y = signals(400)
    return LevelSetClassifier(kernel="auto", random_state=0).fit(X[:100], y[:100]), X, y


def test_auto_finds_a_burst_at_any_time_and_names_its_channel(auto):
    model, X, y = auto
    assert log_loss(y[100:], model.predict_proba(X[100:])) < 0.1
    assert model.kernel_shares_.filter(like="windows").sum() > 0.8
    assert model.kernel_shares_.sum() == pytest.approx(1)
    assert model.row_importances_[1] > 0.6
    assert "windows" in model.summary().as_text()


def test_auto_names_the_times_that_matter():
    X, y = signals(120, start=44)
    model = LevelSetClassifier(kernel="auto", random_state=0).fit(X, y)
    assert model.column_importances_[41:].sum() > 0.7


def test_transposing_changes_nothing(auto):
    model, X, y = auto
    X_t = X.swapaxes(1, 2).copy()
    turned = LevelSetClassifier(kernel="auto", random_state=0).fit(X_t[:100], y[:100])
    np.testing.assert_allclose(turned.predict_proba(X_t), model.predict_proba(X), atol=1e-3)
    np.testing.assert_allclose(turned.column_importances_, model.row_importances_, atol=1e-3)


def test_a_prediction_does_not_depend_on_its_batch_or_on_saving(auto, tmp_path):
    model, X, _ = auto
    alone = np.vstack([model.predict_proba(X[[k]]) for k in range(5)])
    np.testing.assert_allclose(alone, model.predict_proba(X)[:5], atol=1e-5)
    model.save(tmp_path / "model")
    loaded = smmk.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.row_importances_, model.row_importances_)


def test_classes_share_what_is_saved(tmp_path):
    X, _ = signals(120)
    sizes = []
    for classes in (2, 6):
        model = LevelSetClassifier(kernel="windows", loss="squared", random_state=0)
        model.fit(X, np.arange(120) % classes).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("name", ["windows", "covariance"])
def test_units_and_the_order_of_channels_do_not_matter(name):
    X, _ = signals(30)
    other = (X * np.array([1e6, 1, 1e-6, 3])[:, None] + 5)[:, [2, 0, 3, 1]]
    kernel = MatrixKernel(**{name: "rbf"})
    np.testing.assert_allclose(kernel.gram(other), kernel.gram(X), atol=1e-3)


def test_auto_reads_covariances_that_are_given():
    X, y = coupled(200)
    scales = np.exp(np.random.default_rng(0).normal(0, 0.5, (200, 4, 1)))
    C = covariances(X * scales)
    model = LevelSetClassifier(kernel="auto", random_state=0).fit(C[:100], y[:100])
    assert model.score(C[100:], y[100:]) > 0.9
    assert model.kernel_shares_.filter(like="covariance").sum() > 0.5
    assert model.row_importances_[:2].sum() > 0.8


def test_auto_keeps_to_a_given_loss(auto):
    _, X, y = auto
    model = LevelSetClassifier(kernel="auto", loss="hinge", cv=3, random_state=0).fit(
        X[:60], y[:60]
    )
    assert set(model.cv_results_.loss) == {"hinge"}
    assert model.score(X[100:], y[100:]) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 3}, "width has no effect"),
        ({"covariance": "rbf", "pooling": 2}, "pooling has no effect"),
        ({"windows": "rbf", "dilations": [0]}, "dilations"),
        ({"windows": "rbf", "along": "time"}, "along"),
        ({"covariance": "rbf", "geometry": "riemann"}, "geometry"),
    ],
)
def test_options_are_checked(options, message):
    with pytest.raises(ValueError, match=message):
        MatrixKernel(**options)


def test_related_sensors_are_not_taken_for_time():
    rng, y = np.random.default_rng(0), np.arange(160) % 2
    X = gaussian_filter1d(rng.normal(size=(160, 16, 200)), 1.5, axis=1)
    X += 0.05 * rng.normal(size=X.shape)
    X[y == 1, 5] += 0.1 * rng.normal(size=(80, 200))
    for kernel in ("covariance", "auto"):
        model = LevelSetClassifier(kernel=kernel, random_state=0).fit(X[:80], y[:80])
        assert model.score(X[80:], y[80:]) > 0.9


def test_small_square_series_may_be_transposed():
    X = np.random.default_rng(0).normal(size=(60, 5, 5)).cumsum(axis=2)
    kernel = MatrixKernel(covariance="rbf")
    np.testing.assert_allclose(kernel.gram(X.swapaxes(1, 2)), kernel.gram(X))


@pytest.mark.parametrize("sample", [2, 3])
def test_one_flat_recording_does_not_spoil_the_fit(sample):
    X, y = coupled(380)
    X[sample] = 0
    model = LevelSetClassifier(kernel="covariance", random_state=0).fit(X[:80], y[:80])
    assert log_loss(y[80:], model.predict_proba(X[80:])) < 0.15


@pytest.mark.parametrize("kernel", ["windows", "covariance"])
def test_classes_that_alternate_are_both_seen(kernel):
    X, y = signals(400, size=0, length=24)
    X[y == 0, 2] = 0
    assert LevelSetClassifier(kernel=kernel, random_state=0).fit(X, y).score(X, y) == 1


def test_baselines_do_not_hide_the_times_that_matter():
    X, y = signals(120, start=44)
    X += 20 * np.random.default_rng(0).normal(size=(120, 4, 1))
    model = LevelSetClassifier(kernel="windows", random_state=0).fit(X, y)
    assert model.column_importances_[41:].sum() > 0.7


def test_one_indefinite_matrix_is_noticed_wherever_it_lies():
    X, y = coupled(300)
    C = covariances(X)
    C[1, 0, 1] = C[1, 1, 0] = 3
    with pytest.raises(ValueError, match="not all positive semidefinite"):
        LevelSetClassifier(kernel="covariance").fit(C, y)
    model = LevelSetClassifier(kernel="auto", random_state=0).fit(C, y)
    assert not model.cv_results_.kernel.str.contains("covariance").any()


def test_idle_arguments_are_not_ignored():
    X, y = signals(40)
    with pytest.raises(ValueError, match="use gram"):
        MatrixKernel(windows="rbf")(X[0], X[1])
    with pytest.raises(ValueError, match="lacks"):
        MatrixKernel(windows="rbf").gram(X, rows=np.eye(4))
    with pytest.raises(ValueError, match="no effect"):
        MatrixKernel(windows="linear", bandwidth=2)
    with pytest.warns(UserWarning, match="only the linear model"):
        LevelSetClassifier(kernel="auto", penalty="lasso").fit(X, y)

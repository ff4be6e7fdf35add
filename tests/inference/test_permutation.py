"""The size, power and family-wise error of the permutation tests."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from reference import FIXED
from scipy.special import expit
from scipy.stats import pearsonr

from smmk import LevelSetRegressor, MatrixClassifier
from smmk.datasets import make_nonlinear

N = 120


def confounded(rng, units=None):
    units = np.arange(N) if units is None else units
    z = rng.normal(size=N)[units]
    X = rng.normal(size=(N, 5, 4))[units] + rng.normal(0, 0.3, (N, 5, 4)) + z[:, None, None]
    return X, rng.logistic(size=N)[units] < z, {"covariates": z, "groups": units}


def weighted(rng, balance):
    X, y = rng.normal(size=(N, 5, 4)), rng.random(N) < 0.25
    weights = np.where(y, 3, 1) if balance else rng.exponential(size=N)
    return X, y, {"sample_weight": weights}


def one_large_group(rng, within):
    groups = np.repeat(np.arange(21), [60, *[3] * 20])
    X = rng.normal(size=(21, 5, 4))[groups] + rng.normal(0, 0.5, (N, 5, 4))
    y = rng.normal(size=21)[groups] + within * rng.normal(size=N) > 0
    return X, y, {"groups": groups}


def sites(rng):
    site = rng.random(N) < 0.25
    X = rng.normal(size=(N, 3, 3)) * (1 + 2 * site)[:, None, None]
    return X, rng.random(N) < np.where(site, 0.5, 0.1), {"covariates": 1.0 * site}


def copies(rng):
    rows = np.arange(N) // 4
    return rng.normal(size=(30, 5, 4))[rows], (rng.random(30) < 0.5)[rows], {}


def bent(rng, curve):
    z = rng.normal(size=(400, 2))
    X = rng.normal(size=(400, 5, 4)) + curve(z)[:, None, None]
    return X, rng.logistic(size=400) < 1.5 * curve(z), {"covariates": z}


NULLS = {
    "a confounder that saturates": lambda rng: bent(rng, lambda z: np.tanh(2 * z[:, 0])),
    "a threshold": lambda rng: bent(rng, lambda z: np.sign(z[:, 0] - 0.3)),
    "an interaction": lambda rng: bent(rng, lambda z: np.sign(z[:, 0]) * (z[:, 1] > 0)),
    "confounded": confounded,
    "confounded groups": lambda rng: confounded(rng, np.arange(N) // 3),
    "balancing weights": lambda rng: weighted(rng, True),
    "random weights": lambda rng: weighted(rng, False),
    "one large group": lambda rng: one_large_group(rng, 0),
    "labels that vary in groups": lambda rng: one_large_group(rng, 1),
    "sites": sites,
    "copies": copies,
}


def run(X, y, given, count=39):
    model = MatrixClassifier(rank=1, lam=1, loss="logistic", random_state=0, n_jobs=1)
    return model.fit(X, y, **given).permutation_test(X, y, **given, n_permutations=count)


@pytest.mark.parametrize("null", NULLS)
def test_the_tests_hold_their_size(null):
    results = [run(*NULLS[null](np.random.default_rng(seed))) for seed in range(200)]
    for name in ("p_value", "row_p_values", "column_p_values", "entry_p_values"):
        assert 0.01 <= np.mean([np.min(getattr(r, name)) <= 0.05 for r in results]) <= 0.095


def test_only_the_parts_that_matter_are_found():
    false = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 6, 5)) * np.logspace(-2, 2, 6)[:, None]
        result = run(X, rng.random(200) < expit(250 * X[:, 0, 1]), {})
        assert max(result.row_p_values[0], result.column_p_values[1]) <= 0.05
        assert result.entry_p_values[0, 1] <= 0.05
        false.append([result.row_p_values[1:].min(), np.delete(result.entry_p_values, 1).min()])
    assert (np.mean(np.array(false) <= 0.05, axis=0) <= 0.1).all()


def test_one_entry_has_the_p_value_of_its_correlation():
    rng = np.random.default_rng(1)
    x = rng.normal(size=80)
    y = 0.2 * x + rng.normal(size=80)
    model = LevelSetRegressor(random_state=0).fit(x[:, None], y)
    found = model.permutation_test(x[:, None], y, n_permutations=9999)
    assert found.p_value == pytest.approx(pearsonr(x, y).pvalue, abs=0.015)


def test_an_effect_within_groups_is_found():
    rng, groups, y = np.random.default_rng(0), np.arange(N) // 6, np.arange(N) % 2
    X = 5 * rng.normal(size=(20, 5, 4))[groups] + rng.normal(size=(N, 5, 4))
    X[:, 2] += y[:, None]
    assert run(X, y, {"groups": groups}, 199).row_p_values[2] <= 0.01


def test_kernels_add_power():
    curved = make_nonlinear(200, (3, 3), random_state=0)
    model = MatrixClassifier(**FIXED, kernel="rbf").fit(curved.X, curved.y)
    assert model.permutation_test(curved.X, curved.y).p_value < 0.01


def test_a_network_has_named_edges_and_nothing_on_its_diagonal():
    rng, names = np.random.default_rng(0), list("abcde")
    X = np.triu(rng.normal(size=(N, 5, 5)), 1)
    X, y = X + X.swapaxes(1, 2) + np.eye(5), X[:, 1, 3] > 0
    result = run([pd.DataFrame(x, names, names) for x in X], y, {}, 199)
    table = result.to_frame("entries")
    assert len(table) == 10 and list(table.term[table.p_value <= 0.01]) == ["b : d"]
    assert (np.diag(result.entry_p_values) == 1).all()
    assert list(result.to_frame().query("p_value <= 0.01").row) == ["b", "d"]
    assert result.hypothesis == "X is unrelated to y"


def test_a_noisier_small_class_is_no_linear_association():
    found, y = [], np.arange(N) < 20
    for seed in range(200):
        X = np.random.default_rng(seed).normal(size=(N, 4, 4)) * (1 + y / 2)[:, None, None]
        result = run(X, y, {})
        found.append([result.row_p_values.min(), result.entry_p_values.min()])
    assert (np.mean(np.array(found) <= 0.05, axis=0) <= 0.11).all()


def test_too_few_groups_are_pointed_out():
    X, y, _ = confounded(np.random.default_rng(0))
    with pytest.warns(UserWarning, match="4 groups"):
        run(X, y, {"groups": np.arange(N) % 4})


def test_it_needs_little_more_memory_than_a_copy_of_x():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((8000, 32, 32), np.float32), rng.random(8000) < 0.5
    z = rng.normal(size=8000)
    model = MatrixClassifier(rank=1, lam=1, loss="squared", n_jobs=1).fit(X, y, covariates=z)
    tracemalloc.start()
    model.permutation_test(X, y, covariates=z, n_permutations=19)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes

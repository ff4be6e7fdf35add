"""Importances, coefficient tables and the summary: what goes into a paper."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from smmk import LevelSetClassifier, MatrixClassifier, plots
from smmk.datasets import load_japanese_vowels


def panel(n=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 5, 4))
    return X, rng.logistic(size=n) < 1.2 * X[:, 0].sum(axis=1) + 0.7 * X[:, 1].sum(axis=1)


@pytest.mark.parametrize(("row", "factor"), [(0, 100), (0, 0.01), (1, 100), (3, 1000)])
def test_importances_do_not_depend_on_units(row, factor):
    X, y = panel()
    before = LevelSetClassifier(random_state=0).fit(X, y).row_importances_
    X[:, row] *= factor
    model = LevelSetClassifier(random_state=0).fit(X, y)
    np.testing.assert_allclose(model.row_importances_, before, atol=0.05)
    assert model.row_importances_[0] == pytest.approx(1.44 / (1.44 + 0.49), abs=0.1)
    assert "0 : " in model.summary().tables[-2].iloc[0, 0]


def test_importances_are_shares_of_the_variances_of_the_terms():
    X, y = panel()
    X = X.cumsum(axis=2) * np.arange(1, 6)[:, None]
    model = MatrixClassifier(rank=2, lam=0.01, loss="hinge").fit(X, y)
    for axis, found in [(2, model.row_importances_), (1, model.column_importances_)]:
        variances = (X * model.coef_).sum(axis=axis).var(axis=0)
        np.testing.assert_allclose(found, variances / variances.sum())


@pytest.fixture(scope="module")
def study():
    rng, names = np.random.default_rng(0), [f"R{k}" for k in range(34)]
    edges = np.triu(rng.normal(size=(300, 34, 34)), 1)
    edges += edges.swapaxes(1, 2)
    people = pd.DataFrame({"age": rng.normal(60, 10, 300), "sex": rng.choice(["f", "m"], 300)})
    y = rng.logistic(size=300) < 2 * edges[:, 2, 7] + 0.1 * (people.age - 60)
    X = [pd.DataFrame(matrix, names, names) for matrix in edges]
    model = LevelSetClassifier(random_state=0).fit(X, y, covariates=people)
    for method in (model.intervals, model.permutation_test, model.cross_validate):
        method(X, y, covariates=people)
    return model, edges, people


def test_the_table_gives_the_whole_effect_of_an_edge(study):
    model, edges, people = study
    table = model.coef_table().set_index("term")
    assert len(table) == 2 + 34 * 33 / 2 and list(table.index[:2]) == ["age", "sex[m]"]
    stronger = edges[:1].copy()
    stronger[0, [2, 7], [7, 2]] += 1
    before, after = (model.level_margins(X, people[:1])[0, 0] for X in (edges[:1], stronger))
    edge = table.loc["R2 : R7"]
    assert edge.estimate == pytest.approx(after - before)
    assert edge.standardised == pytest.approx(edge.estimate * edges[:, 2, 7].std())
    assert 1 < edge.low < 2 < edge.high and edge.p_value == 0.001
    assert 0 < table.low["age"] < 0.1 < table.high["age"]
    assert list(model.importance_table().nlargest(2, "low").row.sort_values()) == ["R2", "R7"]


def test_plots_show_what_inference_found(study):
    model = study[0]
    ax = plots.plot_coefficients(model, standardised=True, alpha=0.01)
    assert ax.images[0].get_array()[2, 7] == model.coef_table().standardised.max()
    assert sorted(map(tuple, ax.collections[0].get_offsets())) == [(2, 7), (7, 2)]
    assert "R2 : R7" in [text.get_text() for text in ax.texts]
    assert len(plots.plot_importance(model, top=6).collections[0].get_segments()) == 6
    plt.close("all")


def test_summaries_fit_on_a_screen(study):
    X, y = load_japanese_vowels(subset="train", return_X_y=True)
    classes = LevelSetClassifier(random_state=0).fit(X, y)
    for model, most in [(classes, 48), (study[0], 60)]:
        lines = model.summary().as_text().splitlines()
        assert len(lines) <= most and max(map(len, lines)) <= 100


def test_an_average_is_not_described_by_one_part():
    model = LevelSetClassifier(random_state=0).fit(*panel(150))
    parts = model.cv_results_.query("share > 0")
    text = " ".join(model.summary().as_text().split())
    assert len(parts) > 1 and f"an average of {len(parts)}" in text
    assert "lam" not in text.partition("Parts of the model")[0]


def test_each_entry_may_have_units_of_its_own():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 4, 4))
    y = rng.logistic(size=300) < X[:, 0, 0] - 0.7 * X[:, 0, 1]
    before, after = (
        LevelSetClassifier(random_state=0).fit(own, y).coef_table().standardised
        for own in (X, X * 10 ** rng.uniform(-4, 4, (4, 4)))
    )
    np.testing.assert_allclose(after, before, atol=0.2)

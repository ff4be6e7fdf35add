"""The conventions in which networks come: diagonals, triangles, orders and edge lists."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from reference import PUBLISHED
from scipy.special import expit
from sklearn.pipeline import make_pipeline

from smmk import LevelSetClassifier, MatrixClassifier, MatrixScaler, ProbabilityMatrix

rng = np.random.default_rng(0)
UPPER = np.triu(rng.normal(0.4, 0.2, size=(90, 8, 8)), 1)
X = UPPER + UPPER.swapaxes(1, 2) + np.eye(8)
y = rng.logistic(size=90) < 5 * (UPPER[:, :4, :4].sum(axis=(1, 2)) - 2.4)
NODES = list("hgfedcba")
OPTIONS = pytest.mark.parametrize(
    "options", [{}, PUBLISHED, PUBLISHED | {"kernel": "rbf"}], ids=str
)


@OPTIONS
def test_every_convention_predicts_alike(options):
    model = LevelSetClassifier(**options, random_state=0).fit(X, y)
    expected = model.level_margins(X)
    mixed = np.where(np.arange(90)[:, None, None] % 2, X, UPPER)
    for form in (X - np.eye(8), UPPER, np.tril(X), np.where(UPPER, UPPER, np.nan), mixed):
        np.testing.assert_allclose(model.level_margins(form), expected, atol=1e-9)


def test_an_entry_that_never_varied_has_no_weight():
    panel = rng.normal(size=(90, 4, 5)) + y[:, None, None]
    panel[:, 1, 2] = 37.0
    model = LevelSetClassifier(**PUBLISHED).fit(panel, y)
    assert not model.coef_[:, 1, 2].any() and model.row_loadings_.shape == (4, 2)
    by_hand = np.tensordot(panel, model.coef_, ([1, 2], [1, 2])) + model.intercept_
    np.testing.assert_allclose(model.level_margins(panel), by_hand)
    at_zero = LevelSetClassifier(**PUBLISHED).fit(panel - panel.mean(axis=0), y)
    np.testing.assert_allclose(
        by_hand, at_zero.level_margins(panel - panel.mean(axis=0)), atol=1e-3
    )
    assert not model.intervals(panel, y).coef_high[1, 2]


def test_a_fit_reads_triangles_and_reordered_columns_as_networks():
    model = MatrixClassifier(rank=1, random_state=0)
    expected = model.fit(X, y).coef_
    for form in (np.triu(X), np.where(y[:, None, None], np.triu(X), np.tril(X))):
        np.testing.assert_allclose(model.fit(form, y).coef_, expected)
    frames = [pd.DataFrame(x, NODES, NODES).sort_index(axis=1) for x in X]
    np.testing.assert_allclose(model.fit(frames, y).coef_, expected, atol=1e-6)
    assert model.permutation_test(frames, y).p_value < 0.05
    with pytest.raises(ValueError, match="column's position"):
        model.predict([frame.to_numpy() for frame in frames])


def test_directed_networks_with_one_edge_keep_its_direction():
    edges = np.zeros((90, 4, 4))
    edges[y, 0, 3] = edges[~y, 3, 0] = 1
    assert MatrixClassifier(rank=2, lam=0.01, loss="hinge").fit(edges, y).score(edges, y) == 1


U = rng.normal(size=(24, 2))
EDGES = np.triu(rng.random((24, 24)) < expit(U @ U.T - 0.5), 1) * 1.0
NAMES = [f"n{k:02}" for k in range(24)]
LADDER = {"rank": 2, "lam": 1e-4, "H": 6, "loss": "logistic", "directions": "separate"}
LADDER |= {"rule": "interpolate"}


def test_one_network_in_every_convention():
    whole = pd.DataFrame(EDGES + EDGES.T, NAMES, NAMES)
    expected = ProbabilityMatrix(**LADDER).fit(whole).probability_
    above = np.triu(np.ones((24, 24), bool), 1)
    triangles = [whole.where(above, 0), whole.where(above.T, 0), whole.where(above)]
    pairs = triangles[2].stack().dropna()
    for Y in (*triangles, pairs, pairs.unstack(), whole.iloc[:, ::-1]):
        model = ProbabilityMatrix(**LADDER).fit(Y)
        pd.testing.assert_frame_equal(model.probability_, expected, atol=0.01, check_names=False)
        assert model.score(Y) == pytest.approx(model.score(whole))
        assert len(model.cross_validate(Y, cv=2).predictions) == above.sum()
    directed = ProbabilityMatrix(**LADDER, symmetric=False).fit(EDGES).probability_
    assert directed[above].mean() > 2 * directed[above.T].mean()


@pytest.mark.parametrize("names", [NAMES, list(range(100, 124))], ids=["text", "numbers"])
def test_a_directed_edge_list_keeps_the_nodes_that_only_receive(names):
    arcs = (rng.random((24, 24)) < 0.3) & ~np.eye(24, dtype=bool)
    arcs[[3, 23]], arcs[:, 0] = False, False
    listed = [(names[a], names[b], 1) for a, b in np.argwhere(arcs)]
    expected = (
        ProbabilityMatrix(**LADDER)
        .fit(pd.DataFrame(arcs, names, names).mask(np.eye(24) > 0))
        .probability_
    )
    for symmetric in ("auto", False):
        found = ProbabilityMatrix(**LADDER, unstored="zero", symmetric=symmetric).fit(listed)
        pd.testing.assert_frame_equal(found.probability_, expected, atol=0.01)


def test_users_and_items_that_are_numbered_alike_stay_two_sets():
    likes = [(a + 1, b + 1, 1) for a, b in np.argwhere(rng.random((30, 20)) < 0.4)]
    model = ProbabilityMatrix(**LADDER, unstored="zero", symmetric=False)
    assert model.fit(likes).probability_.shape == (30, 20)


@pytest.mark.parametrize("attribute", ["bipartite", "type"])
@pytest.mark.parametrize("marks", [(0, 1), (1, 2), ("bee", "plant")])
def test_two_modes_may_have_any_marks(attribute, marks):
    graph = nx.Graph(nx.bipartite.random_graph(12, 7, 0.4, seed=0).edges)
    nx.set_node_attributes(graph, {node: marks[node >= 12] for node in graph}, attribute)
    found = ProbabilityMatrix(**LADDER).fit(graph).probability_
    assert found.index.max() < 12 <= found.columns.min()


@pytest.mark.parametrize("option", [{"tol": 1e-5}, {"max_iter": 500}, {"n_init": 2}], ids=str)
def test_a_solvers_option_does_not_choose_the_model(option):
    with pytest.raises(ValueError, match="method='ladder'"):
        ProbabilityMatrix(**option).fit(EDGES)


def test_pairs_in_any_orientation_could_be_directed():
    flipped = np.triu(rng.random((24, 24)) < 0.5, 1)
    once = np.triu(~flipped, 1) | flipped.T
    with pytest.raises(ValueError, match="each edge listed once"):
        ProbabilityMatrix().fit(np.where(once, EDGES + EDGES.T, np.nan))


def test_a_labelled_triangle_may_have_its_own_order_of_the_nodes():
    def triangle(x, seed):
        order = np.random.default_rng(seed).permutation(8)
        return pd.DataFrame(x, NODES, NODES).iloc[order, order].where(np.tri(8) > 0, 0)

    frames = [pd.DataFrame(x, NODES, NODES) for x in X]
    triangles = [triangle(x, k % 3) for k, x in enumerate(X)]
    above = {k: own.where(np.tri(8) == 0).stack().dropna() for k, own in enumerate(frames)}
    single = MatrixClassifier(rank=1, lam=0.01, loss="logistic", tol=1e-10)
    for model in (single, make_pipeline(MatrixScaler("row"), single)):
        expected = model.fit(frames, y).decision_function(frames)
        np.testing.assert_allclose(model.decision_function(triangles), expected)
        found = model.fit(triangles, y).decision_function(frames)
        np.testing.assert_allclose(found, expected, atol=0.01)
    expected = single.fit(frames, y).decision_function(frames)
    found = single.fit(pd.concat(above), y).decision_function(frames)
    np.testing.assert_allclose(found, expected, atol=0.01)

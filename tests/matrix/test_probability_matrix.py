import networkx as nx
import numpy as np
import pandas as pd
import pytest
from reference import SOLVERS
from scipy import sparse

from smmk import LevelSetClassifier, ProbabilityMatrix
from smmk.datasets import load_senate, make_probability_matrix

FIXED = {
    "rank": 2,
    "lam": 1e-4,
    "H": 4,
    "loss": "logistic",
    "directions": "separate",
    "rule": "interpolate",
}
QUICK = {"loss": "logistic", "directions": "shared", "random_state": 0}


@pytest.fixture(scope="module")
def Y():
    return make_probability_matrix((14, 11), random_state=0).Y


def estimate(Y, **options):
    return np.asarray(ProbabilityMatrix(**FIXED | options).fit(Y).probability_)


@pytest.mark.parametrize(("loss", "solver"), SOLVERS)
@pytest.mark.parametrize("rank", [2, 11])
def test_same_objective_as_explicit_indicators(Y, loss, solver, rank):
    options = FIXED | {
        "rank": rank,
        "lam": 2e-3,
        "loss": loss,
        "solver": solver,
        "tol": 1e-6,
        "n_init": 5,
        "max_iter": 1000,
        "random_state": 0,
    }
    seen = ~np.isnan(Y)
    indicators = np.eye(Y.size)[seen.ravel()].reshape(-1, *Y.shape)
    explicit = LevelSetClassifier(**options).fit(indicators, Y[seen])
    close = 0.02 if (loss, rank) == ("hinge", 2) else 1e-3  # the hinge has many local minima
    np.testing.assert_allclose(
        ProbabilityMatrix(**options).fit(Y).objective_, explicit.objective_, rtol=close
    )


@pytest.mark.parametrize(("truth", "bound"), [("logistic", 0.08), ("step", 0.05), ("max", 0.057)])
def test_default_is_close_to_the_truth(truth, bound):
    data = make_probability_matrix(truth=truth, random_state=0)
    assert abs(ProbabilityMatrix(random_state=0).fit(data.Y).probability_ - data.P).mean() < bound


def test_every_form_of_input(Y):
    rows, columns = np.nonzero(~np.isnan(Y))
    values = Y[rows, columns]
    forms = [
        2 * Y - 1,
        np.ma.array(Y == 1, mask=np.isnan(Y)),
        pd.DataFrame(Y).astype("Int8"),
        pd.DataFrame(Y).astype("boolean"),
        Y.tolist(),
    ]
    forms += [
        np.asfortranarray(Y, np.float32),
        (rows, columns, values),
        list(zip(rows, columns, values, strict=True)),
    ]
    forms += [
        pd.DataFrame({"value": values, "row": rows, "column": columns}),
        sparse.csc_array((values, (rows, columns))),
    ]
    for form in forms:
        np.testing.assert_allclose(estimate(form), estimate(Y), atol=1e-8)
    np.testing.assert_allclose(
        estimate((rows.repeat(2), columns.repeat(2), values.repeat(2))), estimate(Y), atol=1e-8
    )
    np.testing.assert_allclose(
        estimate(sparse.csr_array(Y == 1), unstored="zero"), estimate(Y == 1), atol=1e-8
    )


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([[0, 1], [1, 2]], "value 2 at row 1, column 1"),
        (pd.DataFrame([[0, 1], ["yes", 0]], ["a", "b"]), "text .* row 'b', column 0"),
        ([[0, 1], [-1, 1]], "both 0 .* and -1"),
        ([[1, np.nan], [1, 1]], "all ones"),
        ([[np.nan, np.nan]], "no observed"),
        (sparse.csr_array(np.eye(3)[::-1]), "unstored='zero'"),
        (sparse.coo_array(([0, 1, 1], ([0, 0, 1], [0, 1, 2]))), "unstored='zero'"),
        (sparse.coo_array(([-1, 1], ([0, 10**9], [0, 1]))), "limit"),
        ([(0, 1, 1), (1, 0, 1), (1, 1, 0), (0, 0, 0)], "could be triplets"),
    ],
)
def test_bad_input_is_refused(bad, message):
    with pytest.raises(ValueError, match=message):
        ProbabilityMatrix().fit(bad)


def test_labels_are_kept():
    Y = load_senate().Y.iloc[:, :40]
    model = ProbabilityMatrix(**FIXED).fit(Y)
    P = model.probability_
    assert P.index.equals(Y.index) and P.columns.equals(Y.columns)
    np.testing.assert_allclose(model.predict_proba(Y.index[5], Y.columns[:3]), P.iloc[5, :3])
    np.testing.assert_allclose(model.predict_proba([5, 0], [1, 2]), [P.iloc[5, 1], P.iloc[0, 2]])
    for row in ("NOBODY", 102, -1):
        with pytest.raises(ValueError, match="no row"):
            model.predict_proba([row], [0])


@pytest.mark.parametrize("symmetric", ["auto", True, False])
def test_symmetric_noise_does_not_leak_across_folds(symmetric):
    Y = np.triu(np.random.default_rng(0).random((30, 30)) < 0.5, 1)
    model = ProbabilityMatrix(symmetric=symmetric, rank=[2, 15], **QUICK).fit(Y | Y.T)
    assert model.cv_results_.cv_loss.min() > 0.66
    assert symmetric is False or np.allclose(model.probability_, model.probability_.T, atol=1e-12)


def test_network_ignores_the_diagonal_and_needs_one_triangle(Y):
    upper = np.where(np.triu(np.ones((11, 11), bool), 1), Y[:11], np.nan)
    full = np.fmax(upper, upper.T)
    np.fill_diagonal(full, 1)
    np.testing.assert_allclose(estimate(upper, symmetric=True), estimate(full), atol=1e-6)
    with pytest.raises(ValueError, match="square"):
        estimate(Y, symmetric=True)


def test_empty_and_constant_rows():
    Y = make_probability_matrix((60, 50), "max", random_state=0).Y
    Y[0], Y[1], Y[2] = np.nan, 0, 1
    empty, zeros, ones = ProbabilityMatrix(**QUICK).fit(Y).probability_[:3].mean(axis=1)
    assert 0 < zeros < 0.3 and 0.35 < empty < 0.65 and 0.8 < ones < 1


def test_pairs_never_build_the_whole_matrix():
    rng = np.random.default_rng(0)
    triplets = (
        rng.integers(100_000, size=3000),
        rng.integers(90_000, size=3000),
        rng.integers(2, size=3000),
    )
    model = ProbabilityMatrix(**FIXED | {"H": 2}).fit(triplets, shape=(100_000, 90_000))
    assert np.mean((model.predict_proba(*triplets[:2]) > 0.5) == triplets[2]) > 0.5
    assert "predict_proba" in dir(model) and model._repr_mimebundle_()
    with pytest.raises(ValueError, match="limit"):
        model.probability_  # noqa: B018


@pytest.mark.parametrize("unstored", ["missing", "zero"])
def test_an_undirected_network_may_list_each_edge_once(unstored):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.random((20, 20)) < 0.4, 1) * 1
    i, j = np.nonzero(upper)
    swapped = rng.random(len(i)) < 0.5
    i, j = np.where(swapped, j, i), np.where(swapped, i, j)
    once = sparse.coo_array((np.ones(len(i)), (i, j)), (20, 20))
    forms = [upper, upper.T, once.toarray()]
    if unstored == "zero":
        forms += [sparse.csr_array(upper), once, (i, j, once.data), (i + 7, j + 7, once.data)]
    expected = estimate(upper + upper.T)
    for form in forms:
        found = estimate(form, symmetric=True, unstored=unstored)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_blanks_are_told_from_zeros():
    rng = np.random.default_rng(0)
    upper = np.triu(np.where(rng.random((30, 30)) < 0.2, np.nan, rng.random((30, 30)) < 0.4), 1)
    expected, order = estimate(upper + upper.T), rng.permutation(30)
    i, j = np.argwhere(upper == 1)[0]
    upper[j, i] = 1
    np.testing.assert_allclose(estimate(upper, symmetric=True), expected, atol=1e-6)
    found = estimate(upper[order][:, order], symmetric=True, tol=1e-9, max_iter=2000)
    upper[j, i] = 0
    expected = estimate(upper + upper.T, tol=1e-9, max_iter=2000)
    np.testing.assert_allclose(found, expected[order][:, order], atol=1e-2)
    i, j = np.triu_indices(30, 1)
    trials = np.concatenate([i, j]), np.concatenate([j, i]), np.arange(2 * len(i)) < 9
    assert "0 (861)" in ProbabilityMatrix(**FIXED, symmetric=True).fit(trials).summary().as_text()


def test_parameters_choose_the_method_and_none_is_ignored(Y):
    assert ProbabilityMatrix(rank=1).fit(Y).method_ == "posterior"
    for name, value in {"cv": 3, "loss": "logistic", "rank": [1, 2], "effects": False}.items():
        assert ProbabilityMatrix(**{name: value}).fit(Y).method_ == "ladder"
        with pytest.raises(ValueError, match=f"given {name} is for a ladder"):
            ProbabilityMatrix(method="posterior", **{name: value}).fit(Y)
    with pytest.raises(ValueError, match="n_draws is for the posterior"):
        ProbabilityMatrix(method="ladder", n_draws=100).fit(Y)
    with pytest.raises(ValueError, match="no y"):
        ProbabilityMatrix().fit(Y, Y)
    assert ProbabilityMatrix(n_draws=600).fit(Y).intervals().n_draws == 600


def test_a_graph_is_its_adjacency_matrix_under_the_names_of_its_nodes():
    for graph in (nx.les_miserables_graph(), nx.gnp_random_graph(20, 0.3, 0, directed=True)):
        Y = nx.to_pandas_adjacency(graph, weight=None).mask(np.eye(len(graph), dtype=bool))
        found = ProbabilityMatrix(random_state=0).fit(graph).probability_
        pd.testing.assert_frame_equal(found, ProbabilityMatrix(random_state=0).fit(Y).probability_)
        assert np.array_equal(found, found.T) != graph.is_directed()
    one_way = ProbabilityMatrix(symmetric=True, random_state=0).fit(graph).probability_
    both_ways = ProbabilityMatrix(random_state=0).fit(graph.to_undirected()).probability_
    pd.testing.assert_frame_equal(one_way, both_ways)
    women = ProbabilityMatrix(**FIXED).fit(nx.davis_southern_women_graph()).probability_
    assert women.shape == (18, 14) and women.index[0] == "Evelyn Jefferson"
    with pytest.raises(ValueError, match="weight -1"):
        ProbabilityMatrix().fit(nx.Graph([("a", "b", {"weight": -1}), ("b", "c")]))

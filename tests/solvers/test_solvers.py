from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import SOLVERS, objective, optimum
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from smmk import MatrixClassifier
from smmk.datasets import make_low_rank
from smmk.matrix.ladder.block_features import BlockFeatures, Grouping
from smmk.runtime.parallel import StopSignal, setting, stop_signals
from smmk.solvers import Solver, dense_features
from smmk.solvers.dense_features import DenseFeatures, inner_products
from smmk.solvers.derivatives import logistic_derivatives
from smmk.solvers.interior import solve_interior
from smmk.solvers.losses import HINGE, LOSSES
from smmk.solvers.problem import Point, Problem


@pytest.mark.parametrize(("loss", "solver"), SOLVERS)
@pytest.mark.parametrize(("n", "shape"), [(40, (9, 8)), (300, (3, 4))], ids=["wide", "tall"])
@pytest.mark.parametrize("lam", [1e-4, 0.02, 5])
def test_full_rank_reaches_the_convex_optimum(loss, solver, n, shape, lam):
    data, rng = make_low_rank(n, shape, random_state=1), np.random.default_rng(0)
    weights, z = rng.uniform(0.2, 3, n), rng.normal(50, 10, (n, 2))
    model = MatrixClassifier(
        rank=min(shape), lam=lam, loss=loss, solver=solver, class_weight={0: 0.3, 1: 0.7}
    )
    model.fit(data.X, data.y, sample_weight=weights, covariates=z)
    total = weights / weights.mean() * np.where(data.y, 0.7, 0.3)
    scores = np.tensordot(data.X, model.coef_) + z @ model.covariate_coef_ + model.intercept_
    reached = objective(scores, data.y, model.coef_, lam, loss, total)
    assert reached == pytest.approx(optimum(data.X, data.y, lam, loss, total, z), rel=3e-4)
    assert model.objective_ == pytest.approx(reached, rel=1e-4)


@pytest.mark.parametrize(("loss", "solver"), SOLVERS)
@pytest.mark.parametrize("scale", [1e-6, 1e3, 1e6])
def test_badly_scaled_problems_are_solved(data, loss, solver, scale):
    X = data.X * np.array([scale, 1, 1, 1])
    model = MatrixClassifier(rank=4, lam=0.01, loss=loss, solver=solver).fit(X, data.y)
    reached = objective(model.decision_function(X), data.y, model.coef_, 0.01, loss)
    assert (
        reached
        <= optimum(data.X * np.array([min(scale, 1e3), 1, 1, 1]), data.y, 0.01, loss) * 1.001
    )


def test_nuclear_penalty_reaches_its_convex_optimum(data):
    model = MatrixClassifier(rank=4, lam=0.05, loss="logistic", penalty="nuclear", tol=1e-7)
    best = optimum(data.X, data.y, 0.05, "logistic", nuclear=True)
    assert model.fit(data.X, data.y).objective_ == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("method", ["coordinate", "osqp", "interior"])
@given(
    seed=st.integers(0, 1000),
    n=st.integers(4, 60),
    width=st.integers(1, 30),
    cost=st.floats(1e-3, 10),
)
def test_hinge_solvers_close_the_duality_gap(method, seed, n, width, cost):
    rng = np.random.default_rng(seed)
    Z, y, costs = (
        rng.normal(size=(n, width)),
        np.resize([1.0, -1.0], n),
        cost * rng.uniform(0.1, 1, n),
    )
    problem = Problem(DenseFeatures(Z), np.ones((n, 1)), np.zeros(n), y, costs, HINGE)
    if method == "interior":
        point = solve_interior(problem, 1e-6).point
    else:
        point = (
            Solver(method)
            .solve(problem, Point(np.zeros(width), np.zeros(1), np.zeros(n)), 1e-6, False)
            .point
        )
    alpha = y * point.duals
    primal = point.weights @ point.weights / 2 + costs @ np.maximum(
        1 - y * (Z @ point.weights + point.free), 0
    )
    dual = alpha.sum() - np.sum((point.duals @ Z) ** 2) / 2
    assert (alpha >= 0).all() and (alpha <= costs * (1 + 1e-12)).all()
    assert abs(point.duals.sum()) <= 1e-5 * primal
    assert primal - dual <= 1e-5 * primal


def test_osqp_tells_apart_problems_that_differ_only_in_their_pattern():
    rng, n, size = np.random.default_rng(0), 200, 12
    rows, columns = rng.integers(size, size=(2, n), dtype=np.uint32)
    table, labels = rng.normal(size=(size, 2)), rng.choice([-1.0, 1.0], n)
    start, solver = Point(np.zeros(2 * size), np.zeros(1), np.zeros(n)), Solver("osqp")
    for blocks, others in [(rows, columns), (columns, rows), (rows, columns)]:
        features = BlockFeatures(table, Grouping.of(blocks, others, size))
        problem = Problem(features, np.ones((n, 1)), np.zeros(n), labels, np.ones(n), HINGE)
        dense = replace(problem, features=DenseFeatures(features.matrix().toarray()))
        best = solve_interior(dense, 1e-8)
        found = solver.solve(problem, start, 1e-5, False)
        assert found.objective == pytest.approx(best.objective, rel=1e-4)


def test_conjugate_gradients_can_pause_and_be_interrupted(monkeypatch):
    rng, stop = np.random.default_rng(0), StopSignal()
    table, free = rng.normal(size=(200, 5)), np.ones((200, 1))
    weights, slope, curvature = rng.normal(size=5), rng.normal(size=200), rng.uniform(size=200)
    both, penalised = np.hstack([table, free]), np.append(np.ones(5), 0)
    hessian = both.T @ (curvature[:, None] * both) + np.diag(penalised)
    expected = -np.linalg.solve(hessian, slope @ both + np.append(weights, 0))
    monkeypatch.setattr(dense_features, "WORK_PER_CALL", 1)
    monkeypatch.setattr(dense_features, "_MAX_DIRECT_WIDTH", 0)
    arguments = free, weights, slope, curvature, 1e-10, 0.0
    step, shift, _ = DenseFeatures(table).newton_step(*arguments)
    np.testing.assert_allclose(step, expected, atol=1e-9)
    np.testing.assert_allclose(shift, both @ expected, atol=1e-9)
    stop.set()
    with setting(stop_signals, (stop,)), pytest.raises(InterruptedError):
        DenseFeatures(table).newton_step(*arguments)


def test_inner_products_across_strips():
    rows = np.random.default_rng(0).normal(size=(600, 7))
    np.testing.assert_allclose(inner_products(rows), rows @ rows.T, atol=1e-12)


def test_series_logistic_matches_numpy():
    scores, labels = np.linspace(-45, 45, 1001), np.resize([1.0, -1.0, 0.4], 1001)
    slope, curvature, p = np.empty(1001), np.empty(1001), expit(scores)
    total = logistic_derivatives(labels, np.ones(1001), scores, slope, curvature)
    assert total == pytest.approx(
        np.sum(np.logaddexp(0, scores) - (labels + 1) / 2 * scores), rel=1e-13
    )
    np.testing.assert_allclose(slope, p - (labels + 1) / 2, atol=1e-13)
    np.testing.assert_allclose(curvature, p * expit(-scores), rtol=1e-11)


@pytest.mark.parametrize("name", ["psi", "robust_logistic"])
@given(at=st.floats(-8, 8))
def test_reweighted_convex_loss_lies_above(name, at):
    loss, t, at = LOSSES[name], np.linspace(-10, 10, 201), np.array([at])
    convex = loss.convex.value
    assert (
        loss.value(at) + loss.weight(at) * (convex(t) - convex(at)) >= loss.value(t) - 1e-12
    ).all()


def test_iteration_cap_warns_with_the_gap(data):
    with pytest.warns(ConvergenceWarning, match=r"gap.* was \d.*tol=1e-09"):
        MatrixClassifier(rank=1, lam=1e-3, loss="hinge", max_iter=1, tol=1e-9).fit(data.X, data.y)

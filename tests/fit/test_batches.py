"""A prediction never depends on the rest of its batch."""

import numpy as np
import pytest

from smmk import (
    LevelSetClassifier,
    LevelSetRegressor,
    MatrixClassifier,
    MatrixKernel,
    ProbabilityMatrix,
)
from smmk.datasets import make_probability_matrix

LOSSES = ["hinge", "logistic", "squared_hinge", "psi", "robust_logistic"]
LADDERS = [(loss, directions) for loss in LOSSES for directions in ("separate", "shared")]
LADDERS += [("adaptive", "shared")]
STRUCTURES = [{"support": (3, 2)}, {"penalty": "standardised"}, {"penalty": "nuclear"}]
STRUCTURES += [{"kernel": name} for name in ("rbf", "poly", "laplacian")]
STRUCTURES += [{"kernel": MatrixKernel(n_landmarks=10)}, {"kernel": "rbf", "rank": 6}]
COMMON = {"rank": 2, "lam": 0.02, "loss": "logistic", "cv": 3, "random_state": 0}


def check(predict, batch):
    alone = np.concatenate([predict(batch[k : k + 1]) for k in range(4)])
    np.testing.assert_allclose(predict(batch)[:4], alone, atol=1e-7)
    np.testing.assert_allclose(predict(batch[::-1])[:-5:-1], alone, atol=1e-7)


@pytest.mark.parametrize("estimator", [LevelSetClassifier, LevelSetRegressor, MatrixClassifier])
@pytest.mark.parametrize(
    "options",
    STRUCTURES + [{"loss": a, "directions": b} for a, b in [*LADDERS, ("logistic", "turning")]],
    ids=str,
)
def test_matrices(data, estimator, options):
    options = COMMON | {"directions": "shared", "H": 6} | options
    y = data.score if estimator is LevelSetRegressor else data.y
    if estimator is MatrixClassifier:
        del options["directions"], options["H"]
        options["loss"] = options["loss"].replace("adaptive", "logistic")
    if options["loss"] == "logistic" and estimator is not LevelSetRegressor:
        y = np.digitize(data.score, [-0.5, 0.5])
    model = estimator(**options).fit(data.X, y, covariates=data.X[:, 0, 0] ** 2)
    method = getattr(model, "decision_function", model.predict)
    batch = np.concatenate([data.X[:4], 100 + 9 * data.X[4:30]])
    check(lambda X: method(X, X[:, 0, 0] ** 2), batch)


@pytest.mark.parametrize(("loss", "directions"), LADDERS)
@pytest.mark.parametrize("effects", [False, True])
def test_new_rows(loss, directions, effects):
    Y = make_probability_matrix((50, 30), "step", random_state=0).Y
    options = {"lam": 1e-5, "loss": loss, "directions": directions, "effects": effects, "H": 6}
    model = ProbabilityMatrix(**COMMON | options, rule="interpolate").fit(Y[:40])
    check(model.predict_rows, np.vstack([Y[40:], np.ones((3, 30)), np.full((1, 30), np.nan)]))

"""One small fitted model of each kind. Run this file to write those that tests/saved lacks."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import smmk
from smmk.saving.schema import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"
LADDER = {"rank": 1, "lam": 0.01, "H": 4, "loss": "hinge", "directions": "separate"}

grid = np.sin(np.arange(60 * 12).reshape(60, 4, 3) ** 2)
X = [
    pd.DataFrame(matrix, ["<b>a&", "$x_1^{", "\\input", "[é]"], ["_u", "50%", "w"])
    for matrix in grid
]
score = grid[:, 0, 0] + grid[:, 1, 0] + 0.5 * np.cos(np.arange(60) ** 2)
labels = np.where(score > 0, "<i>yes", "no}")
covariates = pd.DataFrame({"age": np.arange(60.0), "site": list("abc") * 20})
raw = [
    np.exp(4 * matrix).mask(abs(matrix) < 0.5 * (own > 0)).replace(np.exp(4 * grid[5, 2, 1]), -999)
    for matrix, own in zip(X, score, strict=True)
]
Y = pd.DataFrame(
    np.where(abs(grid[:20, :, :2]) < 0.2, np.nan, grid[:20, :, :2] > 0).reshape(20, 8),
    list("abcdefghijklmnopqrst"),
)

MAKERS = {
    "classifier": lambda: smmk.MatrixClassifier(rank=1, lam=0.01, loss="hinge", support=(2, 2)).fit(
        X, labels, covariates=covariates
    ),
    "separate": lambda: smmk.LevelSetClassifier(**LADDER).fit(X, labels),
    "tuned": lambda: smmk.LevelSetClassifier(random_state=0).fit(X, labels),
    "turning": lambda: smmk.LevelSetClassifier(
        **LADDER | {"directions": "turning"}, random_state=0
    ).fit(X, labels),
    "exact": lambda: smmk.LevelSetClassifier(**LADDER, kernel="rbf").fit(X, labels),
    "additive": lambda: smmk.MatrixClassifier(
        rank=4, lam=0.01, loss="hinge", kernel="laplacian"
    ).fit(X, labels),
    "landmarks": lambda: smmk.LevelSetRegressor(
        **LADDER, kernel=smmk.MatrixKernel(n_landmarks=8), random_state=0
    ).fit(X, score),
    "classes": lambda: smmk.LevelSetClassifier(**LADDER).fit(X, np.digitize(score, [-0.5, 0.5])),
    "joint": lambda: smmk.LevelSetClassifier(random_state=0).fit(
        X, pd.cut(score, [-9, -0.5, 0.5, 9], labels=[0, 1, 2]), covariates=covariates
    ),
    "signals": lambda: smmk.LevelSetClassifier(
        kernel=smmk.MatrixKernel(
            "rbf", windows="rbf", covariance="linear", pooling=1, n_landmarks=8
        ),
        loss="squared",
        rank=1,
        random_state=0,
    ).fit(X[:12], labels[:12]),
    "smooth": lambda: smmk.MatrixClassifier(rank=1, lam=0.01, loss="hinge", penalty="smooth").fit(
        X, labels
    ),
    "raw": lambda: smmk.LevelSetClassifier(
        kernel=["linear", "panel"], missing="informative", random_state=0
    ).fit(raw, labels, covariates=covariates.assign(age=covariates.age.mask(score > 1.2))),
    "adaptive": lambda: smmk.ProbabilityMatrix(
        rank=1, loss="adaptive", directions="shared", random_state=0
    ).fit(Y),
    "posterior": lambda: smmk.ProbabilityMatrix(rank=1, n_draws=40, random_state=0).fit(
        Y, row_covariates=covariates[:20]
    ),
    "matrix": lambda: smmk.ProbabilityMatrix(**LADDER, effects=True).fit(Y),
}


@cache
def example(kind):
    model = MAKERS[kind]()
    if kind == "separate":
        model.set_params(random_state=0).bootstrap(X, labels, n_resamples=5)
        model.permutation_test(X, labels, n_permutations=19)
        model.intervals(X, labels)
        model.cross_validate(X, labels)
    return model


def output(model):
    if isinstance(model, smmk.ProbabilityMatrix):
        return model.probability_.to_numpy()
    given = raw if model.missing == "informative" else X
    method = getattr(model, "decision_function", model.predict)
    return method(given, covariates if model.covariate_names_ else None)


if __name__ == "__main__":
    for kind in MAKERS:
        if not (path := SAVED / f"{kind}-v{FORMAT_VERSION}.smmk").exists():
            example(kind).save(path)
            path.with_suffix(".txt").write_text(example(kind).summary().as_text() + "\n")
            np.save(path.with_suffix(".npy"), output(example(kind)))

"""Seconds for every public feature, on awkward shapes, at a small, a usual and a tenfold size."""

import tempfile
from pathlib import Path

import numpy as np
from common import main, timed
from core import published_ladder
from scipy.special import expit

import smmk


def _features(data):
    X, y, rank = data.X, data.y, min(2, *data.X.shape[1:])
    support = tuple(max(1, d // 8) for d in X.shape[1:])
    seconds, model = timed(smmk.LevelSetClassifier(random_state=0).fit, X, y)
    fixed = published_ladder(rank, 0.05)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        jobs = {
            "ladder": lambda: fixed.fit(X, y),
            "sparse": lambda: published_ladder(1, 0.05, support=support).fit(X, y),
            "rbf": lambda: published_ladder(rank, 0.001, kernel="rbf").fit(X, y).predict(X),
            "classifier": lambda: smmk.MatrixClassifier(random_state=0).fit(X, y),
            "regressor": lambda: smmk.LevelSetRegressor(random_state=0).fit(X, data.score),
            "predict": lambda: model.predict_proba(X),
            "summary": lambda: model.summary().as_text(),
            "save": lambda: (model.save(path), smmk.load(path)),
            "scaler": lambda: smmk.MatrixScaler().fit_transform(X),
            "10 resamples": lambda: model.bootstrap(X, y, n_resamples=10),
            "99 permutations": lambda: model.permutation_test(X, y, n_permutations=99),
            "5 folds": lambda: fixed.cross_validate(X, y),
        }
        return {"default": seconds} | {name: timed(job)[0] for name, job in jobs.items()}


def matrices(options):
    _features(smmk.datasets.make_low_rank(50, (8, 8), random_state=0))  # loads the compiled code
    for name, shape, link, sizes in [
        ("1 × 200", (1, 200), "logistic", (50, 300, 3000)),
        ("64 × 256", (64, 256), "logistic", (50, 200, 2000)),
        ("300 × 300", (300, 300), "logistic", (20, 50, 500)),
        ("20 × 20, 1% ones", (20, 20), lambda z: expit(2 * z - 6.3), (500, 2000, 20_000)),
    ]:
        for n in sizes:
            data = smmk.datasets.make_low_rank(n, shape, 1, link, random_state=options.seeds[0])
            yield {"shape": name, "n": n} | _features(data)


def entries(options):
    smmk.ProbabilityMatrix().fit(np.eye(5, 6)).predict_rows(np.ones(6))  # loads the compiled code
    for shape, observed in [
        ((30, 30), 0.8),
        ((300, 200), 0.5),
        ((1000, 600), 0.5),
        ((5, 6000), 1),
        ((3000, 2000), 0.01),
    ]:
        Y = smmk.datasets.make_probability_matrix(
            shape, observed=observed, random_state=options.seeds[0]
        ).Y
        seconds, model = timed(smmk.ProbabilityMatrix(random_state=0).fit, Y)
        jobs = {
            "every probability": lambda m=model: m.probability_,
            "5 new rows": lambda m=model, Y=Y: m.predict_rows(Y[:5]),
            "intervals": model.intervals,
            "summary": model.summary,
        }
        yield {"shape": shape, "entries": np.isfinite(Y).sum(), "default": seconds} | {
            name: timed(job)[0] for name, job in jobs.items()
        }


if __name__ == "__main__":
    main(matrices, entries)

"""The default linear fit: its time beside LogisticRegressionCV, and its memory."""

import warnings

import numpy as np
from common import geometric_mean, main, timed, traced
from sklearn.linear_model import LogisticRegressionCV

from smmk import LevelSetClassifier, datasets


def matrices(n, shape, classes, seed, correlation=0.0, link="logistic"):
    """Two classes follow one score of rank 2; with more, each has a score of rank 1."""
    data, rng = (
        datasets.make_low_rank(n, shape, link=link, random_state=seed),
        np.random.default_rng(seed),
    )
    X, y = data.X, data.y
    if classes > 2:
        B = np.einsum("ks,kt->kst", *(rng.normal(size=(classes, side)) for side in shape))
        B /= np.linalg.norm(B, axis=(1, 2), keepdims=True)
        y = (3 * np.einsum("nst,kst->nk", X, B) + rng.gumbel(size=(n, classes))).argmax(axis=1)
    if correlation:
        left, right = (
            np.linalg.cholesky(correlation ** abs(np.subtract.outer(range(d), range(d))))
            for d in shape
        )
        X = left @ X @ right.T
    return X, y


def default_fit(X, y, seed=0, **data):
    return LevelSetClassifier(random_state=seed).fit(X, y, **data)


def flat_fit(X, y):
    with warnings.catch_warnings(action="ignore"):
        model = LogisticRegressionCV(scoring="neg_log_loss", n_jobs=2)
        return model.fit(X.reshape(len(X), -1), y)


def speed(options):
    """Each time is the best of three, so both sides have their workers and compiled code ready."""
    ratios = []
    for n, shape, classes, correlation, link in [
        (200, (8, 8), 2, 0, "logistic"),
        (200, (20, 20), 2, 0, "logistic"),
        (200, (75, 75), 2, 0, "logistic"),
        (212, (68, 68), 2, 0.7, "logistic"),
        (1000, (8, 12), 2, 0, "skewed"),
        (1000, (50, 50), 2, 0, "logistic"),
        (2000, (20, 20), 2, 0, "logistic"),
        (2000, (20, 20), 2, 0, "step"),
        (5000, (30, 30), 2, 0.7, "logistic"),
        (10_000, (8, 8), 2, 0, "logistic"),
        (10_000, (40, 40), 2, 0, "logistic"),
        (200, (8, 8), 3, 0, "logistic"),
        (300, (60, 60), 4, 0, "logistic"),
        (1000, (30, 30), 5, 0.7, "logistic"),
        (2000, (20, 20), 10, 0, "logistic"),
        (10_000, (10, 10), 6, 0, "logistic"),
    ]:
        X, y = matrices(n, shape, classes, options.seeds[0], correlation, link)
        theirs, ours = (timed(fit, X, y, repeats=3)[0] for fit in (flat_fit, default_fit))
        ratios.append(ours / theirs)
        yield {
            "n": n,
            "shape": shape,
            "classes": classes,
            "correlation": str(correlation),
            "link": link,
            "flat, s": theirs,
            "smmk, s": ours,
            "ratio": ratios[-1],
        }
    yield {"link": "geometric mean", "ratio": geometric_mean(ratios)}


def ten_classes(options):
    for n, shape in [(500, (8, 8)), (500, (40, 40)), (2000, (20, 20)), (10_000, (10, 10))]:
        two, ten = (
            timed(default_fit, *matrices(n, shape, classes, options.seeds[0]), repeats=3)[0]
            for classes in (2, 10)
        )
        yield {
            "n": n,
            "shape": shape,
            "two classes, s": two,
            "ten classes, s": ten,
            "ratio": ten / two,
        }


def memory(options):
    for n, shape, classes, dtype, link in [
        (200, (170, 170), 2, "float32", "logistic"),
        (500, (300, 300), 2, "float32", "logistic"),
        (500, (300, 300), 2, "float64", "logistic"),
        (1000, (75, 75), 10, "float32", "logistic"),
        (10_000, (25, 25), 2, "float32", "step"),
        (50_000, (8, 8), 5, "float64", "logistic"),
    ]:
        X, y = matrices(n, shape, classes, options.seeds[0], link=link)
        X = X.astype(dtype)
        _, peak = traced(default_fit, X, y)
        row = {"n": n, "shape": shape, "classes": classes, "dtype": dtype}
        yield row | {"X, MB": X.nbytes / 2**20, "extra / X": peak / X.nbytes}


if __name__ == "__main__":
    main(speed, ten_classes, memory)

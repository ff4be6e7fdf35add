"""The default linear fit: its cost beside LogisticRegressionCV, many classes, and false leads."""

import warnings

import numpy as np
import peers
from common import extra_data, geometric_mean, main, timed, traced
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedShuffleSplit

from smmk import LevelSetClassifier, datasets

N_TEST = 4000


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


def floored_loss(y, p):
    p = p.clip(1e-3)
    return log_loss(y, p / p.sum(axis=1, keepdims=True))


def many_classes(options):
    """Held-out log loss on half the data, or on all but 500. Ridge gets its better scaling."""
    grades = datasets.make_low_rank(1200, (6, 5), 1, random_state=options.seeds[0])
    noise = 0.2 * np.random.default_rng(options.seeds[0]).normal(size=1200)
    sets = {
        "five grades": (grades.X, np.digitize(grades.score + noise, [-0.84, -0.25, 0.25, 0.84])),
        "landsat": datasets.load_landsat(return_X_y=True),
    }
    sets |= {name: (padded(d["X"]), d["y"]) for name, d in extra_data(options, "X").items()}
    for name, (X, y) in sets.items():
        if len(np.unique(y)) == 2:
            continue
        splits = StratifiedShuffleSplit(
            2 * len(options.seeds), train_size=min(len(y) // 2, 500), random_state=options.seeds[0]
        )
        losses = []
        for train, test in splits.split(X, y):
            fits = [peers.ridge(X[train], y[train], X[test], scaled) for scaled in (False, True)]
            fits.append(default_fit(X[train], y[train]).predict_proba(X[test]))
            losses.append([floored_loss(y[test], p) for p in fits])
        *ridge, ours = np.mean(losses, axis=0)
        yield {"data": name, "smmk": ours, "ridge": min(ridge), "ratio": ours / min(ridge)}


def padded(X):
    """Series of unequal length go on with their last column."""
    X = X.astype(float)
    for t in range(1, X.shape[2]):
        X[:, :, t] = np.where(np.isnan(X[:, :, t]), X[:, :, t - 1], X[:, :, t])
    return X


def many_seeds(options):
    return range(options.seeds[0], options.seeds[0] + 20 * len(options.seeds))


def expected_loss(p, truth):
    return -np.mean(truth * np.log(p) + (1 - truth) * np.log(1 - p))


def covariate_alone(options):
    """X is noise, and n = 120. The peer is logistic regression on the covariate."""
    for shape, effect in [((6, 5), 0.5), ((6, 5), 1.5), ((20, 20), 1.0)]:
        losses = []
        for seed in many_seeds(options):
            rng = np.random.default_rng(seed)
            X, z = rng.normal(size=(120 + N_TEST, *shape)), rng.normal(size=(120 + N_TEST, 1))
            p = expit(effect * z[:, 0])
            y = rng.random(120) < p[:120]
            ours = default_fit(X[:120], y, seed, covariates=z[:120]).predict_proba(X[120:], z[120:])
            theirs = LogisticRegression(C=np.inf).fit(z[:120], y).predict_proba(z[120:])
            losses.append([expected_loss(q[:, 1], p[120:]) for q in (ours, theirs)])
        ours, theirs = np.transpose(losses)
        row = {"shape": shape, "effect": str(effect)}
        yield row | {"mean ratio": ours.mean() / theirs.mean(), "worst": (ours / theirs).max()}


def false_leads(options):
    """Log loss on balanced labels when X is noise; a constant gets 0.693."""
    for name, n_groups, size in [
        ("class weights", 200, 1),
        ("16 groups", 16, 25),
        ("40 groups", 40, 5),
    ]:
        losses = []
        for seed in many_seeds(options):
            rng, groups = np.random.default_rng(seed), np.arange(n_groups).repeat(size)
            X = rng.normal(size=(n_groups, 6, 5))[groups] + rng.normal(0, 0.3, (len(groups), 6, 5))
            model = LevelSetClassifier(random_state=seed)
            if size == 1:
                model.set_params(class_weight="balanced").fit(X, groups < 10)
            else:
                model.fit(X, groups % 2, groups=groups)
            p = model.predict_proba(rng.normal(size=(N_TEST, 6, 5)))[:, 1]
            losses.append(expected_loss(p, 0.5))
        yield {"noise with": name, "mean": np.mean(losses), "worst": max(losses)}


if __name__ == "__main__":
    main(speed, ten_classes, memory, many_classes, covariate_alone, false_leads)

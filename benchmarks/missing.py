"""Missing entries: smmk against imputation before ridge regression, and against boosted trees."""

import warnings

import numpy as np
import pandas as pd
from common import extra_data, main, timed
from default_fit import floored_loss
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from smmk import LevelSetClassifier, datasets

SIGNALS = ["basic_motions", "racket_sports", "epilepsy", "pen_digits", "robot_failures"]
MOST_TESTED = 500
NEAREST = 20  # predictors for each entry in iterative imputation, which is slow with all


def vowels(padded):
    data = datasets.load_japanese_vowels()
    beyond = np.arange(data.X.shape[2]) >= data.lengths[:, None, None]
    return data.X if padded else np.where(beyond, np.nan, data.X), data.y


def liver():
    """Log tests at five visits within 3.5 years, and the outcome of the next five years."""
    data = datasets.load_liver()
    visits, patients = data.visits, data.patients
    visits["visit"] = pd.cut(visits.day / 365.25, [-1, 0.25, 0.75, 1.5, 2.5, 3.5], labels=False)
    years, ended = patients.follow_up / 365.25, patients.status != "censored"
    y = (years <= 8.5)[(years > 3.5) & (ended | (years > 8.5))]
    means = np.log(visits.drop(columns="day").groupby(["id", "visit"]).mean())
    return means.unstack().loc[y.index].to_numpy().reshape(len(y), 7, 5), y.to_numpy()


def with_holes(X, seed):
    """Three entries in ten are missing, and three samples in ten stop in their second half."""
    rng, (n, _, length) = np.random.default_rng(seed), X.shape
    ends = np.where(rng.random(n) < 0.3, rng.integers(length // 2, length, n), length)
    return np.where(
        (rng.random(X.shape) < 0.3) | (np.arange(length) >= ends[:, None, None]), np.nan, X
    )


def complete_sets(options):
    found = {
        name: (d["X"], d["y"]) for name, d in extra_data(options, "X").items() if name in SIGNALS
    }
    return found | {"japanese_vowels": vowels(padded=True)}


def last_value(X):
    series = pd.DataFrame(X.reshape(-1, X.shape[2]))
    return series.ffill(axis=1).bfill(axis=1).to_numpy().reshape(X.shape)


def peers(X, y, new):
    seen = ~np.isnan(X).all(axis=0)  # the trees fail on an entry that is always missing

    def flat(matrices):
        return matrices[:, seen]

    found = {
        "trees": HistGradientBoostingClassifier(max_iter=60)
        .fit(flat(X), y)
        .predict_proba(flat(new))
    }
    iterative = IterativeImputer(max_iter=3, n_nearest_features=NEAREST, random_state=0)
    for name, (imputer, first) in {
        "mean": (SimpleImputer(), np.asarray),
        "last value": (SimpleImputer(), last_value),
        "KNN": (KNNImputer(), np.asarray),
        "iterative": (iterative, np.asarray),
    }.items():
        ridge = LogisticRegressionCV(scoring="neg_log_loss", max_iter=300)
        model = make_pipeline(StandardScaler(), imputer, ridge)
        found[name] = model.fit(flat(first(X)), y).predict_proba(flat(first(new)))
    return found


def ours(X, y, kernel):
    return LevelSetClassifier(kernel=kernel, random_state=0).fit(X, y)


def halves(X, y, seeds):
    splits = StratifiedShuffleSplit(
        len(seeds), train_size=min(len(y) // 2, 500), random_state=seeds[0]
    )
    return [(X[a], y[a], X[b[:MOST_TESTED]], y[b[:MOST_TESTED]]) for a, b in splits.split(X, y)]


def one_split(X, y, new, truth):
    with warnings.catch_warnings(action="ignore"):
        found = peers(X, y, new)
    found |= {kernel: ours(X, y, kernel).predict_proba(new) for kernel in ("linear", "auto")}
    return {name: floored_loss(truth, p) for name, p in found.items()}


def all_sets(options):
    sets = {
        name: (with_holes(X, options.seeds[0]), y)
        for name, (X, y) in complete_sets(options).items()
    }
    return sets | {"vowels as they are": vowels(padded=False), "liver": liver()}


def losses(options):
    for name, (X, y) in all_sets(options).items():
        jobs = (delayed(one_split)(*split) for split in halves(X, y, options.seeds))
        row = pd.DataFrame(Parallel(-1)(jobs)).mean()
        best = row.drop(["linear", "auto"]).min()
        yield {
            "data": name,
            **row,
            "linear / best": row.linear / best,
            "auto / best": row.auto / best,
        }


def speed(options):
    """The time of a fit with holes over that without, each the best of three."""
    for name, (X, y) in complete_sets(options).items():
        X, y, _, _ = halves(X, y, options.seeds)[0]
        both = with_holes(X, options.seeds[0]), X
        yield {"data": name} | {
            kernel: np.divide(*(timed(ours, own, y, kernel, repeats=3)[0] for own in both))
            for kernel in ("linear", "auto")
        }


if __name__ == "__main__":
    main(losses, speed)

"""kernel="auto" on real signals, and the linear default on small studies and structured truths."""

import numpy as np
import peers
import signal_peers
from common import extra_data, main, timed
from default_fit import expected_loss, floored_loss, padded
from scipy.special import expit
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit

from smmk import LevelSetClassifier, datasets

SIGNALS = ["basic_motions", "racket_sports", "epilepsy", "pen_digits"]
SIGNALS += ["japanese_vowels", "robot_failures"]
STUDIES = ["serology", "eeg_alcohol", "adhd_frontal"]
MOST_TESTED = 2000


def raw_ridge(X, y, new):
    return peers.ridge(X, y, new, scaled=False)


def ours(X, y, new, **options):
    return LevelSetClassifier(random_state=0, **options).fit(X, y).predict_proba(new)


def auto(X, y, new):
    return ours(X, y, new, kernel="auto")


def real_sets(options, names):
    sets = {
        "serology": datasets.load_covid_serology(return_X_y=True),
        "japanese_vowels": datasets.load_japanese_vowels(return_X_y=True),
    }
    sets |= {name: (padded(d["X"]), d["y"]) for name, d in extra_data(options, "X").items()}
    return {name: sets[name] for name in names if name in sets}


def splits(X, y, seeds, size=None, repeats=1):
    """Five folds for two classes. For more, half the samples, or 500, are for training."""
    if size is None and len(np.unique(y)) == 2:
        splitter = RepeatedStratifiedKFold(n_repeats=repeats, random_state=seeds[0])
    else:
        size = size or min(len(y) // 2, 500)
        splitter = StratifiedShuffleSplit(len(seeds), train_size=size, random_state=seeds[0])
    return [(train, test[:MOST_TESTED]) for train, test in splitter.split(X, y)]


def losses(fits, X, y, folds):
    return {
        fit.__name__: np.mean([floored_loss(y[b], fit(X[a], y[a], X[b])) for a, b in folds])
        for fit in fits
    }


def with_totals(rows):
    for row in rows:
        best = min((name for name in row if name not in ("data", "auto", "ours")), key=row.get)
        row |= {"best peer": row[best], "smmk": row.pop("auto", None) or row.pop("ours")}
    sums = {key: sum(row[key] for row in rows) for key in ("best peer", "smmk")}
    rows.append({"data": "sum"} | sums)
    return [row | {"ratio": row["smmk"] / row["best peer"]} for row in rows]


def signals(options):
    fits = [peers.ridge, raw_ridge, peers.extra_trees, peers.rbf_svc]
    fits += [signal_peers.tangent_space, signal_peers.minirocket, auto]
    return with_totals(
        [
            {"data": name} | losses(fits, X, y, splits(X, y, options.seeds))
            for name, (X, y) in real_sets(options, SIGNALS).items()
        ]
    )


def speed(options):
    """A fit and a prediction, the best of three; then the fit on ten times the data.

    The larger sets are made of noisy copies, or of ten series of one class laid end to end.
    """
    rng = np.random.default_rng(options.seeds[0])
    for name, (X, y) in real_sets(options, SIGNALS).items():
        train, test = splits(X, y, options.seeds)[0]
        X, y, new = X[train], y[train], X[test]
        theirs, base = (
            timed(fit, X, y, new, repeats=3)[0] for fit in (signal_peers.minirocket, auto)
        )
        more = np.tile(X, (10, 1, 1))
        more += 0.3 * X.std(axis=0) * rng.normal(size=more.shape)
        alike = [rng.choice(np.flatnonzero(y == label), 10) for label in y]
        longer = np.array([np.hstack(X[rows]) for rows in alike])
        alone = timed(auto, X, y, X[:1], repeats=2)[0]
        yield {"data": name, "MiniRocket, s": theirs, "smmk, s": base, "ratio": base / theirs} | {
            "10 × n": timed(auto, more, np.tile(y, 10), X[:1])[0] / alone,
            "10 × length": timed(auto, longer, y, longer[:1])[0] / alone,
        }


def small_studies(options):
    """Four times five folds of the small sets, and subsamples of 60 from the others."""
    fits, rows = [peers.ridge, raw_ridge, peers.lasso, ours], []
    for name, (X, y) in real_sets(options, STUDIES + SIGNALS).items():
        folds = splits(X, y, options.seeds, None if name in STUDIES else 60, repeats=4)
        rows.append({"data": name} | losses(fits, X, y, folds))
    return with_totals(rows)


def structured(options):
    """The score has a standard deviation of 3. Each truth has its own peer and measure."""

    def draw(rng, n, B):
        X = rng.normal(size=(n + MOST_TESTED, *B.shape))
        p = expit(3 * np.tensordot(X, B) / np.linalg.norm(B))
        return (X[:n], rng.random(n) < p[:n], X[n:]), p[n:]

    scattered, smooth = [], []
    for seed in options.seeds:
        rng, B = np.random.default_rng(seed), np.zeros(750)
        B[rng.choice(750, 6, replace=False)] = rng.choice([-1, 1], 6)
        data, p = draw(rng, 300, B.reshape(25, 30))
        scattered.append([expected_loss(fit(*data)[:, 1], p) for fit in (ours, peers.lasso)])
        wave = np.sin(np.linspace(0, rng.uniform(6, 15), 100) + rng.uniform(0, 6))
        data, p = draw(rng, 200, np.outer(rng.normal(size=20), wave))
        fits = ours(*data), ours(*data, penalty=["frobenius", "nuclear"])
        smooth.append([abs(q[:, 1] - p).mean() for q in fits])
    for truth, values in {
        "six entries: log loss, against the lasso": scattered,
        "smooth rank 1: error, against no smoothing": smooth,
    }.items():
        own, theirs = np.mean(values, axis=0)
        yield {"truth": truth, "smmk": own, "peer": theirs, "ratio": own / theirs}


if __name__ == "__main__":
    main(signals, speed, small_studies, structured)

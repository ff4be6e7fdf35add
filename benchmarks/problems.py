"""The scoreboard's problems. Each turns a seed into a study: data to fit, and data to judge on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold, train_test_split

from smmk import datasets

# Every third real set, in alphabetical order. These, and the seeds from CHECK_SEED on, are only
# ever read, to see whether what was chosen on the others holds.
CHECK_SETS = [
    *("adhd_frontal", "countries", "epilepsy", "japanese_vowels"),
    *("omics", "racket_sports", "serology"),
]
CHECK_SEED = 1000

N_TEST = 2000
MOST_TRAINED = 1000  # samples of the two large sets of many classes


@dataclass(frozen=True)
class Study:
    X: np.ndarray
    y: np.ndarray
    new: np.ndarray
    new_y: np.ndarray | None = None
    truth: np.ndarray | None = None  # E[y | X] of the new samples, with a column for each class
    groups: np.ndarray | None = None
    covariates: np.ndarray | None = None
    new_covariates: np.ndarray | None = None
    options: dict = field(default_factory=dict)  # that the user would give smmk
    rank: int | None = None  # of a low-rank truth, which the oracle is told

    @property
    def is_regression(self):
        return np.asarray(self.y).dtype.kind == "f"


@dataclass(frozen=True)
class Problem:
    """`draws` is its number of studies in a run."""

    name: str
    kind: str
    study: Callable[[int], Study]
    draws: int
    source: str = ""  # the real set that it comes from
    options: dict = field(default_factory=dict)  # for smmk, and for no peer
    clean: Problem | None = None  # whose fit by smmk stands in for the peers


# Real data


def liver():
    """Log tests at five visits within 3.5 years, and the outcome of the next five years."""
    data = datasets.load_liver()
    visits, patients = data.visits, data.patients
    visits["visit"] = pd.cut(visits.day / 365.25, [-1, 0.25, 0.75, 1.5, 2.5, 3.5], labels=False)
    years, ended = patients.follow_up / 365.25, patients.status != "censored"
    y = (years <= 8.5)[(years > 3.5) & (ended | (years > 8.5))]
    means = np.log(visits.drop(columns="day").groupby(["id", "visit"]).mean())
    return {"X": means.unstack().loc[y.index].to_numpy().reshape(len(y), 7, 5), "y": y.to_numpy()}


def real_sets(folder):
    """The bundled sets, and a folder's .npz files: X and y, perhaps groups, age and male; or Y."""
    vowels = datasets.load_japanese_vowels()
    beyond = np.arange(vowels.X.shape[2]) >= vowels.lengths[:, None, None]
    sets = {
        "japanese_vowels": {"X": np.where(beyond, np.nan, vowels.X), "y": vowels.y},
        "landsat": datasets.load_landsat(),
        "liver": liver(),
        "senate": {"Y": datasets.load_senate().Y.to_numpy()},
        "serology": datasets.load_covid_serology(),
    }
    files = sorted(folder.glob("*.npz")) if folder else []
    return dict(sorted((sets | {path.stem: dict(np.load(path)) for path in files}).items()))


def _split(data, train, test):
    X, y, groups = data["X"].astype(float), data["y"], data.get("groups")
    y = y if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1]
    study = Study(
        X[train], y[train], X[test], y[test], groups=None if groups is None else groups[train]
    )
    if "age" not in data:
        return study
    people = np.column_stack([data["age"], data["male"]]).astype(float)
    return replace(study, covariates=people[train], new_covariates=people[test])


def one_fold(data, seed):
    """Five seeds in a row are the folds of one cross-validation."""
    y, groups = data["y"], data.get("groups")
    if len(y) > 5 * MOST_TRAINED:
        return subsample(data, MOST_TRAINED, seed)
    splitter = KFold if y.dtype.kind == "f" else StratifiedKFold
    splitter = splitter if groups is None else StratifiedGroupKFold
    folds = list(splitter(5, shuffle=True, random_state=seed // 5).split(y, y, groups))
    return _split(data, *folds[seed % 5])


def subsample(data, n, seed):
    everyone = np.arange(len(data["y"]))
    train, test = train_test_split(everyone, train_size=n, stratify=data["y"], random_state=seed)
    return _split(data, train, test[:N_TEST])


def with_holes(data, seed):
    """Three entries in ten are missing, and three samples in ten stop in their second half."""
    rng, (n, _, length) = np.random.default_rng(seed), data["X"].shape
    ends = np.where(rng.random(n) < 0.3, rng.integers(length // 2, length, n), length)
    missing = (rng.random(data["X"].shape) < 0.3) | (np.arange(length) >= ends[:, None, None])
    return subsample(data | {"X": np.where(missing, np.nan, data["X"])}, min(n // 2, 500), seed)


def hidden_entries(data, seed):
    """X is the matrix without a fifth of its entries, and `new` their rows and columns."""
    Y = data["Y"].astype(float)
    network = len(Y) == Y.shape[1]
    hidden = (np.random.default_rng(seed).random(Y.shape) < 0.2) & ~np.isnan(Y)
    hidden = np.triu(hidden) if network else hidden
    given = np.where(hidden | hidden.T if network else hidden, np.nan, Y)
    return Study(given, None, np.argwhere(hidden), Y[hidden].astype(int))


# Known truths


def _drawn(rng, X, n, p, **more):
    """Labels from probabilities, with a column for each class or else for the second of two."""
    p = np.column_stack([1 - p, p]) if p.ndim == 1 else p
    y = (rng.random((n, 1)) > p[:n].cumsum(axis=1)).sum(axis=1)
    return Study(X[:n], y, X[n:], truth=p[n:], **more)


def _score(X, B):
    score = np.tensordot(X, B)
    return (score - score.mean()) / score.std()


def _low_rank(rng, shape, rank):
    return rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))


def low_rank(n, link, seed, shape=(20, 20)):
    data = datasets.make_low_rank(n + N_TEST, shape, link=link, random_state=seed)
    return _drawn(np.random.default_rng(seed), data.X, n, data.p, rank=2)


def rank_5(seed):
    data = datasets.make_low_rank(3000 + N_TEST, (20, 20), 5, random_state=seed)
    return _drawn(np.random.default_rng(seed), data.X, 3000, data.p, rank=5)


def turning(seed):
    data = datasets.make_turning(2000 + N_TEST, random_state=seed)
    return _drawn(np.random.default_rng(seed), data.X, 2000, data.p, rank=2)


def nonlinear(truth, seed):
    data = datasets.make_nonlinear(400 + N_TEST, truth=truth, random_state=seed)
    return _drawn(np.random.default_rng(seed), data.X, 400, data.p)


def structured(structure, seed):
    rng = np.random.default_rng(seed)
    n, shape = {"scattered": (300, (25, 30)), "smooth": (200, (20, 100))}.get(
        structure, (300, (20, 20))
    )
    X, B = rng.normal(size=(n + N_TEST, *shape)), _low_rank(rng, shape, 1)
    if structure == "scattered":
        B = np.zeros(shape)
        B.flat[rng.choice(B.size, 6, replace=False)] = rng.choice([-1, 1], 6)
    elif structure == "smooth":
        wave = np.sin(np.linspace(0, rng.uniform(6, 15), shape[1]) + rng.uniform(0, 6))
        B = np.outer(B[:, 0], wave)
    elif structure == "dense":
        B = rng.normal(size=shape) * 0.7 ** np.arange(20) @ np.linalg.qr(rng.normal(size=shape)).Q
    elif structure == "correlated":
        root = np.linalg.cholesky(0.7 ** abs(np.subtract.outer(range(20), range(20))))
        X = root @ X @ root.T
    elif structure in ("network", "nodes"):
        X, u = np.triu(X, 1) + np.triu(X, 1).swapaxes(1, 2), B[:, 0]
        B = np.outer(u, u) if structure == "network" else np.add.outer(u, u)
    p = expit(3 * _score(X, B))
    return _drawn(
        rng, X * (10.0 ** rng.uniform(-2, 2, (20, 1)) if structure == "units" else 1), n, p
    )


def classes(structure, seed):
    rng, n, shape = np.random.default_rng(seed), 400, (12, 10)
    X = rng.normal(size=(n + N_TEST, *shape))
    scores = np.column_stack([_score(X, _low_rank(rng, shape, 1)) for _ in range(5)])
    if structure == "shared":
        scores = scores[:, :2] @ rng.normal(size=(2, 5))
    if structure != "ordered":
        return _drawn(rng, X, n, softmax(2 * scores, axis=1))
    below = expit(3 * (np.array([-np.inf, -0.84, -0.25, 0.25, 0.84, np.inf]) - scores[:, :1]))
    study = _drawn(rng, X, n, np.diff(below, axis=1))
    return replace(study, y=pd.Categorical(study.y, ordered=True))


def numbers(shape_of_y, seed):
    rng, n = np.random.default_rng(seed), 300
    X = rng.normal(size=(n + N_TEST, 12, 15))
    score, noise = _score(X, _low_rank(rng, (12, 15), 1)), rng.normal(size=n + N_TEST)
    mean, y = {
        "line": (score, score + 0.7 * noise),
        "tanh": (np.tanh(2 * score), np.tanh(2 * score) + 0.2 * noise),
        "log-normal": (np.exp(score + 0.125), np.exp(score + 0.5 * noise)),
        "counts": (np.exp(score - 0.5), rng.poisson(np.exp(score - 0.5)) * 1.0),
        "noise": (0 * score, noise),
    }[shape_of_y]
    return Study(X[:n], y[:n], X[n:], y[n:], truth=None if shape_of_y == "noise" else mean[n:])


def beside_covariate(strength, seed):
    rng, n = np.random.default_rng(seed), 120 if not strength else 300
    X, z = rng.normal(size=(n + N_TEST, 8, 8)), rng.normal(size=(n + N_TEST, 1))
    X[:, 0, :] += z * bool(strength)
    p = expit(z[:, 0] + strength * _score(X, _low_rank(rng, (8, 8), 1)))
    return _drawn(rng, X, n, p, covariates=z[:n], new_covariates=z[n:])


def noise(n, share, seed, shape=(20, 20), **options):
    rng = np.random.default_rng(seed)
    X, share_of_new = rng.normal(size=(n + N_TEST, *shape)), 0.5 if options else share
    truth = np.tile([1 - share_of_new, share_of_new], (N_TEST, 1))
    return Study(X[:n], 1 * (np.arange(n) < share * n), X[n:], truth=truth, options=options)


def grouped(count, size, strength, seed):
    """Each subject has one label, and matrices that resemble one another."""
    rng, groups = np.random.default_rng(seed), np.arange(count).repeat(size)
    own = rng.normal(size=(count + N_TEST, 6, 5))
    p = expit(strength * _score(own, _low_rank(rng, (6, 5), 1)))
    y = 1 * (rng.random(count) < p[:count]) if strength else np.arange(count) % 2
    X = np.concatenate([own[groups], own[count:]])
    X += rng.normal(0, 0.3, X.shape)
    truth = np.column_stack([1 - p, p])[count:]
    return Study(X[: len(groups)], y[groups], X[len(groups) :], truth=truth, groups=groups)


# Raw data, which are judged against the fit to the same data when clean


def laboratory(seed):
    """Ten tests at eight visits, each in its own units, and a covariate."""
    rng, n = np.random.default_rng(seed), 500
    root = np.linalg.cholesky(0.5 ** abs(np.subtract.outer(range(8), range(8))))
    X, age = rng.normal(size=(n + N_TEST, 10, 8)) @ root.T, rng.normal(size=(n + N_TEST, 1))
    p = expit(2.5 * _score(X, _low_rank(rng, (10, 8), 1)) + age[:, 0])
    X, age = (X + rng.uniform(5, 20, (10, 1))) * 10 ** rng.uniform(-1, 1, (10, 1)), 60 + 10 * age
    study = _drawn(rng, X, n, p, covariates=age[:n], new_covariates=age[n:])
    return replace(study, truth=None, new_y=1 * (rng.random(N_TEST) < p[n:]))


def _mistyped(rng, X):
    (samples,), X = np.nonzero(rng.random(len(X)) < 0.1), X.copy()
    X[samples, *rng.integers(X.shape[1:], size=(len(samples), 2)).T] *= 100
    return X


def _coded(rng, X):
    return np.where(rng.random(X.shape) < 0.02, -999, X)


def _wild(rng, covariates):
    return covariates * np.where(rng.random(covariates.shape) < 0.03, 100, 1)


def spoilt(clean, spoil, names, seed):
    """The training and the new data alike."""
    study, rng = clean.study(seed), np.random.default_rng([seed, 1])
    return replace(study, **{name: spoil(rng, getattr(study, name)) for name in names})


def raw_problems():
    tests = Problem("laboratory", "raw", laboratory, 5)
    truths = [
        Problem("rank 2", "raw", partial(low_rank, 400, "logistic"), 5),
        Problem("correlated", "raw", partial(structured, "correlated"), 5),
    ]
    matrices, covariates = ("X", "new"), ("covariates", "new_covariates")
    faults = [
        ("one cell × 100 in a tenth of the samples", tests, _mistyped, matrices),
        ("−999 in 2% of the cells", tests, _coded, matrices),
        ("a covariate × 100 in 3%", tests, _wild, covariates),
        *((f"{t.name}, exponentiated", t, lambda _, X: np.exp(X), matrices) for t in truths),
        *((f"{t.name}, cubed", t, lambda _, X: X**3, matrices) for t in truths),
    ]
    return [
        replace(clean, name=name, study=partial(spoilt, clean, spoil, names), clean=clean)
        for name, clean, spoil, names in faults
    ]


def problems(folder):
    sets, found = real_sets(folder), []
    for name, data in sets.items():
        if "Y" in data:
            found.append(Problem(name, "one matrix", partial(hidden_entries, data), 2, name))
        else:
            draws = 10 if len(data["y"]) < 300 else 5 if len(data["y"]) < 1000 else 3
            found.append(Problem(name, "real", partial(one_fold, data), draws, name))
    for own in [own for own in found if own.name == "icu"]:
        found.append(
            replace(own, name="icu, informative holes", options={"missing": "informative"})
        )
    small = {"eeg_alcohol": 30, "japanese_vowels": 45, "racket_sports": 40, "robot_failures": 30}
    for name, n in (
        small | {"basic_motions": 20, "landsat": 60, "liver": 40, "serology": 30}
    ).items():
        if name in sets:
            study = partial(subsample, sets[name], n)
            found.append(Problem(f"{name}, n = {n}", "small", study, 10, name))
    for name in sorted(
        {"basic_motions", "pen_digits", "racket_sports", "robot_failures"} & set(sets)
    ):
        found.append(
            Problem(f"{name} with holes", "holes", partial(with_holes, sets[name]), 4, name)
        )

    def add(kind, draws, studies):
        found.extend(Problem(name, kind, study, draws) for name, study in studies.items())

    links = "logistic", "step", "skewed"
    add("small", 12, {"rank 2, n = 40": partial(low_rank, 40, "logistic", shape=(6, 5))})
    add("truth", 6, {f"{link}, n = 400": partial(low_rank, 400, link) for link in links})
    add("truth", 3, {f"{link}, n = 2,000": partial(low_rank, 2000, link) for link in links})
    add("truth", 3, {"turning": turning, "rank 5": rank_5})
    structures = "scattered", "smooth", "dense", "correlated", "units", "network", "nodes"
    add("truth", 5, {name: partial(structured, name) for name in structures})
    add(
        "truth",
        5,
        {f"five classes, {s}": partial(classes, s) for s in ("own", "shared", "ordered")},
    )
    add(
        "truth",
        5,
        {f"y: {y}": partial(numbers, y) for y in ("line", "tanh", "log-normal", "counts")},
    )
    add(
        "truth",
        6,
        {"a confounder": partial(beside_covariate, 2), "60 groups": partial(grouped, 60, 5, 3)},
    )
    add("nonlinear", 3, {name: partial(nonlinear, name) for name in ("energy", "contrast", "wave")})
    noises = {
        "n = 24": partial(noise, 24, 0.5, shape=(6, 5)),
        "n = 100": partial(noise, 100, 0.5),
        "a rare class": partial(noise, 400, 0.1, shape=(10, 10)),
        "class weights": partial(noise, 200, 0.05, shape=(6, 5), class_weight="balanced"),
        "16 groups": partial(grouped, 16, 25, 0),
        "40 groups": partial(grouped, 40, 5, 0),
        "a covariate": partial(beside_covariate, 0),
        "a number": partial(numbers, "noise"),
    }
    add("noise", 10, {f"noise, {name}": study for name, study in noises.items()})
    return found + raw_problems()

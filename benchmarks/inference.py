"""The coverage of the intervals, and the size and power of the tests, with standard errors."""

import numpy as np
import pandas as pd
from common import main, timed
from default_fit import matrices
from joblib import Parallel, delayed
from scipy.special import expit

from smmk import LevelSetClassifier, MatrixClassifier
from smmk.datasets import make_low_rank
from smmk.datasets.synthetic import LINKS

N_NEW, N = 500, 150


def over_seeds(options, times, function, *arguments):
    """Each measure's mean and standard error."""
    seeds = range(options.seeds[0], options.seeds[0] + times * len(options.seeds))
    table = pd.DataFrame(Parallel(-1)(delayed(function)(seed, *arguments) for seed in seeds))
    return {name: f"{own.mean():.3f} ({own.sem():.3f})" for name, own in table.items()}


def covers(found, part, truth):
    low, high = getattr(found, f"{part}_low"), getattr(found, f"{part}_high")
    return np.mean((low <= truth) & (truth <= high))


def one_probability(seed, n, link, size):
    """In groups of `size`, scans share three quarters of their variance, and their noise."""
    data, rng = (
        make_low_rank(n + N_NEW, link=link, random_state=seed),
        np.random.default_rng([seed, 1]),
    )
    X, y, groups = data.X[:n], data.y[:n], None
    if size > 1:
        groups = np.arange(n) // size
        X = np.sqrt(0.75) * X[groups] + 0.5 * rng.normal(size=X.shape)
        y = rng.random(n)[groups] < LINKS[link](np.tensordot(X, data.B))
    model = LevelSetClassifier(directions="shared", random_state=seed).fit(X, y, groups=groups)
    found = model.intervals(X, y, groups=groups, X_new=data.X[n:])
    width = np.mean(found.prediction_high - found.prediction_low)
    return {"coverage": covers(found, "prediction", data.p[n:]), "width": width}


def probabilities(options):
    for n, size in [(200, 1), (400, 1), (2000, 1), (800, 4)]:
        for link in LINKS:
            row = {"n": n, "group size": size, "link": link}
            yield row | over_seeds(options, 3, one_probability, n, link, size)


def one_effect(seed, strength):
    """The first covariate also shifts X."""
    data, rng = make_low_rank(400, (10, 10), random_state=seed), np.random.default_rng([seed, 1])
    z, effects = rng.normal(size=(400, 3)), np.array([0.8, -0.4, 0])
    X = data.X + 0.5 * z[:, :1, None]
    y = rng.logistic(size=400) < strength * np.tensordot(X, data.B) + z @ effects
    model = LevelSetClassifier(random_state=seed).fit(X, y, covariates=z)
    found = model.intervals(X, y, covariates=z)
    return {
        "B": covers(found, "coef", strength * data.B),
        "covariates": covers(found, "covariate", effects),
    }


def effects(options):
    for name, strength in {"signal": 3, "noise": 0}.items():
        yield {"X": name} | over_seeds(options, 10, one_effect, strength)


def speed(options):
    X, y = matrices(212, (68, 68), 2, options.seeds[0], correlation=0.7)
    for name, own in {"matrices": X, "networks": X + X.swapaxes(1, 2)}.items():
        fit, model = timed(LevelSetClassifier(random_state=0).fit, own, y, repeats=3)
        seconds = timed(model.intervals, own, y, repeats=3)[0]
        yield {"data": name, "fit, s": fit, "intervals, s": seconds, "ratio": seconds / fit}


def study(rng, case):
    """Data in which X is unrelated to y, given the covariates."""
    X, y = rng.normal(size=(N, 12, 10)), rng.random(N) < 0.3
    z, site = rng.normal(size=(N, 1, 1)), rng.random((N, 1, 1)) < 0.25
    by_z = rng.logistic(size=N) < 1.5 * z.ravel()
    if "group" in case:
        sizes = {"equal groups": [3] * 50, "one large group": [60, *[3] * 30]}.get(
            case, np.ceil(rng.lognormal(1, 1.2, 30)).astype(int)
        )
        groups = np.repeat(np.arange(len(sizes)), sizes)
        X = X[groups] + 0.5 * rng.normal(size=(len(groups), 12, 10))
        y = z.ravel()[groups] + ("varies" in case) * rng.normal(size=len(groups)) > 0
        return X, y, {"groups": groups}
    return {
        "independent samples": (X, y, {}),
        "exponential weights": (X, y, {"sample_weight": rng.exponential(size=N)}),
        "class-balancing weights": (X, y, {"sample_weight": np.where(y, 7, 3)}),
        "a covariate shifts X": (X + z, by_z, {"covariates": z.ravel()}),
        "it scales and curves X too": (
            X * np.exp(z / 2) + z + z**2,
            by_z,
            {"covariates": z.ravel()},
        ),
        "a site sets spread and base rate": (
            X * (1 + site),
            rng.random(N) < np.where(site.ravel(), 0.5, 0.1),
            {"covariates": 1.0 * site.ravel()},
        ),
    }[case]


def one_test(seed, case, signal):
    rng = np.random.default_rng(seed)
    X, y, given = study(rng, case)
    X[:, :3, :3] += signal * y[:, None, None]
    model = MatrixClassifier(rank=1, lam=10, loss="logistic", random_state=seed).fit(X, y, **given)
    found = model.permutation_test(X, y, n_permutations=99, **given)
    names = {"X": "p_value", "any row": "row_p_values", "any entry": "entry_p_values"}
    return {
        name: np.min(getattr(found, own)) <= 0.05
        for name, own in names.items()
        if hasattr(found, own)
    }


def size(options):
    for case in (
        *("independent samples", "exponential weights", "class-balancing weights"),
        *(
            "equal groups",
            "one large group",
            "log-normal groups",
            "the same groups; y varies in them",
        ),
        *("a covariate shifts X", "it scales and curves X too", "a site sets spread and base rate"),
    ):
        yield {"null": case} | over_seeds(options, 200, one_test, case, 0)


def power(options):
    for case, signal in {
        "independent samples": 0.35,
        "equal groups": 0.6,
        "a covariate shifts X": 0.4,
    }.items():
        yield {"design": case} | over_seeds(options, 100, one_test, case, signal)


def one_rescaling(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 6, 5))
    y = rng.random(300) < expit(X[:, :3].sum(axis=2) @ [1, 0.7, 0.4])
    before = LevelSetClassifier(random_state=0).fit(X, y).row_importances_
    X[:, seed % 6] *= 100.0 ** (1 if seed % 4 < 2 else -1)
    after = LevelSetClassifier(random_state=0).fit(X, y).row_importances_
    same_order = np.array_equal(np.argsort(-before)[:3], np.argsort(-after)[:3])
    change = abs(after - before).max()
    return {"largest change": change, "within 0.05": change <= 0.05, "same order": same_order}


def units(options):
    """One row is multiplied or divided by 100. The order is that of the three that matter."""
    yield over_seeds(options, 12, one_rescaling)


if __name__ == "__main__":
    main(probabilities, effects, speed, size, power, units)

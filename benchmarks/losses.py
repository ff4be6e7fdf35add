"""The loss of smmk, and of each peer, on one draw of a problem."""

import inspect
import time
import warnings
from pathlib import Path

import joblib
import numpy as np

import smmk

FLOOR = 1e-3  # of a probability, so that one confident error does not decide a problem
HERE = Path(__file__).parent


def loss(problem, study, predicted):
    """Against a known truth, the mean absolute error. Otherwise the log loss or squared error."""
    if study.truth is not None and problem.kind != "noise":
        errors = np.abs(predicted - study.truth)
        return errors.mean() if study.is_regression else errors.sum(axis=1).mean() / 2
    if study.is_regression:
        return np.mean((predicted - study.new_y) ** 2) / np.var(np.r_[study.y, study.new_y])
    logs = np.log(predicted.clip(FLOOR) / predicted.clip(FLOOR).sum(axis=1, keepdims=True))
    if study.truth is not None:
        return -(study.truth * logs).sum(axis=1).mean()
    return -logs[np.arange(len(logs)), study.new_y].mean()


def ours(study, seed, **options):
    options |= study.options | {"random_state": seed, "n_jobs": 1}
    if study.y is None:
        options.pop("kernel", None)
        p = smmk.ProbabilityMatrix(**options).fit(study.X).predict_proba(*study.new.T)
        return np.column_stack([1 - p, p])
    model = (smmk.LevelSetRegressor if study.is_regression else smmk.LevelSetClassifier)(**options)
    model.fit(study.X, study.y, groups=study.groups, covariates=study.covariates)
    predict = model.predict if study.is_regression else model.predict_proba
    return predict(study.new, study.new_covariates)


def our_line(problem, seed, name, options):
    study, start = problem.study(seed), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        value = loss(problem, study, ours(study, seed, **options | problem.options))
    line = {"problem": problem.name, "kind": problem.kind, "seed": seed, "model": name}
    return line | {"loss": value, "seconds": time.perf_counter() - start}


@joblib.Memory(HERE / ".peers", verbose=0).cache(ignore=["problem", "study"])
def _peer_losses(problem, study, key):
    from peers import peers_for  # which is slow to import, and seldom needed

    with warnings.catch_warnings(action="ignore"):
        found = peers_for(study, real=bool(problem.source))
        return {name: loss(problem, study, peer(study)) for name, peer in found.items()}


def peer_losses(problem, seed):
    """They are found again if the data, the peers' code or the measure has changed."""
    study = problem.study(seed)
    code = (HERE / "peers.py").read_text(), inspect.getsource(loss)
    return _peer_losses(
        problem, study, joblib.hash((code, study.X, np.asarray(study.y), study.new))
    )

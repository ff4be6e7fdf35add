"""What a user would try instead, each in its best ordinary set-up.

Each peer takes a study, and returns a probability for each class, or the mean of a number.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from aeon.transformations.collection.convolution_based import MiniRocket
from lightgbm import LGBMClassifier, LGBMRegressor
from matrix_peers import gibbs_factorisation
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler
from sklearn.svm import SVC

_SHORTEST = 9  # MiniRocket's filters
_SLOW = 2e6  # values of X, beyond which the lasso, SVC and flat trees take minutes, and never led


def _folds(study):
    y = np.asarray(study.y)
    if study.is_regression:
        return list(KFold(5, shuffle=True, random_state=0).split(y))
    splitter = StratifiedKFold if study.groups is None else StratifiedGroupKFold
    count = min(5, np.bincount(y).min())
    return list(splitter(count, shuffle=True, random_state=0).split(y, y, study.groups))


def _predicted(study, model, features, *steps):
    """The steps prepare the features of X. The covariates join them, standardised."""
    old, new = features(study.X), features(study.new)
    seen = ~np.isnan(old).all(axis=0)
    prepare = make_pipeline(*steps or ["passthrough"])
    old, new = prepare.fit_transform(old[:, seen]), prepare.transform(new[:, seen])
    if study.covariates is not None:
        scaler = StandardScaler().fit(study.covariates)
        old = np.hstack([old, scaler.transform(study.covariates)])
        new = np.hstack([new, scaler.transform(study.new_covariates)])
    if "class_weight" in model.get_params():
        model.set_params(**study.options)
    model.fit(old, np.asarray(study.y))
    return model.predict(new) if study.is_regression else model.predict_proba(new)


def entries(X):
    return X.reshape(len(X), -1)


def _carried_on(X):
    series = pd.DataFrame(X.reshape(-1, X.shape[2]))
    return series.ffill(axis=1).bfill(axis=1).to_numpy().reshape(X.shape)


def summaries(X):
    """Each row's mean, least, greatest, standard deviation, first and last value, and count."""
    parts = [function(X, axis=2) for function in (np.nanmean, np.nanmin, np.nanmax, np.nanstd)]
    return np.hstack(
        [*parts, *_carried_on(X)[:, :, [0, -1]].T.swapaxes(1, 2), (X == X).sum(axis=2)]
    )


def _signed_log(X):
    return np.sign(X) * np.log1p(np.abs(X))


class _OneUnit(StandardScaler):
    """Unscaled entries still get one common unit, so that one grid of penalties suits any data."""

    def fit(self, X, y=None):
        super().fit(X)
        self.scale_[:] = np.sqrt(self.var_.mean())
        return self


def _ridge(study, features, *steps):
    """A full PCA changes no ridge fit, and makes it several times quicker."""
    model = RidgeCV(np.logspace(-2, 6, 25))
    if not study.is_regression:
        model = LogisticRegressionCV(
            Cs=np.logspace(-4, 4, 17), cv=_folds(study), scoring="neg_log_loss", max_iter=500
        )
    return _predicted(study, model, features, *steps, SimpleImputer(), PCA())


def _ranked():
    return QuantileTransformer(n_quantiles=200), StandardScaler()


def _extra_trees(name, features):
    """Each set-up is a peer of its own, so the best one on the test data counts."""

    def trees(study, share, leaf):
        kind = ExtraTreesRegressor if study.is_regression else ExtraTreesClassifier
        model = kind(200, max_features=share, min_samples_leaf=leaf, random_state=0)
        return _predicted(study, model, features, SimpleImputer())

    setups = product(["sqrt", 0.3], [1, 4])
    return {f"{name} ({s}, {leaf})": partial(trees, share=s, leaf=leaf) for s, leaf in setups}


def _searched(study, model, grid):
    if "class_weight" in model.get_params():
        model.set_params(**study.options)
    scoring = "neg_mean_squared_error" if study.is_regression else "neg_log_loss"
    return GridSearchCV(model, grid, scoring=scoring, cv=_folds(study))


def lightgbm(study, features, **options):
    small = len(study.X) < 1000
    model = (LGBMRegressor if study.is_regression else LGBMClassifier)(
        n_estimators=200 if small else 500, num_leaves=12, learning_rate=0.02, colsample_bytree=0.3,
        subsample=0.8, subsample_freq=1, min_child_samples=5 if small else 30, verbose=-1,
        random_state=0, **{"n_jobs": 1} | options,
    )  # fmt: skip
    return _predicted(study, model, features)


def _lasso(study):
    model = LassoCV(cv=_folds(study), alphas=20, tol=1e-2)
    if not study.is_regression:
        each = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0, **study.options)
        model = _searched(study, OneVsRestClassifier(each), {"estimator__C": np.logspace(-2, 1, 7)})
    return _predicted(study, model, entries, StandardScaler(), SimpleImputer())


def _svc(study):
    grid = {"C": [1, 10, 100], "gamma": np.array([0.1, 0.3, 1, 3]) / study.X[0].size}
    model = _searched(study, SVC(probability=True, random_state=0), grid)
    return _predicted(study, model, entries, StandardScaler(), SimpleImputer())


def _series(X):
    """Without holes, and long enough for MiniRocket."""
    padding = [(0, 0), (0, 0), (0, max(_SHORTEST - X.shape[2], 0))]
    return np.pad(np.nan_to_num(_carried_on(X)), padding, "edge")


def minirocket(study, n_jobs=1):
    rocket = MiniRocket(n_jobs=n_jobs, random_state=0).fit(_series(study.X))
    return _ridge(study, lambda X: rocket.transform(_series(X)), StandardScaler())


def _tangent_space(study):
    steps = make_pipeline(Covariances("oas"), TangentSpace()).fit(_series(study.X))
    return _ridge(study, lambda X: steps.transform(_series(X)))


def _without_X(study):
    if study.covariates is not None and not study.is_regression:
        model = LogisticRegression(C=np.inf).fit(study.covariates, study.y)
        return model.predict_proba(study.new_covariates)
    if study.is_regression:
        return DummyRegressor().fit(study.X, study.y).predict(study.new)
    model = DummyClassifier(strategy="uniform" if study.options else "prior")
    return model.fit(study.X, np.asarray(study.y)).predict_proba(study.new)


def low_rank_logistic_path(X, y, new, rank):
    """Probabilities for each of a range of penalties, so that the caller can take the best."""
    (n, d1, d2), rows = X.shape, X.reshape(len(X), -1)

    def unpack(x):
        return x[: d1 * rank].reshape(d1, rank), x[d1 * rank : -1].reshape(d2, rank), x[-1]

    def objective(x, lam):
        U, V, b = unpack(x)
        B = U @ V.T
        score = rows @ B.ravel() + b
        residual = (expit(score) - y) / n
        gradient = (residual @ rows).reshape(d1, d2) + 2 * lam * B
        value = np.mean(np.logaddexp(0, score) - y * score) + lam * np.sum(B**2)
        return value, np.r_[(gradient @ V).ravel(), (gradient.T @ U).ravel(), residual.sum()]

    U, _, Vt = np.linalg.svd(np.tensordot(y - y.mean(), X, 1))
    x = np.r_[U[:, :rank].ravel(), Vt[:rank].T.ravel(), 0] / 2
    for lam in 0.3 * X.var() / 2.0 ** np.arange(11):
        x = minimize(objective, x, args=(lam,), jac=True, method="L-BFGS-B").x
        U, V, b = unpack(x)
        yield expit(np.tensordot(new, U @ V.T) + b)


def _oracle(study):
    """Low-rank logistic regression, told the rank and the penalty that is best on the test data."""
    path = low_rank_logistic_path(study.X, study.y, study.new, study.rank)
    p = min(path, key=lambda p: abs(p - study.truth[:, 1]).mean())
    return np.column_stack([1 - p, p])


def _myfm(study):
    p = gibbs_factorisation(study.X, len(study.X) == study.X.shape[1])(*study.new.T)
    return np.column_stack([1 - p, p])


def peers_for(study, real):
    """Each peer by name. Simulated entries are normal and unordered, so they need fewer."""
    if study.y is None:
        return {"myFM": _myfm}
    found = {
        "no X": _without_X,
        "ridge": lambda s: _ridge(s, entries, StandardScaler()),
        "raw ridge": lambda s: _ridge(s, entries, _OneUnit()),
    }
    quick = study.X.size < _SLOW
    if quick:
        found["lasso"] = _lasso
    if study.rank is not None:
        return found | {"low-rank oracle": _oracle}
    if quick:
        found |= _extra_trees("extra trees", entries)
    found["summaries, ridge"] = lambda s: _ridge(s, summaries, *_ranked())
    found["summaries, LightGBM"] = lambda s: lightgbm(s, summaries)
    if not real:
        return found
    logs = FunctionTransformer(_signed_log)
    found |= {
        "ranks, ridge": lambda s: _ridge(s, entries, *_ranked()),
        "logs, ridge": lambda s: _ridge(s, entries, logs, _OneUnit()),
        "mean logs, ridge": lambda s: _ridge(
            s, lambda X: np.nanmean(_signed_log(X), 2), _OneUnit()
        ),
        **_extra_trees("summaries, extra trees", summaries),
        "LightGBM": lambda s: lightgbm(s, entries),
    }
    if quick and not study.is_regression:
        found["SVC"] = _svc
    if quick and np.isnan(study.X).any():
        found["last value, ridge"] = lambda s: _ridge(
            s, lambda X: entries(_carried_on(X)), StandardScaler()
        )
        found["neighbours, ridge"] = lambda s: _ridge(s, entries, StandardScaler(), KNNImputer())
    if quick and study.X.shape[1] < study.X.shape[2]:
        found["MiniRocket"] = minirocket
        # A series that never moves has no covariance to map.
        if all(np.ptp(_series(X), axis=2).any(axis=1).all() for X in (study.X, study.new)):
            found["tangent space"] = _tangent_space
    return found

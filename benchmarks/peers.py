"""Tuned competitors for P(y = 1 | X). Each takes (X, y, new) and predicts for `new`."""

import warnings

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def _tuned(model, grid, X, y, new, scaled=True):
    X, new = X.reshape(len(X), -1), new.reshape(len(new), -1)
    scaler = StandardScaler(with_std=scaled).fit(X)
    # Unscaled entries still get one common unit, so that one grid suits any data.
    unit = scaler.transform(X).std()
    X, new = scaler.transform(X) / unit, scaler.transform(new) / unit
    with warnings.catch_warnings(action="ignore"):
        search = GridSearchCV(model, grid, scoring="neg_log_loss", cv=FOLDS, n_jobs=-1)
        return search.fit(X, y).predict_proba(new)


def ridge(X, y, new, scaled=True):
    grid = {"C": np.logspace(-4, 4, 17)}
    return _tuned(LogisticRegression(max_iter=1000), grid, X, y, new, scaled)


def lasso(X, y, new):
    model = OneVsRestClassifier(LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0))
    return _tuned(model, {"estimator__C": np.logspace(-2, 1, 7)}, X, y, new)


def forest(X, y, new):
    grid = {"min_samples_leaf": [1, 3], "max_features": ["sqrt", 0.2]}
    return _tuned(RandomForestClassifier(200, random_state=0), grid, X, y, new).clip(1e-3, 1 - 1e-3)


def extra_trees(X, y, new):
    grid = {"max_features": ["sqrt", 0.3]}
    return _tuned(ExtraTreesClassifier(300, random_state=0), grid, X, y, new)


def rbf_svc(X, y, new):
    """libsvm couples pairs of classes, which beats calibrating each against the rest."""
    grid = {"C": [1, 10, 100], "gamma": np.array([0.1, 0.3, 1, 3, 10]) / X[0].size}
    return _tuned(SVC(probability=True, random_state=0), grid, X, y, new)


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

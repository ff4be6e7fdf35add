"""Competitors for one binary matrix Y, in which NaN is a missing entry."""

import contextlib
import io

import myfm
import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax
from sklearn.utils.extmath import randomized_svd


def gibbs_factorisation(Y, network=False):
    """myFM at rank 10 for 300 sweeps, with a prior for each side. Returns its predictor.

    For a `network`, each pair is one sample, and a node has the same factors at either end.
    """
    sizes = Y.shape[:1] if network else Y.shape

    def design(rows, columns):
        features = np.column_stack([rows, columns + (0 if network else len(Y))]).ravel()
        starts = np.arange(0, len(features) + 1, 2)
        return sparse.csr_matrix(
            (np.ones(len(features)), features, starts), (len(rows), sum(sizes))
        )

    seen = np.nonzero(np.triu(~np.isnan(Y)) if network else ~np.isnan(Y))
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        model = myfm.MyFMClassifier(rank=10)
        model.fit(design(*seen), Y[seen], n_iter=300, group_shapes=list(sizes))
    return lambda rows, columns: model.predict_proba(design(rows, columns), n_workers=2)


def item_response(Y):
    """A two-parameter logistic model by marginal likelihood, with weak priors on the items.

    Returns the function that gives posterior mean probabilities for the rows of any matrix.
    """
    ability = np.linspace(-4, 4, 41)
    log_prior = -(ability**2) / 2 - logsumexp(-(ability**2) / 2)

    def log_joint(answers, Z):
        return np.nan_to_num(answers) @ Z - ~np.isnan(answers) @ np.logaddexp(0, Z) + log_prior

    def objective(x):
        slopes, intercepts = np.split(x, 2)
        Z = np.outer(slopes, ability) + intercepts[:, None]
        joint = log_joint(Y, Z)
        weights = softmax(joint, axis=1)
        R = expit(Z) * (~np.isnan(Y).T @ weights) - np.nan_to_num(Y).T @ weights
        away = np.r_[(slopes - slopes.mean()) / 4, (intercepts - intercepts.mean()) / 9]
        value = away @ x / 2 - logsumexp(joint, axis=1).sum()
        return value, np.r_[R @ ability, R.sum(axis=1)] + away

    centred = np.nan_to_num(Y - column_means(Y))
    start = np.r_[np.sign(randomized_svd(centred, 1, random_state=0)[2][0]), np.zeros(Y.shape[1])]
    slopes, intercepts = np.split(minimize(objective, start, method="L-BFGS-B", jac=True).x, 2)
    Z = np.outer(slopes, ability) + intercepts[:, None]
    return lambda answers: softmax(log_joint(answers, Z), axis=1) @ expit(Z).T


def column_means(Y):
    """Shrunk as if by two more entries."""
    return (np.nansum(Y, axis=0) + 2 * np.nanmean(Y)) / (np.isfinite(Y).sum(axis=0) + 2)


def spectral(Y, rank):
    U, values, Vt = randomized_svd(np.nan_to_num(Y - np.nanmean(Y)), rank, random_state=0)
    return U, values / np.mean(~np.isnan(Y)), Vt


def logistic_factorisation(Y, ranks):
    """Row and column effects plus UVᵀ, with ridge penalties. Yields P for each setting."""
    seen, ones, (d1, d2) = ~np.isnan(Y), np.nan_to_num(Y), Y.shape

    def unpack(x):
        rows, columns = np.split(x[:-1].reshape(d1 + d2, -1), [d1])
        return rows, columns, rows[:, 1:] @ columns[:, 1:].T + rows[:, :1] + columns[:, 0] + x[-1]

    def objective(x, ridge):
        rows, columns, Z = unpack(x)
        R = (expit(Z) - ones) * seen
        by_row, by_column = np.c_[R.sum(1), R @ columns[:, 1:]], np.c_[R.sum(0), R.T @ rows[:, 1:]]
        softplus = np.maximum(Z, 0) + np.log1p(np.exp(-abs(Z)))
        value = np.sum((softplus - ones * Z) * seen) + (ridge * x) @ x / 2
        return value, np.r_[by_row.ravel(), by_column.ravel(), R.sum()] + ridge * x

    for rank in ranks:
        U, values, Vt = spectral(Y, rank)
        start = np.r_[np.c_[np.zeros(d1 + d2), np.r_[U, Vt.T] * np.sqrt(values)].ravel(), 0]
        for penalty in (16, 8, 4, 2, 1, 0.5):
            for effects in (0.5, 4, 100):
                ridge = np.r_[np.tile([effects] + [penalty] * rank, d1 + d2), 0]
                options = {"maxiter": 150, "ftol": 1e-6}
                x = minimize(objective, start, (ridge,), "L-BFGS-B", True, options=options).x
                yield expit(unpack(x)[2])


def soft_impute(Y):
    seen, mean = ~np.isnan(Y), np.nanmean(Y)
    Z, top = np.zeros(Y.shape), spectral(Y, 1)[1][0]
    for threshold in top * 0.7 ** np.arange(1, 13):
        for _ in range(8):
            U, values, Vt = randomized_svd(
                np.where(seen, Y - mean, Z), min(60, *Y.shape), n_iter=2, random_state=0
            )
            Z = U * np.maximum(values - threshold, 0) @ Vt
        yield Z + mean


def thresholding(Y):
    U, values, Vt = spectral(Y, 20)
    for rank in range(1, 21):
        yield U[:, :rank] * values[:rank] @ Vt[:rank] + np.nanmean(Y)

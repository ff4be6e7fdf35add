"""The usual tools for multichannel signals. Each takes (X, y, new) and predicts for `new`."""

import warnings

import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

_SHORTEST = 9  # MiniRocket's filters


def _logistic_after(steps, X, y, new):
    """A full PCA changes no ridge fit, and makes it several times quicker."""
    logistic = LogisticRegressionCV(scoring="neg_log_loss", max_iter=500, n_jobs=2)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(*steps, PCA(), logistic).fit(X, y).predict_proba(new)


def minirocket(X, y, new):
    """Series that are too short for it go on with their last column."""
    X, new = (
        np.pad(part, [(0, 0), (0, 0), (0, max(_SHORTEST - X.shape[2], 0))], "edge")
        for part in (X, new)
    )
    return _logistic_after([MiniRocket(n_jobs=2, random_state=0), StandardScaler()], X, y, new)


def tangent_space(X, y, new):
    return _logistic_after([Covariances("oas"), TangentSpace()], X, y, new)

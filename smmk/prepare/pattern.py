"""For `missing="informative"`: the pattern of a matrix's holes, as one score for each output."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV

from smmk.response.sample import Fold
from smmk.runtime.arrays import Array

_SEGMENTS = 3  # of the columns of a larger matrix, in each of which a row's holes are counted
_MOST_ENTRIES = 300  # that have an indicator each
_ERRORS = 2.0  # standard errors
_RIDGES = np.logspace(-3, 2, 11)  # times the number of samples


@dataclass(frozen=True)
class HolePattern:
    """Ridge regression of the targets on the shares that are observed. It joins the covariates."""

    coef: Array  # (features, scores)
    intercept: Array

    @classmethod
    def learn(
        cls, X: Array, targets: Array, weights: Array, folds: list[Fold]
    ) -> tuple[HolePattern, Array]:
        """Also the training samples' scores, each from a fit that has not seen its label."""
        features, weights = _features(X), weights / weights.mean()
        targets = targets if targets.shape[1] == 1 else targets[:, 1:]  # they sum to one
        spreads = features.std(axis=0)
        spreads[spreads < 1e-9] = np.inf

        def fitted(rows: Array | slice) -> HolePattern:
            ridge = RidgeCV(_RIDGES * len(X)).fit(
                features[rows] / spreads, targets[rows], weights[rows]
            )
            coef = np.atleast_2d(ridge.coef_).T / spreads[:, None]
            # A fold's own base rate would say which labels it had left out.
            return cls(coef, -features.mean(axis=0) @ coef)

        whole = fitted(slice(None))
        scores = features @ whole.coef + whole.intercept
        for train, test in folds:
            own = fitted(train)
            scores[test] = features[test] @ own.coef + own.intercept
        unit = np.where(scores.std(axis=0) > 0, scores.std(axis=0), 1)
        return cls(whole.coef / unit, whole.intercept / unit), scores / unit

    def __call__(self, X: Array) -> Array:
        return _features(X) @ self.coef + self.intercept


def predicts(scores: Array, targets: Array) -> bool:
    """Whether held-out scores go with the targets. On noise they would tend to go against them."""
    products = scores * (targets - targets.mean(axis=0))[:, -scores.shape[1] :]
    return bool(products.sum() > _ERRORS * np.linalg.norm(products.sum(axis=1)))


def _features(X: Array) -> Array:
    """Square roots, since the first few values say more than further ones."""
    seen = ~np.isnan(X)
    count = X.shape[2] if X[0].size <= _MOST_ENTRIES else min(_SEGMENTS, X.shape[2])
    parts = [part.mean(axis=2) for part in np.array_split(seen, count, axis=2)]
    return np.sqrt(np.hstack([*parts, seen.mean(axis=1), seen.mean(axis=2)]))

"""A few moments of the training data, by which the inference methods know them again.

They give no sample away, and survive a change of dtype or of the samples' order.
"""

import numpy as np

from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array, pieces

_ROUNDING = 1e-4  # of a standard deviation; single precision moves the moments far less


def _pattern(size: int) -> Array:
    return np.sin(np.arange(1.0, size + 1) ** 2)


def _standardised(values: Array) -> Array:
    return (values - values.mean()) / (values.std() + TINY) if np.ptp(values) else 0 * values


def fingerprint(sample: Sample, groups: Array | None, units: Array) -> dict[str, Array]:
    """For each argument: moments of it, and of how it pairs with X, whose entries have `units`."""
    X = sample.inputs
    pattern = _pattern(X[0].size).reshape(X.shape[1:]) / units
    parts = pieces(len(X), X[0].size)
    of_X = np.concatenate([np.einsum("ist,st->i", X[rows], pattern) for rows in parts])
    key = _standardised(of_X)

    def moments(values: Array) -> Array:
        size = np.abs(values.mean()) + values.std()
        relative = [values.mean() / (size + TINY), np.log(size + TINY)]
        return np.array([*relative, np.mean(_standardised(values) * key)])

    found = {
        "X": np.append(moments(of_X), [np.mean(np.abs(key)), np.mean(np.tanh(key))]),
        "y": moments(sample.targets @ (2 + _pattern(sample.n_outputs))),
        "sample_weight": moments(sample.sample_weight),
        "covariates": np.concatenate([moments(column) for column in sample.covariates.T]),
        "order": moments(_pattern(len(X))),
    }
    if groups is not None:
        found["groups"] = moments((np.bincount(groups, key) / np.bincount(groups))[groups] + 1)
    return found


def differences(fitted: dict[str, Array], given: dict[str, Array]) -> list[str]:
    """The arguments that are not those of the fit."""
    return [
        name
        for name, moments in fitted.items()
        if name not in given or not np.allclose(moments, given[name], rtol=0, atol=_ROUNDING)
    ]

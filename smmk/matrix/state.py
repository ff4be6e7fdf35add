"""What a fit to one matrix has learnt, whichever its method."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from smmk.fitted.state import State
from smmk.matrix.data.entries import Labels
from smmk.matrix.data.side_covariates import SideCovariates
from smmk.matrix.data.training import MatrixData
from smmk.matrix.posterior.draws import Posterior
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes

_NEGLIGIBLE = 1e-3  # of the strongest factor's size


@dataclass(frozen=True, kw_only=True)
class MatrixState(State):
    labels: Labels
    side_covariates: list[SideCovariates]

    method: ClassVar[str]

    def probabilities(self, rows: Array, columns: Array) -> Array:
        """For positions of one shape."""
        raise NotImplementedError

    def for_new_rows(self) -> Posterior:
        """Draws of the columns, and of how the rows are distributed."""
        raise NotImplementedError

    def factors(self) -> tuple[Array, Array]:
        """(d1, k) and (d2, k), whose product is the score that stands for the fit."""
        raise NotImplementedError


def facts_of(data: MatrixData) -> dict[str, Any]:
    """The fields of a `MatrixState`, which the data settle."""
    entries = data.entries
    if not len(entries.values) or entries.values.min() == entries.values.max():
        found = "no observed entries"
        if len(entries.values):
            found = f"all {'ones' if entries.values[0] else 'zeros'} where observed"
        raise ValueError(
            f"Y has {found}, so there is nothing to tell apart. "
            "If the missing entries are really zeros, fill them in."
        )
    return {
        "layout": data.layout,
        "n_samples": len(entries.values),
        "response": data.response,
        "fingerprint": {"Y": entries.fingerprint(), "cells": entries.some_cells()},
        "labels": entries.labels,
        "side_covariates": data.covariates,
    }


def coordinates(left: Array, right: Array) -> list[Array]:
    """Each side's (a, u), where the product of the factors is a constant + a_i + b_j + u_i · v_j.

    Each column is centred. The factors are orthogonal, strongest first, and as large on one side
    as on the other.
    """
    left_mean, right_mean = left.mean(axis=0), right.mean(axis=0)
    left, right = left - left_mean, right - right_mean
    (left_span, left_part), (right_span, right_part) = np.linalg.qr(left), np.linalg.qr(right)
    turn, values, other = np.linalg.svd(left_part @ right_part.T, full_matrices=False)
    kept = values > _NEGLIGIBLE * values[0]
    u, v = left_span @ turn[:, kept], right_span @ other[kept].T
    sizes = np.sqrt(values[kept]) * np.sign(u[np.abs(u).argmax(axis=0), np.arange(u.shape[1])])
    balance = (len(u) / len(v)) ** 0.25
    return [
        np.column_stack([left @ right_mean, u * sizes * balance]),
        np.column_stack([right @ left_mean, v * sizes / balance]),
    ]


def check_count(entries: int) -> None:
    check_bytes(8.0 * entries, MAX_DENSE_BYTES, "That many probabilities", "Ask for fewer entries.")

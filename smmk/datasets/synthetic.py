"""Seeded generators that also return the truth."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit
from sklearn.utils import Bunch

from smmk.data.checks import one_of
from smmk.fit.designs.factors import random_basis
from smmk.runtime.arrays import Array

LINKS: dict[str, Callable[[Array], Array]] = {
    "logistic": lambda z: expit(3 * z),
    "step": lambda z: 0.2 + 0.6 * (z > 0),
    "skewed": lambda z: np.clip(np.maximum(z + 0.6, 0) ** 2 / 2, 0.02, 0.98),
}


def _labelled(rng: np.random.Generator, X: Array, p: Array, **truth: Array) -> Bunch:
    return Bunch(X=X, y=(rng.random(len(p)) < p).astype(int), p=p, **truth)


def make_low_rank(
    n_samples: int = 400,
    shape: tuple[int, int] = (20, 20),
    rank: int = 2,
    link: str | Callable[[Array], Array] = "logistic",
    support: tuple[int, int] | None = None,
    random_state: int | None = None,
) -> Bunch:
    """Standard normal matrices with P(y = 1 | X) = link(z), for z = ⟨B, X⟩ and ‖B‖_F = 1.

    `link` is a function, "logistic" (expit(3z)), "step" (0.2 or 0.8) or "skewed". With
    `support`, B is non-zero on that many random rows and columns, all of equal strength at rank 1.

    Returns a Bunch of `X` (n, d1, d2), `y`, `p`, `score` (z) and `B`, which is the same for
    any `n_samples`.
    """
    rng = np.random.default_rng(random_state)
    factors = [rng.standard_normal((length, rank)) for length in shape]
    for factor, size in zip(factors, support or (), strict=False):
        factor[:, 0] = np.sign(factor[:, 0])
        factor[rng.permutation(len(factor))[size:]] = 0
    B = factors[0] @ factors[1].T
    B /= np.linalg.norm(B)
    X = rng.standard_normal((n_samples, *shape))
    score = np.tensordot(X, B)
    function = link if callable(link) else LINKS[one_of(*LINKS)(link, "link")]
    return _labelled(rng, X, function(score), score=score, B=B)


def make_turning(
    n_samples: int = 2000, shape: tuple[int, int] = (20, 20), random_state: int | None = None
) -> Bunch:
    """Level sets that turn: p = atan2(z2, -z1) / π for two rank-1 scores, with z2 made positive.

    Returns a Bunch of `X`, `y`, `p` and `B` (2, d1, d2).
    """
    rng = np.random.default_rng(random_state)
    B = np.einsum("sk,tk->kst", *(random_basis(rng, length, 2) for length in shape))
    X = rng.standard_normal((n_samples, *shape))
    z1, z2 = np.tensordot(B, X, ([1, 2], [1, 2]))
    X += (np.abs(z2) - z2)[:, None, None] * B[1]
    return _labelled(rng, X, np.arctan2(np.abs(z2), -z1) / np.pi, B=B)


def make_nonlinear(
    n_samples: int = 400,
    shape: tuple[int, int] = (10, 10),
    truth: str = "energy",
    random_state: int | None = None,
) -> Bunch:
    """Labels that no linear rule predicts, set by a few rows or columns of normal matrices.

    `truth` is "energy" (row 0 is long), "contrast" (column 0 is longer than column 1) or
    "wave" (the cosines of the first entries of rows 0 and 1 have a large sum). Returns a Bunch
    of `X`, `y` and `p`, which is 0 or 1.
    """
    rng = np.random.default_rng(random_state)
    X = rng.standard_normal((n_samples, *shape))
    scores = {
        "energy": (X[:, 0] ** 2).sum(axis=1) - shape[1] + 2 / 3,
        "contrast": (X[:, :, 0] ** 2 - X[:, :, 1] ** 2).sum(axis=1),
        "wave": np.cos(1.5 * X[:, :2, 0]).sum(axis=1) - 0.7,
    }
    return _labelled(rng, X, (scores[one_of(*scores)(truth, "truth")] > 0) * 1.0)


def make_probability_matrix(
    shape: tuple[int, int] = (100, 100),
    truth: str = "logistic",
    rank: int = 2,
    observed: float = 0.8,
    random_state: int | None = None,
) -> Bunch:
    """One binary matrix `Y`, with NaN for missing entries, and its probabilities `P`.

    With Z of the given rank and unit variance, `truth` is "logistic" (expit(1.5 Z)), "step"
    (0.15 + 0.7 [Z > 0]) or "max" (0.05 + 0.9 max(u_i, v_j)² for uniform u and v, of high rank).
    """
    rng = np.random.default_rng(random_state)
    Z = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    truths = {
        "logistic": lambda: expit(1.5 * Z / Z.std()),
        "step": lambda: 0.15 + 0.7 * (Z > 0),
        "max": lambda: (
            0.05 + 0.9 * np.maximum.outer(rng.random(shape[0]), rng.random(shape[1])) ** 2
        ),
    }
    P = truths[one_of(*truths)(truth, "truth")]()
    return Bunch(Y=np.where(rng.random(shape) < observed, rng.random(shape) < P, np.nan), P=P)

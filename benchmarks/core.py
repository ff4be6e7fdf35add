"""Speed of fixed-setting linear fits, each beside a baseline in the same run."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from baselines import (
    Alternating,
    ReHLineStep,
    hinge_objective,
    level_weights,
    liblinear_step,
    libsvm_step,
)
from common import main, timed, traced
from threadpoolctl import threadpool_limits

from smmk import LevelSetClassifier, MatrixClassifier
from smmk.datasets import make_low_rank


def signed_data(n, shape, rank, seed, correlation=0.0):
    data = make_low_rank(n, shape, rank, random_state=seed)
    X = data.X
    if correlation:
        left, right = (
            np.linalg.cholesky(correlation ** abs(np.subtract.outer(range(d), range(d))))
            for d in shape
        )
        X = left @ X @ right.T
    return X, 2.0 * data.y - 1


def published_ladder(rank, lam, **options):
    return LevelSetClassifier(
        rank=rank, lam=lam, H=20, loss="hinge", directions="separate", **options
    )


def libsvm_ladder(X, y, rank, lam, chains):
    """Two cores go either to the two chains of levels or to BLAS."""
    with threadpool_limits(2 // chains):
        return Alternating(X, libsvm_step).ladder(y, rank, lam, 20, chains)


def liblinear_fit(X, y, lam, tol):
    return Alternating(X, partial(liblinear_step, tol=tol)).fit(y, np.ones(len(y)), 2, lam)


def ladder(options):
    for n, shape, rank, lam, correlation in [
        (200, (20, 20), 2, 0.05, 0),
        (212, (68, 68), 2, 0.05, 0),
        (300, (30, 50), 3, 0.2, 0),
        (400, (20, 20), 2, 0.01, 0),
        (400, (40, 40), 3, 0.02, 0.7),
        (600, (70, 70), 2, 0.1, 0),
        (1000, (30, 30), 3, 0.01, 0),
    ]:
        X, y = signed_data(n, shape, rank, options.seeds[0], correlation)
        theirs, fits = min(
            (timed(libsvm_ladder, X, y, rank, lam, chains, repeats=5) for chains in (1, 2)),
            key=lambda run: run[0],
        )
        ours, model = timed(published_ladder(rank, lam).fit, X, y, repeats=5)
        totals = [
            sum(
                hinge_objective(X, y, level_weights(y, h / 20), lam, *fit)
                for h, fit in enumerate(levels, 1)
            )
            for levels in (zip(model.coef_, model.intercept_, strict=True), fits)
        ]
        yield {
            "n": n,
            "shape": shape,
            "rank": rank,
            "λ": str(lam),
            "correlation": str(correlation),
            "libsvm, s": theirs,
            "smmk, s": ours,
            "speed-up": theirs / ours,
            "objective, smmk / libsvm": f"{totals[0] / totals[1]:.3f}",
        }


def rehline_fit(X, y, lam, warm):
    return Alternating(X, ReHLineStep(warm)).fit(y, np.ones(len(y)), 2, lam)


def tall(options):
    """Each peer has the quicker of two set-ups. liblinear's are scikit-learn's and its own."""
    X, y = signed_data(20_000, (32, 32), 2, options.seeds[0])
    for lam in (0.01, 0.001):
        ours, model = timed(MatrixClassifier(rank=2, lam=lam, loss="hinge").fit, X, y, repeats=3)
        for name, peer, set_ups in [
            ("liblinear", liblinear_fit, (1e-4, 0.1)),
            ("ReHLine", rehline_fit, (False, True)),
        ]:
            runs = [timed(peer, X, y, lam, set_up, repeats=3) for set_up in set_ups]
            theirs, fit = min(runs, key=lambda run: run[0])
            totals = [
                hinge_objective(X, y, 1, lam, *own)
                for own in ((model.coef_, model.intercept_), fit)
            ]
            yield {
                "λ": str(lam),
                "peer": name,
                "peer, s": theirs,
                "smmk, s": ours,
                "speed-up": theirs / ours,
                "objective, smmk / peer": f"{totals[0] / totals[1]:.3f}",
            }


def tenfold(options):
    X, y = signed_data(200_000, (32, 32), 2, options.seeds[0])
    for lam in (0.01, 0.001):
        fit = MatrixClassifier(rank=2, lam=lam, loss="hinge").fit
        tenth, whole = (timed(fit, X[:n], y[:n], repeats=2)[0] for n in (20_000, 200_000))
        _, peak = traced(fit, X, y)
        yield {"λ": str(lam), "time ratio": whole / tenth, "memory / X": 1 + peak / X.nbytes}


def predict(options):
    for n, shape in [(1000, (68, 68)), (20_000, (20, 20)), (20_000, (32, 32))]:
        X, y = signed_data(n, shape, 2, options.seeds[0])
        for name, model in {
            "separate": published_ladder(2, 0.05),
            "default": LevelSetClassifier(),
        }.items():
            model.fit(X[:400], y[:400])
            coef = np.ones((X[0].size, 19))
            product, _ = timed(np.matmul, X.reshape(n, -1), coef, repeats=10)
            ours, _ = timed(model.predict_proba, X, repeats=10)
            yield {
                "n": n,
                "shape": shape,
                "model": name,
                "product, s": product,
                "smmk / product": ours / product,
            }


def start_up(options):
    for name, settings in {
        "fixed": "rank=2, lam=0.1, H=20, loss='hinge', directions='separate'",
        "default": "",
    }.items():
        code = (
            "import smmk; d = smmk.datasets.make_low_rank(100, (8, 8), random_state=0); "
            f"smmk.LevelSetClassifier({settings}).fit(d.X, d.y).predict(d.X)"
        )
        with tempfile.TemporaryDirectory() as cache:
            call = {
                "args": [sys.executable, "-c", code],
                "env": os.environ | {"NUMBA_CACHE_DIR": cache},
            }
            first, _ = timed(subprocess.run, check=True, **call)
            later, _ = timed(subprocess.run, check=True, repeats=3, **call)
        yield {"fit": name, "the first time, s": first, "later, s": later}


if __name__ == "__main__":
    main(ladder, tall, tenfold, predict, start_up)

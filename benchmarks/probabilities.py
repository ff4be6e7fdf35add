"""Quality and speed of the default ladder, beside tuned peers."""

import numpy as np
import peers
from common import extra_data, main, timed
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold

from smmk import LevelSetClassifier, datasets

N_TEST = 4000
REAL = ["eeg_alcohol", "robot_failures"]  # the other sets are in signals.py


def simulated(options):
    """Mean |p̂ - p|. Low-rank logistic gets the true rank, and its best penalty on the test data."""
    for n, link in [
        *((n, link) for n in (2000, 400) for link in ("logistic", "step", "skewed")),
        (2000, "turning"),
    ]:
        errors = []
        for seed in options.seeds:
            if link == "turning":
                data = datasets.make_turning(n + N_TEST, random_state=seed)
            else:
                data = datasets.make_low_rank(n + N_TEST, link=link, random_state=seed)
            X, y, new, p = data.X[:n], data.y[:n], data.X[n:], data.p[n:]
            ours = LevelSetClassifier(random_state=seed).fit(X, y).predict_proba(new)[:, 1]
            low_rank = min(abs(q - p).mean() for q in peers.low_rank_logistic_path(X, y, new, 2))
            errors.append(
                [abs(ours - p).mean(), low_rank, abs(peers.ridge(X, y, new)[:, 1] - p).mean()]
            )
        ours, low_rank, ridge = np.mean(errors, axis=0)
        yield {
            "n": n,
            "link": link,
            "smmk": ours,
            "low-rank": low_rank,
            "ridge": ridge,
            "smmk / low-rank": ours / low_rank,
            "smmk / ridge": ours / ridge,
        }


def noise(options):
    for n, share in [(100, 0.5), (400, 0.5), (400, 0.1)]:
        ratios = []
        for seed in options.seeds:
            data = datasets.make_low_rank(
                n + N_TEST, link=lambda z, p=share: p + 0 * z, random_state=seed
            )
            model = LevelSetClassifier(random_state=seed).fit(data.X[:n], data.y[:n])
            ours, base = model.predict_proba(data.X[n:]), np.full(N_TEST, data.y[:n].mean())
            ratios.append(log_loss(data.y[n:], ours) / log_loss(data.y[n:], base))
        yield {
            "n": n,
            "share of ones": str(share),
            "log loss / base rate's": np.mean(ratios),
            "worst": max(ratios),
        }


def real(options):
    """Held-out log loss with kernel="auto": twice five folds, or Landsat's own split."""
    landsat = datasets.load_landsat()
    sets = {
        "serology": datasets.load_covid_serology(return_X_y=True),
        "landsat": (landsat.X, landsat.y),
    }
    sets |= {name: (d["X"], d["y"]) for name, d in extra_data(options, "X").items() if name in REAL}
    rivals = [peers.ridge, peers.lasso, peers.rbf_svc, peers.forest]
    for name, (X, y) in sets.items():
        folds = RepeatedStratifiedKFold(
            n_splits=5, n_repeats=2, random_state=options.seeds[0]
        ).split(X, y)
        losses = []
        for train, test in [(landsat.train, ~landsat.train)] if name == "landsat" else folds:
            seconds, model = timed(
                LevelSetClassifier(kernel="auto", random_state=0).fit, X[train], y[train]
            )
            predictions = [
                model.predict_proba(X[test]),
                *(peer(X[train], y[train], X[test]) for peer in rivals),
            ]
            losses.append(
                [
                    seconds,
                    *(log_loss(y[test], p / p.sum(axis=1, keepdims=True)) for p in predictions),
                ]
            )
        seconds, ours, *theirs = np.mean(losses, axis=0)
        by_peer = {peer.__name__: loss for peer, loss in zip(rivals, theirs, strict=True)}
        yield {
            "data": name,
            "smmk": ours,
            **by_peer,
            "smmk / best peer": ours / min(theirs),
            "smmk, s": seconds,
        }


if __name__ == "__main__":
    main(simulated, noise, real)

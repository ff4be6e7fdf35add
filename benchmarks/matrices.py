"""Probability matrices: hidden entries, new rows, covariates, known truths and speed."""

import subprocess
import tempfile
from pathlib import Path

import matrix_peers as peers
import numpy as np
import pandas as pd
from common import extra_data, geometric_mean, main, timed, traced
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from smmk import ProbabilityMatrix, datasets


def real_tables():
    """Each is (Y, covariates of its rows or None)."""
    senate = datasets.load_senate()
    tables = {"Senate": (senate.Y.to_numpy(), senate.party.to_frame())}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["Rscript", Path(__file__).with_name("binary_tables.R"), folder], check=True)
        for path in sorted(Path(folder).glob("*.csv")):
            rows = path.with_suffix(".rows")
            covariates = pd.read_csv(rows, keep_default_na=False) if rows.exists() else None
            tables[path.stem] = pd.read_csv(path).to_numpy(float), covariates
    return tables


def log_loss(p, y):
    return np.nanmean(-y * np.log(p) - (1 - y) * np.log1p(-p))


def default_fit(Y, seed=0, **covariates):
    return ProbabilityMatrix(random_state=seed).fit(Y, **covariates)


def one_hiding(Y, share, seed):
    """In a network, (i, j) and (j, i) hide together, and myFM gets the better of its two forms."""
    network = np.array_equal(Y, Y.T, equal_nan=True)
    hidden = np.random.default_rng(seed).random(Y.shape) < share
    hidden = np.triu(hidden) if network else hidden
    given = np.where(hidden | hidden.T if network else hidden, np.nan, Y)
    rows, columns = np.nonzero(hidden & ~np.isnan(Y))
    truth, theirs = Y[rows, columns], []
    for as_network in {False, network}:
        seconds, predict = timed(peers.gibbs_factorisation, given, as_network)
        p = predict(rows, columns)
        p = (p + predict(columns, rows)) / 2 if network and not as_network else p
        theirs.append((log_loss(p, truth), seconds))
    seconds, model = timed(default_fit, given, seed)
    return {
        "smmk": log_loss(model.predict_proba(rows, columns), truth),
        "myFM": min(theirs)[0],
        "item response": log_loss(peers.item_response(given)(given)[rows, columns], truth),
        "smmk, s": seconds,
        "myFM, s": min(theirs)[1],
    }


def hidden_entries(options):
    sets = {name: (Y, options.seeds[:2]) for name, (Y, _) in real_tables().items()}
    for name, data in extra_data(options, "Y").items():
        sets[name] = data["Y"].astype(float), options.seeds[:1]
    default_fit(datasets.make_probability_matrix((10, 10)).Y)  # loads the compiled code
    ratios = []
    for name, (Y, seeds) in sets.items():
        for share in (0.2, 0.8):
            row = pd.DataFrame([one_hiding(Y, share, seed) for seed in seeds]).mean()
            ratios.append(
                {
                    "loss / myFM's": row["smmk"] / row["myFM"],
                    "time / myFM's": row["smmk, s"] / row.pop("myFM, s"),
                }
            )
            yield {"data": name, "shape": Y.shape, "hidden": f"{share:.0%}", **row, **ratios[-1]}
    yield {"data": "geometric mean", **pd.DataFrame(ratios).apply(geometric_mean)}


def split_rows(Y, seed):
    order = np.random.default_rng(seed).permutation(len(Y))
    return order[len(Y) // 4 :], order[: len(Y) // 4]


def one_set_of_new_rows(Y, seed):
    """myFM cannot add a row to a fit, so it is fitted again with the new rows' entries."""
    old, new = (Y[rows] for rows in split_rows(Y, seed))
    model, item_response = default_fit(old, seed), peers.item_response(old)
    order = (np.random.default_rng(seed).random(new.shape) + np.isnan(new)).argsort().argsort()
    for count in (count for count in (0, 5, 10, 50) if count < 0.9 * Y.shape[1]):
        known, rest = np.where(order < count, new, np.nan), np.where(order < count, np.nan, new)
        gibbs = peers.gibbs_factorisation(np.vstack([known, old]))
        found = {
            "smmk": model.predict_rows(known),
            "myFM": gibbs(*np.indices(new.shape).reshape(2, -1)).reshape(new.shape),
            "item response": item_response(known),
            "column means": peers.column_means(old),
        }
        yield {"count": count} | {name: log_loss(p, rest) for name, p in found.items()}


def new_rows(options):
    for name, (Y, _) in real_tables().items():
        lines = [line for seed in options.seeds[:2] for line in one_set_of_new_rows(Y, seed)]
        losses = pd.DataFrame(lines).groupby("count").mean()
        ratios = losses.pop("smmk") / losses.min(axis=1)
        yield {"data": name} | {f"{count} known": ratio for count, ratio in ratios.items()}


def column_regressions(Y, design, old, new, C):
    found = np.tile(peers.column_means(Y[old]), (len(new), 1))
    for column, y in enumerate(Y.T):
        seen = old[~np.isnan(y[old])]
        if np.ptp(y[seen]):
            model = LogisticRegression(C=C, max_iter=1000).fit(design[seen], y[seen])
            found[:, column] = model.predict_proba(design[new])[:, 1]
    return found


def covariates(options):
    for name, (Y, table) in real_tables().items():
        if table is None:
            continue
        numbers, losses = table.select_dtypes("number"), []
        design = pd.get_dummies(table.assign(**(numbers - numbers.mean()) / numbers.std()))
        for seed in options.seeds[:3]:
            old, new = split_rows(Y, seed)
            model = ProbabilityMatrix(new_levels="average", random_state=seed)
            model.fit(Y[old], row_covariates=table.iloc[old])
            found = [model.predict_rows(row_covariates=table.iloc[new])]
            found += [
                column_regressions(Y, design.to_numpy(float), old, new, C) for C in (0.1, 1, 10)
            ]
            losses.append([log_loss(np.asarray(p), Y[new]) for p in found])
        ours, *theirs = np.mean(losses, axis=0)
        yield {"data": name, "smmk": ours, "regressions": min(theirs), "ratio": ours / min(theirs)}


def one_truth(truth, seed):
    data = datasets.make_probability_matrix(truth=truth, random_state=seed)
    model = default_fit(data.Y, seed)
    gibbs = peers.gibbs_factorisation(data.Y)(*np.indices(data.Y.shape).reshape(2, -1))
    candidates = {
        "smmk": [model.probability_],
        "myFM": [gibbs.reshape(data.Y.shape)],
        "logistic factorisation": peers.logistic_factorisation(data.Y, (1, 2, 3)),
        "soft-impute": peers.soft_impute(data.Y),
        "thresholding": peers.thresholding(data.Y),
    }
    found = model.intervals()
    return {
        name: min(abs(P.clip(0, 1) - data.P).mean() for P in own)
        for name, own in candidates.items()
    } | {"coverage": np.mean((found.prediction_low <= data.P) & (found.prediction_high >= data.P))}


def simulated(options):
    for truth in ("logistic", "step", "max"):
        row = pd.DataFrame([one_truth(truth, seed) for seed in options.seeds]).mean()
        coverage, ratio = row.pop("coverage"), row["smmk"] / row.drop("smmk").min()
        yield {"truth": truth, **row, "smmk / best peer": ratio, "coverage": coverage}


def one_level(options):
    """The middle level's objective, against L-BFGS from a spectral start."""
    Y, rank, lam = (
        datasets.make_probability_matrix((1000, 1000), random_state=options.seeds[0]).Y,
        2,
        1e-9,
    )
    seen, ones = ~np.isnan(Y), np.nan_to_num(Y)
    weights = seen * (0.5 / seen.sum())

    def objective(x):
        U, V = np.split(x[:-1].reshape(-1, rank), 2)
        B = U @ V.T
        Z = B + x[-1]
        decay = np.exp(-abs(Z))
        value = np.vdot(weights, np.maximum(Z, 0) + np.log1p(decay) - ones * Z) + lam * np.vdot(
            B, B
        )
        R = weights * (np.where(Z > 0, 1, decay) / (1 + decay) - ones)
        G = R + 2 * lam * B
        return value, np.r_[(G @ V).ravel(), (G.T @ U).ravel(), R.sum()]

    def lbfgs():
        U, values, Vt = peers.spectral(Y, rank)
        start = np.r_[(np.r_[U, Vt.T] * np.sqrt(4 * values)).ravel(), 0]
        return minimize(
            objective, start, method="L-BFGS-B", jac=True, options={"gtol": 0, "ftol": 1e-7}
        ).fun

    model = ProbabilityMatrix(
        rank=rank, lam=lam, H=2, loss="logistic", directions="separate", tol=1e-7
    )
    theirs, value = timed(lbfgs, repeats=2)
    ours, _ = timed(model.fit, Y, repeats=4)
    yield {
        "L-BFGS, s": theirs,
        "smmk, s": ours,
        "speed-up": theirs / ours,
        "objective, smmk − L-BFGS": model.objective_[0] - value,
    }


def large(options):
    rng = np.random.default_rng(options.seeds[0])
    U, V = rng.standard_normal((20_000, 5)), rng.standard_normal((5000, 5))
    rows, columns = rng.integers(20_000, size=2_000_000), rng.integers(5000, size=2_000_000)
    values = rng.random(len(rows)) < expit(np.einsum("ik,ik->i", U[rows], V[columns]))
    ladder = {"rank": 5, "lam": 3e-10, "H": 20, "directions": "separate"}
    for name, model in {
        "default": ProbabilityMatrix(random_state=0),
        "19 logistic levels, rank 5": ProbabilityMatrix(loss="logistic", **ladder),
        "19 hinge levels, rank 5": ProbabilityMatrix(loss="hinge", **ladder),
    }.items():
        _, peak = traced(model.fit, (rows, columns, values))  # which also compiles what is needed
        tenth, _ = timed(model.fit, (rows[::10], columns[::10], values[::10]))
        seconds, _ = timed(model.fit, (rows, columns, values))
        yield {
            "fit": name,
            "seconds": seconds,
            "over a tenth of the entries": seconds / tenth,
            "peak GB": peak / 2**30,
        }


if __name__ == "__main__":
    main(hidden_entries, new_rows, covariates, simulated, one_level, large)

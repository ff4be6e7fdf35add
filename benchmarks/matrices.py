"""Probability matrices: quality beside three peers at their best settings, and speed."""

import numpy as np
from common import extra_data, main, timed, traced
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

from smmk import ProbabilityMatrix, datasets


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


def soft_impute(Y, ranks):
    seen, mean = ~np.isnan(Y), np.nanmean(Y)
    Z, top = np.zeros(Y.shape), spectral(Y, 1)[1][0]
    for threshold in top * 0.7 ** np.arange(1, 13):
        for _ in range(8):
            U, values, Vt = randomized_svd(
                np.where(seen, Y - mean, Z), min(60, *Y.shape), n_iter=2, random_state=0
            )
            Z = U * np.maximum(values - threshold, 0) @ Vt
        yield Z + mean


def thresholding(Y, ranks):
    U, values, Vt = spectral(Y, 20)
    for rank in range(1, 21):
        yield U[:, :rank] * values[:rank] @ Vt[:rank] + np.nanmean(Y)


def compare(Y, loss, ranks, seed):
    seconds, model = timed(ProbabilityMatrix(random_state=seed).fit, Y)
    row = {"smmk": loss(model.probability_)}
    for peer in (logistic_factorisation, soft_impute, thresholding):
        row[peer.__name__] = min(
            loss(P.clip(clip, 1 - clip)) for P in peer(Y, ranks) for clip in (1e-6, 0.003, 0.02)
        )
    return row | {"fit s": seconds}


def simulated(options):
    """Mean |p̂ - p| over the whole matrix."""
    for truth in ("logistic", "step", "max"):
        rows = []
        for seed in options.seeds:
            data = datasets.make_probability_matrix(truth=truth, random_state=seed)
            rows.append(
                compare(data.Y, lambda P, truth=data.P: abs(P - truth).mean(), (1, 2, 3), seed)
            )
        mean = {key: np.mean([row[key] for row in rows]) for key in rows[0]}
        yield {"truth": truth, **mean, "/ logistic": mean["smmk"] / mean["logistic_factorisation"]}


def real(options):
    """Log loss on a hidden fifth of the entries. In a network, (i, j) and (j, i) hide together."""
    sets = {"senate": datasets.load_senate().Y.to_numpy()}
    sets |= {name: data["Y"].astype(float) for name, data in extra_data(options, "Y").items()}
    for name, Y in sets.items():
        hidden = np.random.default_rng(options.seeds[0]).random(Y.shape) < 0.2
        if np.array_equal(Y, Y.T, equal_nan=True):
            hidden = np.triu(hidden) | np.triu(hidden).T
        hidden &= ~np.isnan(Y)

        def loss(P, hidden=hidden, truth=Y[hidden]):
            return -np.log(np.where(truth == 1, P[hidden], 1 - P[hidden])).mean()

        row = compare(np.where(hidden, np.nan, Y), loss, (2, 4, 8, 16), 0)
        best = min(
            row[peer.__name__] for peer in (logistic_factorisation, soft_impute, thresholding)
        )
        yield {"data": name, **row, "/ best peer": row["smmk"] / best}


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
        U, values, Vt = spectral(Y, rank)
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
        "L-BFGS s": theirs,
        "smmk s": ours,
        "speed-up": theirs / ours,
        "objective difference": model.objective_[0] - value,
    }


def large(options):
    rng = np.random.default_rng(options.seeds[0])
    U, V = rng.standard_normal((20_000, 5)), rng.standard_normal((5000, 5))
    for n in (200_000, 2_000_000):
        rows, columns = rng.integers(20_000, size=n), rng.integers(5000, size=n)
        values = rng.random(n) < expit(np.einsum("ik,ik->i", U[rows], V[columns]))
        for loss in ("logistic", "hinge"):
            model = ProbabilityMatrix(rank=5, lam=3e-10, H=20, loss=loss, directions="separate")
            seconds, peak = traced(model.fit, (rows, columns, values))
            yield {
                "entries": n,
                "loss": loss,
                "seconds": seconds,
                "peak GB": peak / 2**30,
                "most sweeps": model.n_iter_,
            }


if __name__ == "__main__":
    main(simulated, real, one_level, large)

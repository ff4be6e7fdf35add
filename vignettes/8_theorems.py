# %% [markdown]
# # Do the two theorems show in simulation?
#
# Lee, Li, Zhang and Wang bound the errors of the published method in terms of
# m = n / (r (d₁ + d₂)), the number of samples for each parameter. We fit that method (hinge loss,
# separate directions, the true rank) to Gaussian matrices across n, d and r, and regress the
# logarithm of the error on that of the rate. λ = 0.05 / m and H ≈ 4√m throughout.

# %%
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from settings import QUICK

import smmk
from smmk.datasets.synthetic import LINKS

grid = product(
    (10,) if QUICK else (10, 20, 30), (1, 3), (8, 16, 32) if QUICK else (8, 16, 32, 64, 128)
)
z, other = np.random.default_rng(0).normal(size=(2, 400_000))
rows = []
for seed, ((d, r, m), link, _) in enumerate(
    product(grid, ("logistic", "step"), range(1 if QUICK else 4))
):
    n = m * r * 2 * d
    data = smmk.datasets.make_low_rank(n + 2000, (d, d), r, link, random_state=seed)
    options = {"rank": r, "lam": 0.05 / m, "loss": "hinge"}
    fit = smmk.MatrixClassifier(**options).fit(data.X[:n], data.y[:n])
    ladder = smmk.LevelSetClassifier(H=2 * round(2 * m**0.5), directions="separate", **options)
    estimate = ladder.fit(data.X[:n], data.y[:n]).predict_proba(data.X[n:])[:, 1]
    # For Gaussian X, the risk depends only on the parts of the fit along B and across it.
    along = np.sum(fit.coef_ * data.B)
    score = along * z + np.linalg.norm(fit.coef_ - along * data.B) * other + fit.intercept_
    excess = np.mean(abs(2 * LINKS[link](z) - 1) * ((score > 0) != (z > 0)))
    rows.append(
        {
            "link": link,
            "d": d,
            "r": r,
            "m": m,
            "excess": excess,
            "l1": abs(estimate - data.p[n:]).mean(),
        }
    )
results = pd.DataFrame(rows).eval("rate = m ** -0.5")


def show(error, rate, predicted, xlabel):
    _, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
    for ax, (link, part) in zip(axes, results.groupby("link"), strict=True):
        line = smf.ols(f"np.log({error}) ~ np.log({rate})", part).fit(cov_type="HC3")
        low, high = line.conf_int().iloc[1]
        print(
            f"{link}: slope {line.params.iloc[1]:.2f} (95% interval {low:.2f} to {high:.2f}); "
            f"predicted {predicted}"
        )
        for (d, r), cell in part.groupby(["d", "r"]):
            ax.loglog(cell.groupby(rate)[error].mean(), marker="o", label=f"d = {d}, r = {r}")
        ax.set(title=f"{link} link", xlabel=xlabel)
        ax.tick_params(axis="x", which="minor", labelsize=7)
    axes[0].set_ylabel({"excess": "excess risk", "l1": "mean |p̂ − p|"}[error])
    axes[0].legend(fontsize="small")
    plt.show()


# %% [markdown]
# ## Theorem 1: excess risk is at most a constant times √(r (d₁ + d₂) / n)

# %%
show("excess", "rate", "at least 1", "√(r (d₁ + d₂) / n)")

# %% [markdown]
# The bound holds, and the curves for all d and r fall on one line, so r (d₁ + d₂) / n is the right
# measure of difficulty. With the step link the bound's rate is nearly attained. With the logistic
# link the risk falls twice as fast: mistakes near the boundary, where p is near 1/2, cost little.
#
# ## Theorem 2: the L1 error falls like log(m) / m for regular p

# %%
span = np.log([results.m.min(), results.m.max()])
show(
    "l1",
    "m",
    f"{np.diff(np.log(span) - span)[0] / np.diff(span)[0]:.2f} over this range",
    "n / (r (d₁ + d₂))",
)

# %% [markdown]
# Here we **do not** find the predicted slope, although the curves again coincide. That should not
# surprise us for the logistic link: even the correct parametric model estimates B, and so p, only
# at the rate m^(−1/2). The theorem's assumptions, which the poster does not list, must exclude it.
#
# With the step link, the error stops falling. The hinge loss is consistent when any function is
# allowed, but among linear functions it can prefer a shifted threshold, and more data do not
# remove that bias. This is one reason why our default places the thresholds by a smooth link
# fitted to out-of-fold scores instead.

# %% [markdown]
# # Which brain regions matter, after adjusting for age and sex?
#
# We simulate a connectome study, so that the answer is known. The outcome depends on the edges
# among four regions. It also depends on age, and so do the edges among four other regions, which
# an unadjusted analysis would wrongly report.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from settings import QUICK

import smmk
from smmk import plots

rng, n = np.random.default_rng(0), 400
regions = [f"R{k:02d}" for k in range(24)]
people = pd.DataFrame({"age": rng.normal(60, 10, n), "sex": rng.choice(["female", "male"], n)})
ageing = (people.age.to_numpy() - 60) / 10
causal, aged = np.isin(range(24), [2, 7, 11, 19]), np.isin(range(24), [4, 5, 14, 15])

edges = rng.normal(size=(n, 24, 24)) + ageing[:, None, None] * np.outer(aged, aged)
edges = np.triu(edges, 1) + np.triu(edges, 1).swapaxes(1, 2)
X = [pd.DataFrame(matrix, regions, regions) for matrix in edges]
y = rng.logistic(size=n) < 0.35 * edges[:, causal][:, :, causal].sum(axis=(1, 2)) + 2 * ageing

options = {"rank": 1, "support": (4, 4), "random_state": 0}
unadjusted = smmk.LevelSetClassifier(**options).fit(X, y)
model = smmk.LevelSetClassifier(**options).fit(X, y, covariates=people)

_, axes = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
plots.plot_coefficients(unadjusted, ax=axes[0]).set_title("unadjusted")
plots.plot_coefficients(model, ax=axes[1]).set_title("adjusted for age and sex")
plt.show()

# %% [markdown]
# The adjusted model finds regions 2, 7, 11 and 19. Since the matrices are symmetric, so is B.
# If you do not know how many regions to keep, use `support="auto"`.
#
# ## How sure are we?
#
# The permutation test asks whether the networks add anything to age and sex. The bootstrap shows
# how often each region is selected.

# %%
model.permutation_test(X, y, covariates=people)
result = model.bootstrap(X, y, covariates=people, n_resamples=20 if QUICK else 200)
print(model.summary())
plt.figure(figsize=(10, 2.5))
plt.bar(regions, result.row_frequency, color=np.where(causal, "C3", "C0"))
plt.xticks(rotation=90)
plt.ylabel("share of resamples")
plt.show()

# %% [markdown]
# As a check, take an outcome that depends on age alone. Without the covariates the networks seem
# informative, because they reveal age. With them, they should not.

# %%
by_age = rng.logistic(size=n) < 2 * ageing
for name, covariates in {"unadjusted": None, "adjusted": people}.items():
    null = smmk.LevelSetClassifier(**options).fit(X, by_age, covariates=covariates)
    print(f"{name}: p = {null.permutation_test(X, by_age, covariates=covariates).p_value:.3f}")

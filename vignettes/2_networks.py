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

model = smmk.LevelSetClassifier(random_state=0).fit(X, y, covariates=people)

# %% [markdown]
# ## Do the networks add anything to age and sex?
#
# Nested cross-validation scores the covariates alone on the same folds, and gives the gain with
# its interval.

# %%
report = model.cross_validate(X, y, covariates=people)
print(report.scores.loc[["log loss", "AUC"]].round(3).to_string())

# %% [markdown]
# ## Which regions?
#
# The p-values are adjusted for the 24 regions, so the chance of reporting any false one is about
# 5%. They find regions 2, 7, 11 and 19. Without the covariates, the aged regions join them.

# %%
unadjusted = smmk.LevelSetClassifier(random_state=0).fit(X, y)
for name, test in {
    "adjusted": model.permutation_test(X, y, covariates=people),
    "unadjusted": unadjusted.permutation_test(X, y),
}.items():
    print(f"{name}:", *test.to_frame("rows").query("p_value <= 0.05").row)

# %% [markdown]
# ## How large are the effects?
#
# Each of the six causal edges adds 0.7 to the log odds, and a year of age adds 0.2.

# %%
model.intervals(X, y, covariates=people)
table = model.coef_table().drop(columns=["row", "column"])
print(table.query("low > 0 or high < 0").round(3).to_string(index=False))

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
plots.plot_coefficients(model, standardised=True, alpha=0.05, ax=left)
plots.plot_importance(model, top=8, ax=right)
plt.show()

# %% [markdown]
# Dots mark the edges whose adjusted p-value is at most 0.05. The summary gathers all of this.

# %%
print(model.summary())

# %% [markdown]
# ## A check with shuffled labels
#
# No region, and no edge, should be found.

# %%
shuffled = rng.permutation(y)
null = smmk.LevelSetClassifier(random_state=0).fit(X, shuffled)
found = null.intervals(X, shuffled).to_frame("coef")
print("intervals that exclude zero:", len(found.query("low > 0 or high < 0")))
print("least p-value of a region:", null.permutation_test(X, shuffled).row_p_values.min())
print(
    "highest bootstrap frequency:", null.bootstrap(X, shuffled, n_resamples=50).row_frequency.max()
)

# %% [markdown]
# # What is the probability behind each entry of one binary matrix?
#
# Every senator votes once on each roll call, if at all. Low rank lets the votes inform each
# other. We hide a fifth of the votes of the 109th US Senate (data from Keith Poole and Jeff
# Lewis), and predict them.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from settings import QUICK

import smmk
from smmk import plots

senate = smmk.datasets.load_senate()
votes = senate.Y.iloc[:, :60] if QUICK else senate.Y
hidden = np.random.default_rng(0).random(votes.shape) < 0.2
model = smmk.ProbabilityMatrix(random_state=0).fit(votes.mask(hidden))

print(f"log loss on the hidden votes: {-model.score(votes.where(hidden)):.3f}")
plots.plot_probability_matrix(model, votes.mask(hidden))
plots.plot_reliability(model, votes.where(hidden))
plt.show()

# %% [markdown]
# The model was not told the parties. Its first factor finds them.

# %%
for party, members in model.row_coordinates_.groupby(senate.party):
    plt.scatter(members["factor 1"], members["factor 2"], label=party)
plt.gca().set(xlabel="factor 1", ylabel="factor 2")
plt.legend()
plt.show()

# %% [markdown]
# How sure is it of one senator's hidden votes?

# %%
unseen = votes.columns[hidden[1]][:5]
print(model.intervals(rows=votes.index[1], columns=unseen).to_frame().round(3))

# %% [markdown]
# ## A new senator
#
# We fit to half the Senate, and predict the other half from their party alone, and then from
# their first few votes too.

# %%
old, new = votes[::2], votes[1::2]
model = smmk.ProbabilityMatrix(new_levels="average", random_state=0)
model.fit(old, row_covariates=senate.party)

predictions = {"party alone": model.predict_rows(row_covariates=senate.party[new.index])}
for count in (10, 40):
    known = new.iloc[:, :count]
    predictions[f"and {count} votes"] = model.predict_rows(known, row_covariates=senate.party)
later = new.iloc[:, 40:]
losses = {name: -np.log(1 - abs(later - p)).mean(axis=None) for name, p in predictions.items()}
print(pd.Series(losses, name="log loss on later votes").round(3))

# %% [markdown]
# ## A truth that a logistic model gets wrong
#
# Let p be 0.15 or 0.85, by the sign of a rank-2 matrix. A logistic factorisation must make its
# probabilities rise smoothly with the score, and run on to 0 and 1. A single logistic level is
# such a model, so we can compare like with like.

# %%
data = smmk.datasets.make_probability_matrix(truth="step", random_state=0)
logistic = {"H": 2, "loss": "logistic", "directions": "separate", "rank": 2, "rule": "interpolate"}
_, axes = plt.subplots(1, 2, figsize=(10, 3), sharey=True, layout="constrained")
for ax, (name, options) in zip(axes, {"logistic": logistic, "default": {}}.items(), strict=True):
    P = smmk.ProbabilityMatrix(random_state=0, **options).fit(data.Y).probability_
    ax.hist(
        [P[data.P < 0.5], P[data.P > 0.5]],
        np.linspace(0, 1, 41),
        stacked=True,
        label=["p = 0.15", "p = 0.85"],
    )
    ax.set(title=f"{name}: mean error {abs(P - data.P).mean():.3f}", xlabel="estimate")
axes[0].legend()
plt.show()

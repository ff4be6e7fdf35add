# %% [markdown]
# # What is the probability behind each entry of one binary matrix?
#
# Every senator votes once on each roll call, if at all. Low rank lets the votes inform each
# other. We hide a fifth of the votes of the 109th US Senate (data from Keith Poole and Jeff
# Lewis), and predict them.

# %%
import matplotlib.pyplot as plt
import numpy as np
from settings import QUICK

import smmk
from smmk import plots

senate = smmk.datasets.load_senate()
votes = senate.Y.iloc[:, :60] if QUICK else senate.Y
hidden = votes.notna().to_numpy() & (np.random.default_rng(0).random(votes.shape) < 0.2)
model = smmk.ProbabilityMatrix(random_state=0).fit(votes.mask(hidden))

p, cast = model.probability_.to_numpy()[hidden], votes.to_numpy()[hidden]
print(f"hidden votes: {np.mean((p > 0.5) == cast):.1%} right")
print(f"log loss: {-np.log(np.where(cast, p, 1 - p)).mean():.3f}")
plots.plot_probability_matrix(model, votes.mask(hidden))
plt.show()

# %% [markdown]
# The model was not told the parties. Its first loading finds them.

# %%
for party, colour in {"D": "C0", "R": "C3", "Indep": "C2"}.items():
    plt.scatter(*model.row_loadings_[senate.party == party, :2].T, c=colour, label=party)
plt.gca().set(xlabel="first loading", ylabel="second loading")
plt.legend()
plt.show()

# %% [markdown]
# ## A truth that a logistic model gets wrong
#
# Let p be 0.15 or 0.85, by the sign of a rank-2 matrix. A logistic factorisation must make its
# probabilities rise smoothly with the score, and run on to 0 and 1. A single logistic level is
# such a model, so we can compare like with like.

# %%
data = smmk.datasets.make_probability_matrix(truth="step", random_state=0)
logistic = {"H": 2, "loss": "logistic", "directions": "separate", "rank": 2}
_, axes = plt.subplots(1, 2, figsize=(10, 3), sharey=True, layout="constrained")
for ax, (name, options) in zip(axes, {"logistic": logistic, "default": {}}.items(), strict=True):
    P = (
        smmk.ProbabilityMatrix(rule="interpolate", random_state=0, **options)
        .fit(data.Y)
        .probability_
    )
    ax.hist(
        [P[data.P < 0.5], P[data.P > 0.5]],
        np.linspace(0, 1, 41),
        stacked=True,
        label=["p = 0.15", "p = 0.85"],
    )
    ax.set(title=f"{name}: mean error {abs(P - data.P).mean():.3f}", xlabel="estimate")
axes[0].legend()
plt.show()

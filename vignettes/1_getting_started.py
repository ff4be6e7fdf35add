# %% [markdown]
# # Getting started: which antibodies go with death from COVID-19?
#
# Each of 270 blood samples from very ill patients is a 6 × 11 matrix: how strongly antibodies
# against six viral antigens bind eleven receptors. We want the probability of death, and to know
# which antigens carry the information. The data are from Zohar et al. (2020) and Tan et al. (2021).

# %%
import matplotlib.pyplot as plt

import smmk
from smmk import plots

X, y = smmk.datasets.load_covid_serology(return_X_y=True, as_frames=True)
model = smmk.LevelSetClassifier(random_state=0).fit(X, y)
print(model.summary())

# %% [markdown]
# Rank, penalty, loss and the number of levels were all cross-validated. The model is an average
# of the members listed, and `coef_` is the coefficient matrix of that average.
#
# ## Which antigens matter?

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
plots.plot_coefficients(model, ax=left)
plots.plot_importance(model, "rows", ax=right)
plt.show()

# %% [markdown]
# The spike's S2 subunit dominates. Its receptors enter with both signs, so the model reads a
# balance between kinds of antibody rather than their overall level. The receptors are strongly
# correlated, so do not read much into any single entry.
#
# ## How good are the probabilities?
#
# The score in the summary chose the model, so it flatters it. `cross_validate` repeats the whole
# fit, tuning included, without each fold.

# %%
print(model.cross_validate(X, y).scores.round(3))
plots.plot_reliability(model, bins=6)
plt.show()

# %% [markdown]
# Always predicting the base rate has a log loss of 0.587. A calibration slope near 1, and points
# near the diagonal, mean that the probabilities can be taken at face value.
#
# One caution: these data have no patient identifiers. If your subjects gave several samples,
# pass `groups=` so that each subject stays in one fold.

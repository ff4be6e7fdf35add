# %% [markdown]
# # From a long clinical table to a table of results
#
# The Mayo Clinic followed 312 patients with primary biliary cirrhosis (Murtaugh et al., 1994).
# Can the blood tests of the first three and a half years predict the next five?

# %%
import warnings

import matplotlib.pyplot as plt
import pandas as pd

import smmk
from smmk import plots

liver = smmk.datasets.load_liver()
visits, patients = liver.visits, liver.patients
print(visits.head().to_string())

# %% [markdown]
# ## The outcome comes after the last visit used
#
# A patient who died in the second year has no third visit, so the gap would give the outcome
# away. We therefore keep only those still followed at 3.5 years, and ask who died or had a
# transplant by 8.5. Those censored in between are left out, which makes the event look more
# common than it is; a survival model would keep them.

# %%
years, ended = patients.follow_up / 365.25, patients.status != "censored"
y = (years <= 8.5)[(years > 3.5) & (ended | (years > 8.5))]
print(f"{len(y)} patients, {y.sum()} events")

# %% [markdown]
# ## One matrix for each patient
#
# Visits need common labels, so each goes to the nearest planned one. A Series indexed by patient,
# test and visit is then a sample of matrices. What a patient lacks is missing, and `y` and the
# covariates are matched by `id`. The values go in as they were recorded.

# %%
planned = pd.cut(visits.day / 365.25, [-1, 0.25, 0.75, 1.5, 2.5, 3.5], labels=[0, 0.5, 1, 2, 3])
long = visits.assign(year=planned).drop(columns="day").melt(["id", "year"], var_name="test")
X = long[long.id.isin(y.index)].groupby(["id", "test", "year"], observed=True).value.mean()
people = patients[["age", "sex"]]

model = smmk.LevelSetClassifier(random_state=0).fit(X, y, covariates=people)
for method in (model.cross_validate, model.permutation_test, model.intervals):
    method(X, y, covariates=people)
print(model.summary())

# %% [markdown]
# ## Results
#
# The p-values are for association, adjusted for the seven tests. A test at one visit says much
# the same as at the next, so single coefficients are uncertain even where the test clearly matters.

# %%
print(model.importance_table("rows").round(3).to_string(index=False))

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
plots.plot_coefficients(model, standardised=True, ax=left)
plots.plot_reliability(model, bins=5, ax=right)
plt.show()

# %% [markdown]
# ## What the model made of the raw values
#
# Several tests are skewed, so the search tried logarithms and normal scores. Neither predicted
# clearly better here, so the effects are in the laboratory's units. Otherwise the summary would
# have a line `Scale`, and `coef_table()` would give each row's units.
#
# Suppose that a clerk drops the decimal point from one albumin. The value is treated as missing,
# with a warning. The risk changes only by what the true value had added to the other tests.

# %%
patient = X.loc[[y.index[0]]]
mistyped = patient.copy()
mistyped.loc[y.index[0], "albumin", 0] *= 100
with warnings.catch_warnings(action="ignore"):
    print([model.predict_proba(own, people)[0, 1].round(3).item() for own in (patient, mistyped)])
print(model.bounded_cells(mistyped).to_string(index=False))

# %% [markdown]
# ## A curve for each test
#
# The panel kernel fills no holes. It pools each test's values over the visits, and gives each test
# a curve in its own units.

# %%
panel = smmk.LevelSetClassifier(kernel="panel", random_state=0).fit(X, y, covariates=people)
plots.plot_curves(panel, top=6)
plt.show()

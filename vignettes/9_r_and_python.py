# %% [markdown]
# # How do I move between R and Python?
#
# `smmk.r` loads the R package into rpy2's R, backed by this very Python. It needs R, and
# `pip install ".[r]"`. In a notebook, run `%load_ext rpy2.ipython` after the import, and the R
# code below can stand in `%%R` cells.

# %%
import matplotlib.pyplot as plt
import numpy as np
from rpy2.robjects import globalenv, r

import smmk
from smmk import plots
from smmk.r import from_r, to_r

# %% [markdown]
# ## Fit in Python, and hand over to R
#
# R keeps samples on the last axis. `to_r` moves them there, and keeps the names.

# %%
X, y = smmk.datasets.load_covid_serology(return_X_y=True, as_frames=True)
model = smmk.LevelSetClassifier(random_state=0).fit(X, y)
globalenv["fit"], globalenv["X"] = to_r(model), to_r(X)

print(*r("capture.output(fit, dim(X))"), sep="\n")
in_r = from_r(r("predict(fit, X)"))
print("largest difference:", np.abs(in_r - model.predict_proba(X)[:, 1]).max().round(12))

# %% [markdown]
# ## Fit in R, and hand over to Python

# %%
r("""
serology <- load_covid_serology()
set.seed(1)
sparse <- smmk(serology$X, serology$y, rank = 1, support = c(2, 4))
""")
sparse = from_r(globalenv["sparse"])
print(sparse.classes_, sparse.predict(X[:3]))
plots.plot_coefficients(sparse)
plt.show()

# %% [markdown]
# The event is still the second level of R's factor. Without rpy2, a file does the same job:
# `save_model()` and `load_model()` in R, `save` and `smmk.load` in Python.

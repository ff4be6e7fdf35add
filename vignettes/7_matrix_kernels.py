# %% [markdown]
# # When does a matrix kernel help, and how do I read one?
#
# Suppose that each row is a sensor, and a fault shows as strong vibration in one of them, in any
# direction. No linear rule sees that. An ordinary kernel on the flattened matrix can, but the
# other sensors drown the signal. A matrix kernel is nonlinear within rows and low-rank across
# them, so it learns which rows to listen to.

# %%
import matplotlib.pyplot as plt
import numpy as np
from settings import QUICK
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import smmk
from smmk import plots

n = 150 if QUICK else 400
data = smmk.datasets.make_nonlinear(n + 1000, (10, 6), truth="energy", random_state=0)
X, y, new, truth = data.X[:n], data.y[:n], data.X[n:], data.y[n:]

linear = smmk.LevelSetClassifier(random_state=0).fit(X, y)
model = smmk.LevelSetClassifier(kernel="auto", random_state=0).fit(X, y)
grid = {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-3, -1, 5)}
flat = GridSearchCV(SVC(), grid).fit(X.reshape(n, -1), y)

print(f"error, linear:        {1 - linear.score(new, truth):.3f}")
print(f"error, flat RBF SVC:  {1 - flat.score(new.reshape(len(new), -1), truth):.3f}")
print(f"error, matrix kernel: {1 - model.score(new, truth):.3f}  ({model.kernel_})")

# %% [markdown]
# ## Reading the model
#
# A kernel model has no `coef_`. Its importances say which rows it uses, and you can probe the
# function itself by predicting on altered matrices. Here we scale one row at a time.

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
plots.plot_importance(model, "rows", ax=left)
factors = np.linspace(0.4, 1.6, 13)
for row in (0, 1):
    scaled = [new[:200] * np.where(np.arange(10) == row, f, 1)[:, None] for f in factors]
    right.plot(factors, [model.predict_proba(S)[:, 1].mean() for S in scaled], label=f"row {row}")
right.set(xlabel="factor on the row", ylabel="mean probability")
right.legend()
plt.show()

# %% [markdown]
# ## When it does not help
#
# `kernel="auto"` includes the linear model, so on a linear truth it costs time and little else.
# It also tries an ordinary kernel on the whole matrix, for signals that mix all the entries. The
# table of candidates shows what the data preferred.

# %%
print(model.cv_results_.groupby("kernel").cv_loss.min().nsmallest(6).round(3).to_string())

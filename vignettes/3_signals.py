# %% [markdown]
# # Who is speaking? Multichannel signals
#
# Nine men each said /ae/ many times. An utterance is 12 cepstral coefficients, which describe the
# spectrum, at each of up to 29 frames. The data are by Mineichi Kudo, Jun Toyama and Masaru Shimbo.
# We blank the frames after each utterance's end, since smmk takes NaN for missing.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import smmk
from smmk import plots

data = smmk.datasets.load_japanese_vowels()
values = np.where(np.arange(29) < data.lengths[:, None, None], data.X, np.nan)
X = pd.Series([pd.DataFrame(matrix, data.row_names, data.column_names) for matrix in values])
train, test = data.train, ~data.train

models = {
    kernel: smmk.LevelSetClassifier(kernel=kernel, random_state=0).fit(X[train], data.y[train])
    for kernel in ("linear", "covariance", "windows", "auto")
}
for kernel, model in models.items():
    loss = log_loss(data.y[test], model.predict_proba(X[test]))
    print(f"{kernel:>10}: log loss {loss:.3f}, accuracy {model.score(X[test], data.y[test]):.3f}")

# %% [markdown]
# The covariance kernel sees only how the coefficients move together, and the window kernel sees
# shapes at any time. `kernel="auto"` finds that time runs along the columns, screens these and
# other kernels, and averages the best.
#
# ## Which kernels, channels and times carry it?

# %%
model = models["auto"]
print(model.kernel_shares_.round(2).to_string())

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
plots.plot_importance(model, "rows", ax=left)
right.plot(range(1, 30), model.column_importances_.mean(axis=0), marker=".")
right.set(xlabel="frame", ylabel="importance")
plt.show()

# %% [markdown]
# Both plots are means over the nine speakers; `label=` picks one.
#
# ## Choosing a kernel yourself
#
# Pooling says how much the timing matters. One segment ignores shifts, and more segments say
# roughly when.

# %%
for pooling in (1, 3):
    kernel = smmk.MatrixKernel(windows="rbf", width=5, pooling=pooling)
    model = smmk.LevelSetClassifier(kernel=kernel, rank=pooling, loss="squared", random_state=0)
    p = model.fit(X[train], data.y[train]).predict_proba(X[test])
    print(f"{pooling} segment(s): log loss {log_loss(data.y[test], p):.3f}")

# %% [markdown]
# # How does a ladder of classifiers give a probability?
#
# Weigh the positives by 1 − π and the negatives by π, and a classifier's sign estimates whether
# p(X) > π. Do that for π = 1/H, 2/H, …, and the number of positive signs says where p(X) lies.
# No link is assumed. Here the true link is skewed, and X matters through one score z.

# %%
import matplotlib.pyplot as plt
import numpy as np

import smmk

data = smmk.datasets.make_low_rank(2000, (10, 10), rank=1, link="skewed", random_state=0)
X, y, new = data.X[:600], data.y[:600], data.X[600:]
z, p = data.score[600:], data.p[600:]


def ladder(lam, H):
    published = {"rank": 1, "loss": "hinge", "directions": "separate"}
    return smmk.LevelSetClassifier(lam=lam, H=H, **published).fit(X, y)


def show(models):
    _, axes = plt.subplots(1, len(models), figsize=(10, 3), sharey=True, layout="constrained")
    for ax, (title, model) in zip(axes, models.items(), strict=True):
        estimate = model.predict_proba(new)[:, 1]
        ax.plot(z, estimate, ".", markersize=2)
        ax.plot(np.sort(z), p[z.argsort()], "k")
        ax.set(title=f"{title}: error {abs(estimate - p).mean():.3f}", xlabel="true score z")
    axes[0].set_ylabel("probability")
    plt.show()


model = ladder(0.003, H=6)
for level, margins in zip(model.levels_, model.level_margins(new).T, strict=True):
    plt.scatter(z, np.full(len(z), level), c=np.where(margins > 0, "C3", "C0"), marker="|")
plt.plot(np.sort(z), p[z.argsort()], "k")
plt.gca().set(xlabel="true score z", ylabel="level", title="Each level's signs, and the true p")
plt.show()

# %% [markdown]
# Each level turns from negative (blue) to positive (red) about where the true curve crosses it.
#
# ## H sets the resolution

# %%
show({f"H = {H}": ladder(0.003, H) for H in (3, 10, 50)})

# %% [markdown]
# Beyond ten or so levels, the error comes from estimating B and not from rounding.
#
# ## λ sets the confidence
#
# With few samples for the number of entries, a small λ lets every level separate the training
# data, so all levels agree and p̂ collapses to its two extremes. A large λ makes the levels
# constant, so p̂ collapses to the base rate.

# %%
X, y = data.X[:100], data.y[:100]
show({f"λ = {lam:g}": ladder(lam, 20) for lam in (1e-4, 0.03, 1)})

# %% [markdown]
# That is why tuning is the default. By default the levels also share one score, and
# their thresholds come from out-of-fold scores, which cannot collapse in this way.

# %%
sizes = (100, 600)
show(
    {
        f"default, n = {n}": smmk.LevelSetClassifier(random_state=0).fit(data.X[:n], data.y[:n])
        for n in sizes
    }
)

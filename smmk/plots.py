"""Plots of fitted models. Each takes optional axes, and returns the axes that it drew on.

A model may be a Pipeline that ends in one. With three or more classes, `label` picks the
class to show.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from smmk.data.checks import whole
from smmk.estimators.nested import last_step
from smmk.reporting import views

_MAX_TICKS = 30
_NAMED = 5


def _state(model: Any) -> Any:
    return last_step(model)[0]._state


def _with_inputs(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator, and X as it gets it."""
    estimator, steps = last_step(model)
    return estimator, X if steps is None or X is None else steps.transform(X)


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _name_ticks(axis: Any, names: Sequence[str], **style: Any) -> None:
    step = -(-len(names) // _MAX_TICKS)
    axis.set_ticks(
        range(0, len(names), step), names[::step], parse_math=False, fontsize="small", **style
    )


def _legend(ax: Axes, lines: list, names: Any) -> None:
    for entry in ax.legend(lines, ["-"] * len(lines), fontsize="small").get_texts():
        entry.set(text=next(names), parse_math=False)  # so "_a" is not hidden, nor "$a$" typeset


def plot_coefficients(
    model: Any, *, level: float | None = None, standardised: bool = False,
    alpha: float | None = None, top: int | None = None, label: Any = None, ax: Axes | None = None,
) -> Axes:  # fmt: skip
    """B as a heat map: of the shared score or middle level, or of the level nearest `level`.

    `standardised` shows the effect of one standard deviation of each entry. `alpha` marks those
    whose adjusted p-value from `permutation_test` is at most that. The `top` entries are named; by
    default five, if the matrix is too large to name every row and column.
    """
    state, own = _state(model), views.model_of(_state(model), label)
    coef = views.coefficients(state, own, level, standardised=standardised)
    marked = None if alpha is None else views.significant_entries(state, alpha)
    ax, reach = _axes(ax), np.abs(coef.to_numpy()).max() or 1.0
    image = ax.imshow(
        coef, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label="standardised effect" if standardised else "effect")
    _name_ticks(ax.yaxis, list(coef.index))
    _name_ticks(ax.xaxis, list(coef.columns), rotation=90)
    if marked is not None:
        ax.scatter(marked[1], marked[0], s=9, c="black", edgecolors="white", linewidths=0.4)
    if top is None:
        top = _NAMED if max(coef.shape) > _MAX_TICKS else 0
    effects = views.coefficients(state, own, level).to_numpy()
    _name_entries(ax, *views.leading_entries(effects, state, whole(0)(top, "top")))
    return ax


def _name_entries(ax: Axes, where: tuple, names: list[str]) -> None:
    """In a list at the lower left, where a network only repeats itself, with a line to each."""
    for place, k in enumerate(np.argsort(-where[0], kind="stable")):
        ax.annotate(
            names[k],
            (where[1][k], where[0][k]),
            (0.02, 0.03 + 0.06 * place),
            textcoords="axes fraction",
            fontsize="small",
            parse_math=False,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "relpos": (1, 0.5)},
        )


def plot_levels(model: Any, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """How the leading entries of B change across the levels. Shared directions give flat lines."""
    paths = views.across_levels(_state(model), views.model_of(_state(model), label))
    ax = _axes(ax)
    _legend(ax, ax.plot(paths.index, paths.to_numpy(), marker="."), iter(paths.columns))
    ax.axhline(0, color="grey", linewidth=0.5)
    ax.set(xlabel="level", ylabel="entry of B / ‖B‖")
    return ax


def plot_importance(
    model: Any, side: str = "rows", *, top: int = 20, label: Any = None, ax: Axes | None = None
) -> Axes:
    """The `top` most important "rows" or "columns"; with their ranges, after `intervals` or
    `bootstrap`. With several classes and no `label`, the mean over the classes."""
    shares = views.leading_sides(_state(model), label, side, top)[::-1]
    ax = _axes(ax)
    ax.barh(range(len(shares)), shares.importance)
    if "low" in shares:
        ax.hlines(range(len(shares)), shares.low, shares.high, color="black", linewidth=1)
    _name_ticks(ax.yaxis, list(shares.name))
    ax.set(xlabel=f"importance of the {side} (share of their contributions)")
    return ax


def plot_curves(model: Any, *, top: int = views.CURVES, label: Any = None, ax: Any = None) -> Any:
    """For a panel kernel, the `top` rows' curves from `row_curves`, each on axes of its own."""
    curves = views.leading_curves(_state(model), label, top).groupby("row", sort=False)
    if ax is None:
        across = min(len(curves), 3)
        down = -(-len(curves) // across)
        figure = plt.figure(figsize=(3 * across, 2.4 * down), layout="constrained")
        ax = [figure.add_subplot(down, across, k + 1) for k in range(len(curves))]
        for other in ax[1:]:
            other.sharey(ax[0])
        figure.supylabel("effect on the score")
    if np.size(ax) < len(curves):
        raise ValueError(f"There are {len(curves)} curves, so ax must hold as many axes.")
    for own, (name, curve) in zip(np.ravel(ax), curves, strict=False):
        own.plot(curve.value, curve.effect)
        own.axhline(0, color="grey", linewidth=0.5)
        own.set_xlabel(name, parse_math=False)
    return ax


def plot_cv(model: Any, over: str = "lam", *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Cross-validated loss, ± its standard error, over "lam", "rank" or "H". Rings mark the fit."""
    validation = views.validation_of(_state(model), label)
    curves, ax = views.cv_curves(validation, over), _axes(ax)
    for name, curve in curves.groupby("curve"):
        ax.errorbar(
            curve.x, curve.cv_loss, curve.cv_se, marker=".", elinewidth=0.5, label=str(name)
        )
    chosen = curves[curves.chosen]
    ax.scatter(chosen.x, chosen.cv_loss, s=120, facecolors="none", edgecolors="black", zorder=3)
    ax.set(
        xscale="log",
        xlabel="λ" if over == "lam" else over,
        ylabel=f"cross-validated {validation.metric}",
    )
    if over != "lam":
        ax.set_xticks(curves.x.unique(), curves.x.unique())
        ax.minorticks_off()
    ax.legend(fontsize="small")
    return ax


def plot_reliability(
    model: Any, X: Any = None, y: Any = None, *, covariates: Any = None, bins: int = 10,
    label: Any = None, ax: Axes | None = None,
) -> Axes:  # fmt: skip
    """Observed against predicted frequency: on held-out X and y, or from `cross_validate`.

    For a probability matrix, X holds the held-out entries.
    """
    table, ax = views.reliability(*_with_inputs(model, X), y, covariates, label, bins), _axes(ax)
    ax.plot([0, 1], [0, 1], color="grey", linestyle=":")
    ax.vlines(table.predicted, table.low, table.high, linewidth=1)
    ax.plot(table.predicted, table.observed, marker="o")
    ax.set(xlabel="predicted probability", ylabel="observed frequency")
    return ax


def plot_link(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    covariates: Any = None,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The estimate against the score of each matrix in X; with y, the responses too."""
    score, estimate, response = views.link(*_with_inputs(model, X), y, covariates, label)
    ax = _axes(ax)
    if response is not None:
        ax.plot(
            score,
            response,
            "|" if _state(model).response.gives_probabilities else ".",
            color="grey",
            alpha=0.4,
        )
    ax.plot(score, estimate, ".")
    ax.set(xlabel="score", ylabel="estimated E[y | X]")
    return ax


def plot_probability_matrix(model: Any, Y: Any, *, sort: bool = True, ax: Any = None) -> Any:
    """The data Y (grey where missing) beside the estimate, on a pair of axes."""
    state, estimate = _state(model), np.asarray(model.probability_)
    data = model._entries_of(Y).dense()
    orders = views.matrix_order(state.outputs[0]) if sort else [np.arange(d) for d in data.shape]
    ax = (
        plt.subplots(1, 2, figsize=(10, 4.5), sharey=True, layout="constrained")[1]
        if ax is None
        else ax
    )
    colours = plt.get_cmap("viridis").with_extremes(bad="lightgrey")
    for working, values, title in zip(ax, (data, estimate), ("observed", "estimated"), strict=True):
        image = working.imshow(
            values[np.ix_(*orders)], colours, vmin=0, vmax=1, aspect="auto", interpolation="nearest"
        )
        working.set_title(title)
        _name_ticks(working.yaxis, np.array(state.layout.names(0))[orders[0]].tolist())
        _name_ticks(working.xaxis, np.array(state.layout.names(1))[orders[1]].tolist(), rotation=90)
    ax[1].figure.colorbar(image, ax=list(ax), label="probability")
    return ax


def plot_convergence(model: Any, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """The objective after each sweep, relative to its final value, for each fit."""
    ax = _axes(ax)
    for history in views.convergence(views.model_of(_state(model), label)):
        ax.plot(np.arange(1, len(history) + 1), history, marker=".", linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="sweep", ylabel="objective / final objective")
    return ax

import matplotlib.pyplot as plt
import numpy as np
import pytest
from examples import MAKERS, X, Y, example, labels

from smmk import LevelSetClassifier, plots


@pytest.fixture(autouse=True)
def drawn():
    """Drawing is where matplotlib would choke on a name that it took for mathematics."""
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@pytest.mark.parametrize("kind", MAKERS)
def test_names_stay_text_in_summaries(kind):
    summary = example(kind).summary()
    assert ("R-hat" if kind == "posterior" else "Converged") in summary.as_text()
    assert "<b>" not in summary._repr_html_() and "<i>" not in summary.as_html()
    assert "\\input" not in summary.as_latex() and "$x" not in summary.as_latex().replace("\\$", "")
    assert ("p-value" in summary.as_text()) == (kind == "separate")


def test_summary_shows_the_fit():
    model = example("tuned")
    text = " ".join(model.summary().as_text().split())
    assert "<b>a&" in text and "&lt;b&gt;a&amp;" in model.summary().as_html()
    assert f"{model.row_importances_.max():.4g}" in text
    assert "CV log loss" in text and "optimistic" in text


def test_coefficient_plots():
    model, (_, given) = example("separate"), plt.subplots()
    assert plots.plot_coefficients(model, level=0.25, ax=given) is given
    np.testing.assert_array_equal(given.images[0].get_array(), model.coef_[0])
    assert [tick.get_text() for tick in given.get_xticklabels()] == list(X[0].columns)
    ax = plots.plot_levels(model)
    assert len(ax.get_legend().get_texts()) == 5
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), model.levels_)


@pytest.mark.parametrize("kind", ["tuned", "exact", "landmarks", "matrix"])
def test_importance_and_convergence_plots(kind):
    model = example(kind)
    widths = [bar.get_width() for bar in plots.plot_importance(model, "columns").patches]
    np.testing.assert_allclose(widths, np.sort(model.column_importances_))
    assert all(line.get_ydata()[-1] == 1 for line in plots.plot_convergence(model).lines)


@pytest.mark.parametrize("over", ["lam", "rank", "H"])
def test_cross_validation_curves(over):
    model = LevelSetClassifier(H=[5, 20], random_state=0).fit(X, labels)
    points = np.concatenate(
        [bars.lines[0].get_ydata() for bars in plots.plot_cv(model, over).containers]
    )
    assert len(points) > 1 and np.isin(points.astype(float), model.cv_results_.cv_loss).all()


def test_reliability_and_link():
    model = example("tuned")
    p = model.predict_proba(X)[:, 1]
    point = plots.plot_reliability(model, X, labels, bins=1).lines[1].get_xydata()
    np.testing.assert_allclose(point, [[p.mean(), np.mean(labels == model.classes_[1])]])
    np.testing.assert_allclose(plots.plot_link(model, X, labels).lines[1].get_ydata(), p)
    assert len(plots.plot_reliability(example("separate")).lines[1].get_xdata()) > 1


def test_probability_matrix_plot():
    observed, estimated = plots.plot_probability_matrix(example("matrix"), Y, sort=False)
    np.testing.assert_array_equal(observed.images[0].get_array().filled(np.nan), Y)
    np.testing.assert_array_equal(estimated.images[0].get_array(), example("matrix").probability_)


def test_plots_say_what_they_lack():
    for plot, kind, message in [
        (plots.plot_coefficients, "exact", "importances"),
        (plots.plot_coefficients, "classes", "label="),
        (plots.plot_cv, "separate", "fixed"),
        (plots.plot_cv, "posterior", "no search"),
        (plots.plot_reliability, "tuned", "held-out"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot(example(kind))

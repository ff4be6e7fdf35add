"""The recipes of docs/traceassist.md."""

import re

import numpy as np
import pytest
from processes import ROOT, run

PAGE = (ROOT / "docs" / "traceassist.md").read_text()

CHECKS = """
stopifnot(
  identical(dim(signs), c(70L, 19L)),
  identical(dim(B), c(6L, 10L, 19L)),
  all.equal(predicted, 2 * rowSums(signs) / 20),
  cor(predicted, serology$X["S", 1, 201:270]) > 0.5,
  diff(range(p)) > 0.6,
  qr(coef(single))$rank == 1,
  any(coef(lasso) == 0),
  !nonlinear$linear
)
"""


def recipes(language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def test_the_python_recipe_tunes_lambda_and_predicts():
    made = {}
    exec(recipes("python"), made)
    assert made["model"].cv_results_.lam.nunique() > 2
    assert np.corrcoef(made["predicted"], made["data"][200:, 0, 0])[0, 1] > 0.5
    np.testing.assert_allclose(made["predicted"], 2 * made["signs"].sum(axis=1) / 20, atol=1e-12)


@pytest.mark.xdist_group("r")
def test_the_r_recipes_give_what_the_page_says(library, tmp_path):
    (tmp_path / "recipes.R").write_text(recipes("r") + CHECKS)
    assert float(run("Rscript", tmp_path / "recipes.R", R_LIBS=library).split()[-1]) > 0

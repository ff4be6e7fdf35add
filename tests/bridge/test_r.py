"""The R package through reticulate, against real R."""

import shutil

import numpy as np
import pytest
from processes import ROOT, needs, needs_r, run

import smmk

pytestmark = pytest.mark.xdist_group("r")


def test_r_cmd_check_is_clean(tmp_path):
    """That runs testthat, every help page's example and the vignette."""
    needs_r("reticulate", "testthat", "generics", "knitr", "rmarkdown", "Matrix")
    needs_r("ggplot2", "caret", "igraph", "pscl", "nlme", "tibble")
    needs(shutil.which("pandoc"), "pandoc")
    (tmp_path / "src" / "contrib").mkdir(
        parents=True
    )  # an empty repository keeps the check offline
    (tmp_path / "src" / "contrib" / "PACKAGES").touch()
    (tmp_path / "profile").write_text(f'options(repos = c(CRAN = "{tmp_path.as_uri()}"))\n')
    variables = {"cwd": tmp_path, "R_PROFILE_USER": tmp_path / "profile", "CI": "true"}
    variables["TZ"] = "UTC"  # or loading caret asks the system, which warns in a container
    run("R", "CMD", "build", ROOT / "R", **variables)
    log = run("R", "CMD", "check", "--no-manual", *tmp_path.glob("*.tar.gz"), **variables)
    assert "Status: OK" in log, log


def test_lintr_passes(library):
    needs_r("lintr")
    code = "lints <- lintr::lint_package(); print(lints); quit(status = length(lints) > 0)"
    run("Rscript", "-e", code, cwd=ROOT / "R", R_LIBS=library)


SAME_FITS = """
library(smmk)
X <- aperm(array(readBin("X", "double", 3600), c(4, 6, 150)), c(2, 1, 3))
y <- readBin("y", "double", 150)
fits <- list(
  smmk(X, y > 0, random_state = 0),
  smmk(X, y, rank = 2, loss = "logistic", directions = "shared", random_state = 0),
  smmk(X, y > 0, 2, 0.01, 6, "hinge", "separate", kernel = "rbf")
)
votes <- probability_matrix(X[, 1, ] > 0, 2, 1e-4, 6, "logistic", "separate", rule = "interpolate")
sampled <- probability_matrix(X[, 2, ] > 0, n_draws = 4000, column_covariates = y, random_state = 0)
writeBin(c(
  sapply(fits, predict, X), fitted(votes), predict(load_model("from_python"), X), fitted(sampled)
), "out")
save_model(fits[[1]], "from_r")
"""


def test_r_and_python_give_the_same_numbers_and_read_each_others_files(data, library, tmp_path):
    X, y = data.X, data.score + np.sin(np.arange(150) ** 2)
    X.tofile(tmp_path / "X")
    y.tofile(tmp_path / "y")
    fixed = {"rank": 2, "H": 6, "directions": "separate"}
    tuned = smmk.LevelSetClassifier(random_state=0).fit(X, y > 0)
    tuned.save(tmp_path / "from_python")
    votes = smmk.ProbabilityMatrix(**fixed, lam=1e-4, loss="logistic", rule="interpolate").fit(
        X[:, :, 0].T > 0
    )
    expected = [
        tuned.predict_proba(X)[:, 1],
        smmk.LevelSetRegressor(rank=2, loss="logistic", directions="shared", random_state=0)
        .fit(X, y)
        .predict(X),
        smmk.LevelSetClassifier(**fixed, lam=0.01, loss="hinge", kernel="rbf")
        .fit(X, y > 0)
        .predict_proba(X)[:, 1],
        votes.probability_.ravel("F"),
        tuned.predict_proba(X)[:, 1],
    ]
    sampled = smmk.ProbabilityMatrix(n_draws=4000, random_state=0)
    sampled = sampled.fit(X[:, :, 1].T > 0, column_covariates=y).probability_.ravel("F")
    run("Rscript", "-e", SAME_FITS, cwd=tmp_path, R_LIBS=library)
    exact, drawn = np.split(np.fromfile(tmp_path / "out"), [-len(sampled)])
    np.testing.assert_allclose(exact, np.concatenate(expected), rtol=0, atol=1e-10)
    # R may bring another BLAS into the process, whose rounding sends a chain another way.
    np.testing.assert_allclose(drawn, sampled, atol=0.04)
    np.testing.assert_allclose(
        smmk.load(tmp_path / "from_r").coef_, tuned.coef_, rtol=0, atol=1e-10
    )


INTERRUPTED = """
library(smmk)
X <- array(rnorm(40 * 40 * 3000), c(40, 40, 3000))
invisible(has_smmk())
reticulate::py_run_string("
import os, signal, threading
from smmk.solvers import Solver
first, solve = threading.Lock(), Solver.solve
def solve_after_ctrl_c(*arguments):
    if first.acquire(blocking=False):
        os.kill(os.getpid(), signal.SIGINT)
    return solve(*arguments)
Solver.solve = solve_after_ctrl_c
")
slow <- function() smmk(X, X[1, 1, ] > 0, H = 1000, directions = "separate", tol = 1e-12)
cat(tryCatch(slow(), interrupt = function(condition) "interrupted"), has_smmk())
"""


def test_ctrl_c_is_an_r_interrupt_and_the_session_lives_on(library):
    assert run("Rscript", "-e", INTERRUPTED, R_LIBS=library).strip() == "interrupted TRUE"


OLD_FITS = """
library(smmk)
old <- readRDS("fits-v1.rds")
stopifnot(
  all.equal(predict(old$fit, old$X), old$predicted),
  all.equal(coef(old$fit), old$coef),
  grepl(old$fit$facts[["CV log loss"]], summary(old$fit)$text, fixed = TRUE),
  any(grepl("hinge", capture.output(old$fit))),
  generics::glance(old$fit)$lam == old$fit$lam,
  all.equal(generics::tidy(old$fit)$estimate, c(old$coef[, , 10])),
  permutation_test(old$fit, old$X)$permutation_test$p_value < 0.01,
  all.equal(fitted(old$votes), old$fitted),
  all.equal(residuals(old$votes), old$residuals),
  # A new row is averaged over its posterior, where that release took the mode.
  all.equal(c(predict(old$votes, newdata = old$votes$y$values[1, ])), c(old$new), tolerance = 0.15)
)
# Such a fit kept no weights, and only its call tells of them.
old$fit$call$weights <- quote(w)
refusal <- tryCatch(cross_validate(old$fit, old$X), smmk_error = conditionMessage)
stopifnot(grepl("fitted with weights", refusal))
"""


SECOND_FITS = """
library(smmk)
old <- readRDS("fits-v2.rds")
risks <- predict(old$fit, old$X, covariates = old$people["age"], type = "response")
stopifnot(
  all.equal(risks, old$predicted),
  all.equal(coef(old$fit), old$coef),
  all.equal(coef_table(old$fit)[names(old$table)], old$table),
  all.equal(confint(old$fit), old$limits),
  nrow(cross_validate(old$fit, old$X)$cross_validation$scores) > 0,
  all.equal(fitted(old$votes), old$fitted),
  all.equal(predict(old$votes, newdata = c(old$votes$y$values[1, 1:8], rep(NA, 7))), old$new),
  grepl("Draws", summary(old$votes)$text),
  is.na(generics::glance(old$votes)[c("lam", "H", "directions")])
)
"""


@pytest.mark.parametrize("script", [OLD_FITS, SECOND_FITS], ids=["format 1", "format 2"])
def test_fits_saved_by_earlier_releases_open(library, script):
    needs_r("generics")
    run("Rscript", "-e", script, cwd=ROOT / "tests" / "saved", R_LIBS=library)

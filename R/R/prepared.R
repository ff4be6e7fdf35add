#' What a model made of raw data
#'
#' A search bounds wild cells, may put skewed rows on a better scale, and fills the holes.
#' `model_matrices()` gives the result, in which a linear model's score is linear. `bounded_cells()`
#' lists the values that the bounds change. For a fit with a panel kernel, `row_curves()` gives what
#' each row adds to the score if it has one value throughout, rather than its median.
#'
#' @param fit A fit from [smmk()] or [matrix_classifier()].
#' @param X Matrices in any form that the fit takes.
#' @param covariates,data,id To list wild covariates too; as in [predict.smmk()].
#' @return `model_matrices()` returns a d1 x d2 x n array.
#'
#'   `bounded_cells()` returns a data frame with the columns `sample`, `row`, `column`, `value`,
#'   `used` and `wild`. A covariate has its name under `row`. `used` is the limit that the value is
#'   clipped to, or `NA` if it is treated as missing. `wild` says whether it lies far beyond all the
#'   usual values.
#'
#'   `row_curves()` returns a data frame with `row`, `value` and `effect`, and `class` if there are
#'   three or more.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' fit <- smmk(serology$X, serology$y, kernel = "panel")
#' mistyped <- replace(serology$X, 8, 700)
#' bounded_cells(fit, mistyped)
#' model_matrices(fit, mistyped)[, , 1]
#' head(row_curves(fit))
#' @export
model_matrices <- function(fit, X) {
  check_of_samples(fit)
  X <- like_fit(X, fit)
  values <- call_python("model_matrices", state = fit$state, X = X)
  name_axes(values, c(fit$dimnames, list(dimnames(X$values)[[3]])))
}

#' @rdname model_matrices
#' @export
bounded_cells <- function(fit, X, covariates = NULL, data = NULL, id = NULL) {
  check_of_samples(fit)
  X <- like_fit(X, fit)
  described <- length(given(covariates, data, id)) > 0
  nan_as_na(call_python(
    "bounded_cells", state = fit$state, X = X,
    covariates = if (described) covariates_for(fit, X, covariates, data, id)
  ))
}

#' @rdname model_matrices
#' @export
row_curves <- function(fit) {
  check_of_samples(fit)
  call_python("row_curves", state = fit$state)
}

check_of_samples <- function(fit) {
  if (!inherits(fit, "smmk") || inherits(fit, "smmk_matrix")) {
    fail("fit must come from smmk() or matrix_classifier().")
  }
}

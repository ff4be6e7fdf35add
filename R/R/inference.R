#' Inference for a fit
#'
#' Each function takes the training data again, and returns the fit with one more element, which
#' `summary()` then shows.
#'
#' * `intervals()` adds `intervals`: credible intervals for the `prediction`, for B (`coef`) and
#'   for each `covariate`, with `_low` and `_high` ends.
#' * `permutation_test()` adds `permutation_test`, with the `p_value` of "X is unrelated to y, given
#'   the covariates", and the family-wise `row_p_values`, `column_p_values` and `entry_p_values`.
#' * `cross_validate()` adds `cross_validation`, whose `scores` are unbiased, since the tuning is
#'   repeated without each fold.
#' * `bootstrap_fit()` adds `bootstrap`: how often each row and column is selected.
#'
#' `coef_table()` has a line for each covariate and entry, with whatever these have found.
#'
#' @param fit A fit from [smmk()] or [matrix_classifier()].
#' @param X,y,covariates,weights,groups As they were passed to the fit.
#' @param n_resamples,n_permutations,n_draws How many to draw.
#' @param level Of the intervals.
#' @param newdata,newcovariates What to give intervals for; by default, the training data.
#' @param cv The number of outer folds, or each sample's fold. The default is the fit's `foldid`,
#'   or else five folds.
#' @return The fit; for `coef_table()`, a data frame.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' fit <- smmk(serology$X, serology$y, 1, 0.01, H = 10, loss = "logistic", directions = "separate")
#' fit <- bootstrap_fit(fit, serology$X, serology$y, n_resamples = 20)
#' fit <- permutation_test(fit, serology$X, serology$y)
#' fit <- cross_validate(fit, serology$X, serology$y)
#' fit$cross_validation$scores
#' @export
bootstrap_fit <- function(fit, X, y, covariates = NULL, weights = NULL, groups = NULL,
                          n_resamples = 200) {
  infer("bootstrap", fit, X, y, covariates, weights, groups, list(n_resamples = n_resamples))
}

#' @rdname bootstrap_fit
#' @export
coef_table <- function(fit) {
  if (inherits(fit, "smmk_matrix")) fail("A probability matrix has no table of coefficients.")
  call_python("coef_table", state = fit$state)
}

#' @rdname bootstrap_fit
#' @export
intervals <- function(fit, X, y, covariates = NULL, weights = NULL, groups = NULL, level = 0.95,
                      newdata = NULL, newcovariates = NULL, n_draws = 800) {
  if (is.null(newdata) && !is.null(newcovariates)) fail("newcovariates needs newdata.")
  new <- if (!is.null(newdata)) {
    list(X = as_matrices(newdata, fit$dim), covariates = as_covariates(newcovariates))
  }
  options <- list(n_draws = n_draws, level = level)
  infer("intervals", fit, X, y, covariates, weights, groups, options, new)
}

#' @rdname bootstrap_fit
#' @export
permutation_test <- function(fit, X, y, covariates = NULL, weights = NULL, groups = NULL,
                             n_permutations = 999) {
  options <- list(n_permutations = n_permutations)
  infer("permutation_test", fit, X, y, covariates, weights, groups, options)
}

#' @rdname bootstrap_fit
#' @export
cross_validate <- function(fit, X, y, covariates = NULL, weights = NULL, groups = NULL,
                           cv = NULL) {
  infer("cross_validate", fit, X, y, covariates, weights, groups, list(cv = cv))
}

infer <- function(method, fit, X, y, covariates, weights, groups, options, new = NULL) {
  if (inherits(fit, "smmk_matrix")) fail("Inference needs a fit to a sample of matrices.")
  X <- as_matrices(X)
  check_count(X, y)
  data <- in_sample_order(X, y = y, covariates = covariates, weights = weights, groups = groups)
  fields <- new_fit(call_python(
    "infer", state = fit$state, method = method, X = X, y = data$y,
    options = with_defaults(options), new = new, covariates = as_covariates(data$covariates),
    sample_weight = data$weights, groups = data$groups
  ))
  fit[names(fields)] <- fields
  fit
}

#' Inference for a fit
#'
#' Each function returns the fit with one more element, which `summary()`, [tidy.smmk()] and the
#' tables then show.
#'
#' * `cross_validate()` adds `cross_validation`, whose `scores` are held out, with the tuning
#'   repeated without each fold. It also has the scores `by_fold`, and the `predictions`.
#' * `permutation_test()` adds `permutation_test`, with the `p_value` of "X is unrelated to y, given
#'   the covariates", and the family-wise `row_p_values`, `column_p_values` and `entry_p_values`.
#' * `intervals()` adds `intervals`: credible intervals for the `prediction`, for B (`coef`) and
#'   for each `covariate`, with `_low` and `_high` ends. It needs a linear model.
#' * `bootstrap_fit()` adds `bootstrap`: how often each row and column is selected.
#'
#' A fit keeps all its training data but X, so its weights, groups, folds and covariates carry
#' over. X is looked up from the fit's call, as [stats::update()] would. Data other than those of
#' the fit are refused.
#'
#' Folds given by `foldid` may keep related samples together. `cross_validate()` therefore uses
#' them again, and the other functions ask for `groups`.
#'
#' @param fit A fit from [smmk()] or [matrix_classifier()]. For one from [probability_matrix()],
#'   see [cross_validate.smmk_matrix()].
#' @param X,y,covariates,data,weights,groups As they were passed to the fit, which is the default.
#'   A model from [load_model()] needs them all.
#' @param n_resamples,n_permutations,n_draws How many to draw.
#' @param level Of the intervals, between 0 and 1.
#' @param newdata,newcovariates What to give intervals for; by default, the training data. After a
#'   formula, `newcovariates` holds its variables.
#' @param cv The number of outer folds, or each sample's fold, such as its site. The default is
#'   the fit's `foldid`, or else five folds.
#' @param ... `random_state`, `n_jobs` and `verbose`, as in [smmk()].
#' @return The fit.
#' @seealso [coef_table()], [confint.smmk()]
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' fit <- smmk(serology$X, serology$y, 1, 0.01, H = 10, loss = "logistic", directions = "separate")
#' fit <- cross_validate(fit)
#' fit$cross_validation$scores
#' fit <- permutation_test(fit)
#' fit$permutation_test$row_p_values
#' @export
cross_validate <- function(fit, ...) {
  UseMethod("cross_validate")
}

#' @rdname cross_validate
#' @export
cross_validate.smmk <- function(fit, X = NULL, y = NULL, covariates = NULL, weights = NULL,
                                groups = NULL, cv = NULL, ..., data = NULL) {
  options <- run_options(...)
  training <- training_again(fit, parent.frame(), X, y, covariates, data, weights, groups)
  if (length(cv) > 1) cv <- as_folds(in_sample_order(training$X, cv = cv)$cv)
  infer(fit, "cross_validate", training, c(options, list(cv = cv)), "cross_validation")
}

#' @rdname cross_validate
#' @export
permutation_test <- function(fit, X = NULL, y = NULL, covariates = NULL, weights = NULL,
                             groups = NULL, n_permutations = 999, ..., data = NULL) {
  options <- c(run_options(...), n_permutations = n_permutations)
  training <- training_again(fit, parent.frame(), X, y, covariates, data, weights, groups)
  infer(fit, "permutation_test", training, options)
}

#' @rdname cross_validate
#' @export
intervals <- function(fit, ...) {
  UseMethod("intervals")
}

# nlme has a generic of the same name. Whichever masks the other serves both packages.
#' @export
intervals.default <- function(fit, ...) {
  if (!isNamespaceLoaded("nlme")) fail("intervals() needs a fit from smmk.")
  nlme::intervals(fit, ...)
}

#' @rdname cross_validate
#' @rawNamespace S3method(nlme::intervals, smmk)
#' @export
intervals.smmk <- function(fit, X = NULL, y = NULL, covariates = NULL, weights = NULL,
                           groups = NULL, level = 0.95, newdata = NULL, newcovariates = NULL,
                           n_draws = 800, ..., data = NULL) {
  options <- c(run_options(...), n_draws = n_draws, level = level)
  if (is.null(newdata) && !is.null(newcovariates)) fail("newcovariates needs newdata.")
  training <- training_again(fit, parent.frame(), X, y, covariates, data, weights, groups)
  new <- NULL
  if (!is.null(newdata)) {
    new <- list(X = like_fit(newdata, fit))
    new["covariates"] <- list(covariates_for(fit, new$X, newcovariates))
  }
  fit <- infer(fit, "intervals", training, options, new = new)
  samples <- dimnames((if (is.null(new)) training else new)$X$values)[[3]]
  predictions <- paste0("prediction", c("", "_low", "_high"))
  fit$intervals[predictions] <- lapply(fit$intervals[predictions], by_class, fit, samples)
  fit
}

#' @rdname cross_validate
#' @export
bootstrap_fit <- function(fit, X = NULL, y = NULL, covariates = NULL, weights = NULL,
                          groups = NULL, n_resamples = 200, ..., data = NULL) {
  options <- c(run_options(...), n_resamples = n_resamples)
  training <- training_again(fit, parent.frame(), X, y, covariates, data, weights, groups)
  infer(fit, "bootstrap", training, options)
}

infer <- function(fit, method, training, options, field = method, new = NULL) {
  found <- call_python(
    "infer", state = fit$state, method = method, X = training$X, y = training$y, options = options,
    new = new, covariates = training$covariates, sample_weight = training$weights,
    groups = training$groups
  )
  result <- with_names(found$result, fit)
  samples <- dimnames(training$X$values)[[3]]
  if (method == "cross_validate") {
    result$predicted <- by_class(result$predicted, fit, samples)
    if (length(samples)) result$predictions$sample <- samples[result$predictions$sample]
  }
  fit[c("state", field)] <- list(found$state, result)
  fit
}

# What is not given is taken from the fit. Python refuses whatever is not as it was.
training_again <- function(fit, caller, X, y, covariates, data, weights, groups) {
  if (inherits(fit, "smmk_matrix")) fail("This needs a fit to a sample of matrices.")
  X <- like_fit(if (is.null(X)) find_matrices(fit, caller) else X, fit)
  table <- identified(fit, covariates, data)
  training <- in_sample_order(X, y = y, weights = weights, groups = groups, covariates = table)
  if (!is.null(data) || (!is.null(covariates) && !is_formula(covariates))) {
    training$covariates <- covariates_for(fit, X, covariates, data)
  } else if (is_formula(covariates)) {
    check_formula(fit, covariates)
  }
  for (name in c("y", "weights", "groups", "covariates")) {
    if (is.null(training[[name]])) training[name] <- list(kept_by_fit(fit, name, X))
  }
  if (is.null(training$y)) fail("This model was not fitted in R, so pass y too.")
  check_count(X, training$y)
  c(training, list(X = X))
}

keeps_training <- function(fit) {
  "weights" %in% names(fit)
}

# In the order of X, if that and the fit both name the samples.
kept_by_fit <- function(fit, name, X) {
  value <- fit[[name]]
  if (is.null(value) && !keeps_training(fit) && !is.null(fit$call[[name]])) {
    fail("This model was fitted with ", name, "; pass them here too.")
  }
  order <- match(dimnames(X$values)[[3]], training_samples(fit))
  if (!length(order) || anyNA(order) || anyDuplicated(order)) {
    return(value)
  }
  if (is.data.frame(value)) value[order, , drop = FALSE] else value[order]
}

# A fit does not keep X, which may be large or private.
find_matrices <- function(fit, caller) {
  X <- if (keeps_training(fit)) tryCatch(eval(fit$call$X, caller), error = function(error) NULL)
  if (is.null(X)) fail("The matrices of the fit are not to be found, so pass them as X.")
  X
}

# nolint start: object_name_linter. It knows only the generics of the same file.

#' Inference for a probability matrix
#'
#' `cross_validate()` adds `cross_validation` to the fit: held-out `scores`, for which the whole fit
#' is repeated without each fold, and the held-out `predictions`. `intervals()` adds `intervals`:
#' the `prediction`, with the ends `prediction_low` and `prediction_high` of its credible interval.
#'
#' @param fit A fit from [probability_matrix()].
#' @param Y That of the fit. Only a model from [load_model()] needs it.
#' @param over What a fold holds: `"entries"`, `"rows"` or `"columns"`. Whole rows or columns are
#'   predicted as new ones.
#' @param known How many of a held-out row's entries the model is told, or what share; by default
#'   half. The rest are scored.
#' @param cv The number of folds, or their labels: shaped like Y, or one for each row or column.
#'   The default is five folds, or over entries the fit's `foldid`.
#' @inheritParams predict.smmk_matrix
#' @inheritParams cross_validate
#' @return The fit.
#' @examplesIf has_smmk()
#' fit <- probability_matrix(load_senate()$Y[, 1:40], rank = 2)
#' cross_validate(fit, over = "rows", known = 5, cv = 3)$cross_validation$scores
#' intervals(fit, rows = "OBAMA (D IL)", columns = 1:3)$intervals
#' @export
cross_validate.smmk_matrix <- function(fit, Y = NULL, over = "entries", known = NULL, cv = NULL,
                                       ...) {
  options <- run_options(...)
  over <- one_of(over, c("entries", "rows", "columns"), "over")
  if (over != "entries" && length(cv) > 1) {
    names <- fit$dimnames[[match(over, c("rows", "columns"))]]
    if (any(names %in% names(cv))) cv <- by_name(cv, names, "cv")
  }
  options <- c(options, list(over = over, known = known, cv = as_entry_folds(cv)))
  found <- call_python(
    "validate_entries", state = fit$state, Y = training_entries(fit, Y), options = options
  )
  fit[c("state", "cross_validation")] <- found[c("state", "result")]
  fit
}

#' @rdname cross_validate.smmk_matrix
#' @rawNamespace S3method(nlme::intervals, smmk_matrix)
#' @export
intervals.smmk_matrix <- function(fit, Y = NULL, rows = NULL, columns = NULL, level = 0.95, ...) {
  options <- c(run_options(...), level = level)
  pairs <- pairs_in(fit, rows, columns)
  # A ladder keeps no draws, so they are made from Y.
  if (!is.null(Y) || !identical(fit$method, "posterior")) Y <- training_entries(fit, Y)
  found <- call_python(
    "entry_intervals", state = fit$state, Y = Y, rows = pairs[[1]], columns = pairs[[2]],
    options = options
  )
  if (is.null(pairs)) {
    predictions <- startsWith(names(found), "prediction")
    found[predictions] <- lapply(found[predictions], name_axes, fit$dimnames)
  }
  fit$intervals <- found
  fit
}

# nolint end

#' Predictions, fitted values and residuals
#'
#' @param object A fit from [smmk()] or [matrix_classifier()].
#' @param newdata Matrices in any form that the fit takes, or one matrix. By default, the training
#'   data.
#' @param type What to predict:
#'   * `"response"`, the probability of the event (a matrix, for three or more classes) or the
#'     expected response;
#'   * `"prob"`, a matrix with the probability of each class;
#'   * `"class"`, the label. This is the default for `matrix_classifier()`, which gives no
#'     probabilities;
#'   * `"link"`, the logit of the probability, or a classifier's decision value;
#'   * `"margin"`, a matrix with the margin at each level of the ladder;
#'   * `"sign"`, for a continuous response, 1 at the levels that it is above and -1 at the others.
#'
#'   Residuals have only the type `"response"`.
#' @param covariates,data The covariates of `newdata`, or the variables of the fit's formula.
#' @param ... Not used; an error, so that no argument is ignored.
#' @param new_levels `"error"` or `"average"`, for a level of a covariate that the fit has not
#'   seen. By default, as in the fit.
#' @param id The column of `data` or `covariates` that names the samples. By default, as in the fit.
#' @return A vector, factor or matrix. Residuals are the response minus the fitted value, with
#'   classes coded 0/1, or -1/1 against a classifier's decision values.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' fit <- smmk(serology$X, serology$y, rank = 1, loss = "logistic", directions = "shared")
#' predict(fit, serology$X[, , 1:3], type = "prob")
#' predict(fit, serology$X[, , 1], type = "class")
#' summary(residuals(fit))
#' @export
predict.smmk <- function(object, newdata = NULL, type = NULL, covariates = NULL, ..., data = NULL,
                         new_levels = NULL, id = NULL) {
  refuse_dots(...)
  type <- prediction_type(type, object)
  by_level <- type %in% c("margin", "sign")
  if (is.null(newdata)) {
    if (by_level) fail("type = \"", type, "\" needs newdata.")
    unused <- names(given(covariates = covariates, data = data, new_levels = new_levels, id = id))
    if (length(unused)) fail(unused[1], " goes with newdata, so pass that too.")
    return(as_type(stats::fitted(object), type, object))
  }
  check_new_levels(new_levels, object$design)
  X <- like_fit(newdata, object)
  samples <- dimnames(X$values)[[3]]
  values <- call_python(
    "predict", state = object$state, what = if (by_level) type else "response", X = X,
    covariates = covariates_for(object, X, covariates, data, id),
    options = given(new_levels = new_levels)
  )
  if (by_level) {
    classes <- if (length(object$classes) > 2) list(object$classes)
    return(name_axes(values, c(list(samples), classes, list(signif(object$levels, 4)))))
  }
  as_type(by_class(values, object, samples), type, object)
}

has_ladder <- function(fit) {
  fit$estimator != "MatrixClassifier"
}

prediction_type <- function(type, fit) {
  if (is.null(type)) {
    return(if (has_ladder(fit)) "response" else "class")
  }
  type <- one_of(type, c("response", "prob", "class", "link", "margin", "sign"))
  if (!has_ladder(fit) && !type %in% c("class", "link")) {
    fail(
      "matrix_classifier() gives no probabilities or levels. Use type = \"class\" or \"link\", ",
      "or smmk()."
    )
  }
  if (is.null(fit$classes) && type %in% c("prob", "class")) {
    fail("A continuous response has no classes.")
  }
  if (!is.null(fit$classes) && type == "sign") {
    fail("Signs are for a continuous response. Use type = \"margin\".")
  }
  type
}

as_type <- function(values, type, fit) {
  probabilities <- has_ladder(fit) && !is.null(fit$classes)
  if (type == "class") {
    as_class(values, fit$classes, if (probabilities) 0.5 else 0, is.ordered(fit$y))
  } else if (type == "prob" && !is.matrix(values)) {
    by_class(cbind(1 - values, values), fit, names(values))
  } else if (type == "link" && probabilities) {
    stats::qlogis(values)
  } else {
    values
  }
}

as_class <- function(values, classes, threshold, ordered) {
  labels <- classes[if (is.matrix(values)) max.col(values, "first") else 1 + (values > threshold)]
  names(labels) <- sample_names(values)
  if (is.character(classes)) factor(labels, classes, ordered = ordered) else labels
}

#' @rdname predict.smmk
#' @export
fitted.smmk <- function(object, ...) {
  refuse_dots(...)
  training_field(object, "fitted.values")
}

#' @rdname predict.smmk
#' @export
residuals.smmk <- function(object, type = "response", ...) {
  one_of(type, "response")
  fitted <- stats::fitted(object, ...)
  if (is.null(object$classes)) {
    return(object$y - fitted)
  }
  positive <- if (is.matrix(fitted)) object$classes else object$classes[2]
  observed <- drop(outer(as.vector(object$y), positive, "=="))
  if (has_ladder(object)) observed - fitted else 2 * observed - 1 - fitted
}

#' Score a fit on held-out data
#'
#' @param fit A fitted model.
#' @param X,y,covariates,data,weights Held-out data, in the forms that [smmk()] takes.
#' @param Y Held-out entries of the fitted matrix, in a form that [probability_matrix()] takes.
#' @inheritParams predict.smmk
#' @return The accuracy for classes, and R-squared for a continuous response. For a probability
#'   matrix, the mean log likelihood, which is minus the log loss.
#' @seealso [cross_validate()]
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' test <- seq(1, 270, 3)
#' fit <- matrix_classifier(serology$X[, , -test], serology$y[-test], 1, 0.01, "hinge")
#' score(fit, serology$X[, , test], serology$y[test])
#' @export
score <- function(fit, ...) {
  UseMethod("score")
}

#' @rdname score
#' @export
score.smmk <- function(fit, X, y, covariates = NULL, weights = NULL, ..., data = NULL, id = NULL) {
  refuse_dots(...)
  X <- like_fit(X, fit)
  table <- identified(fit, covariates, data, id)
  held_out <- in_sample_order(X, y = y, weights = weights, covariates = table)
  call_python(
    "score", state = fit$state, X = X, y = held_out$y, sample_weight = held_out$weights,
    covariates = covariates_for(fit, X, covariates, data, id)
  )
}

#' @rdname score
#' @export
score.smmk_matrix <- function(fit, Y, ...) {
  refuse_dots(...)
  call_python("score_entries", state = fit$state, Y = held_out_entries(Y, fit))
}

#' Predictions, fitted values and residuals
#'
#' @param object A fit from [smmk()] or [matrix_classifier()].
#' @param newdata An array or list of matrices, or one matrix. By default, the training data.
#' @param type `"response"` is the probability of the event (a matrix, for three or more classes)
#'   or the expected response. `"link"` is its logit, or a classifier's decision value. `"class"`
#'   is the label, and the default for `matrix_classifier()`, which gives no probabilities.
#' @param covariates Those of `newdata`, if the fit had any.
#' @param ... Not used; an error, so that a misspelt argument is not ignored.
#' @return A vector, factor or matrix. Residuals are the response minus the fitted value, with
#'   classes coded 0/1, or -1/1 against a classifier's decision values.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' fit <- smmk(serology$X, serology$y, rank = 1, loss = "logistic", directions = "shared")
#' predict(fit, serology$X[, , 1:3])
#' predict(fit, serology$X[, , 1], type = "class")
#' summary(residuals(fit))
#' @export
predict.smmk <- function(object, newdata = NULL, type = c("response", "class", "link"),
                         covariates = NULL, ...) {
  refuse_dots(...)
  margins <- object$estimator == "MatrixClassifier"
  type <- if (missing(type) && margins) "class" else match.arg(type)
  if (is.null(newdata)) {
    values <- stats::fitted(object)
  } else {
    X <- as_matrices(newdata, object$dim)
    covariates <- as_covariates(in_sample_order(X, covariates = covariates)$covariates)
    values <- call_python("predict", state = object$state, X = X, covariates = covariates)
    values <- by_class(values, object, dimnames(X$values)[[3]])
  }
  as_type(values, type, object, margins)
}

as_type <- function(values, type, fit, margins) {
  if (type == "class") {
    return(as_class(values, fit$classes, if (margins) 0 else 0.5, is.ordered(fit$y)))
  }
  if (margins && type == "response") {
    fail("matrix_classifier() gives no probabilities. Use type = \"class\" or \"link\", or smmk().")
  }
  if (type == "link" && !margins && !is.null(fit$classes)) stats::qlogis(values) else values
}

as_class <- function(values, classes, threshold, ordered) {
  if (is.null(classes)) fail("A continuous response has no classes.")
  labels <- classes[if (is.matrix(values)) max.col(values, "first") else 1 + (values > threshold)]
  names(labels) <- if (is.matrix(values)) rownames(values) else names(values)
  if (is.character(classes)) factor(labels, classes, ordered = ordered) else labels
}

refuse_dots <- function(...) {
  if (...length()) fail("Unused argument: ", toString(...names()), ".")
}

training_field <- function(fit, name) {
  if (is.null(fit[[name]])) fail("This model was not fitted in R, so it holds no training data.")
  fit[[name]]
}

#' @rdname predict.smmk
#' @export
fitted.smmk <- function(object, ...) {
  training_field(object, "fitted.values")
}

#' @rdname predict.smmk
#' @export
residuals.smmk <- function(object, ...) {
  fitted <- stats::fitted(object)
  if (is.null(object$classes)) {
    return(object$y - fitted)
  }
  positive <- if (is.matrix(fitted)) object$classes else object$classes[2]
  observed <- drop(outer(as.vector(object$y), positive, "=="))
  if (object$estimator == "MatrixClassifier") 2 * observed - 1 - fitted else observed - fitted
}

#' Predictions from a probability matrix
#'
#' @param object A fit from [probability_matrix()].
#' @param rows,columns Positions or names of entries, taken in pairs. By default, all entries.
#'   After a fit to numeric identifiers, numbers are those identifiers.
#' @param newdata New rows, with `NA` where unobserved, to estimate without refitting.
#' @param type The probability, the likelier of 0 and 1, or the logit.
#' @inheritParams predict.smmk
#' @return A vector for pairs, and otherwise a matrix.
#' @examplesIf has_smmk()
#' votes <- load_senate()$Y[, 1:60]
#' fit <- probability_matrix(votes[-2, ], rank = 2, loss = "logistic", directions = "shared")
#' predict(fit, "OBAMA (D IL)", 1:5)
#' predict(fit, newdata = votes[2, ])[, 1:5]
#' @export
predict.smmk_matrix <- function(object, rows = NULL, columns = NULL, newdata = NULL,
                                type = c("response", "class", "link"), ...) {
  refuse_dots(...)
  if (is.null(rows) != is.null(columns)) fail("Give both rows and columns, or neither.")
  if (!is.null(newdata)) {
    Y <- as_entries(if (is.null(dim(newdata))) t(newdata) else newdata)
    values <- call_python("predict_rows", state = object$state, Y = Y)
    dimnames(values) <- list(Y$rows, object$dimnames[[2]])
  } else if (is.null(rows)) {
    values <- stats::fitted(object)
  } else {
    values <- call_python(
      "predict_entries", state = object$state,
      rows = positions_in(rows, object, 1), columns = positions_in(columns, object, 2)
    )
  }
  switch(match.arg(type),
    response = values,
    class = (values > 0.5) + 0,
    link = stats::qlogis(values)
  )
}

#' @rdname predict.smmk_matrix
#' @export
fitted.smmk_matrix <- function(object, ...) {
  values <- call_python("predict_entries", state = object$state, rows = NULL, columns = NULL)
  if (!is.null(unlist(object$dimnames))) dimnames(values) <- object$dimnames
  values
}

#' @rdname predict.smmk_matrix
#' @export
residuals.smmk_matrix <- function(object, ...) {
  view_of(object, "matrix", Y = training_field(object, "y"))$data - stats::fitted(object)
}

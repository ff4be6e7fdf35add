#' Standardise matrices
#'
#' `matrix_scaler()` learns each entry's mean over the samples, and a scale. `predict()` applies
#' them, so that new matrices are treated as the training ones were.
#'
#' @inheritParams smmk
#' @param by What shares one scale: `"entry"`, `"row"`, `"column"` or `"whole"`. All but `"entry"`
#'   keep a low-rank signal low-rank.
#' @param object,x A `matrix_scaler()`.
#' @param newdata Matrices, as in [predict.smmk()].
#' @param inverse Whether to go back to the original units.
#' @param ... Not used; an error, so that no argument is ignored.
#' @return A list with the d1 x d2 matrices `mean` and `scale`; from `predict()`, a d1 x d2 x n
#'   array.
#' @examplesIf has_smmk()
#' X <- load_landsat("test")$X
#' scaler <- matrix_scaler(X, by = "row")
#' round(predict(scaler, X)[, , 1], 2)
#' @export
matrix_scaler <- function(X, by = "entry", dim = NULL) {
  X <- as_matrices(X, dim)
  scaler <- new_scaler(call_python("scaler", X = X, by = by))
  scaler[c("flat", "features")] <- list(isTRUE(X$flat), X$features)
  scaler
}

new_scaler <- function(fields) {
  fields[c("mean", "scale")] <- lapply(fields[c("mean", "scale")], name_axes, fields$dimnames)
  structure(fields, class = "smmk_scaler")
}

#' @rdname matrix_scaler
#' @export
predict.smmk_scaler <- function(object, newdata, inverse = FALSE, ...) {
  refuse_dots(...)
  X <- like_fit(newdata, object)
  found <- call_python("rescale", state = object$state, X = X, inverse = inverse)
  scaled <- named_array(found, dimnames(X$values)[[3]])
  axes <- names(dimnames(X$values))
  if (!is.null(dimnames(scaled))) names(dimnames(scaled)) <- axes
  scaled
}

#' @rdname matrix_scaler
#' @export
print.smmk_scaler <- function(x, ...) {
  refuse_dots(...)
  cat("A scaler of ", shape(x$mean), " matrices, by ", x$by, ".\n", sep = "")
  invisible(x)
}

#' Predictions from a probability matrix
#'
#' Gives the probabilities of entries of the fitted matrix, or of new rows or columns, without
#' refitting.
#'
#' @param object A fit from [probability_matrix()].
#' @param rows,columns Positions or names of entries, taken in pairs. By default, all entries.
#'   After a fit to numeric identifiers, numbers are those identifiers.
#' @param newdata,newcolumns New rows, or new columns, with `NA` where unobserved. They take the
#'   forms of `Y` but for a graph, and one alone may be a vector. With names, they need only the
#'   columns (or rows) in which they have entries. In an edge list, new rows are `from` and new
#'   columns `to`.
#'
#'   Rows that the fit knows by name are not new, and their values are never read: a data frame with
#'   the columns `row` and `column` gets a probability for each line, and a matrix the fit's own
#'   probabilities. Known and new rows must be asked for apart.
#' @param type `"response"` or `"prob"` for the probability, `"class"` for the likelier of 0 and 1,
#'   or `"link"` for the logit. Residuals have only the type `"response"`.
#' @param row_covariates,column_covariates Those of the new rows or columns, if the fit had any.
#'   They are enough for rows or columns without entries.
#' @inheritParams predict.smmk
#' @return A vector for pairs, and otherwise a matrix.
#' @examplesIf has_smmk()
#' votes <- load_senate()$Y[, 1:60]
#' fit <- probability_matrix(votes[-2, -60], rank = 2)
#' predict(fit, "OBAMA (D IL)", 1:5)
#' predict(fit, newdata = votes[2, 1:10])[, 11:15]
#' head(predict(fit, newcolumns = votes[3:30, 60]))
#' @export
predict.smmk_matrix <- function(object, rows = NULL, columns = NULL, newdata = NULL,
                                type = "response", ..., newcolumns = NULL, row_covariates = NULL,
                                column_covariates = NULL, new_levels = NULL) {
  refuse_dots(...)
  type <- one_of(type, c("response", "prob", "class", "link"))
  asked <- lengths(list(
    given(newdata, row_covariates), given(newcolumns, column_covariates), given(rows, columns)
  )) > 0
  if (sum(asked) > 1) fail("Ask for one of these at a time: entries, new rows or new columns.")
  values <- if (asked[1]) {
    predict_new(object, 1, newdata, row_covariates, new_levels)
  } else if (asked[2]) {
    predict_new(object, 2, newcolumns, column_covariates, new_levels)
  } else {
    if (!is.null(new_levels)) fail("new_levels goes with new rows or columns.")
    pairs <- pairs_in(object, rows, columns)
    found <- call_python(
      "predict_entries", state = object$state, rows = pairs[[1]], columns = pairs[[2]]
    )
    if (asked[3]) found else name_axes(found, object$dimnames)
  }
  switch(type, class = (values > 0.5) + 0, link = stats::qlogis(values), values)
}

pairs_in <- function(fit, rows, columns) {
  if (is.null(rows) != is.null(columns)) fail("Give both rows and columns, or neither.")
  if (length(setdiff(c(length(rows), length(columns)), 1)) > 1) {
    fail("rows and columns are taken in pairs, so give as many of each, or just one.")
  }
  if (!is.null(rows)) list(positions_in(rows, fit, 1), positions_in(columns, fit, 2))
}

# The fit's own probabilities, if Y names rows (or columns) that it has; and otherwise NULL.
known_entries <- function(fit, axis, Y) {
  pairs <- listed_pairs(Y)
  if (is.null(pairs)) refuse_held_out(Y, fit, axis)
  labels <- if (is.null(pairs)) matrix_labels(Y, fit, axis) else pairs[[axis]]
  positions <- find_in(labels, fit, axis)
  if (all(is.na(positions))) {
    return(NULL)
  }
  if (anyNA(positions)) {
    fail(
      "The fit knows the ", c("row", "column")[axis], " ", labels[!is.na(positions)][1],
      " but not ", labels[is.na(positions)][1], ". Ask for known and new ones apart."
    )
  }
  if (!is.null(pairs)) {
    return(stats::predict(fit, pairs[[1]], pairs[[2]]))
  }
  whole <- stats::fitted(fit)
  if (axis == 1) whole[positions, , drop = FALSE] else whole[, positions, drop = FALSE]
}

# Without names, only its holes show that a matrix is the rest of the fitted one.
refuse_held_out <- function(Y, fit, axis) {
  unnamed <- is.null(dimnames(Y)[[axis]]) || is.null(fit$dimnames[[axis]])
  if (is.matrix(Y) && unnamed && all(dim(Y) == fit$dim) && !is.null(fit$y)) {
    if (!all(is.na(Y)) && all(is.na(Y) | is.na(observed_entries(fit)))) {
      fail("These are the entries that were held out of the fit. See fitted() and score().")
    }
  }
}

listed_pairs <- function(Y) {
  if (is_edge_list(Y)) {
    read_edge_list(Y)[1:2]
  } else if (is.data.frame(Y) && all(c("row", "column") %in% names(Y))) {
    Y[c("row", "column")]
  }
}

# The names along one axis of a matrix, if the fit has names there too.
matrix_labels <- function(Y, fit, axis) {
  if (length(dim(Y)) == 2 && !is.null(fit$dimnames[[axis]])) {
    across <- !is.null(fit[["axes"]]) && identical(names(dimnames(Y)), rev(fit[["axes"]]))
    numbered <- is.data.frame(Y) && is.integer(attr(Y, "row.names")) # as subsetting leaves it
    if (axis != 1 + across) colnames(Y) else if (!numbered) rownames(Y)
  }
}

predict_new <- function(fit, axis, Y, covariates, new_levels) {
  known <- known_entries(fit, axis, Y)
  if (!is.null(known)) {
    unused <- names(given(covariates = covariates, new_levels = new_levels))
    if (length(unused)) fail("The fit knows these already, so it takes no ", unused[1], ".")
    return(known)
  }
  if (!is.null(Y)) Y <- new_entries(Y, fit, axis)
  found <- call_python(
    "predict_new", state = fit$state, axis = axis, Y = Y,
    covariates = as_side_covariates(covariates, Y, axis, fit[["id"]]),
    options = given(new_levels = new_levels)
  )
  name_axes(found$values, replace(fit$dimnames, axis, list(found$names)))
}

#' @rdname predict.smmk_matrix
#' @export
fitted.smmk_matrix <- function(object, ...) {
  refuse_dots(...)
  stats::predict(object)
}

#' @rdname predict.smmk_matrix
#' @export
residuals.smmk_matrix <- function(object, type = "response", ...) {
  one_of(type, "response")
  observed_entries(object) - stats::fitted(object, ...)
}

observed_entries <- function(fit) {
  nan_as_na(call_python("observed", state = fit$state, Y = training_entries(fit)))
}

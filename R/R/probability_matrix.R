#' A probability matrix from one binary matrix
#'
#' Estimates every P(Y\[i, j\] = 1) without assuming a link, even if most entries are missing. By
#' default it averages over a Bayesian low-rank model, which tunes itself. Setting anything that
#' only a ladder has, such as `lam`, `H`, `loss` or `foldid`, fits a ladder of classifiers instead.
#' The solver's options, such as `tol`, need `method = "ladder"`.
#'
#' @param Y One of:
#'   * a matrix of 0/1, -1/1 or logicals, with `NA` for missing entries;
#'   * a sparse matrix from the Matrix package;
#'   * a data frame with the columns `row`, `column` and `value`, in which rows and columns are
#'     identifiers even if they are numbers;
#'   * a `rollcall` from pscl, in which yea is 1, nay 0 and the rest missing;
#'   * an igraph graph, in which an edge is 1 and any other pair of vertices 0. If every edge joins
#'     the two values of the vertices' `type`, those with `FALSE` or the lesser value are the rows;
#'   * an edge list: the columns `from` and `to`, or two columns of text. It is read as a graph, and
#'     needs `symmetric`. Factor levels can name nodes that have no edges.
#' @param directions `"separate"` (the published method, one matrix a level) or `"shared"`.
#' @inheritParams smmk
#' @param symmetric Whether Y is an undirected network: `TRUE`, `FALSE`, or `"auto"` to look at Y.
#' @param effects Whether a ladder has row and column effects: `TRUE`, `FALSE` or `"auto"`.
#' @param unstored `"missing"` or `"zero"`: what a sparse matrix or data frame leaves out.
#' @param foldid For a ladder, the fold of each entry: a matrix shaped like Y, or a vector with one
#'   for each line of the data frame.
#' @param ... The further options of [smmk()], but for `class_weight` and `levels`.
#' @param method `"posterior"`, `"ladder"` or `"auto"`.
#' @param n_draws Of the posterior: at least 40, or `"auto"` for 50 to 250 by the size of Y.
#' @param row_covariates,column_covariates A data frame or vector with a line for each row, or for
#'   each column, matched by name.
#' @param id The column of `row_covariates` and `column_covariates` that names their lines.
#' @return A list of class `c("smmk_matrix", "smmk")`. `fitted()` gives the probabilities. The data
#'   frames `row_coordinates` and `column_coordinates` hold each one's effect, and its place on
#'   each factor.
#' @seealso [predict.smmk_matrix()], [cross_validate.smmk_matrix()], [augment.smmk()]
#' @examplesIf has_smmk()
#' senate <- load_senate()
#' set.seed(1)
#' fit <- probability_matrix(senate$Y[, 1:60], row_covariates = senate$party)
#' fitted(fit)[1:3, 1:4]
#' head(fit$row_coordinates)
#' @export
probability_matrix <- function(Y, rank = "auto", lam = "auto", H = "auto", loss = "auto",
                               directions = "auto", symmetric = "auto", effects = "auto",
                               unstored = "missing", foldid = NULL, ..., method = "auto",
                               n_draws = "auto", row_covariates = NULL, column_covariates = NULL,
                               id = NULL) {
  options <- c(fit_options(...), list(
    rank = rank, lam = lam, H = H, loss = loss, directions = directions, symmetric = symmetric,
    effects = effects, unstored = unstored, method = method, n_draws = n_draws
  ))
  Y <- as_entries(Y, symmetric)
  check_id(id, row_covariates, column_covariates)
  fit <- call_python(
    "fit_matrix", options = with_defaults(options, as_entry_folds(foldid)), Y = Y,
    covariates = Map(
      as_side_covariates, list(row_covariates, column_covariates), list(Y), 1:2, list(id)
    )
  )
  fit[c("y", "id", "call")] <- list(Y, id, match.call())
  new_fit(fit)
}

training_entries <- function(fit, Y = NULL) {
  in_fit(if (is.null(Y)) training_field(fit, "y") else as_entries(Y, fit$symmetric), fit)
}

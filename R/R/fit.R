#' Probabilities, or expected responses, from matrices
#'
#' `smmk()` estimates E\[y | X\] without assuming a link, from a ladder of weighted low-rank
#' classifiers. `matrix_classifier()` fits one such classifier. By default, every choice is
#' cross-validated. Call [set.seed()] first for a reproducible fit.
#'
#' For `rank`, `lam`, `H`, `loss`, `directions`, `kernel` and `support`, one value is used as
#' given, several are cross-validated, and `"auto"` cross-validates a range taken from the data.
#'
#' @param X A d1 x d2 x n array, or a list of n matrices. Their dimnames are kept, and `NA` is
#'   filled from the rest of its matrix.
#' @param y The n responses. A factor, text, logicals or two distinct numbers are classes; with
#'   two, the second level is the event, as in [stats::glm()]. `smmk()` takes other numbers as a
#'   continuous response.
#' @param rank The most that the rank of the coefficient matrix B may be.
#' @param lam The weight of the penalty on B.
#' @param H The ladder has H - 1 levels.
#' @param loss `"hinge"`, `"logistic"`, `"squared"`, `"squared_hinge"`, `"psi"`,
#'   `"robust_logistic"` or, for shared directions, `"adaptive"`.
#' @param directions `"separate"` (the published method, one B a level), `"shared"` or `"turning"`.
#' @param kernel `"linear"`, `"rbf"`, `"poly"`, `"laplacian"`, `"windows"`, `"covariance"`, a
#'   [matrix_kernel()], a list of these, or `"auto"`.
#' @param support `c(s1, s2)` for at most that many non-zero rows and columns of B, a list of such
#'   pairs, or `"auto"`.
#' @param covariates A data frame of unpenalised covariates, with a row for each matrix.
#' @param weights Sample weights.
#' @param groups Labels of samples that must stay in one fold, such as a subject's scans.
#' @param foldid The fold of each sample.
#' @param ... Other options of the Python estimators: `penalty`, `rule`, `class_weight`
#'   (`"balanced"`, or a vector named by class), `solver`, `cv` (a number of folds), `scoring`,
#'   `select`, `new_levels`, `n_init`, `tol`, `max_iter`, `n_jobs`, `random_state` and `verbose`.
#' @return A list of class `"smmk"`, which [saveRDS()] can store. Among its elements are `rank`,
#'   `lam`, `H`, `levels`, `intercept`, `covariate_coef`, `cv_results`, `row_loadings`,
#'   `column_loadings`, `row_importances` and `column_importances`. `state` holds the bytes of
#'   the file that [save_model()] writes.
#' @seealso [predict.smmk()], [plot.smmk()], [bootstrap_fit()], [probability_matrix()]
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' set.seed(1)
#' smmk(serology$X, serology$y)
#' matrix_classifier(serology$X, serology$y, rank = 1, lam = 0.01, loss = "hinge")
#' @export
smmk <- function(X, y, rank = "auto", lam = "auto", H = "auto", loss = "auto",
                 directions = "auto", kernel = "linear", support = NULL, covariates = NULL,
                 weights = NULL, groups = NULL, foldid = NULL, ...) {
  classes <- classes_of(y, classify = FALSE)
  name <- if (is.null(classes)) "LevelSetRegressor" else "LevelSetClassifier"
  options <- list(
    rank = rank, lam = lam, H = H, loss = loss, directions = directions, kernel = kernel,
    support = support, ...
  )
  fit_matrices(name, options, X, y, classes, covariates, weights, groups, foldid, match.call())
}

#' @rdname smmk
#' @export
matrix_classifier <- function(X, y, rank = "auto", lam = "auto", loss = "auto",
                              kernel = "linear", support = NULL, covariates = NULL,
                              weights = NULL, groups = NULL, foldid = NULL, ...) {
  options <- list(rank = rank, lam = lam, loss = loss, kernel = kernel, support = support, ...)
  fit_matrices(
    "MatrixClassifier", options, X, y, classes_of(y, classify = TRUE), covariates, weights,
    groups, foldid, match.call()
  )
}

fit_matrices <- function(name, options, X, y, classes, covariates, weights, groups, foldid, call) {
  X <- as_matrices(X)
  check_count(X, y)
  data <- in_sample_order(
    X, y = y, covariates = covariates, weights = weights, groups = groups, foldid = foldid
  )
  if (is.numeric(options$class_weight)) {
    which <- match(names(options$class_weight), as.character(classes))
    if (!length(which) || anyNA(which)) fail("class_weight must be named by the classes of y.")
    options$class_weight <- list(which = which, values = options$class_weight)
  }
  fit <- new_fit(call_python(
    "fit", name = name, options = with_defaults(options, data$foldid), X = X, y = data$y,
    classes = classes, covariates = as_covariates(data$covariates), sample_weight = data$weights,
    groups = data$groups
  ))
  fit$fitted.values <- by_class(fit$fitted.values, fit, dimnames(X$values)[[3]])
  fit[c("y", "call")] <- list(data$y, call)
  fit
}

with_defaults <- function(options, foldid = NULL) {
  if (!all(nzchar(names(options)))) fail("Further options must be named.")
  if (!is.null(foldid)) {
    if (!is.null(options$cv)) fail("Give either foldid or cv, not both.")
    options$cv <- if (is.factor(foldid)) as.integer(foldid) else foldid
  }
  if (is.null(options$random_state)) options$random_state <- sample.int(.Machine$integer.max, 1)
  if (is.null(options$verbose)) options$verbose <- interactive()
  options
}

new_fit <- function(fields) {
  if (length(fields$classes) <= 2) {
    for (axis in 1:2) {
      names <- paste0(c("row", "column")[axis], c("_importances", "_loadings"))
      names(fields[[names[1]]]) <- fields$dimnames[[axis]]
      if (length(fields[[names[2]]])) rownames(fields[[names[2]]]) <- fields$dimnames[[axis]]
    }
  }
  structure(fields, class = c(if (fields$estimator == "ProbabilityMatrix") "smmk_matrix", "smmk"))
}

# Python's n x fits matrix as a vector or, for three or more classes, with named columns.
by_class <- function(values, fit, names) {
  if (ncol(values) == 1) {
    return(stats::setNames(values[, 1], names))
  }
  dimnames(values) <- list(names, fit$classes)
  values
}

#' A probability matrix from one binary matrix
#'
#' Estimates every P(Y\[i, j\] = 1) without assuming a link, even if most entries are missing.
#'
#' @param Y A matrix of 0/1, -1/1 or logicals, with `NA` for missing entries; a sparse matrix from
#'   the Matrix package; or a data frame with the columns `row`, `column` and `value`, in which
#'   rows and columns are identifiers even if they are numbers.
#' @inheritParams smmk
#' @param symmetric Whether Y is an undirected network. `"auto"` looks at Y.
#' @param effects Whether to add row and column effects.
#' @param unstored `"missing"` or `"zero"`: what a sparse matrix or data frame leaves out.
#' @param foldid A matrix, shaped like Y, with the fold of each entry.
#' @return A list of class `c("smmk_matrix", "smmk")`. `fitted()` gives the probabilities.
#' @seealso [predict.smmk_matrix()]
#' @examplesIf has_smmk()
#' votes <- load_senate()$Y[, 1:60]
#' set.seed(1)
#' fit <- probability_matrix(votes, rank = 2, loss = "logistic", directions = "shared")
#' fitted(fit)[1:3, 1:4]
#' @export
probability_matrix <- function(Y, rank = "auto", lam = "auto", H = "auto", loss = "auto",
                               directions = "auto", symmetric = "auto", effects = "auto",
                               unstored = "missing", foldid = NULL, ...) {
  options <- list(
    rank = rank, lam = lam, H = H, loss = loss, directions = directions, symmetric = symmetric,
    effects = effects, unstored = unstored, ...
  )
  entries <- as_entries(Y)
  fit <- call_python("fit_matrix", options = with_defaults(options, foldid), Y = entries)
  if (inherits(Y, "sparseMatrix")) fit$dimnames <- dimnames(Y)
  fit[c("y", "call")] <- list(entries, match.call())
  new_fit(fit)
}

#' Move a model between sessions and languages
#'
#' The file is the one that Python's `save` writes and `smmk.load` reads. It holds no code.
#'
#' @param fit A fitted model.
#' @param path The file.
#' @return `load_model()` returns the model, without the training responses and fitted values.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' path <- tempfile()
#' save_model(matrix_classifier(serology$X, serology$y, 1, 0.01, "hinge"), path)
#' load_model(path)
#' @export
save_model <- function(fit, path) {
  call_python("save", state = fit$state, path = path.expand(path))
  invisible(path)
}

#' @rdname save_model
#' @export
load_model <- function(path) {
  new_fit(call_python("load", path = path.expand(path)))
}

#' Probabilities, or expected responses, from matrices
#'
#' `smmk()` estimates E\[y | X\] without assuming a link, from a ladder of weighted low-rank
#' classifiers. `matrix_classifier()` fits one such classifier. By default, every choice is
#' cross-validated. Call [set.seed()] first for a reproducible fit.
#'
#' For `rank`, `lam`, `H`, `loss`, `directions`, `kernel`, `support` and `penalty`, one value is
#' used as given, several are cross-validated, and `"auto"` cross-validates a range taken from the
#' data. If X names its samples, then `y`, `covariates`, `data`, `weights`, `groups` and `foldid`
#' are matched to them by name, and may describe further samples.
#'
#' @param X A d1 x d2 x n array; a list of n matrices or igraph graphs; a flat table, with `dim`; or
#'   a long data frame with the columns `sample`, `row`, `column` and `value` (see
#'   [long_to_array()]). Dimnames are kept, and `NA` is filled from the rest of its matrix.
#' @param y The n responses. A factor, text, logicals or two distinct numbers are classes; with
#'   two, the second level is the event, as in [stats::glm()], and the order of an ordered factor
#'   is used. `smmk()` takes other numbers as a continuous response.
#' @param rank The most that the rank of the coefficient matrix B may be: from 1 to min(d1, d2).
#' @param lam The weight of the penalty on B, above zero. It is glmnet's `lambda`.
#' @param H The ladder has H - 1 levels; at least 2.
#' @param loss `"hinge"`, `"logistic"`, `"squared"`, `"squared_hinge"`, `"psi"`,
#'   `"robust_logistic"` or, for shared directions, `"adaptive"`.
#' @param directions `"separate"` (the published method, one B a level), `"shared"` (one score) or
#'   `"turning"` (a second score tilts the levels).
#' @param kernel `"linear"`, `"rbf"`, `"poly"`, `"laplacian"`; for signals `"windows"` or
#'   `"covariance"`; for sparse records `"panel"`; a [matrix_kernel()]; a list of these; or
#'   `"auto"`.
#' @param support `c(s1, s2)` for at most that many non-zero rows and columns of B, a list of such
#'   pairs, or `"auto"`.
#' @param covariates Covariates, which `lam` does not penalise: a one-sided formula such as
#'   `~ scale(age) * sex`, or a data frame with a row for each matrix. A formula is evaluated for
#'   new data as in [stats::lm()]. A missing value is filled, and gets an indicator.
#' @param weights Sample weights, zero or more. Their scale is immaterial, unless they make X and y
#'   a table of counts.
#' @param groups Labels of samples that must stay in one fold, such as a subject's scans.
#' @param foldid The fold of each sample, such as its site. One marked -1 is never held out.
#' @param ... Further options, listed below.
#' @param data A data frame with the variables of the formula in `covariates`.
#' @param dim `c(d1, d2)`, if X is a flat table. Each line is then read as `matrix(line, d1, d2)`
#'   would, column by column. For plain vectors, use `c(ncol(X), 1)`.
#' @param id The name of the column of `data`, or of `covariates`, that holds the names of X's
#'   samples. The table is joined by it, now and wherever the fit is later given one that has it.
#' @section Further options:
#' \describe{
#'   \item{`penalty`}{`"auto"`, `"frobenius"`, `"nuclear"`, `"standardised"`, `"lasso"`, `"smooth"`,
#'     `"smooth_rows"`, `"smooth_columns"` or, for networks, `"symmetric"` or `"nodes"`.}
#'   \item{`select`}{`"average"` stacks a few candidates, `"best"` takes one, and `"1se"` the
#'     simplest within a standard error of it. `matrix_classifier()` has `"best"` by default.}
#'   \item{`rescale`}{`"auto"` lets a search put skewed rows on a better scale, and `NULL` keeps
#'     their units. See [model_matrices()].}
#'   \item{`missing`}{`"fill"`, or `"informative"` to let the pattern of missing entries count.}
#'   \item{`cv`}{The number of folds; five by default.}
#'   \item{`scoring`}{The name of a scikit-learn scorer, such as `"roc_auc"` or `"accuracy"`.}
#'   \item{`class_weight`}{`"balanced"`, or a vector named by class.}
#'   \item{`levels`}{For a continuous response, the values of y at which to fit, instead of `H`.}
#'   \item{`rule`}{How signs become an estimate: `"auto"`, `"count"`, `"wang_shen_liu"` or
#'     `"interpolate"`.}
#'   \item{`new_levels`}{`"error"` or `"average"`, for a level of a covariate that the fit has not
#'     seen. `"average"` needs a data frame rather than a formula.}
#'   \item{`solver`}{For the hinge loss: `"auto"`, `"coordinate"` or `"osqp"`.}
#'   \item{`n_init`, `tol`, `max_iter`}{Starts for each fit (1), the relative tolerance (0.001),
#'     and the most sweeps (200).}
#'   \item{`n_jobs`, `random_state`, `verbose`}{Cores (-1 is all), a seed to use instead of R's
#'     generator, and whether to show progress.}
#' }
#' @section Parallel use:
#' A fit uses every core, on threads, and its result does not depend on their number. To run many
#' fits at once with parallel, future or caret, pass `n_jobs = 1` so that they do not compete. Each
#' worker starts a Python of its own, and a fit is a plain list that can travel between them. For
#' results that do not depend on the schedule, give each fit its `random_state`.
#' @return A list of class `"smmk"`, which [saveRDS()] can store. Among its elements are `H`,
#'   `levels`, `intercept`, `covariate_coef`, `cv_results`, `kernel_shares`, `row_loadings`,
#'   `column_loadings`, `row_importances` and `column_importances`.
#'
#'   A tuned fit is often an average of a few models. `parts` has a line for each, and `rank`, `lam`
#'   and `loss` then have an element for each. For a single model, pass `select = "best"`.
#' @seealso [predict.smmk()], [summary.smmk()], [tidy.smmk()], [plot.smmk()], [cross_validate()],
#'   [probability_matrix()]
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' set.seed(1)
#' smmk(serology$X, serology$y)
#'
#' flat <- t(matrix(serology$X, 66))
#' people <- data.frame(age = runif(270, 20, 90))
#' matrix_classifier(flat, serology$y, 1, 0.01, "hinge", covariates = ~ poly(age, 2), data = people,
#'                   dim = c(6, 11))
#' @export
smmk <- function(X, y, rank = "auto", lam = "auto", H = "auto", loss = "auto",
                 directions = "auto", kernel = "linear", support = NULL, covariates = NULL,
                 weights = NULL, groups = NULL, foldid = NULL, ..., data = NULL, dim = NULL,
                 id = NULL) {
  options <- c(fit_options(...), list(
    rank = rank, lam = lam, H = H, loss = loss, directions = directions, kernel = kernel,
    support = support
  ))
  training <- read_training(X, dim, y, covariates, data, weights, groups, foldid, id)
  classes <- classes_of(training$y, classify = FALSE)
  name <- if (is.null(classes)) "LevelSetRegressor" else "LevelSetClassifier"
  fit_matrices(name, options, training, classes, match.call())
}

#' @rdname smmk
#' @export
matrix_classifier <- function(X, y, rank = "auto", lam = "auto", loss = "auto",
                              kernel = "linear", support = NULL, covariates = NULL,
                              weights = NULL, groups = NULL, foldid = NULL, ..., data = NULL,
                              dim = NULL, id = NULL) {
  options <- c(
    fit_options(...), list(rank = rank, lam = lam, loss = loss, kernel = kernel, support = support)
  )
  training <- read_training(X, dim, y, covariates, data, weights, groups, foldid, id)
  classes <- classes_of(training$y, classify = TRUE)
  fit_matrices("MatrixClassifier", options, training, classes, match.call())
}

read_training <- function(X, dim, y, covariates, data, weights, groups, foldid, id) {
  X <- as_matrices(X, dim)
  check_id(id, covariates, data)
  check_named(X, id)
  covariates <- with_ids(covariates, id)
  data <- with_ids(data, id)
  formula <- if (is_formula(covariates)) covariates
  if (is.null(formula) && !is.null(data)) fail("data is for a formula in covariates.")
  training <- in_sample_order(
    X, y = y, covariates = if (is.null(formula)) covariates, data = data, weights = weights,
    groups = groups, foldid = foldid
  )
  check_count(X, training$y)
  training$needs_names <- attr(training, "unclear")
  if (!is.null(formula)) {
    outside <- setdiff(all.vars(formula), c(".", names(data)))
    for (name in if (isTRUE(training$needs_names)) outside) {
      if (NROW(get0(name, environment(formula))) == length(training$y)) unclear_order(name)
    }
    training[c("design", "covariates")] <- design_of(formula, training$data)
    training$design$formula <- deparse(formula)
  }
  training["covariates"] <- list(as_covariates(training$covariates))
  c(training, list(X = X, id = id))
}

fit_matrices <- function(name, options, training, classes, call) {
  check_new_levels(options$new_levels, training$design)
  if (is.numeric(options$class_weight)) {
    which <- match(names(options$class_weight), as.character(classes))
    if (!length(which) || anyNA(which)) fail("class_weight must be named by the classes of y.")
    options$class_weight <- list(which = which, values = options$class_weight)
  }
  fit <- new_fit(call_python(
    "fit", name = name, options = with_defaults(options, as_folds(training$foldid)),
    X = training$X, y = training$y, classes = classes, covariates = training$covariates,
    sample_weight = training$weights, groups = training$groups
  ))
  fit$fitted.values <- by_class(fit$fitted.values, fit, dimnames(training$X$values)[[3]])
  # do.call() puts the formula itself into the call, and with it the caller's environment.
  if (is_formula(call$covariates)) attributes(call$covariates) <- NULL
  kept <- c("y", "covariates", "weights", "groups", "foldid", "needs_names", "id")
  fit[kept] <- training[kept]
  fit[c("design", "flat", "call")] <- list(training$design, isTRUE(training$X$flat), call)
  fit
}

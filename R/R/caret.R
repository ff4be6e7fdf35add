#' A model for caret
#'
#' Pass the result to `caret::train()` as its `method`, with a flat table as `x`. Further arguments
#' of `train()` go to [smmk()], which tunes whatever caret does not.
#'
#' @param dim `c(d1, d2)`. Each line of `x` is read as `matrix(line, d1, d2)` would.
#' @param tune What caret is to tune: none, one or both of `"rank"` and `"lam"`.
#' @param covariates The names of the columns of `x` that are covariates rather than entries.
#' @return A list in the form that caret gives its custom models.
#' @examplesIf has_smmk() && requireNamespace("caret", quietly = TRUE)
#' serology <- load_covid_serology()
#' flat <- as.data.frame(t(matrix(serology$X, 66)))
#' caret::train(flat, serology$y, method = smmk_caret(c(6, 11), tune = "rank"), tuneLength = 2,
#'              trControl = caret::trainControl("cv", 3), lam = 0.01, loss = "logistic")
#' @export
smmk_caret <- function(dim, tune = character(), covariates = character()) {
  force(dim)
  force(covariates)
  tune <- vapply(tune, one_of, "", c("rank", "lam"), "tune", USE.NAMES = FALSE)
  entries_of <- function(x) {
    absent <- setdiff(covariates, colnames(x))
    if (length(absent)) fail("x has no column ", absent[1], ". Pass x and y, not a formula.")
    x[, !colnames(x) %in% covariates, drop = FALSE]
  }
  covariates_of <- function(x) if (length(covariates)) as.data.frame(x)[covariates]
  predicted <- function(fit, x, type) stats::predict(fit, entries_of(x), type, covariates_of(x))
  tuned <- if (length(tune)) tune else "parameter"
  # nolint start: object_name_linter. The names are caret's.
  list(
    label = "Low-rank ladder of matrices",
    library = "smmk",
    type = c("Classification", "Regression"),
    parameters = data.frame(
      parameter = tuned, class = if (length(tune)) "numeric" else "character", label = tuned
    ),
    grid = function(x, y, len = NULL, search = "grid") caret_grid(tune, min(dim), len, search),
    fit = function(x, y, wts, param, lev, last, classProbs, ...) {
      for (name in intersect(names(list(...)), c("groups", "foldid", "data"))) {
        fail("caret does not resample ", name, ". Use cross_validate() on a fit instead.")
      }
      rownames(x) <- names(y) <- names(wts) <- NULL # the bootstrap renames the copies in x alone
      fit_with <- function(...) {
        smmk(entries_of(x), y, covariates = covariates_of(x), weights = wts, dim = dim, ...)
      }
      fit <- do.call(fit_with, c(as.list(param)[tune], list(...)))
      fit["call"] <- list(NULL)
      fit
    },
    predict = function(modelFit, newdata, submodels = NULL) {
      if (is.character(modelFit$classes)) {
        return(predicted(modelFit, newdata, "class"))
      }
      # smmk() takes two numbers for classes, but caret wants the mean of y.
      values <- predicted(modelFit, newdata, "response")
      ends <- modelFit$classes
      if (is.null(ends)) values else ends[1] + values * (ends[2] - ends[1])
    },
    prob = function(modelFit, newdata, submodels = NULL) {
      found <- as.data.frame(predicted(modelFit, newdata, "prob"))
      found[setdiff(modelFit$obsLevels, names(found))] <- 0 # a resample may lack a class
      found[if (length(modelFit$obsLevels)) modelFit$obsLevels else names(found)]
    },
    levels = function(x) if (is.character(x$classes)) x$classes,
    sort = simplest_first
  )
  # nolint end
}

caret_grid <- function(tune, most_rank, count, search) {
  if (!length(tune)) {
    return(data.frame(parameter = "none"))
  }
  if (search == "grid") {
    values <- list(rank = seq_len(min(count, most_rank)), lam = 10^seq(-1, -3, length.out = count))
    return(expand.grid(values[tune]))
  }
  ranks <- sample.int(most_rank, count, replace = TRUE)
  unique(data.frame(rank = ranks, lam = 10^stats::runif(count, -4, 0))[tune])
}

# caret's rules, such as "oneSE", take the first of the models that are good enough.
simplest_first <- function(results) {
  if (!is.null(results$lam)) results <- results[order(-results$lam), , drop = FALSE]
  if (!is.null(results$rank)) results <- results[order(results$rank), , drop = FALSE]
  results
}

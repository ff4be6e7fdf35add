# nolint start: object_name_linter. The names are broom's.

#' Tidy a fit
#'
#' Methods for broom's generics.
#'
#' @inheritSection summary.smmk Units
#'
#' @param x A fitted model.
#' @param label With three or more classes, the one to describe; by default all.
#' @param conf.int Whether to add credible intervals, from [intervals()].
#' @param conf.level Their level, between 0 and 1.
#' @param exponentiate Whether to give `exp()` of the estimates and their intervals, which for a
#'   probability are about odds ratios.
#' @param data A data frame with a line for each sample, to which the columns are added. With
#'   `newdata`, it also holds the covariates.
#' @param id The column of `data` that names the samples. By default, as in the fit.
#' @param newdata New matrices, as in [predict.smmk()].
#' @param ... With `conf.int = TRUE`, passed to [intervals()], as in `groups` or `X`. Otherwise an
#'   error.
#' @return Data frames.
#'
#'   `tidy()` has a row for each covariate and each entry of B (that of the shared score or middle
#'   level), with its `term`, `row`, `column`, `estimate` and `standardised` effect. After
#'   [permutation_test()] it has the adjusted `p.value` of that entry's association with y. A
#'   network has each edge once. For kernels and probability matrices, the entries give way to the
#'   `importance` of each row and column.
#'
#'   `glance()` has one row; `nobs` leaves out samples of weight zero.
#'   For an average, `model` lists the parts, and `rank`, `lam` and `loss`
#'   are `NA`, since no one value describes it.
#'
#'   `augment()` has a row for each sample, or each entry of a probability matrix, with `.fitted`
#'   and, as they apply, `.observed`, `.resid`, `.class`, `.lower` and `.upper`.
#' @examplesIf has_smmk() && requireNamespace("generics", quietly = TRUE)
#' serology <- load_covid_serology()
#' fit <- smmk(serology$X, serology$y, rank = 1, loss = "logistic")
#' head(generics::tidy(fit))
#' generics::glance(fit)
#' head(generics::augment(fit))
#' @exportS3Method generics::tidy
tidy.smmk <- function(x, label = NULL, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE,
                      ...) {
  label <- check_label(x, label)
  if (!conf.int) refuse_for_intervals(missing(conf.level), ...)
  if (!x$linear || inherits(x, "smmk_matrix")) {
    if (conf.int || exponentiate) {
      fail("conf.int and exponentiate are for the coefficients of linear models of matrices.")
    }
    table <- tidy_importances(x)
  } else {
    if (conf.int) x <- with_intervals(x, conf.level, parent.frame(), ...)
    table <- tidy_coefficients(x, conf.int, exponentiate)
  }
  if (!is.null(label)) table <- table[table$class == label, names(table) != "class"]
  rownames(table) <- NULL
  table
}

#' @rdname tidy.smmk
#' @exportS3Method generics::glance
glance.smmk <- function(x, ...) {
  refuse_dots(...)
  if (identical(x$method, "posterior")) x[c("H", "directions")] <- NULL
  parts <- x$parts
  single <- nrow(parts) == 1
  model <- paste0(parts$model, ifelse(is.na(parts$loss), "", paste0(", ", parts$loss)))
  if (is_average(parts)) {
    model <- paste("average of", paste0(round(100 * parts$share), "% ", model, collapse = "; "))
  }
  fields <- list(
    estimator = x$estimator, nobs = x$nobs, parts = nrow(parts),
    rank = if (single) x$rank[1], lam = if (single) parts$lam, loss = if (single) parts$loss,
    H = x$H, directions = x$directions[1], cv_loss = x$cv_loss,
    model = if (is.null(parts$class)) model else "one for each class"
  )
  as.data.frame(lapply(fields, function(value) if (is.null(value)) NA else value))
}

#' @rdname tidy.smmk
#' @exportS3Method generics::augment
augment.smmk <- function(x, data = NULL, newdata = NULL, conf.int = FALSE, conf.level = 0.95, ...,
                         id = NULL) {
  if (!conf.int) refuse_for_intervals(missing(conf.level), ...)
  named <- identified(x, NULL, data, id)
  covariates <- if (!is.null(newdata) && has_covariates(x)) named
  type <- if (has_ladder(x)) "response" else "link"
  fitted <- stats::predict(x, newdata, type, covariates)
  columns <- given(
    .observed = if (is.null(newdata)) x$y,
    .fitted = fitted,
    .resid = if (is.null(newdata)) stats::residuals(x),
    .class = if (!is.null(x$classes)) as_type(fitted, "class", x)
  )
  if (conf.int) {
    found <- with_intervals(
      x, conf.level, parent.frame(), newdata = newdata, newcovariates = covariates, ...
    )$intervals
    columns[c(".lower", ".upper")] <- found[c("prediction_low", "prediction_high")]
  }
  needs_names <- if (is.null(newdata)) x$needs_names else like_fit(newdata, x)$unsorted
  columns <- do.call(data.frame, c(columns, check.names = FALSE))
  beside(data, named, columns, sample_names(fitted), needs_names)
}

#' @rdname tidy.smmk
#' @exportS3Method generics::augment
augment.smmk_matrix <- function(x, conf.int = FALSE, conf.level = 0.95, ...) {
  if (!conf.int) refuse_for_intervals(missing(conf.level), ...)
  table <- expand.grid(row = axis_names(x, 1), column = axis_names(x, 2), stringsAsFactors = FALSE)
  table$.observed <- as.vector(observed_entries(x))
  table$.fitted <- as.vector(stats::fitted(x))
  table$.resid <- table$.observed - table$.fitted
  if (conf.int) {
    found <- intervals(x, rows = NULL, level = conf.level, ...)$intervals
    table[c(".lower", ".upper")] <- lapply(found[c("prediction_low", "prediction_high")], as.vector)
  }
  attr(table, "out.attrs") <- NULL
  table
}

# nolint end

refuse_for_intervals <- function(without_level, ...) {
  if (!without_level) fail("conf.level needs conf.int = TRUE.")
  refuse_dots(...)
}

axis_names <- function(fit, axis) {
  if (is.null(fit$dimnames[[axis]])) seq_len(fit$dim[axis]) else fit$dimnames[[axis]]
}

in_broom_terms <- function(table) {
  terms <- c(low = "conf.low", high = "conf.high", p_value = "p.value", joint_p_value = "p.value")
  known <- names(table) %in% names(terms)
  names(table)[known] <- terms[names(table)[known]]
  table
}

tidy_coefficients <- function(fit, with_ends, exponentiate) {
  table <- coef_table(fit)
  if (!with_ends) table[c("low", "high")] <- NULL
  effects <- intersect(c("estimate", "standardised", "low", "high"), names(table))
  if (exponentiate) table[effects] <- exp(table[effects])
  # Covariates first, and then the entries column by column, as in as.vector(coef(fit)).
  class <- if (is.null(table$class)) numeric(nrow(table)) else match(table$class, fit$classes)
  column <- match(table$column, axis_names(fit, 2), nomatch = 0)
  in_broom_terms(table[order(class, column), ])
}

tidy_importances <- function(fit) {
  tables <- lapply(c("rows", "columns"), function(side) {
    table <- importance_table(fit, side)
    name <- table[[sub("s$", "", side)]]
    cbind(term = name, side, name, table[!names(table) %in% c("row", "column", "low", "high")])
  })
  if (length(fit$covariate_names)) {
    effects <- coef_table(fit)
    tables <- c(list(cbind(effects, side = "covariates", name = effects$term)), tables)
  }
  columns <- unique(unlist(lapply(rev(tables), names)))
  in_broom_terms(do.call(rbind, lapply(tables, function(table) {
    table[setdiff(columns, names(table))] <- NA
    table[columns]
  })))
}

# The `columns` of the named `samples`, after their lines of `data`. `named` is `data` with names.
beside <- function(data, named, columns, samples, needs_names) {
  if (is.null(data)) {
    return(columns)
  }
  check_id_columns(named, samples, "data")
  if (any(as_names(samples) %in% as_names(sample_names(named)))) {
    check_row_numbers(named, samples, "data")
    lines <- stats::setNames(seq_len(nrow(data)), sample_names(named))
    data <- data[by_name(lines, samples, "data"), , drop = FALSE]
  } else if (isTRUE(needs_names)) {
    unclear_order("data")
  }
  if (nrow(data) != nrow(columns)) {
    fail("data has ", nrow(data), " rows for ", nrow(columns), " samples.")
  }
  data[names(columns)] <- columns
  data
}

#' Describe a fit
#'
#' `print()` says what was fitted and, for an average, what its parts are. `summary()` adds the
#' leading rows, columns and entries, and whatever inference has found.
#'
#' `coef()` gives B as a d1 x d2 matrix. If `directions` is `"separate"` or `"turning"`, B changes
#' with the level, and there is a third axis. Three or more classes add a last axis. The rest of the
#' score is in the fit's `intercept` and `covariate_coef`.
#'
#' @section Units:
#' Effects are on the score, which is about log odds for classes. For a continuous response it is
#' the logit of y's place within its range, so they are not in the units of y. An interval that
#' would miss the model's own estimate is stretched to reach it.
#'
#' @param x,object,fit A fitted model.
#' @param digits For the table of parts.
#' @param evaluate Whether `update()` fits, or only returns the call.
#' @param side `"rows"` or `"columns"`.
#' @param ... For `update()`, the arguments to change. Otherwise an error.
#' @return `summary()` has the printed `text` and its `tables` as data frames. `coef_table()` has a
#'   line for each covariate and each entry of B, and `importance_table()` for each row or column.
#'   Both gain columns from [intervals()], [permutation_test()] and [bootstrap_fit()].
#' @seealso [tidy.smmk()], [confint.smmk()]
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' fit <- matrix_classifier(serology$X, serology$y, rank = 1, lam = 0.01, loss = "logistic")
#' summary(fit)
#' round(coef(fit), 2)
#' importance_table(fit)
#' update(fit, rank = 2)
#' @export
summary.smmk <- function(object, ...) {
  refuse_dots(...)
  structure(call_python("summary", state = object$state), class = "summary.smmk")
}

#' @rdname summary.smmk
#' @export
print.summary.smmk <- function(x, ...) {
  refuse_dots(...)
  cat(x$text, "\n", sep = "")
  invisible(x)
}

#' @rdname summary.smmk
#' @export
print.smmk <- function(x, digits = 3, ...) {
  refuse_dots(...)
  if (!is.null(x$call)) cat("Call: ", deparse(x$call, 100, nlines = 1), "\n\n", sep = "")
  facts <- unlist(x$facts)
  cat(paste(format(paste0(names(facts), ":")), facts), sep = "\n")
  if (!identical(x$method, "posterior")) {
    parts <- x$parts
    cat(if (is_average(parts)) "\nThe parts of the average:\n" else "\n")
    hidden <- c("rank", if (nrow(parts) == 1) "share")
    print(parts[!names(parts) %in% hidden], digits = digits, right = FALSE, row.names = FALSE)
  }
  invisible(x)
}

#' @rdname summary.smmk
#' @export
coef.smmk <- function(object, ...) {
  refuse_dots(...)
  found <- call_python("coef", state = object$state)
  name_axes(found$values, c(
    object$dimnames,
    if (found$by_level) list(signif(object$levels, 4)),
    if (length(object$classes) > 2) list(object$classes)
  ))
}

#' @rdname summary.smmk
#' @export
update.smmk <- function(object, ..., evaluate = TRUE) {
  call <- match.call()
  call[[1]] <- quote(stats::update.default)
  call[c("object", "evaluate")] <- list(list(call = object$call), FALSE)
  call <- eval(call)
  # A dot stands for the fit's own covariates, as it would for lm().
  if (!is.null(object$design) && "." %in% all.vars(call$covariates)) {
    formula <- stats::update.formula(stats::formula(object$design$terms), call$covariates)
    if ("covariates" %in% names(match.call())) call$covariates <- as.call(as.list(formula))
  }
  if (evaluate) eval(call, parent.frame()) else call
}

#' @rdname summary.smmk
#' @export
coef_table <- function(fit) {
  if (inherits(fit, "smmk_matrix")) fail("A probability matrix has no table of coefficients.")
  call_python("coef_table", state = fit$state)
}

#' @rdname summary.smmk
#' @export
importance_table <- function(fit, side = "rows") {
  axis <- match(one_of(side, c("rows", "columns"), "side"), c("rows", "columns"))
  call_python("importance_table", state = fit$state, axis = axis)
}

#' Credible intervals for the coefficients
#'
#' These are the intervals that [intervals()] has added to the fit at this level, or else new ones.
#'
#' @inheritSection summary.smmk Units
#' @param object A linear fit from [smmk()] or [matrix_classifier()].
#' @param parm Names or positions of the terms in [tidy.smmk()]; by default all.
#' @param level Of the intervals, between 0 and 1.
#' @param ... Passed to [intervals()], as in `groups` or `X`.
#' @return A matrix with a row for each covariate and entry of B.
#' @examplesIf has_smmk()
#' data <- make_low_rank(100, dim = c(3, 3), rank = 1)
#' fit <- smmk(data$X, data$y, rank = 1, lam = 0.01, loss = "logistic")
#' confint(fit, 1:3)
#' @export
confint.smmk <- function(object, parm, level = 0.95, ...) {
  if (inherits(object, "smmk_matrix")) fail("For a probability matrix, see intervals().")
  table <- tidy_coefficients(with_intervals(object, level, parent.frame(), ...), TRUE, FALSE)
  terms <- if (is.null(table$class)) table$term else paste0(table$class, ": ", table$term)
  ends <- paste(format(50 * c(1 - level, 1 + level), trim = TRUE, digits = 3), "%")
  bounds <- matrix(c(table$conf.low, table$conf.high), ncol = 2, dimnames = list(terms, ends))
  if (missing(parm)) {
    return(bounds)
  }
  parm <- as.vector(parm)
  unknown <- if (is.numeric(parm)) parm[parm > length(terms)] else setdiff(parm, terms)
  if (length(unknown)) fail("There is no term ", unknown[1], ". See coef_table().")
  bounds[parm, , drop = FALSE]
}

# `caller` is where to look for X.
with_intervals <- function(fit, level, caller, ...) {
  if (!...length() && identical(fit$intervals$level, level)) {
    return(fit)
  }
  do.call(intervals, list(fit, level = level, ...), quote = TRUE, envir = caller)
}
